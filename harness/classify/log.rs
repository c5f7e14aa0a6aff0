//! Reads a whole log, and joins what its text says with how the process ended.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytes;
use indexmap::IndexMap;
use serde::Serialize;

use super::Rules;
use super::episode::Episode;
use super::scanner::Scanner;
use crate::base::secrets::{self, Mask};
use crate::model::{Finding, Outcome, ProcessStatus};

/// How many distinct failures are kept of each outcome. Any more are only counted.
const MAX_GROUPS: usize = 1000;
/// How many occurrences of one failure have their line numbers kept.
const MAX_LINES: usize = 100;
/// The rest of a longer line is skipped, since rules look at a line's start.
const MAX_LINE_BYTES: u64 = 64 << 10;
const READ_BUFFER_BYTES: usize = 64 << 10;

/// The failure that a process's output and status show, or `None` for a pass.
pub fn classify(rules: &Rules, output: &str, status: ProcessStatus, tool: &str) -> Option<Finding> {
    if output.is_empty() && status == ProcessStatus::Exit(0) {
        return None;
    }

    let mut log = Log::new(rules, Some(status), tool);
    for line in output.lines() {
        log.push(line);
    }
    log.finish().gravest
}

/// Every occurrence of one failure in a log.
#[derive(Debug, Serialize)]
pub struct Group {
    #[serde(flatten)]
    pub finding: Finding,
    pub count: usize,
    /// Where the first hundred occurrences are.
    pub lines: Vec<usize>,
    #[serde(skip)]
    is_exception: bool,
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
}

impl Reading {
    /// Hides secrets in every finding.
    pub fn masked(mut self, mask: &Mask) -> Self {
        for group in &mut self.groups {
            group.finding = secrets::masked(&group.finding, mask);
        }
        self.gravest = self.gravest.map(|finding| secrets::masked(&finding, mask));
        self
    }
}

/// A log that is read line by line, in bounded memory.
pub struct Log<'r> {
    scanner: Scanner<'r>,
    status: Option<ProcessStatus>,
    tool: &'r str,
    lines_read: usize,
    /// The latest episode. It is held back because the status may add to it.
    last_episode: Option<Episode>,
    /// By signature.
    groups: IndexMap<String, Group>,
    /// How many groups each outcome has, indexed by its precedence.
    groups_per_outcome: [usize; Outcome::BY_PRECEDENCE.len()],
    omitted: usize,
}

impl<'r> Log<'r> {
    pub fn new(rules: &'r Rules, status: Option<ProcessStatus>, tool: &'r str) -> Self {
        Self {
            scanner: Scanner::new(rules, status),
            status,
            tool,
            lines_read: 0,
            last_episode: None,
            groups: IndexMap::new(),
            groups_per_outcome: Default::default(),
            omitted: 0,
        }
    }

    pub fn push(&mut self, line: &str) {
        self.lines_read += 1;
        self.scanner.push(self.lines_read, line);
        self.collect_episodes();
    }

    /// Reads a stream to its end. It may be UTF-8, valid or not, or UTF-16 with a byte order mark.
    pub fn read(mut self, stream: impl Read) -> io::Result<Reading> {
        let mut reader =
            BufReader::with_capacity(READ_BUFFER_BYTES, DecodeReaderBytes::new(stream));
        let mut line = Vec::new();
        loop {
            line.clear();
            let mut limited = reader.by_ref().take(MAX_LINE_BYTES);
            if limited.read_until(b'\n', &mut line)? == 0 {
                return Ok(self.finish());
            }
            if !line.ends_with(b"\n") {
                reader.skip_until(b'\n')?;
            }
            self.push(&String::from_utf8_lossy(&line));
        }
    }

    pub fn finish(mut self) -> Reading {
        self.scanner.end();
        self.collect_episodes();

        if let Some(signal) = self.status.and_then(ProcessStatus::signal) {
            self.account_for_signal(signal);
        }
        if let Some(episode) = self.last_episode.take() {
            self.add_episode(&episode);
        }
        if let Some(ProcessStatus::Exit(code @ 1..)) = self.status
            && self.groups.is_empty()
        {
            let finding = self.scanner.unexplained_exit(code, self.tool);
            self.add_finding(finding, false);
        }

        let gravest = self.gravest().cloned();
        let outcome = match &gravest {
            Some(finding) => Some(finding.outcome),
            None if self.succeeded() => Some(Outcome::Pass),
            None => None,
        };
        Reading {
            outcome,
            gravest,
            groups: self.groups.into_values().collect(),
            omitted: self.omitted,
        }
    }

    fn succeeded(&self) -> bool {
        self.status == Some(ProcessStatus::Exit(0))
    }

    fn collect_episodes(&mut self) {
        for episode in self.scanner.take_finished() {
            if let Some(earlier) = self.last_episode.replace(episode) {
                self.add_episode(&earlier);
            }
        }
    }

    /// The process died of a signal. That is a crash, unless an earlier failure explains it.
    fn account_for_signal(&mut self, signal: i32) {
        // A failure that only an exit code confirms is not what the process died of.
        self.last_episode
            .take_if(|last| last.required_exit().is_some());

        let mut outcomes = self.groups.values().map(|group| group.finding.outcome);
        if outcomes.all(Outcome::is_clean) {
            let last = self
                .last_episode
                .get_or_insert_with(|| Episode::new(Outcome::Crash));
            last.raise_to_crash();
        }
        if let Some(last) = &mut self.last_episode {
            last.add_signal(signal);
        }
    }

    fn add_episode(&mut self, episode: &Episode) {
        if let Some(code) = episode.required_exit()
            && let Some(status) = self.status
            && status != ProcessStatus::Exit(code)
        {
            return;
        }
        self.add_finding(episode.finding(self.tool), episode.is_exception());
    }

    fn add_finding(&mut self, finding: Finding, is_exception: bool) {
        if let Some(group) = self.groups.get_mut(&finding.signature) {
            group.count += 1;
            if let Some(line) = finding.line
                && group.count <= MAX_LINES
            {
                group.lines.push(line);
            }
            return;
        }

        let kept = &mut self.groups_per_outcome[finding.outcome.precedence()];
        if *kept >= MAX_GROUPS {
            self.omitted += 1;
            return;
        }
        *kept += 1;

        let group = Group {
            count: 1,
            lines: Vec::from_iter(finding.line),
            finding,
            is_exception,
        };
        self.groups.insert(group.finding.signature.clone(), group);
    }

    fn gravest(&self) -> Option<&Finding> {
        // A process that succeeded has not failed, whatever it printed. But it may have ignored
        // the target.
        let gravest = self
            .groups
            .values()
            .filter(|group| !self.succeeded() || group.finding.outcome == Outcome::Unsupported)
            .min_by_key(|group| self.rank(group))?;
        Some(&gravest.finding)
    }

    /// The lowest is the gravest. Within an outcome, a strong signature wins, then an exception.
    fn rank(&self, group: &Group) -> impl Ord + use<> {
        let finding = &group.finding;
        // With no status the log may be of many processes, and one's unknown target must not hide
        // another's crash.
        let goes_last = self.status.is_none() && finding.outcome == Outcome::Unsupported;
        (
            goes_last,
            finding.outcome.precedence(),
            finding.weak,
            !group.is_exception,
        )
    }
}
