//! Turns the pipes and redirections of lit's shell into steps that need no shell.
//!
//! The steps run one after another, so each pipe becomes a file.

use super::command::Command;
use super::tokens::Token;
use crate::base::UserError;
use crate::model::Step;

/// Commands that change the shell itself, and so what every later line does.
const BUILTINS: [&str; 6] = ["cd", "pushd", "export", "unset", "ulimit", "umask"];
const NULL_DEVICE: &str = "/dev/null";
/// How the name of a file that stands for a pipe starts.
const PIPE_PREFIX: &str = "pipe-";

/// The first builtin by which the line changes the shell's state.
pub fn find_builtin(tokens: &[Token]) -> Option<&str> {
    for command in tokens.split(is_separator) {
        if let Some(Token::Word(program)) = command.first()
            && BUILTINS.contains(&program.as_str())
        {
            return Some(program);
        }
    }
    None
}

fn is_separator(token: &Token) -> bool {
    matches!(token, Token::Operator(operator) if operator == "&&" || operator == ";")
}

/// Parses one `RUN:` line. Its number goes into the names of its pipes, to make them unique.
pub fn parse(tokens: Vec<Token>, line: usize) -> Result<Command, UserError> {
    let mut command = Command::default();
    for simple in simple_commands(tokens, line)? {
        let mut step = simple.into_step();
        if let Some(previous) = command.steps.last()
            && reads_empty_pipe(&step, previous)
        {
            step.stdin = Some(NULL_DEVICE.to_owned());
        }
        command.push(step)?;
    }
    Ok(command)
}

/// Whether the step reads a pipe into which the step before it sends neither of its streams.
fn reads_empty_pipe(step: &Step, previous: &Step) -> bool {
    let stdin = step.stdin.as_ref();
    let reads_pipe = stdin.is_some_and(|file| file.starts_with(PIPE_PREFIX));
    reads_pipe && previous.stdout != step.stdin && previous.stderr != step.stdin
}

/// Splits the tokens at each pipe and separator.
fn simple_commands(tokens: Vec<Token>, line: usize) -> Result<Vec<SimpleCommand>, UserError> {
    let mut commands = Vec::new();
    let mut current = SimpleCommand::reading(None);

    let mut tokens = tokens.into_iter();
    while let Some(token) = tokens.next() {
        let operator = match token {
            Token::Word(word) => {
                current.words.push(word);
                continue;
            }
            Token::Operator(operator) => operator,
        };

        match operator.as_str() {
            "|" | "|&" => {
                if operator == "|&" {
                    current.stderr = current.stdout.clone();
                }
                let pipe = format!("{PIPE_PREFIX}{line}-{}", commands.len() + 1);
                current.pipe = Some(pipe.clone());
                commands.push(current);
                current = SimpleCommand::reading(Some(pipe));
            }
            "&&" | ";" => {
                commands.push(current);
                current = SimpleCommand::reading(None);
            }
            "'" | "\"" => return Err(UserError::new("a quote is not closed")),
            "\\" => return Err(UserError::new("no RUN line continues it")),
            _ => current.redirect(&operator, &mut tokens)?,
        }
    }

    commands.push(current);
    Ok(commands)
}

/// Where an output stream goes.
#[derive(Clone)]
enum Destination {
    /// Into the pipe, if one follows the command.
    Stdout,
    Stderr,
    File(String),
}

/// One program with its arguments and redirections.
struct SimpleCommand {
    words: Vec<String>,
    stdin: Option<String>,
    stdout: Destination,
    stderr: Destination,
    /// The file that stands for the pipe after the command.
    pipe: Option<String>,
}

impl SimpleCommand {
    fn reading(stdin: Option<String>) -> Self {
        Self {
            words: Vec::new(),
            stdin,
            stdout: Destination::Stdout,
            stderr: Destination::Stderr,
            pipe: None,
        }
    }

    /// Applies a redirection. If it needs a file, that is taken from `rest`.
    fn redirect(
        &mut self,
        operator: &str,
        rest: &mut impl Iterator<Item = Token>,
    ) -> Result<(), UserError> {
        let mut next_file = || match rest.next() {
            Some(Token::Word(file)) => Ok(file),
            _ => Err(UserError::new(format!("`{operator}` names no file"))),
        };

        match operator {
            "<" => self.stdin = Some(next_file()?),
            ">" | "1>" => self.stdout = Destination::File(next_file()?),
            "2>" => self.stderr = Destination::File(next_file()?),
            "&>" | ">&" => {
                self.stdout = Destination::File(next_file()?);
                self.stderr = self.stdout.clone();
            }
            "2>&1" => self.stderr = self.stdout.clone(),
            ">&2" | "1>&2" => self.stdout = self.stderr.clone(),
            _ => return Err(UserError::new(format!("`{operator}` needs a shell"))),
        }
        Ok(())
    }

    fn into_step(self) -> Step {
        let file_of = |destination| match destination {
            Destination::Stdout => self.pipe.clone(),
            Destination::Stderr => None,
            Destination::File(file) => Some(file),
        };
        let stdout = file_of(self.stdout);
        // Errors that the test throws away are kept, because they say why it failed.
        let stderr = file_of(self.stderr).filter(|file| file != NULL_DEVICE);

        Step {
            stdin: self.stdin,
            stdout,
            stderr,
            ..Step::of(self.words)
        }
    }
}
