//! Reads the `RUN:` lines of a test from LLVM's suite or tracker as probes.
//!
//! lit runs a file's lines in order, in one folder. Here each line that starts a compiler is a
//! probe of its own. So it takes along the lines that make its temporary files, and the lines that
//! check what it wrote.
//!
//! [`directives`] finds the lines, [`tokens`] and [`shell`] parse each into a [`command`], and
//! [`lines`] works out from their [`temporaries`] which lines belong together.

mod command;
mod directives;
mod lines;
mod shell;
mod temporaries;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::BTreeSet;

use anyhow::Result;

use crate::model::config::{Expect, Known};
use crate::model::verdict::ExpectedOutcome;
use crate::model::{ProbeConfig, Step};
use directives::Directives;
use lines::{Role, RunLine};

/// What a file's `RUN:` lines amount to.
#[derive(Debug, Default)]
pub struct RunLines {
    pub tests: Vec<Test>,
    /// The lines that cannot be run, and the conditions that cannot be evaluated.
    pub notes: Vec<String>,
}

impl RunLines {
    /// Whether the file has no `RUN:` lines at all.
    pub fn is_empty(&self) -> bool {
        self.tests.is_empty() && self.notes.is_empty()
    }
}

/// The keys of one probe of a file.
#[derive(Debug)]
pub struct Test {
    /// The number of its `RUN:` line, if the file has several probes.
    pub line: Option<usize>,
    pub config: ProbeConfig,
}

pub fn read(source: &str) -> Result<RunLines> {
    if !source.contains("RUN:") {
        return Ok(RunLines::default());
    }
    let directives = directives::read(source)?;
    if directives.commands.is_empty() {
        return Ok(RunLines::default());
    }

    let lines = lines::parse(&directives.commands);
    Ok(RunLines {
        tests: make_tests(&lines, &directives),
        notes: make_notes(&lines, &directives),
    })
}

/// A test for each line that starts a compiler.
fn make_tests(lines: &[RunLine], directives: &Directives) -> Vec<Test> {
    let compiling: Vec<&RunLine> = lines
        .iter()
        .filter(|line| line.command.is_ok() && line.role() == Role::Compiles)
        .collect();
    let has_several = compiling.len() > 1;

    let mut tests = Vec::new();
    for line in compiling {
        let mut config = config_of(line, lines);
        config.assertions = directives.needs_assertions;
        if directives.always_fails {
            config.known.push(known_failure(&config, has_several));
        }

        let line = if has_several { Some(line.number) } else { None };
        tests.push(Test { line, config });
    }
    tests
}

/// The steps, variables and expected failure of a line and of the lines that run with it.
fn config_of(line: &RunLine, lines: &[RunLine]) -> ProbeConfig {
    let mut config = ProbeConfig::default();
    for member in line.group.iter().map(|index| &lines[*index]) {
        let Ok(command) = &member.command else {
            continue;
        };

        for (index, step) in command.steps.iter().enumerate() {
            // A step after an expected failure, or on a later line, can only be there to check.
            let checks = step.checks || config.expect.is_some() || member.number > line.number;
            config.run.push(Step {
                checks,
                ..step.clone()
            });

            if let Some(failure) = command.expected_failure
                && failure.step == index
            {
                config.expect = Some(Expect {
                    step: Some(config.run.len() as u32),
                    ..Expect::of([failure.outcome])
                });
            }
        }
        config.env = config.env.merged_with(&command.env);
    }
    config
}

/// The known bug that `XFAIL: *` declares for one test of the file.
fn known_failure(config: &ProbeConfig, has_other_tests: bool) -> Known {
    // The failure may belong to another line, or to a check that the toolchain cannot run. So a
    // pass of this test does not show that the bug is fixed.
    let flaky = has_other_tests || config.run.iter().any(|step| step.checks);

    // A test that expects a failure can also go wrong by passing. An empty list means any failure.
    let outcome = if config.expect.is_some() {
        vec![
            ExpectedOutcome::Clean,
            ExpectedOutcome::Abnormal,
            ExpectedOutcome::WrongResult,
        ]
    } else {
        Vec::new()
    };

    Known {
        outcome,
        flaky,
        about: Some("XFAIL: *".to_owned()),
        ..Known::default()
    }
}

fn make_notes(lines: &[RunLine], directives: &Directives) -> Vec<String> {
    let used: BTreeSet<&usize> = lines
        .iter()
        .filter(|line| line.role() == Role::Compiles)
        .flat_map(|line| &line.group)
        .collect();

    let mut notes = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let reason = if let Err(error) = &line.command {
            error.to_string()
        } else if !used.contains(&index) {
            "it starts no compiler, and no compiler's line needs it".to_owned()
        } else {
            continue;
        };
        let number = line.number;
        notes.push(format!(
            "the RUN line on line {number} was not run: {reason}"
        ));
    }

    for condition in &directives.not_evaluated {
        notes.push(format!("`{condition}` was not evaluated"));
    }
    notes
}
