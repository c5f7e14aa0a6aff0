//! From a wait status and a compiler's text to an outcome, a signature and a verdict. No I/O.

pub mod checks;
mod classify;
mod episode;
mod frames;
mod invalid_ir;
pub mod line;
pub mod rules;
mod scanner;
pub mod signal;
mod signature;
#[cfg(test)]
mod tests;
pub mod verdict;

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use classify::{Log, Status, classify};
pub use rules::Rules;
pub use verdict::Verdict;

/// How a cell ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Pass,
    Rejected,
    VerifierAbort,
    FatalError,
    Crash,
    Timeout,
    OutOfMemory,
    DeviceFault,
    WrongResult,
    Unsupported,
    Broken,
}

impl Outcome {
    /// Every outcome. Where several fit one process, the earliest wins.
    pub const BY_PRECEDENCE: [Self; 11] = [
        Self::Timeout,
        Self::Broken,
        Self::Unsupported,
        Self::OutOfMemory,
        Self::VerifierAbort,
        Self::FatalError,
        Self::DeviceFault,
        Self::Crash,
        Self::WrongResult,
        Self::Rejected,
        Self::Pass,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Rejected => "rejected",
            Self::VerifierAbort => "verifier-abort",
            Self::FatalError => "fatal-error",
            Self::Crash => "crash",
            Self::Timeout => "timeout",
            Self::OutOfMemory => "out-of-memory",
            Self::DeviceFault => "device-fault",
            Self::WrongResult => "wrong-result",
            Self::Unsupported => "unsupported",
            Self::Broken => "broken",
        }
    }

    /// Position in [`Self::BY_PRECEDENCE`]: lower wins.
    pub fn precedence(self) -> usize {
        Self::BY_PRECEDENCE.iter().take_while(|other| **other != self).count()
    }

    /// The compiler ended in an orderly way: it passed or rejected the probe.
    pub fn is_clean(self) -> bool {
        matches!(self, Self::Pass | Self::Rejected)
    }

    /// The probe was really put to the compiler, so the outcome says something about it.
    pub fn is_tested(self) -> bool {
        !matches!(self, Self::Unsupported | Self::Broken)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// One failure, understood.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub outcome: Outcome,
    /// The same across paths, pids, addresses and machines.
    pub signature: String,
    /// The output said too little to tell this failure from another of its kind.
    #[serde(default)]
    pub weak: bool,
    pub summary: String,
    /// The rule that matched. None when the status alone, or crossprobe itself, decided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The line of the output, from 1, that decided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The pass or stage that was running.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    /// What the verifier objected to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub complaint: Option<String>,
    /// The top frames, demangled, without the signal handler and libc.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub frames: Vec<String>,
    /// Further lines of explanation, such as the causes of an `InvalidIRError`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
    /// Numbers of the output lines that are worth reading first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub key_lines: Vec<usize>,
}

impl Finding {
    /// A failure that crossprobe saw for itself, signed by its summary.
    pub fn stated(outcome: Outcome, summary: impl Into<String>) -> Self {
        let summary = summary.into();
        Self::signed(outcome, &[&signature::normalise(&summary)], false, summary)
    }

    /// A failure with no text of its own, which only the tool's name sets apart.
    pub fn silent(outcome: Outcome, tool: &str, summary: impl Into<String>) -> Self {
        Self::signed(outcome, &[tool], true, summary.into())
    }

    pub fn signed(outcome: Outcome, parts: &[&str], weak: bool, summary: String) -> Self {
        Self {
            outcome,
            signature: signature::sign(outcome, parts, weak),
            weak,
            summary,
            rule: None,
            line: None,
            stage: None,
            complaint: None,
            frames: Vec::new(),
            details: Vec::new(),
            key_lines: Vec::new(),
        }
    }
}
