//! How a process and a cell ended.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a cell ended.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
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
        Self::BY_PRECEDENCE
            .iter()
            .take_while(|other| **other != self)
            .count()
    }

    /// The compiler ended in an orderly way: it passed or rejected the probe.
    pub fn is_clean(self) -> bool {
        matches!(self, Self::Pass | Self::Rejected)
    }

    /// The probe was really put to the compiler, so the outcome says something about it.
    pub fn is_tested(self) -> bool {
        !matches!(self, Self::Unsupported | Self::Broken)
    }

    /// The probe was tested, and did not pass.
    pub fn is_failure(self) -> bool {
        self != Self::Pass && self.is_tested()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessStatus {
    Exit(i32),
    Signal(i32),
}

impl ProcessStatus {
    /// The signal that ended it, or that a shell around it reports as 128+N.
    pub fn signal(self) -> Option<i32> {
        match self {
            Self::Signal(number) => Some(number),
            Self::Exit(code) => (129..=159).contains(&code).then(|| code - 128),
        }
    }
}
