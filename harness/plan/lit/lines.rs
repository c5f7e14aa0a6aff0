//! Works out which `RUN:` lines must run together, from the temporary files that they share.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::command::Command;
use super::directives::CommandText;
use super::temporaries::{Temporary, TemporaryFinder};
use super::{shell, tokens};
use crate::base::UserError;

pub struct RunLine {
    /// Its line in the file, counted from 1.
    pub number: usize,
    /// What it runs, or the reason why it cannot be run.
    pub command: Result<Command, UserError>,
    /// The indices, among the file's `RUN:` lines, of this line and of those that run with it.
    pub group: BTreeSet<usize>,
    temporaries: Vec<Temporary>,
}

#[derive(PartialEq)]
pub enum Role {
    /// It starts a compiler. A line that cannot be run is assumed to.
    Compiles,
    /// It starts no compiler, and judges what another line wrote.
    Checks,
    /// It only makes, moves or removes files.
    Prepares,
}

impl RunLine {
    pub fn role(&self) -> Role {
        let Ok(command) = &self.command else {
            return Role::Compiles;
        };
        if command.compiles() {
            Role::Compiles
        } else if command.steps.iter().any(|step| step.checks) {
            Role::Checks
        } else {
            Role::Prepares
        }
    }

    fn expects_failure(&self) -> bool {
        self.command
            .as_ref()
            .is_ok_and(|command| command.expected_failure.is_some())
    }

    fn writes(&self, file: &Temporary) -> bool {
        self.temporaries.iter().any(|own| own.writes(file))
    }

    /// Its mentions of the file, or of a path that the file's name starts with.
    fn mentions_of<'a>(&'a self, file: &'a Temporary) -> impl Iterator<Item = &'a Temporary> {
        self.temporaries.iter().filter(|own| own.is_prefix_of(file))
    }
}

/// Parses the commands in order, and puts each in a group with the lines that it needs.
pub fn parse(commands: &[CommandText]) -> Vec<RunLine> {
    let mut lines = Vec::new();
    let mut finder = TemporaryFinder::default();
    // Once a line has changed the shell's state, no line from there on can be run.
    let mut shell_error = None;

    for CommandText { number, text } in commands {
        let tokens = tokens::split(text);
        if shell_error.is_none()
            && let Some(builtin) = shell::find_builtin(&tokens)
        {
            let message = format!("the `{builtin}` on line {number} needs a shell");
            shell_error = Some(UserError::new(message));
        }

        let temporaries = finder.find(&tokens);
        let command = match &shell_error {
            Some(error) => Err(error.clone()),
            None => shell::parse(tokens, *number),
        };
        let mut line = RunLine {
            number: *number,
            command,
            group: BTreeSet::from([lines.len()]),
            temporaries,
        };

        if line.command.is_ok()
            && let Err(error) = join_group(&mut line, &mut lines)
        {
            line.command = Err(error);
        }
        lines.push(line);
    }
    lines
}

/// Adds the earlier lines that this one needs to its group. A line that only checks also joins the
/// group of the last compiler among them. Fails if a line that it needs cannot run before it.
fn join_group(line: &mut RunLine, earlier: &mut [RunLine]) -> Result<(), UserError> {
    let needed = needed_lines(line, earlier);
    let checked_line = if line.role() == Role::Checks {
        let compiles = |index: &usize| earlier[*index].role() == Role::Compiles;
        needed.iter().copied().rfind(compiles)
    } else {
        None
    };

    for &index in &needed {
        let other = &earlier[index];
        let number = other.number;
        if other.command.is_err() {
            let message = format!("it needs line {number}, which was not run");
            return Err(UserError::new(message));
        }

        // A probe stops at its expected failure, and only that failure's checks still run.
        let may_follow_failure = Some(index) == checked_line || line.role() == Role::Prepares;
        if other.expects_failure() && !may_follow_failure {
            let message =
                format!("it needs the failure on line {number}, which is a probe of its own");
            return Err(UserError::new(message));
        }
    }

    line.group.extend(needed);
    if let Some(index) = checked_line {
        earlier[index].group.extend(&line.group);
    }
    Ok(())
}

/// The lines that make this one's files, with all that they need in turn, but not their checks.
fn needed_lines(line: &RunLine, earlier: &[RunLine]) -> BTreeSet<usize> {
    let mut needed = BTreeSet::new();
    for producer in producers(line, earlier) {
        for &member in &earlier[producer].group {
            if member == producer || earlier[member].role() != Role::Checks {
                needed.insert(member);
            }
        }
    }
    needed
}

/// The earlier lines that make or prepare the temporary files of this one.
fn producers(line: &RunLine, earlier: &[RunLine]) -> BTreeSet<usize> {
    let mut producers = BTreeSet::new();
    for (position, file) in line.temporaries.iter().enumerate() {
        let preparers = preparers(file, earlier);

        let so_far = &line.temporaries[..=position];
        let is_written_here = so_far.iter().any(|own| own.writes(file));
        if !is_written_here {
            let is_prepared = !preparers.is_empty();
            let known_writer = earlier.iter().rposition(|other| other.writes(file));
            let writer = known_writer.or_else(|| likely_writer(file, line, is_prepared, earlier));
            if let Some(writer) = writer {
                producers.insert(writer);
            }
        }
        producers.extend(preparers);
    }
    producers
}

/// The lines such as `rm` and `split-file` that touch the file or its folder.
fn preparers(file: &Temporary, earlier: &[RunLine]) -> Vec<usize> {
    let prepares =
        |line: &RunLine| line.role() == Role::Prepares && line.mentions_of(file).next().is_some();
    earlier.iter().positions(prepares).collect()
}

/// The last compiler that may have written a file which no line names as its output.
fn likely_writer(
    file: &Temporary,
    reader: &RunLine,
    is_prepared: bool,
    earlier: &[RunLine],
) -> Option<usize> {
    let reader_checks = reader.role() == Role::Checks;
    // If the reader surely needs the file and nothing else explains it, then a line that names it
    // must have written it, through an option that is not known as an output.
    let any_mention_counts = reader_checks || (!is_prepared && !file.is_option);

    earlier.iter().rposition(|other| {
        let mut mentions = other.mentions_of(file);
        let may_write = mentions.any(|mention| mention.is_output || any_mention_counts);
        // What a failing compiler writes is of use only to a check.
        may_write && other.role() == Role::Compiles && (reader_checks || !other.expects_failure())
    })
}
