//! CMake's ctest.
//!
//! With `--verbose`, each line of a test starts with the test's number. With
//! `--output-on-failure`, a failed test's lines follow its result.

use std::collections::{HashMap, HashSet};

use super::process::{Ending, Process};
use super::{Line, MAX_TESTS, Runner};
use crate::base::pattern;
use crate::classify::output::Output;
use crate::model::signal;

/// How many tests can be followed at once.
const MAX_RUNNING: usize = 256;

#[derive(Default)]
pub struct Ctest<'r> {
    /// The tests that have started and not ended, by number.
    running: HashMap<usize, Process<'r>>,
    /// The test whose result was the last, if it failed, and how.
    last_failed: Option<(Process<'r>, Ending)>,
    /// The numbers of the failed tests so far. The closing list has them again.
    failed: HashSet<usize>,
    is_in_closing_list: bool,
}

impl<'r> Runner<'r> for Ctest<'r> {
    fn read(&mut self, line: Line, outside: &mut Output<'r>) -> bool {
        // The number before a line is not part of `line.text`.
        let text = line.full.trim_start();
        if self.read_numbered(line.number, text)
            || self.read_start(line, outside)
            || self.read_result(line, outside)
            || self.read_closing_list(line, outside)
        {
            return true;
        }

        let totals = pattern!("^[0-9]+% tests passed|^The following tests FAILED:$");
        if totals.is_match(line.text) {
            self.finish_last_failed(outside);
            self.is_in_closing_list = line.text.ends_with("FAILED:");
            return false;
        }
        let Some((test, _)) = &mut self.last_failed else {
            return false;
        };
        test.push(line.number, line.full);
        true
    }

    fn end(&mut self, outside: &mut Output<'r>) {
        self.finish_last_failed(outside);
        for (_, test) in self.running.drain() {
            test.report(Ending::Unknown, outside);
        }
    }
}

impl<'r> Ctest<'r> {
    fn read_numbered(&mut self, line_number: usize, text: &str) -> bool {
        let Some((number, rest)) = text.split_once(':') else {
            return false;
        };
        let number = number.parse().ok();
        let Some(test) = number.and_then(|number| self.running.get_mut(&number)) else {
            return false;
        };

        let rest = rest.strip_prefix(' ').unwrap_or(rest);
        if let Some(command) = rest.strip_prefix("Test command: ") {
            test.command = Some(command.to_owned());
            test.is_verbose = true;
        } else if !test.is_verbose {
            return false;
        } else if !rest.starts_with("Test timeout computed") && !rest.starts_with("Working Dir") {
            test.push(line_number, rest);
        }
        true
    }

    fn read_start(&mut self, line: Line, outside: &mut Output<'r>) -> bool {
        let Some(parts) = pattern!("^Start +([0-9]{1,9}): (.+)").captures(line.text) else {
            return false;
        };
        self.finish_last_failed(outside);

        if let Ok(number) = parts[1].parse()
            && self.running.len() < MAX_RUNNING
        {
            let test = Process::new(&parts[2], line.number, outside);
            self.running.insert(number, test);
        }
        true
    }

    fn read_result(&mut self, line: Line, outside: &mut Output<'r>) -> bool {
        let result = pattern!(concat!(
            r"^(?:[0-9]+/[0-9]+ +)?(?:Test|MemCheck) +#([0-9]{1,9}): (.+?) \.+",
            r"( +Passed.*|[A-Za-z ]*\*\*\*.*)$"
        ));
        let Some(parts) = result.captures(line.text) else {
            return false;
        };
        self.finish_last_failed(outside);

        let number = parts[1].parse().unwrap_or_default();
        let started = self.running.remove(&number);
        let Some(ending) = ending(&parts[3]) else {
            return true;
        };
        if self.failed.len() < MAX_TESTS {
            self.failed.insert(number);
        }

        let mut test = started.unwrap_or_else(|| Process::new(&parts[2], line.number, outside));
        test.line = line.number;
        if test.is_verbose {
            test.report(ending, outside);
        } else {
            self.last_failed = Some((test, ending));
        }
        true
    }

    /// The list is all that there is of a test if the rest of the log is missing.
    fn read_closing_list(&mut self, line: Line, outside: &mut Output<'r>) -> bool {
        if !self.is_in_closing_list {
            return false;
        }
        let entry = pattern!(r"^([0-9]{1,9}) - (.+) \(([A-Za-z _]+)\)(?: +[^()]*)?$");
        let Some(parts) = entry.captures(line.text) else {
            self.is_in_closing_list = false;
            self.failed.clear();
            return false;
        };

        if !self.failed.contains(&parts[1].parse().unwrap_or_default())
            && let Some(ending) = ending(&parts[3])
        {
            Process::new(&parts[2], line.number, outside).report(ending, outside);
        }
        true
    }

    fn finish_last_failed(&mut self, outside: &mut Output) {
        if let Some((test, ending)) = self.last_failed.take() {
            test.report(ending, outside);
        }
    }
}

/// How a test failed, from ctest's words for it. `None` if it passed or was skipped.
fn ending(words: &str) -> Option<Ending> {
    const SIGNALS: [(&str, &str); 8] = [
        ("segfault", "SIGSEGV"),
        ("aborted", "SIGABRT"),
        ("illegal", "SIGILL"),
        ("numerical", "SIGFPE"),
        ("bus error", "SIGBUS"),
        ("killed", "SIGKILL"),
        ("terminated", "SIGTERM"),
        ("interrupt", "SIGINT"),
    ];

    // What follows may quote the test's own regular expression.
    let words = words.split("Regex=").next().unwrap_or(words);
    let lower = words.trim().to_lowercase();
    if lower.starts_with("passed") || lower.contains("skipped") || lower.contains("disabled") {
        return None;
    }

    let known = SIGNALS.iter().find(|(word, _)| lower.contains(word));
    let named = pattern!("SIG[A-Z]+").find(words).map(|name| name.as_str());
    let name = known.map(|(_, name)| *name).or(named);
    if let Some(number) = name.and_then(signal::parse) {
        Some(Ending::Signal(number))
    } else if lower.contains("exception") {
        Some(Ending::Crashed)
    } else if lower.contains("timeout") {
        Some(Ending::TimedOut)
    } else if lower.contains("not run") {
        Some(Ending::Stated("it was not run"))
    } else {
        Some(Ending::Failed)
    }
}
