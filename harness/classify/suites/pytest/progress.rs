//! What pytest prints while the tests run. With `--verbose` it names each test as it starts.

use indexmap::IndexMap;

use super::{TEST_FAILED, title_of};
use crate::base::pattern;
use crate::classify::output::Output;
use crate::classify::suites::{Line, MAX_TESTS, failure};

/// How many failed tests can have their output wait for their report.
const MAX_OUTPUTS: usize = 64;

#[derive(Default)]
pub struct Progress<'r> {
    running: Option<Running<'r>>,
    /// The ids of the tests that have failed, with the lines that say so.
    pub failed: IndexMap<String, usize>,
    /// What failed tests printed uncaptured, by their titles. A dead worker's is under its name.
    outputs: IndexMap<String, Output<'r>>,
    /// xdist runs several tests at once, so output is not that of the last test to start.
    has_workers: bool,
    /// The test that the last line names, if it is a frame of Python's report of a crash.
    last_frame: Option<String>,
}

struct Running<'r> {
    id: String,
    output: Output<'r>,
}

impl<'r> Progress<'r> {
    /// Returns whether the line is pytest's or a known test's.
    pub fn read(&mut self, line: Line, outside: &mut Output<'r>) -> bool {
        if self.read_worker(line, outside) {
            return true;
        }

        let start = pattern!(r"^([^ ]+\.py::[^ \[]+(?:\[.*?\])?)(?: <- [^ ]+)?(?: (.*))?$");
        let mut rest = line.full;
        if let Some(parts) = start.captures(line.text) {
            self.start(&parts[1], outside);
            rest = parts.get(2).map_or("", |rest| rest.as_str());
        }
        self.note_crashed_test(line, outside);
        let Some(running) = &mut self.running else {
            return false;
        };

        let result = pattern!(
            r"(PASSED|FAILED|ERROR|XFAIL|XPASS|SKIPPED|RERUN)(?: \(.*\))?(?: +\[[ 0-9%/]+\])?$"
        );
        match result.captures(rest) {
            Some(parts) if !self.has_workers => self.finish_test(&parts[1], line, outside),
            _ => running.output.push(line.number, rest),
        }
        true
    }

    /// What a test printed while it ran, or what a worker printed as it died.
    pub fn take_output(&mut self, name: &str) -> Option<Output<'r>> {
        self.outputs.shift_remove(name)
    }

    /// The tests have all run.
    pub fn stop(&mut self, outside: &mut Output) {
        if let Some(running) = self.running.take() {
            failure::report_unowned(running.output.finish().into_list(), outside);
        }
    }

    /// pytest's process has ended, maybe in the middle of a test.
    pub fn end(&mut self, outside: &mut Output) {
        if self.has_workers {
            self.stop(outside);
        }
        if let Some(Running { id, output }) = self.running.take() {
            failure::report_unfinished(&id, output, None, outside);
        }
        for (_, output) in self.outputs.drain(..) {
            failure::report_unowned(output.finish().into_list(), outside);
        }
    }

    fn start(&mut self, id: &str, outside: &mut Output<'r>) {
        if !self.has_workers {
            self.stop(outside);
        }
        let output = match self.running.take() {
            Some(other) => other.output,
            None => outside.for_test(TEST_FAILED),
        };
        let id = id.to_owned();
        self.running = Some(Running { id, output });
    }

    fn finish_test(&mut self, result: &str, line: Line, outside: &mut Output) {
        if let Some(Running { id, output }) = self.running.take()
            && is_failure(result)
        {
            self.keep_output(title_of(&id), output, outside);
            self.note_failure(&id, line);
        }
    }

    fn read_worker(&mut self, line: Line, outside: &mut Output<'r>) -> bool {
        self.has_workers |= line.text.starts_with("scheduling tests via ");

        if let Some(parts) = pattern!(r"\[(gw[0-9]+)\] node down: ").captures(line.text) {
            self.has_workers = true;
            let output = match self.running.take() {
                Some(running) => running.output,
                None => outside.split_off_recent(),
            };
            self.keep_output(parts[1].to_owned(), output, outside);
            return true;
        }

        let result = pattern!(r"^\[gw[0-9]+\] (?:\[[ 0-9%/]+\] )?([A-Z]+) ([^ ]+\.py.*)");
        let Some(parts) = result.captures(line.text) else {
            return false;
        };
        self.has_workers = true;
        if is_failure(&parts[1]) {
            self.note_failure(&parts[2], line);
        }
        true
    }

    /// Without `--verbose`, only the frames of a crash tell which test was running.
    fn note_crashed_test(&mut self, line: Line, outside: &mut Output<'r>) {
        let frame = pattern!(r#"^File "(.+)", line [0-9]+ in (.+)"#);
        let called = self.last_frame.take();
        let Some(parts) = frame.captures(line.text) else {
            return;
        };

        if &parts[2] == "pytest_pyfunc_call"
            && self.running.is_none()
            && let Some(id) = called
        {
            let output = outside.split_off_recent();
            self.running = Some(Running { id, output });
        }
        self.last_frame = Some(format!("{}::{}", failure::file_name(&parts[1]), &parts[2]));
    }

    fn note_failure(&mut self, id: &str, line: Line) {
        if self.failed.len() < MAX_TESTS {
            self.failed.insert(id.to_owned(), line.number);
        }
    }

    fn keep_output(&mut self, name: String, output: Output<'r>, outside: &mut Output) {
        if self.outputs.len() < MAX_OUTPUTS && !self.outputs.contains_key(&name) {
            self.outputs.insert(name, output);
        } else {
            failure::report_unowned(output.finish().into_list(), outside);
        }
    }
}

fn is_failure(result: &str) -> bool {
    result == "FAILED" || result == "ERROR"
}
