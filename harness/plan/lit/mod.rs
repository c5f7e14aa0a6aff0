//! Reads the `RUN:` lines of a test from LLVM's suite or tracker as probes.
//!
//! lit runs a file's lines in order, in one folder. Here each line that starts a compiler is a
//! probe of its own. So it takes along the lines that make its temporary files, and the lines that
//! check what it wrote.
//!
//! [`directives`] finds the lines, and [`branches`] resolves their `%if`s for each of the
//! [`builds`] that they tell apart. [`tokens`] and [`shell`] parse each line into a [`command`],
//! [`lines`] works out from their [`temporaries`] which lines belong together, and [`probes`] turns
//! each such group into a probe's keys.

mod branches;
mod builds;
mod command;
pub mod condition;
mod directives;
pub mod features;
mod lines;
mod probes;
mod shell;
mod temporaries;
#[cfg(test)]
mod tests;
mod tokens;

use anyhow::Result;
use itertools::Itertools;

use crate::model::ProbeConfig;
use builds::Build;
use directives::Directives;
use probes::LineProbe;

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
    /// What tells it from the file's other probes: the number of its `RUN:` line. If that line
    /// differs between builds of LLVM, its further forms are `7.2`, `7.3` and so on.
    pub line: Option<String>,
    pub config: ProbeConfig,
}

/// One form of a line's probe, and the builds on which the line takes that form.
struct Form<'a> {
    probe: LineProbe,
    builds: Vec<&'a Build>,
}

pub fn read(source: &str) -> Result<RunLines> {
    if !source.contains("RUN:") {
        return Ok(RunLines::default());
    }
    let directives = directives::read(source)?;
    if directives.commands.is_empty() {
        return Ok(RunLines::default());
    }

    let builds = builds::told_apart_by(&directives)?;
    let mut forms = Vec::new();
    let mut notes = Vec::new();
    for build in &builds {
        let lines = lines::parse(directives.commands_on(build));
        let xfail = directives.xfail_on(build);
        for probe in probes::of_lines(&lines, xfail, directives.checks_unknown_processor) {
            add_form(&mut forms, probe, build);
        }
        notes.extend(probes::notes(&lines));
    }

    if forms.is_empty() && notes.is_empty() {
        notes.push("the conditions of its RUN lines leave nothing to run".to_owned());
    }
    for condition in &directives.not_evaluated {
        notes.push(format!("`{condition}` was not evaluated"));
    }
    Ok(RunLines {
        tests: make_tests(forms, &directives, builds.len()),
        notes: notes.into_iter().unique().collect(),
    })
}

fn add_form<'a>(forms: &mut Vec<Form<'a>>, probe: LineProbe, build: &'a Build) {
    match forms.iter_mut().find(|form| form.probe == probe) {
        Some(form) => form.builds.push(build),
        None => forms.push(Form {
            probe,
            builds: vec![build],
        }),
    }
}

/// Names each form, and restricts it to the builds that it is for.
fn make_tests(mut forms: Vec<Form>, directives: &Directives, all_builds: usize) -> Vec<Test> {
    forms.sort_by_key(|form| form.probe.line);
    let has_several_lines = !forms.iter().map(|form| form.probe.line).all_equal();

    let mut tests = Vec::new();
    for of_one_line in forms.chunk_by(|one, other| one.probe.line == other.probe.line) {
        for (form, position) in of_one_line.iter().zip(1..) {
            let mut config = form.probe.config.clone();
            config.assertions = directives.needs_assertions;
            config.features.clone_from(&directives.required);
            if form.builds.len() < all_builds {
                let mut conditions = form.builds.iter().map(|build| build.as_condition());
                config.features.push(conditions.join(" || "));
            }

            let number = form.probe.line;
            let line = if position > 1 {
                Some(format!("{number}.{position}"))
            } else if has_several_lines {
                Some(number.to_string())
            } else {
                None
            };
            tests.push(Test { line, config });
        }
    }
    tests
}
