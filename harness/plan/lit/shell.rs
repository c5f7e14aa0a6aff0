//! One command of lit's shell, as steps that need no shell.

use crate::base::pattern;
use crate::model::verdict::ExpectedOutcome;
use crate::model::{Env, Step};

/// Programs that judge another's output.
const CHECKERS: [&str; 6] = ["FileCheck", "count", "grep", "diff", "cmp", "test"];
/// Programs that only prepare or pass on files.
const UTILITIES: &str = "awk cat chmod cp cut echo head ln mkdir mv printf rm sed sort split-file tail tee touch tr true uniq wc";
/// Commands that change the shell itself, and so what every later line does.
const BUILTINS: [&str; 6] = ["cd", "pushd", "export", "unset", "ulimit", "umask"];
const NOWHERE: &str = "/dev/null";

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Word(String),
    Operator(String),
}

/// The words and operators. A quote that is never closed is the operator `'` or `"`.
pub fn tokens(command: &str) -> Vec<Token> {
    let operator_or_word = pattern!(concat!(
        r"[12]?>&[12]|&&|\|[|&]?|&>|>&|[12]?>>?",
        r#"|((?:[^\s|&;<>'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+)|\S"#
    ));
    // The empty quotes keep a word that starts with `#` from being a comment.
    let unquoted = |word: regex::Match| shlex::split(&format!("''{}", word.as_str()))?.pop();
    let token = |found: regex::Captures| match found.get(1).and_then(unquoted) {
        Some(word) => Token::Word(word),
        None => Token::Operator(found[0].to_owned()),
    };
    operator_or_word.captures_iter(command).map(token).collect()
}

/// The builtin by which the command changes the shell, if it has one.
pub fn builtin(tokens: &[Token]) -> Option<&'static str> {
    let is_between =
        |token: &Token| matches!(token, Token::Operator(own) if own == "&&" || own == ";");
    tokens
        .split(is_between)
        .find_map(|command| match command.first()? {
            Token::Word(word) => BUILTINS.into_iter().find(|builtin| builtin == word),
            Token::Operator(_) => None,
        })
}

#[derive(Clone, Debug, Default)]
pub struct Command {
    pub steps: Vec<Step>,
    pub env: Env,
    /// The step that `not` stands before, and how it should end.
    pub fails: Option<(usize, ExpectedOutcome)>,
}

impl Command {
    pub fn compiles(&self) -> bool {
        self.steps
            .iter()
            .any(|step| !step.checks && !is_utility(step.program()))
    }
}

fn is_utility(program: &str) -> bool {
    UTILITIES.split(' ').any(|name| name == program)
}

/// Where a stream goes.
#[derive(Clone, Default, PartialEq)]
enum Sink {
    /// To the next command of the pipeline, if there is one.
    #[default]
    Output,
    Errors,
    File(String),
}

struct Simple {
    step: Step,
    sinks: [Sink; 2],
    pipe: Option<String>,
}

impl Simple {
    fn reading(stdin: Option<String>) -> Self {
        Self {
            step: Step {
                stdin,
                ..Step::default()
            },
            sinks: [Sink::Output, Sink::Errors],
            pipe: None,
        }
    }
}

/// `line` makes the names of the files that stand for pipes unique.
pub fn parse(tokens: Vec<Token>, line: usize) -> Result<Command, String> {
    let mut command = Command::default();
    for Simple {
        mut step,
        sinks,
        pipe,
    } in split(tokens, line)?
    {
        [step.stdout, step.stderr] = sinks.map(|sink| match sink {
            Sink::Output => pipe.clone(),
            Sink::Errors => None,
            Sink::File(file) => Some(file),
        });
        // What a test throws away still says why it failed.
        step.stderr.take_if(|file| file == NOWHERE);
        step.stdin = step.stdin.map(|file| match command.steps.last() {
            // The command before this one sent nothing down the pipe.
            Some(Step { stdout, stderr, .. })
                if file.starts_with("pipe-")
                    && ![stdout, stderr].contains(&&Some(file.clone())) =>
            {
                NOWHERE.to_owned()
            }
            _ => file,
        });
        add(&mut command, step)?;
    }
    Ok(command)
}

fn split(tokens: Vec<Token>, line: usize) -> Result<Vec<Simple>, String> {
    let (mut done, mut open, mut tokens) = (Vec::new(), Simple::reading(None), tokens.into_iter());
    while let Some(token) = tokens.next() {
        let operator = match token {
            Token::Word(word) => {
                open.step.run.0.push(word);
                continue;
            }
            Token::Operator(operator) => operator,
        };
        let mut file = || match tokens.next() {
            Some(Token::Word(file)) => Ok(file),
            _ => Err(format!("`{operator}` names no file")),
        };
        let [stdout, stderr] = &mut open.sinks;
        match operator.as_str() {
            "<" => open.step.stdin = Some(file()?),
            ">" | "1>" => *stdout = Sink::File(file()?),
            "2>" => *stderr = Sink::File(file()?),
            "&>" | ">&" => {
                open.sinks = [(); 2].map({
                    let file = file()?;
                    move |()| Sink::File(file.clone())
                })
            }
            "2>&1" => *stderr = stdout.clone(),
            ">&2" | "1>&2" => *stdout = stderr.clone(),
            "|" | "|&" => {
                if operator == "|&" {
                    *stderr = stdout.clone();
                }
                open.pipe = Some(format!("pipe-{line}-{}", done.len() + 1));
                let next = Simple::reading(open.pipe.clone());
                done.push(std::mem::replace(&mut open, next));
            }
            "&&" | ";" => done.push(std::mem::replace(&mut open, Simple::reading(None))),
            "'" | "\"" => return Err("a quote is not closed".to_owned()),
            "\\" => return Err("no RUN line continues it".to_owned()),
            _ => return Err(format!("`{operator}` needs a shell")),
        }
    }
    done.push(open);
    Ok(done)
}

/// Adds the step, without the `not` and `env` that stand before its program.
fn add(command: &mut Command, mut step: Step) -> Result<(), String> {
    let (mut words, mut wanted) = (&step.run.0[..], None);
    let is_setting = |word: &str| pattern!("^[A-Za-z_][A-Za-z0-9_]*=").is_match(word);
    loop {
        words = match words {
            [not, crash, rest @ ..] if not == "not" && crash == "--crash" && wanted.is_none() => {
                wanted = Some(ExpectedOutcome::Abnormal);
                rest
            }
            [not, rest @ ..] if not == "not" && wanted.is_none() => {
                wanted = Some(ExpectedOutcome::Rejected);
                rest
            }
            [env, rest @ ..] if env == "env" => rest,
            [setting, rest @ ..] if is_setting(setting) => {
                let set = setting
                    .split_once('=')
                    .map(|(name, value)| (name.to_owned(), Some(value.to_owned())));
                command.env.set.extend(set);
                rest
            }
            _ => break,
        };
    }
    let mut words = words.to_vec();
    let program = words.first_mut().ok_or("a command is missing")?;
    // A tracker's reproducer often names the reporter's own build.
    if !program.starts_with('{') {
        *program = program.rsplit('/').next().unwrap_or_default().to_owned();
    }
    if program.is_empty() || program == "not" || program.starts_with('-') {
        return Err(format!("`{}` needs a shell", step.run.0.join(" ")));
    }
    step.checks = CHECKERS.contains(&program.as_str());
    // A checker's patterns may well hold `%x` or `*`, and so may a filter's.
    let is_literal = step.checks || is_utility(program);
    let read = words.iter().take(if is_literal { 1 } else { usize::MAX });
    let mut read = read
        .chain(&step.stdin)
        .chain(&step.stdout)
        .chain(&step.stderr);
    if let Some(word) =
        read.find(|word| word.starts_with('%') || word.contains("=%") || word.contains("%{"))
    {
        return Err(format!("`{word}` is not known outside lit"));
    }
    if let Some(word) = words
        .iter()
        .find(|word| word.contains('*') && (word.contains("{out}") || word.contains("{dir}")))
    {
        return Err(format!("the glob `{word}` needs a shell"));
    }
    match wanted {
        // A toolchain that has LLVM's checkers has its `not` too.
        Some(_) if CHECKERS[..2].contains(&words[0].as_str()) => words.insert(0, "not".to_owned()),
        Some(_) if step.checks => {
            _ = words.splice(..0, ["sh", "-c", "! \"$@\"", "not"].map(str::to_owned))
        }
        Some(_) if command.fails.is_some() => return Err("it expects two failures".to_owned()),
        Some(wanted) => command.fails = Some((command.steps.len(), wanted)),
        None => {}
    }
    step.run.0 = words;
    command.steps.push(step);
    Ok(())
}
