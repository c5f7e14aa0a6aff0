//! From how a step ended to the attempt's outcome.

use super::RunningAttempt;
use super::steps::{Action, Flow};
use crate::model::{Finding, Outcome};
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
        let mut found = self.findings_of(job, ended, &output);
        let Some(gravest) = found.findings.first() else {
            if self.attempt.finding.is_none() {
                self.record_status(&ended.end);
                self.note_messages(ended, &output);
                self.keep_for_checks(ended);
                self.output.push_str(&output);
            }
            return Flow::Passed;
        };

        let is_failed_check = action.step.checks && gravest.outcome == Outcome::Rejected;
        if is_failed_check {
            for finding in &mut found.findings {
                *finding = failed_check(action.name(), finding);
            }
            // A crash is never hidden. The failed check shows in the step, and makes it unexpected.
            if self.attempt.finding.is_some() && self.attempt.outcome != Outcome::Rejected {
                self.attempt.notes.push(found.findings[0].summary.clone());
                return Flow::Decided;
            }
        }

        self.record_status(&ended.end);
        // Newer rules would read the recorded output, which must then be what these rules read.
        self.attempt.classified = self.attempt.status().is_some()
            && !is_failed_check
            && !found.from_uncut_output
            && !self.holds_secret(&output);
        self.attempt.set_findings(found.findings);
        self.attempt.no_device = action.on_device && self.attempt.outcome == Outcome::Unsupported;
        if let Some(reason) = found.dropped {
            self.attempt.findings_dropped = true;
            self.attempt
                .notes
                .push(format!("{reason}; it cannot be known"));
        }

        self.attempt.messages_seen.clear();
        self.note_messages(ended, &output);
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
}

/// A checker's rejection, as the wrong result of the steps that it checks.
fn failed_check(checker: &str, rejection: &Finding) -> Finding {
    let summary = format!("{checker}: {}", rejection.summary);
    let weak = VAGUE_CHECKERS.contains(&checker);
    let signed = Finding::signed(Outcome::WrongResult, &[&rejection.signature], weak, summary);
    Finding {
        line: rejection.line,
        key_lines: rejection.key_lines.clone(),
        test: rejection.test.clone(),
        ..signed
    }
}
