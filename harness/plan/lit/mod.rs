//! The `RUN:` lines of a test from LLVM's suite or tracker, read as probes.
//!
//! lit runs a file's lines in order, in one folder. Here each line that starts a compiler is a probe of its own,
//! so it takes along the lines that make its temporary files, and the lines that check what it wrote.

mod directives;
mod shell;
#[cfg(test)]
pub mod tests;

use std::collections::BTreeSet;

use anyhow::Result;

use crate::model::config::{Expect, Known};
use crate::model::verdict::ExpectedOutcome;
use crate::model::{ProbeConfig, Step};
use shell::{Command, Token};

/// A probe's keys, with its line's number where the file has several.
pub type Test = (Option<usize>, ProbeConfig);

struct RunLine {
    number: usize,
    /// Or the reason why it cannot be run.
    command: Result<Command, String>,
    temporaries: Vec<Temporary>,
    /// Its own place among the lines, and those of the lines that must run with it.
    with: BTreeSet<usize>,
}

/// A mention of `%t`, or of a file in the working folder that some line writes.
struct Temporary {
    name: String,
    /// Otherwise it is read, or written by an option that is not known as an output.
    is_output: bool,
    /// It is the value of an option, as in `-stats-file=%t`.
    is_option: bool,
}

#[derive(PartialEq)]
enum Role {
    Compiles,
    Checks,
    Prepares,
}

impl RunLine {
    fn role(&self) -> Role {
        match &self.command {
            Ok(command) if command.compiles() => Role::Compiles,
            Ok(command) if command.steps.iter().any(|step| step.checks) => Role::Checks,
            Ok(_) => Role::Prepares,
            Err(_) => Role::Compiles,
        }
    }

    fn fails(&self) -> bool {
        self.command
            .as_ref()
            .is_ok_and(|command| command.fails.is_some())
    }
}

/// The tests of a file, and notes that name the lines which cannot be run. Both are empty without `RUN:` lines.
pub fn read(source: &str) -> Result<(Vec<Test>, Vec<String>)> {
    if !source.contains("RUN:") {
        return Ok(Default::default());
    }
    let directives = directives::read(source)?;
    if directives.commands.is_empty() {
        return Ok(Default::default());
    }
    let (mut lines, mut changed_shell) = (Vec::<RunLine>::new(), None);
    let mut written = BTreeSet::new();
    for (number, text) in &directives.commands {
        let tokens = shell::tokens(text);
        changed_shell = changed_shell.or(shell::builtin(&tokens).map(|builtin| (builtin, number)));
        let temporaries = temporaries(&tokens, &mut written);
        let command = match changed_shell {
            Some((builtin, at)) => Err(format!("the `{builtin}` on line {at} needs a shell")),
            None => shell::parse(tokens, *number),
        };
        let mut line = RunLine {
            number: *number,
            command,
            temporaries,
            with: [lines.len()].into(),
        };
        if let Err(reason) = join(&mut line, &mut lines) {
            line.command = Err(reason);
        }
        lines.push(line);
    }

    let probes = lines
        .iter()
        .filter(|line| line.command.is_ok() && line.role() == Role::Compiles);
    let mut tests: Vec<_> = probes
        .map(|line| (Some(line.number), keys(line, &lines)))
        .collect();
    if let [(number, _)] = &mut tests[..] {
        *number = None;
    }
    let is_alone = tests.len() == 1;
    for (_, keys) in &mut tests {
        keys.assertions = directives.needs_assertions;
        if directives.always_fails {
            // The failure may be another line's, or that of a check which cannot be run.
            let flaky = !is_alone || keys.run.iter().any(|step| step.checks);
            let outcome = if keys.expect.is_some() {
                vec![
                    ExpectedOutcome::Clean,
                    ExpectedOutcome::Abnormal,
                    ExpectedOutcome::WrongResult,
                ]
            } else {
                Vec::new()
            };
            keys.known.push(Known {
                outcome,
                flaky,
                about: Some("XFAIL: *".to_owned()),
                ..Known::default()
            });
        }
    }
    let used: BTreeSet<_> = lines
        .iter()
        .filter(|line| line.role() == Role::Compiles)
        .flat_map(|line| &line.with)
        .collect();
    let not_run = lines.iter().enumerate().filter_map(|(index, line)| {
        let idle = (!used.contains(&index))
            .then_some("it starts no compiler, and no compiler's line needs it");
        let reason = line.command.as_ref().err().map(String::as_str).or(idle)?;
        Some(format!(
            "the RUN line on line {} was not run: {reason}",
            line.number
        ))
    });
    let conditions = directives
        .not_evaluated
        .iter()
        .map(|condition| format!("`{condition}` was not evaluated"));
    Ok((tests, not_run.chain(conditions).collect()))
}

/// `written` gathers the plain names, such as `tmp.bc`, that have been written so far.
fn temporaries(tokens: &[Token], written: &mut BTreeSet<String>) -> Vec<Temporary> {
    let (mut found, mut follows_output) = (Vec::new(), false);
    for token in tokens {
        follows_output = match token {
            Token::Word(word) => {
                let mut pieces = word.split("{out}");
                let option = pieces.next().unwrap_or_default();
                let is_output =
                    follows_output || ["-o", "-o="].contains(&option) || option.contains("output");
                let name =
                    |rest: &str| format!("%t{}", rest.split([',', ' ']).next().unwrap_or_default());
                found.extend(pieces.map(|rest| Temporary {
                    name: name(rest),
                    is_output,
                    is_option: option.starts_with('-'),
                }));
                let plain = word
                    .rsplit('=')
                    .next()
                    .unwrap_or(word)
                    .trim_start_matches("./");
                if follows_output && !plain.is_empty() && !plain.starts_with(['-', '/', '{']) {
                    written.insert(plain.to_owned());
                }
                if written.contains(plain) {
                    found.push(Temporary {
                        name: plain.to_owned(),
                        is_output: follows_output,
                        is_option: false,
                    });
                }
                word == "-o"
            }
            Token::Operator(operator) => operator.ends_with('>') || operator == ">&",
        };
    }
    found
}

/// The earlier lines that make the temporary files of this one.
fn sources(line: &RunLine, earlier: &[RunLine]) -> BTreeSet<usize> {
    let mut sources = BTreeSet::new();
    for (place, own) in line.temporaries.iter().enumerate() {
        // `%t/a.ll` lies in `%t`, and `llvm-split -o %t` writes `%t0`.
        let is_near = |other: &RunLine| {
            other
                .temporaries
                .iter()
                .any(|other| own.name.starts_with(&other.name))
        };
        let writes = |other: &Temporary| other.is_output && other.name == own.name;
        let prepares =
            |index: &usize| earlier[*index].role() == Role::Prepares && is_near(&earlier[*index]);
        let preparing: Vec<_> = (0..earlier.len()).filter(prepares).collect();
        if !own.is_output && !line.temporaries[..place].iter().any(writes) {
            let writer = earlier
                .iter()
                .rposition(|other| other.temporaries.iter().any(writes));
            // A file that nothing is known to make must come from a line that names it.
            let is_unexplained =
                line.role() == Role::Checks || preparing.is_empty() && !own.is_option;
            let may_write = |other: &RunLine| {
                let names = |other: &Temporary| {
                    own.name.starts_with(&other.name) && (other.is_output || is_unexplained)
                };
                other.temporaries.iter().any(names)
                    && other.role() == Role::Compiles
                    && (!other.fails() || line.role() == Role::Checks)
            };
            sources.extend(writer.or_else(|| earlier.iter().rposition(may_write)));
        }
        sources.extend(preparing);
    }
    sources
}

/// Gives the line what it needs of the earlier ones. A line that only checks joins the last of those.
fn join(line: &mut RunLine, earlier: &mut [RunLine]) -> Result<(), String> {
    if line.command.is_err() {
        return Ok(());
    }
    let mut needed = BTreeSet::<usize>::new();
    for source in sources(line, earlier) {
        // The checks of a line are its own affair.
        needed.extend(
            earlier[source]
                .with
                .iter()
                .filter(|index| **index == source || earlier[**index].role() != Role::Checks),
        );
    }
    let host = needed
        .iter()
        .copied()
        .rfind(|index| earlier[*index].role() == Role::Compiles)
        .filter(|_| line.role() == Role::Checks);
    for (index, other) in needed.iter().map(|index| (*index, &earlier[*index])) {
        if other.command.is_err() {
            return Err(format!("it needs line {}, which was not run", other.number));
        } else if other.fails() && Some(index) != host && line.role() != Role::Prepares {
            return Err(format!(
                "it needs the failure on line {}, which is a probe of its own",
                other.number
            ));
        }
    }
    line.with.extend(needed);
    if let Some(host) = host {
        earlier[host].with.extend(&line.with);
    }
    Ok(())
}

fn keys(line: &RunLine, lines: &[RunLine]) -> ProbeConfig {
    let mut keys = ProbeConfig::default();
    for part in line.with.iter().map(|index| &lines[*index]) {
        let Ok(command) = &part.command else { continue };
        for (index, step) in command.steps.iter().enumerate() {
            // What follows an expected failure, or a later line, can only be there to check it.
            let checks = step.checks || keys.expect.is_some() || part.number > line.number;
            keys.run.push(Step {
                checks,
                ..step.clone()
            });
            if let Some((_, wanted)) = command.fails.filter(|(failing, _)| *failing == index) {
                keys.expect = Some(Expect {
                    step: Some(keys.run.len() as u32),
                    ..Expect::of([wanted])
                });
            }
        }
        keys.env = keys.env.merged_with(&command.env);
    }
    keys
}
