//! Reads a whole log, and joins what its text says with how the process ended.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytes;

use super::context::Context;
pub use super::groups::Group;
use super::origin::Origins;
use super::output::Output;
use super::suites::Reader;
use super::{Rules, line};
use crate::base::secrets;
use crate::model::facts::variables;
use crate::model::{Finding, Outcome, ProcessStatus};

/// The rest of a longer line is skipped, since rules look at a line's start.
const MAX_LINE_BYTES: u64 = 64 << 10;
const READ_BUFFER_BYTES: usize = 64 << 10;

/// The failure that a process's output and status show, or `None` for a pass.
pub fn classify(rules: &Rules, output: &str, status: ProcessStatus, tool: &str) -> Option<Finding> {
    let all = findings(rules, output, status, tool);
    all.list.into_iter().next()
}

/// The failures of one process.
#[derive(Debug, Default)]
pub struct Findings {
    /// The gravest failure, then the gravest of each other failed test. It is empty for a pass.
    pub list: Vec<Finding>,
    /// How many failed tests the list lacks, at most, because of the limit on distinct failures.
    pub omitted: usize,
}

/// The failures that a process's output and status show, test by test.
pub fn findings(rules: &Rules, output: &str, status: ProcessStatus, tool: &str) -> Findings {
    if output.is_empty() && status == ProcessStatus::Exit(0) {
        return Findings::default();
    }

    let mut log = Log::new(rules, Some(status), tool);
    for line in output.lines() {
        log.push(line);
    }
    log.finish().per_test()
}

/// All that was found in a log.
#[derive(Debug)]
pub struct Reading {
    /// There is none if the log shows no failure and the status is unknown.
    pub outcome: Option<Outcome>,
    pub gravest: Option<Finding>,
    /// In order of first occurrence.
    pub groups: Vec<Group>,
    /// Failures that were seen after the limit on distinct ones.
    pub omitted: usize,
    /// Only [`Log::read`] looks for it.
    pub context: Context,
    /// Those of them that belong to a test.
    omitted_tests: usize,
    status: Option<ProcessStatus>,
}

impl Reading {
    /// Hides secrets in every finding and variable, both this process's and those that the log
    /// shows.
    pub fn masked(mut self) -> Self {
        secrets::learn(self.context.env.clone());
        let commands = self.groups.iter().filter_map(|group| group.command.clone());
        secrets::learn(commands.map(|command| (String::new(), command)));
        let mask = &secrets::mask();

        for (name, value) in &mut self.context.env {
            *value = mask
                .text(&variables::as_recorded(name, value, &[]))
                .into_owned();
        }
        self.context.packages = secrets::masked(&self.context.packages, mask);
        for group in &mut self.groups {
            group.finding = secrets::masked(&group.finding, mask);
            group.file = secrets::masked(&group.file, mask);
            group.command = secrets::masked(&group.command, mask);
        }
        self.gravest = self.gravest.map(|finding| secrets::masked(&finding, mask));
        self
    }

    fn per_test(mut self) -> Findings {
        let Some(gravest) = self.gravest else {
            return Findings::default();
        };
        let mut tests = HashSet::from([gravest.test.clone()]);
        let mut list = vec![gravest];
        if self.status == Some(ProcessStatus::Exit(0)) {
            return Findings { list, omitted: 0 };
        }

        self.groups.sort_by_key(|group| group.rank(self.status));
        for Group { finding, .. } in self.groups {
            if finding.test.is_some() && tests.insert(finding.test.clone()) {
                list.push(finding);
            }
        }
        Findings {
            list,
            omitted: self.omitted_tests,
        }
    }
}

/// A log that is read line by line, in bounded memory.
pub struct Log<'r> {
    reader: Reader<'r>,
    status: Option<ProcessStatus>,
    lines_read: usize,
}

impl<'r> Log<'r> {
    pub fn new(rules: &'r Rules, status: Option<ProcessStatus>, tool: &'r str) -> Self {
        Self {
            reader: Reader::new(Output::new(rules, status, tool)),
            status,
            lines_read: 0,
        }
    }

    pub fn push(&mut self, line: &str) {
        self.lines_read += 1;
        self.reader.push(self.lines_read, line);
    }

    /// Reads a stream to its end. It may be UTF-8, valid or not, or UTF-16 with a byte order mark.
    pub fn read(mut self, stream: impl Read) -> io::Result<Reading> {
        let mut reader =
            BufReader::with_capacity(READ_BUFFER_BYTES, DecodeReaderBytes::new(stream));
        let mut context = Context::default();
        let mut origins = Origins::default();

        let mut line = Vec::new();
        loop {
            line.clear();
            let mut limited = reader.by_ref().take(MAX_LINE_BYTES);
            if limited.read_until(b'\n', &mut line)? == 0 {
                break;
            }
            if !line.ends_with(b"\n") {
                reader.skip_until(b'\n')?;
            }

            let raw = String::from_utf8_lossy(&line);
            self.push(&raw);
            if context.wants(&raw) {
                context.read(&raw, &line::clean(&raw));
            }
            if origins.wants(&raw) {
                // ninja overwrites its progress line.
                let last_state = raw.trim_end().rsplit('\r').next().unwrap_or_default();
                origins.read(self.lines_read, &line::clean(last_state));
            }
        }

        let mut reading = self.finish();
        origins.fill(&mut reading.groups);
        reading.context = context;
        Ok(reading)
    }

    pub fn finish(self) -> Reading {
        let status = self.status;
        let found = self.reader.end(status).finish_process();
        let omitted = found.omitted;
        let omitted_tests = found.omitted_tests;
        let groups = found.into_list();

        // A process that succeeded has not failed, whatever it printed. But it may have ignored
        // the target.
        let succeeded = status == Some(ProcessStatus::Exit(0));
        let gravest = groups
            .iter()
            .filter(|group| !succeeded || group.finding.outcome == Outcome::Unsupported)
            .min_by_key(|group| group.rank(status))
            .map(|group| group.finding.clone());

        let outcome = match &gravest {
            Some(finding) => Some(finding.outcome),
            None if succeeded => Some(Outcome::Pass),
            None => None,
        };
        Reading {
            outcome,
            gravest,
            groups,
            omitted,
            context: Context::default(),
            omitted_tests,
            status,
        }
    }
}
