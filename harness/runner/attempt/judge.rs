//! From how a step ended, and from the code that it generated, to the attempt's outcome.

use anyhow::Result;
use itertools::Itertools;

use super::steps::Flow;
use super::{Action, RunningAttempt};
use crate::base::{files, secrets};
use crate::classify::checks::{self, Evidence};
use crate::classify::classify;
use crate::model::FailedStep;
use crate::model::config::Check;
use crate::model::{Finding, Outcome, ProcessStatus, Size};
use crate::runner::command::Placeholders;
use crate::worker::{End, Job, JobResult};

impl RunningAttempt<'_> {
    /// Adds a step's end to the attempt.
    pub(super) fn take(&mut self, action: &Action, job: &Job, ended: &JobResult) -> Flow {
        let (runner, attempt, tool) = (self.runner, &mut self.attempt, &*self.values.cell.tool);
        attempt.seconds += ended.seconds;
        attempt.cpu_seconds += ended.cpu_seconds;
        attempt.peak_memory = attempt.peak_memory.max(ended.peak_memory);
        self.stuck |= ended.stuck;
        let raw = ended.output();
        let output = runner.mask.text(&raw);
        let status = match ended.end {
            End::Exit(code) => Some(ProcessStatus::Exit(code)),
            End::Signal(number) => Some(ProcessStatus::Signal(number)),
            _ => None,
        };
        let mut finding = match (&ended.end, status) {
            (_, Some(status)) if output == raw => classify(&runner.rules, &raw, status, tool),
            // A secret that is an everyday word must change neither the outcome nor the signature.
            (_, Some(status)) => classify(
                &runner.rules,
                &runner.mask.all_but_words(&raw),
                status,
                tool,
            )
            .map(|found| Finding {
                signature: found.signature.clone(),
                ..secrets::masked(&found, &runner.mask)
            }),
            (End::Timeout { .. }, _) => Some(Finding::silent(
                Outcome::Timeout,
                tool,
                format!("no end after {}", humantime::format_duration(self.timeout)),
            )),
            (End::OutOfMemory, _) => {
                let over = job
                    .memory
                    .filter(|limit| ended.peak_memory > *limit)
                    .map(|limit| format!("over its memory limit of {}", Size(limit)));
                Some(Finding::silent(
                    Outcome::OutOfMemory,
                    tool,
                    over.unwrap_or("killed by the kernel for want of memory".to_owned()),
                ))
            }
            (End::NotStarted(reason), _) => Some(Finding::stated(
                Outcome::Broken,
                runner.mask.text(&format!("cannot start {reason}")),
            )),
            _ => Some(Finding::stated(
                Outcome::Broken,
                "the supervisor of its worker was killed",
            )),
        };
        self.starved = ended.end == End::Timeout { starved: true };
        let failed_check = action.step.checks
            && finding
                .as_ref()
                .is_some_and(|finding| finding.outcome == Outcome::Rejected);
        if let Some(failed) = finding.take_if(|_| failed_check) {
            let summary = format!("{}: {}", action.name(), failed.summary);
            // These say that a pattern was missed, and not which.
            let weak = ["FileCheck", "grep", "count", "not", "sh"].contains(&action.name());
            let stated = Finding::signed(Outcome::WrongResult, &[&failed.signature], weak, summary);
            finding = Some(Finding {
                line: failed.line,
                key_lines: failed.key_lines,
                ..stated
            });
        }
        let flow = if finding.is_some() {
            Flow::Decided
        } else {
            Flow::Passed
        };
        match (&finding, &attempt.finding) {
            (None, Some(_)) => return flow,
            // A crash is never hidden. That its check failed shows in the step, which makes it unexpected.
            (Some(check), Some(crash)) if failed_check && crash.outcome != Outcome::Rejected => {
                attempt.notes.push(check.summary.clone());
                return flow;
            }
            _ => {}
        }
        (attempt.exit, attempt.signal) = match (status, &ended.end) {
            (Some(ProcessStatus::Exit(code)), _) => (Some(code), None),
            (Some(ProcessStatus::Signal(number)), _) => (None, Some(number)),
            _ => (None, None),
        };
        attempt.classified =
            status.is_some() && output == raw && !failed_check && finding.is_some();
        attempt.no_device = action.on_device
            && finding
                .as_ref()
                .is_some_and(|finding| finding.outcome == Outcome::Unsupported);
        if finding.is_some() {
            self.output.clear();
        }
        self.output.push_str(&output);
        attempt.set_finding(finding);
        flow
    }

    /// Holds what a passing probe generated against its `check:`.
    pub(super) async fn check(&mut self) -> Result<()> {
        let Placeholders { cell, setup, .. } = self.values;
        let applies = |check: &&Check| check.applies_to(cell);
        let wanted = cell.probe.config.check.iter().filter(applies).collect_vec();
        if wanted.is_empty() || self.attempt.finding.is_some() {
            return Ok(());
        }
        let mut report = String::new();
        for step in setup
            .recipe
            .iter()
            .flat_map(|used| &used.listing)
            .filter(|_| wanted.iter().any(|check| !check.printed))
        {
            let action = Action {
                words: self.values.words(step, false),
                step,
                on_device: false,
            };
            let job = self
                .job(&action, false)
                .map_err(|missing| anyhow::anyhow!(missing.summary))?;
            let ended = self
                .start(&Job {
                    timeout: self.timeout,
                    ..job.clone()
                })
                .await?;
            if !ended.succeeded() {
                self.take(&action, &job, &ended);
                self.attempt.step = Some(FailedStep::Listing);
                return Ok(());
            }
            report.push_str(&ended.output());
        }
        let written = [self.values.listing(), self.values.out()]
            .into_iter()
            .find_map(|path| files::read_bytes(&path, files::MAX_SOURCE).ok());
        // A script or a command that wrote no `{out}` has printed its code.
        let prints_code = setup
            .recipe
            .as_ref()
            .is_none_or(|used| used.vendors.is_empty());
        let code = match &written {
            Some(bytes) => std::str::from_utf8(bytes)
                .ok()
                .filter(|code| !code.contains('\0')),
            None => prints_code.then_some(self.output.as_str()),
        };
        let code = code.map(|code| self.runner.mask.text(code));
        let checked = checks::check(
            wanted.into_iter(),
            &Evidence {
                code: code.as_deref(),
                printed: &self.output,
                report: &report,
            },
        );
        self.attempt.notes.extend(checked.notes);
        self.attempt.set_finding(checked.failure);
        Ok(())
    }
}
