//! Joins what the text says with how the process ended.

use indexmap::IndexMap;
use serde::Serialize;

use super::Rules;
use super::episode::Episode;
use super::rules::Role;
use super::scanner::Scanner;
use crate::model::{Finding, Outcome, ProcessStatus};

/// Distinct failures that are kept of one outcome; more are only counted.
const MAX_GROUPS: usize = 1000;
const MAX_LINES: usize = 100;

/// The failure that a process's output and status show, or `None` for a pass.
pub fn classify(rules: &Rules, output: &str, status: ProcessStatus, tool: &str) -> Option<Finding> {
    if output.is_empty() && status == ProcessStatus::Exit(0) {
        return None;
    }
    let mut log = Log::new(rules, Some(status), tool);
    output.lines().for_each(|line| log.push(line));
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
    thrown: bool,
}

#[derive(Debug)]
pub struct Reading {
    pub gravest: Option<Finding>,
    /// In order of first occurrence.
    pub groups: Vec<Group>,
    /// Failures that were seen after the limit on distinct ones.
    pub omitted: usize,
}

/// A log that is read line by line.
pub struct Log<'r> {
    scanner: Scanner<'r>,
    status: Option<ProcessStatus>,
    tool: &'r str,
    lines: usize,
    /// The latest episode, which the status may still have something to add to.
    last: Option<Episode<'r>>,
    groups: IndexMap<String, Group>,
    kept: [usize; Outcome::BY_PRECEDENCE.len()],
    omitted: usize,
}

impl<'r> Log<'r> {
    pub fn new(rules: &'r Rules, status: Option<ProcessStatus>, tool: &'r str) -> Self {
        let orderly = status == Some(ProcessStatus::Exit(1));
        let scanner = Scanner::new(rules, orderly);
        let groups = IndexMap::new();
        Self {
            scanner,
            status,
            tool,
            lines: 0,
            last: None,
            groups,
            kept: Default::default(),
            omitted: 0,
        }
    }

    pub fn push(&mut self, line: &str) {
        self.lines += 1;
        self.scanner.push(self.lines, line);
        self.collect();
    }

    fn collect(&mut self) {
        for episode in std::mem::take(&mut self.scanner.finished) {
            if let Some(earlier) = self.last.replace(episode) {
                self.record(&earlier);
            }
        }
    }

    fn record(&mut self, episode: &Episode) {
        // A script goes on after a missing command; only its status says that this is what it ended on.
        if episode.is("command-not-found")
            && self
                .status
                .is_some_and(|status| status != ProcessStatus::Exit(127))
        {
            return;
        }
        self.add(
            episode.finding(self.tool),
            episode.role() == Some(Role::Exception),
        );
    }

    fn add(&mut self, finding: Finding, thrown: bool) {
        let kept = &mut self.kept[finding.outcome.precedence()];
        if let Some(group) = self.groups.get_mut(&finding.signature) {
            group.count += 1;
            group
                .lines
                .extend(finding.line.filter(|_| group.count <= MAX_LINES));
        } else if *kept < MAX_GROUPS {
            *kept += 1;
            let lines = finding.line.into_iter().collect();
            self.groups.insert(
                finding.signature.clone(),
                Group {
                    finding,
                    count: 1,
                    lines,
                    thrown,
                },
            );
        } else {
            self.omitted += 1;
        }
    }

    pub fn finish(mut self) -> Reading {
        self.scanner.end();
        self.collect();
        let mut last = self.last.take();
        if let Some(number) = self.status.and_then(ProcessStatus::signal) {
            let explained = self
                .groups
                .values()
                .any(|group| !group.finding.outcome.is_clean());
            if last
                .as_ref()
                .is_some_and(|last| last.is("command-not-found"))
            {
                last = None;
            }
            if last.is_some() || !explained {
                let episode = last.get_or_insert_with(|| Episode::new(Outcome::Crash));
                episode.signal = episode.signal.or(Some(number));
                if episode.outcome.precedence() > Outcome::Crash.precedence() && !explained {
                    episode.outcome = Outcome::Crash;
                }
            }
        }
        if let Some(last) = last {
            self.record(&last);
        }
        if let Some(ProcessStatus::Exit(code @ 1..)) = self.status
            && self.groups.is_empty()
        {
            self.add(self.scanner.unexplained_exit(code, self.tool), false);
        }
        let gravest = self.gravest().cloned();
        Reading {
            gravest,
            groups: self.groups.into_values().collect(),
            omitted: self.omitted,
        }
    }

    fn gravest(&self) -> Option<&Finding> {
        let counts = |group: &&Group| {
            self.status != Some(ProcessStatus::Exit(0))
                || group.finding.outcome == Outcome::Unsupported
        };
        let rank = |group: &&Group| {
            // With no status the log may be of many processes, and one unknown target excuses no other's crash.
            let aside = self.status.is_none() && group.finding.outcome == Outcome::Unsupported;
            (
                aside,
                group.finding.outcome.precedence(),
                group.finding.weak,
                !group.thrown,
            )
        };
        self.groups
            .values()
            .filter(counts)
            .min_by_key(rank)
            .map(|group| &group.finding)
    }
}
