//! From how a step ended, and from the code that it generated, to the attempt's outcome.
//!
//! The outcome is decided on unmasked text. But a finding quotes that text in shortened lines and
//! hashes it, and masking cannot find a secret in either. So where the text holds a secret, the
//! finding's words and signature come from a second reading, of the masked text.

use std::borrow::Cow;

use anyhow::Result;
use itertools::Itertools;

use super::RunningAttempt;
use super::steps::{Action, Flow};
use crate::base::files;
use crate::classify::checks::{self, Checked, Evidence};
use crate::classify::classify;
use crate::model::config::Check;
use crate::model::{FailedStep, Finding, Outcome, ProcessStatus, Size};
use crate::worker::{End, Job, JobResult};

/// These checkers say that a pattern was missed, but not which one.
const VAGUE_CHECKERS: [&str; 5] = ["FileCheck", "grep", "count", "not", "sh"];

impl RunningAttempt<'_> {
    /// Adds a step's end to the attempt.
    pub(super) fn record_step(&mut self, action: &Action, job: &Job, ended: &JobResult) -> Flow {
        self.attempt.seconds += ended.seconds;
        self.attempt.cpu_seconds += ended.cpu_seconds;
        self.attempt.peak_memory = self.attempt.peak_memory.max(ended.peak_memory);
        self.stuck |= ended.stuck;
        self.starved = ended.end == End::Timeout { starved: true };

        let output = ended.output();
        let Some(mut finding) = self.finding_of(job, ended, &output) else {
            if self.attempt.finding.is_none() {
                self.record_status(&ended.end);
                self.output.push_str(&output);
            }
            return Flow::Passed;
        };

        let is_failed_check = action.step.checks && finding.outcome == Outcome::Rejected;
        if is_failed_check {
            finding = failed_check(action.name(), finding);
            // A crash is never hidden. The failed check shows in the step, and makes it unexpected.
            if self.attempt.finding.is_some() && self.attempt.outcome != Outcome::Rejected {
                self.attempt.notes.push(finding.summary);
                return Flow::Decided;
            }
        }

        self.record_status(&ended.end);
        // Newer rules would read the recorded output, which must then be what these rules read.
        self.attempt.classified =
            self.attempt.status().is_some() && !is_failed_check && !self.holds_secret(&output);
        self.attempt.no_device = action.on_device && finding.outcome == Outcome::Unsupported;
        self.attempt.set_finding(Some(finding));
        self.output = output;
        Flow::Decided
    }

    fn record_status(&mut self, end: &End) {
        self.attempt.exit = None;
        self.attempt.signal = None;
        match *end {
            End::Exit(code) => self.attempt.exit = Some(code),
            End::Signal(number) => self.attempt.signal = Some(number),
            _ => {}
        }
    }

    fn holds_secret(&self, text: &str) -> bool {
        matches!(self.runner.mask.text(text), Cow::Owned(_))
    }

    fn finding_of(&self, job: &Job, ended: &JobResult, output: &str) -> Option<Finding> {
        let tool = &*self.values.cell.tool;
        match &ended.end {
            End::Exit(code) => self.classify(output, ProcessStatus::Exit(*code)),
            End::Signal(number) => self.classify(output, ProcessStatus::Signal(*number)),
            End::Timeout { .. } => {
                let summary = format!("no end after {}", humantime::format_duration(self.timeout));
                Some(Finding::silent(Outcome::Timeout, tool, summary))
            }
            End::OutOfMemory => {
                let summary = match job.memory {
                    Some(limit) if ended.peak_memory > limit => {
                        format!("over its memory limit of {}", Size(limit))
                    }
                    _ => "killed by the kernel for want of memory".to_owned(),
                };
                Some(Finding::silent(Outcome::OutOfMemory, tool, summary))
            }
            End::NotStarted(reason) => Some(self.runner.broken(&format!("cannot start {reason}"))),
            End::Lost => Some(
                self.runner
                    .broken("the supervisor of its worker was killed"),
            ),
        }
    }

    fn classify(&self, output: &str, status: ProcessStatus) -> Option<Finding> {
        let read = |text| classify(&self.runner.rules, text, status, &self.values.cell.tool);
        let finding = read(output)?;
        if !self.holds_secret(output) {
            return Some(finding);
        }

        // A secret that is an everyday word stays, since it must not change the signature.
        let masked = self.runner.mask.all_but_words(output);
        match read(&masked) {
            Some(safe) if safe.outcome == finding.outcome => Some(safe),
            _ => Some(finding),
        }
    }

    /// Holds what a passing probe generated against its `check:`.
    pub(super) async fn check(&mut self) -> Result<()> {
        let cell = self.values.cell;
        let all = cell.probe.config.check.iter();
        let wanted = all.filter(|check| check.applies_to(cell)).collect_vec();
        if wanted.is_empty() || self.attempt.finding.is_some() {
            return Ok(());
        }

        let mut report = String::new();
        if wanted.iter().any(|check| !check.printed) {
            let Some(printed) = self.write_listing().await? else {
                self.attempt.step = Some(FailedStep::Listing);
                return Ok(());
            };
            report = printed;
        }

        let code = self.generated_code();
        let evidence = Evidence {
            code: code.as_deref(),
            printed: &self.output,
            report: &report,
        };
        let checked = self.apply_checks(&wanted, &evidence);
        self.attempt.notes.extend(checked.notes);
        self.attempt.set_finding(checked.failure);
        Ok(())
    }

    /// Runs the recipe's `listing` steps, and returns what they printed. `None` means that one
    /// failed, and the attempt says how.
    async fn write_listing(&mut self) -> Result<Option<String>> {
        let recipe = self.values.setup.recipe.as_ref();
        let mut printed = String::new();
        for step in recipe.iter().flat_map(|recipe| &recipe.listing) {
            let action = Action {
                words: self.values.words(step, false),
                step,
                is_first: false,
                on_device: false,
            };
            let mut job = match self.job(&action) {
                Ok(job) => job,
                Err(obstacle) => {
                    self.stop(*obstacle);
                    return Ok(None);
                }
            };
            job.timeout = self.timeout;

            let ended = self.start(&job).await?;
            if !ended.succeeded() {
                self.record_step(&action, &job, &ended);
                return Ok(None);
            }
            printed.push_str(&ended.output());
        }
        Ok(Some(printed))
    }

    /// The code as text, if the tool gives any.
    fn generated_code(&self) -> Option<String> {
        for path in [self.values.listing(), self.values.out()] {
            if let Ok(bytes) = files::read_bytes(&path, files::MAX_SOURCE) {
                let text = String::from_utf8(bytes).ok();
                return text.filter(|text| !text.contains('\0'));
            }
        }

        // A script or a command that wrote no `{out}` has printed its code.
        let recipe = self.values.setup.recipe.as_ref();
        let prints_code = recipe.is_none_or(|recipe| recipe.vendors.is_empty());
        prints_code.then(|| self.output.clone())
    }

    fn apply_checks(&self, wanted: &[&Check], evidence: &Evidence) -> Checked {
        let mut checked = checks::check(wanted.iter().copied(), evidence);
        if let Some(failure) = &mut checked.failure {
            let mask = &self.runner.mask;
            let code = evidence.code.map(|code| mask.text(code));
            let masked = Evidence {
                code: code.as_deref(),
                printed: &mask.text(evidence.printed),
                report: evidence.report,
            };
            let safe = checks::check(wanted.iter().copied(), &masked).failure;
            let safe = safe.filter(|safe| safe.signature == failure.signature);
            failure.details = safe.map(|safe| safe.details).unwrap_or_default();
        }
        checked
    }
}

/// A checker's rejection, as the wrong result of the steps that it checks.
fn failed_check(checker: &str, rejection: Finding) -> Finding {
    let summary = format!("{checker}: {}", rejection.summary);
    let weak = VAGUE_CHECKERS.contains(&checker);
    let signed = Finding::signed(Outcome::WrongResult, &[&rejection.signature], weak, summary);
    Finding {
        line: rejection.line,
        key_lines: rejection.key_lines,
        ..signed
    }
}
