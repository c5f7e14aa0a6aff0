//! The failures in what one process, or one test, printed.

use std::mem;

use super::Rules;
use super::episode::Episode;
use super::groups::{Group, Groups};
use super::scanner::Scanner;
use crate::base::pattern;
use crate::model::{Outcome, ProcessStatus};

pub(super) struct Output<'r> {
    rules: &'r Rules,
    tool: &'r str,
    scanner: Scanner<'r>,
    /// How the process ended. A test's runner may learn it only after the output.
    pub status: Option<ProcessStatus>,
    /// The process died in a test, whose finding accounts for the signal.
    pub died_in_test: bool,
    pub groups: Groups,
    /// The latest episode. It is held back because the status may add to it.
    last_episode: Option<Episode>,
}

impl<'r> Output<'r> {
    pub fn new(rules: &'r Rules, status: Option<ProcessStatus>, tool: &'r str) -> Self {
        Self {
            rules,
            tool,
            scanner: Scanner::new(rules, status),
            status,
            died_in_test: false,
            groups: Groups::default(),
            last_episode: None,
        }
    }

    /// An empty output for a test that is reported inside this one.
    pub fn for_test(&self, status: Option<ProcessStatus>) -> Self {
        Self::new(self.rules, status, self.tool)
    }

    /// Moves the last few dozen lines to an output of their own. This serves runners that name a
    /// test only after it has printed.
    pub fn split_off_recent(&mut self) -> Self {
        let fresh = Scanner::new(self.rules, self.status);
        Self {
            scanner: mem::replace(&mut self.scanner, fresh),
            ..self.for_test(None)
        }
    }

    pub fn push(&mut self, number: usize, line: &str) {
        self.scanner.push(number, line);
        self.collect_episodes();
    }

    /// Judges every line so far. The process has lived past them, so its status adds nothing.
    pub fn settle(&mut self) {
        self.scanner.end();
        self.collect_episodes();
        self.add_last_episode();
    }

    /// Adds a failure that a test runner reported, or that was found in a test's output.
    pub fn add(&mut self, group: Group) {
        self.settle();
        self.groups.add(group);
    }

    /// The failures of a test.
    pub fn finish(mut self) -> Groups {
        self.account_for_status();
        self.groups
    }

    /// The failures of a whole process. One that exited with an error has at least one.
    pub fn finish_process(mut self) -> Groups {
        self.account_for_status();
        if let Some(ProcessStatus::Exit(code @ 1..)) = self.status
            && self.groups.is_empty()
        {
            let finding = self.scanner.unexplained_exit(code, self.tool);
            self.groups.add(Group::of(finding));
        }
        self.groups
    }

    fn account_for_status(&mut self) {
        self.scanner.end();
        self.collect_episodes();

        if let Some(signal) = self.status.and_then(ProcessStatus::signal)
            && !self.died_in_test
        {
            self.account_for_signal(signal);
        }
        self.add_last_episode();

        if !self.groups.iter().all(is_closing_line) {
            self.groups.remove(is_closing_line);
        }
    }

    fn collect_episodes(&mut self) {
        for episode in self.scanner.take_finished() {
            self.add_last_episode();
            self.last_episode = Some(episode);
        }
    }

    /// The process died of a signal. That is a crash, unless an earlier failure explains it.
    fn account_for_signal(&mut self, signal: i32) {
        // A failure that only an exit code confirms is not what the process died of.
        self.last_episode
            .take_if(|last| last.required_exit().is_some());

        // Nor is the failure of a test, which the process lived to report.
        let explains = |group: &Group| group.is_grave() && group.finding.test.is_none();
        if !self.groups.iter().any(explains) {
            let last = self
                .last_episode
                .get_or_insert_with(|| Episode::new(Outcome::Crash));
            last.raise_to_crash();
        }
        if let Some(last) = &mut self.last_episode {
            last.add_signal(signal);
        }
    }

    fn add_last_episode(&mut self) {
        let Some(episode) = self.last_episode.take() else {
            return;
        };
        if let Some(code) = episode.required_exit()
            && let Some(status) = self.status
            && status != ProcessStatus::Exit(code)
        {
            return;
        }
        self.groups.add(Group {
            is_exception: episode.is_exception(),
            ..Group::of(episode.finding(self.tool))
        });
    }
}

/// Whether it is a test runner's or a CI system's last word, which only says that something failed.
pub(super) fn is_closing_line(group: &Group) -> bool {
    const STARTS: [&str; 5] = [
        "Some tests did not pass",
        "There was an error during testing",
        "Test run finished with errors",
        "Process completed with exit code",
        "The command exited with status",
    ];
    let summary = &group.finding.summary;
    let is_closing = STARTS.iter().any(|start| summary.starts_with(start))
        || pattern!(r"^Packages? (?:[^ ]+ )?errored during testing").is_match(summary);
    is_closing && !group.is_grave()
}
