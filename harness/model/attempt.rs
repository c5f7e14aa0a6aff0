//! One line of the journal.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::verdict::Observation;
use super::{Finding, Outcome, ProcessStatus, Verdict};
use crate::base::is_default;
use crate::base::{UserError, written_as_text};
use std::fmt;
use std::str::FromStr;

/// One execution of one cell.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    /// The cell's id.
    pub cell: String,
    pub outcome: Outcome,
    /// The verdict on this attempt alone.
    pub verdict: Verdict,
    /// On the cell's last attempt: the verdict on them all.
    #[serde(default, rename = "final", skip_serializing_if = "is_default")]
    pub last: Option<Verdict>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub exit: Option<i32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub signal: Option<i32>,
    pub seconds: f64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cpu_seconds: f64,
    /// Resident bytes of the whole process tree.
    #[serde(default, skip_serializing_if = "is_default")]
    pub peak_memory: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub finding: Option<Box<Finding>>,
    /// The blob that holds the output of the deciding step, or of all steps after a pass.
    #[serde(default, skip_serializing_if = "is_default")]
    pub output: Option<String>,
    /// The step that failed, where there are several: `2: ptxas`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: Option<FailedStep>,
    /// What ran, as a shell command for an empty folder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub command: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub notes: Vec<String>,
    /// Status and output alone decided, so newer rules may decide again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub classified: bool,
    /// It is `known` only because the baseline failed alike.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_baseline: bool,
    /// It is `unsupported` for want of a GPU.
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_device: bool,
    /// A timeout on a starved machine. It was tried again, and does not count.
    #[serde(default, skip_serializing_if = "is_default")]
    pub discarded: bool,
    /// It was taken from an earlier run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reused: bool,
    /// A digest of everything that the result depends on, if it may be reused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<String>,
    /// Which of the run's machines it ran on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub machine: usize,
}

impl Attempt {
    /// An attempt that has not been judged yet.
    pub fn new(cell: &str, finding: Option<Finding>) -> Self {
        Self {
            cell: cell.to_owned(),
            outcome: finding
                .as_ref()
                .map_or(Outcome::Pass, |finding| finding.outcome),
            verdict: Verdict::Unexpected,
            last: None,
            exit: None,
            signal: None,
            seconds: 0.0,
            cpu_seconds: 0.0,
            peak_memory: 0,
            finding: finding.map(Box::new),
            output: None,
            step: None,
            command: String::new(),
            notes: Vec::new(),
            classified: false,
            by_baseline: false,
            no_device: false,
            discarded: false,
            reused: false,
            key: None,
            machine: 0,
        }
    }

    pub fn set_finding(&mut self, finding: Option<Finding>) {
        self.outcome = finding
            .as_ref()
            .map_or(Outcome::Pass, |finding| finding.outcome);
        self.finding = finding.map(Box::new);
    }

    pub fn signature(&self) -> Option<&str> {
        self.finding
            .as_ref()
            .map(|finding| finding.signature.as_str())
    }

    pub fn summary(&self) -> &str {
        self.finding.as_ref().map_or("", |finding| &finding.summary)
    }

    pub fn status(&self) -> Option<ProcessStatus> {
        self.signal
            .map(ProcessStatus::Signal)
            .or(self.exit.map(ProcessStatus::Exit))
    }

    /// The number of the step that decided, from 1. It is 0 if none of the probe's own steps did.
    pub fn step_number(&self) -> u32 {
        match &self.step {
            None => 1,
            Some(FailedStep::Numbered { number, .. }) => *number,
            Some(FailedStep::Listing) => 0,
        }
    }

    /// Whether both ended with the same outcome and the same signature.
    pub fn ends_like(&self, other: &Self) -> bool {
        self.outcome == other.outcome && self.signature() == other.signature()
    }

    pub fn observation<'a>(&'a self, output: &'a str) -> Observation<'a> {
        let step = self.step_number();
        Observation {
            outcome: self.outcome,
            signature: self.signature(),
            summary: self.summary(),
            output,
            step,
        }
    }
}

/// Which step of an attempt failed.
#[derive(Clone, Debug, PartialEq)]
pub enum FailedStep {
    /// One of the cell's steps, counted from 1, with the name of its program.
    Numbered { number: u32, program: String },
    /// The extra step that writes the generated code as text, for `check:`.
    Listing,
}

const LISTING: &str = "the listing for its checks";

impl fmt::Display for FailedStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Numbered { number, program } => write!(f, "{number}: {program}"),
            Self::Listing => f.write_str(LISTING),
        }
    }
}

/// Reads a step back from a journal, which holds it as text.
impl FromStr for FailedStep {
    type Err = UserError;

    fn from_str(text: &str) -> Result<Self, UserError> {
        if text == LISTING {
            return Ok(Self::Listing);
        }
        let invalid = || UserError::new(format!("`{text}` is not a step"));
        let (number, program) = text.split_once(": ").ok_or_else(invalid)?;
        Ok(Self::Numbered {
            number: number.parse().map_err(|_| invalid())?,
            program: program.to_owned(),
        })
    }
}

written_as_text!(
    FailedStep,
    "A step's number and program, such as `2: ptxas`"
);
