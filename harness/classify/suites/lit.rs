//! LLVM's lit. With `--verbose`, a failed test's commands and their output follow its result.

use std::collections::HashSet;

use super::failure::Stated;
use super::process::{Ending, Process};
use super::{Line, MAX_TESTS, Runner};
use crate::base::pattern;
use crate::classify::output::Output;
use crate::model::ProcessStatus;

const END_OF_TEST: &str = "********************";
const UNEXPECTED_PASS: Ending = Ending::Stated("it was expected to fail, and passed");

#[derive(Default)]
pub struct Lit<'r> {
    test: Option<Test<'r>>,
    /// The failed tests so far. The closing lists name them again.
    failed: HashSet<String>,
    /// How the tests of the closing list that is being read ended.
    listed_ending: Option<Ending>,
}

struct Test<'r> {
    process: Process<'r>,
    /// `None` if it passed, or failed as expected.
    ending: Option<Ending>,
    /// Its commands and output are shown.
    has_details: bool,
    next: Expected,
}

/// What a test's next line is.
#[derive(Clone, Copy, PartialEq)]
enum Expected {
    Output,
    /// The text of a `RUN:` line.
    Command,
    /// The `CHECK` line that FileCheck quotes.
    FailedCheck,
    /// More of something that tells nothing about the failure, up to the next command.
    Ignored,
}

impl<'r> Runner<'r> for Lit<'r> {
    fn read(&mut self, line: Line, outside: &mut Output<'r>) -> bool {
        let result = pattern!(concat!(
            r"^(X?PASS|X?FAIL|UNRESOLVED|TIMEOUT|UNSUPPORTED|FLAKYPASS|SKIPPED): ",
            r"(.+ :: .+) \([0-9]+ of [0-9]+[^()]*\)$"
        ));
        if let Some(parts) = result.captures(line.text) {
            self.start(&parts[2], ending(&parts[1]), line, outside);
            return true;
        }

        if let Some(parts) = pattern!(r"^\*{20} TEST '(.+)' FAILED \*{20}$").captures(line.text) {
            if self.test.as_ref().is_none_or(|test| test.has_details) {
                self.start(&parts[1], Some(Ending::Failed), line, outside);
            }
            if let Some(test) = &mut self.test {
                test.has_details = true;
            }
            return true;
        }

        if let Some(test) = &mut self.test {
            test.has_details |= line.text == "Script:" || line.text.starts_with("Exit Code: ");
            if test.has_details && line.text != END_OF_TEST {
                test.read(line, outside);
                return true;
            }
            self.end(outside);
        }
        self.read_closing_list(line, outside)
    }

    fn end(&mut self, outside: &mut Output<'r>) {
        if let Some(test) = self.test.take()
            && let Some(ending) = test.ending
        {
            test.process.report(ending, outside);
        }
    }
}

impl<'r> Lit<'r> {
    fn start(&mut self, name: &str, ending: Option<Ending>, line: Line, outside: &mut Output<'r>) {
        self.end(outside);
        if ending.is_some() && self.failed.len() < MAX_TESTS {
            self.failed.insert(name.to_owned());
        }
        self.test = Some(Test {
            process: Process::new(name, line.number, outside),
            ending,
            has_details: false,
            next: Expected::Output,
        });
    }

    /// With `--succinct` or a cut log, the lists may be all that there is of a test.
    fn read_closing_list(&mut self, line: Line, outside: &mut Output<'r>) -> bool {
        let title = pattern!(r"^([A-Z][A-Za-z ]+) Tests \([0-9]+\):$");
        if let Some(parts) = title.captures(line.text) {
            self.listed_ending = match &parts[1] {
                "Failed" | "Failing" | "Unresolved" => Some(Ending::Failed),
                "Timed Out" => Some(Ending::TimedOut),
                "Unexpectedly Passed" => Some(UNEXPECTED_PASS),
                _ => None,
            };
            return false;
        }

        if !line.text.contains(" :: ") {
            self.listed_ending = None;
        }
        let Some(ending) = self.listed_ending else {
            return false;
        };
        if !self.failed.contains(line.text) {
            Process::new(line.text, line.number, outside).report(ending, outside);
        }
        true
    }
}

impl<'r> Test<'r> {
    fn read(&mut self, line: Line, outside: &Output<'r>) {
        if self.ending.is_none() || self.read_lits_own(line, outside) {
            return;
        }

        let quoted = line.full.trim_start().strip_prefix("# |");
        let output = quoted.map(|text| text.strip_prefix(' ').unwrap_or(text));
        match self.next {
            Expected::Ignored => {}
            Expected::Command => {
                self.process.command = Some(line.text.to_owned());
                self.next = Expected::Output;
            }
            Expected::FailedCheck => {
                if let Some(assertion) = &mut self.process.assertion {
                    assertion.summary += &format!(": {}", line.text);
                    assertion.identity += line.text;
                }
                // FileCheck goes on to quote its input, which is where a crash's message may be.
                let crashed = matches!(self.ending, Some(Ending::Signal(_)));
                self.next = if crashed {
                    Expected::Output
                } else {
                    Expected::Ignored
                };
            }
            Expected::Output => self.read_output(line, output.unwrap_or(line.full)),
        }
    }

    fn read_output(&mut self, line: Line, output: &str) {
        let check = pattern!(concat!(
            r"^(.+):[0-9]+:[0-9]+: error: ([A-Za-z0-9_-]+: (?:expected string not found",
            r"|excluded string found|is not on the|is on the same line).*)"
        ));
        if self.process.assertion.is_none()
            && let Some(parts) = check.captures(line.text)
        {
            self.process.assertion = Some(Stated {
                line: line.number,
                summary: parts[2].to_owned(),
                identity: parts[2].to_owned(),
                file: Some(parts[1].to_owned()),
            });
            self.next = Expected::FailedCheck;
        } else {
            self.process.push(line.number, output);
        }
    }

    /// Takes the lines that lit puts between the output of the commands.
    fn read_lits_own(&mut self, line: Line, outside: &Output<'r>) -> bool {
        let text = line.text;
        let status = pattern!(
            "^(?:Exit Code|(?:# )?error: command failed with exit status): (-?[0-9]{1,9})$"
        );
        let run_line = pattern!(r#"^(?:# |\$ ":" "|\+ : ')?RUN: at line [0-9]+(?:: (.+)|["']?)$"#);
        let command = pattern!(r#"^(?:# executed command: |\$ "|\+ )"#);
        let frame = pattern!(r"^(?:--$|# [.`]---|# command (?:stderr|output):)");

        if let Some(parts) = status.captures(text) {
            self.note_status(parts[1].parse().unwrap_or_default());
        } else if text == "Script:" {
            self.next = Expected::Ignored;
        } else if let Some(parts) = run_line.captures(text) {
            // The commands before this one succeeded.
            self.process.restart(outside);
            self.process.command = parts.get(1).map(|command| command.as_str().to_owned());
            self.next = if text.starts_with('#') {
                Expected::Command
            } else {
                Expected::Output
            };
        } else if command.is_match(text) || text.starts_with("Command Output (") {
            self.next = Expected::Output;
        } else {
            return frame.is_match(text);
        }
        true
    }

    fn note_status(&mut self, code: i32) {
        let signal = match code {
            ..0 => Some(-code),
            _ => ProcessStatus::Exit(code).signal(),
        };
        if let Some(number) = signal
            && self.ending == Some(Ending::Failed)
        {
            self.ending = Some(Ending::Signal(number));
        }
    }
}

fn ending(result: &str) -> Option<Ending> {
    match result {
        "FAIL" | "UNRESOLVED" => Some(Ending::Failed),
        "XPASS" => Some(UNEXPECTED_PASS),
        "TIMEOUT" => Some(Ending::TimedOut),
        _ => None,
    }
}
