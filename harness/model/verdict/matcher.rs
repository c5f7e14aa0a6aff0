//! Descriptions of how an attempt ends, and whether an attempt fits one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::text;
use crate::model::config::ExpectedStatus;
use crate::model::{Outcome, ProcessStatus};

/// An outcome, or a class of them, as a probe names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ExpectedOutcome {
    Pass,
    Rejected,
    /// A pass or a rejection.
    Clean,
    /// A verifier abort, a fatal error or a crash.
    Abnormal,
    VerifierAbort,
    FatalError,
    Crash,
    Timeout,
    OutOfMemory,
    DeviceFault,
    WrongResult,
    Unsupported,
}

impl ExpectedOutcome {
    /// None for `broken`, which a probe cannot expect.
    pub fn exactly(outcome: Outcome) -> Option<Self> {
        Some(match outcome {
            Outcome::Pass => Self::Pass,
            Outcome::Rejected => Self::Rejected,
            Outcome::VerifierAbort => Self::VerifierAbort,
            Outcome::FatalError => Self::FatalError,
            Outcome::Crash => Self::Crash,
            Outcome::Timeout => Self::Timeout,
            Outcome::OutOfMemory => Self::OutOfMemory,
            Outcome::DeviceFault => Self::DeviceFault,
            Outcome::WrongResult => Self::WrongResult,
            Outcome::Unsupported => Self::Unsupported,
            Outcome::Broken => return None,
        })
    }

    fn admits(self, outcome: Outcome) -> bool {
        match self {
            Self::Clean => outcome.is_clean(),
            Self::Abnormal => {
                matches!(
                    outcome,
                    Outcome::VerifierAbort | Outcome::FatalError | Outcome::Crash
                )
            }
            _ => Self::exactly(outcome) == Some(self),
        }
    }
}

/// What one attempt showed.
#[derive(Clone, Copy, Debug)]
pub struct Observation<'a> {
    pub outcome: Outcome,
    pub signature: Option<&'a str>,
    pub summary: &'a str,
    pub output: &'a str,
    /// The step that decided, counted from 1.
    pub step: u32,
    /// How that step's process ended, if it ran and ended by itself.
    pub status: Option<ProcessStatus>,
}

/// A description that an attempt may fit: an expectation, or a known bug.
#[derive(Clone, Copy, Debug, Default)]
pub struct OutcomeMatcher<'a> {
    /// Any failure, when empty.
    pub outcomes: &'a [ExpectedOutcome],
    /// Text that a failure's output must hold.
    pub message: Option<&'a str>,
    pub signature: Option<&'a str>,
    /// The step at which a failure must come.
    pub step: Option<u32>,
    pub status: Option<ExpectedStatus>,
    /// The bug does not show every time, so its absence is no fix.
    pub flaky: bool,
}

impl OutcomeMatcher<'_> {
    pub fn fits(&self, seen: &Observation) -> bool {
        self.fits_outcome(seen.outcome)
            && self.fits_message(seen)
            && self.fits_step(seen)
            && self.fits_status(seen)
            && (self.signature.is_none() || self.signature == seen.signature)
    }

    fn fits_outcome(&self, outcome: Outcome) -> bool {
        if self.outcomes.is_empty() {
            return outcome.is_failure();
        }
        self.outcomes.iter().any(|wanted| wanted.admits(outcome))
    }

    fn fits_message(&self, seen: &Observation) -> bool {
        let Some(message) = self.message else {
            return true;
        };

        // `clean` with a message accepts any pass, or a rejection with that message. A pass must
        // show the message only when nothing but a pass is expected.
        if seen.outcome == Outcome::Pass && self.outcomes != [ExpectedOutcome::Pass] {
            return true;
        }
        seen.summary.contains(message)
            || lines_without_quoted_source(seen.output).any(|line| line.contains(message))
    }

    fn fits_status(&self, seen: &Observation) -> bool {
        let Some(wanted) = self.status else {
            return true;
        };
        seen.status.is_some_and(|status| wanted.admits(status))
    }

    fn fits_step(&self, seen: &Observation) -> bool {
        seen.outcome == Outcome::Pass || self.step.is_none_or(|step| step == seen.step)
    }
}

/// A compiler quotes a source line above a caret. Such a line may be the probe's own `message:`,
/// which must not count as the compiler having said it.
fn lines_without_quoted_source(output: &str) -> impl Iterator<Item = &str> {
    let next_lines = output.lines().skip(1).chain([""]);
    output
        .lines()
        .zip(next_lines)
        .filter(|(_, next_line)| !text::is_caret(next_line.trim()))
        .map(|(line, _)| line)
}
