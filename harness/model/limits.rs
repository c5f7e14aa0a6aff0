//! The resource limits that `ulimit` sets.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Size;
use crate::base::{UserError, written_as_text};

/// A resource that `ulimit` limits.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Resource {
    Stack,
    AddressSpace,
    Data,
    FileSize,
    LockedMemory,
    OpenFiles,
    Processes,
    CpuTime,
}

impl Resource {
    /// Each resource with its name, its `ulimit` flag in bash, and the size of that flag's unit.
    pub const ALL: [(Self, &str, char, u64); 8] = [
        (Self::Stack, "stack", 's', 1024),
        (Self::AddressSpace, "address-space", 'v', 1024),
        (Self::Data, "data", 'd', 1024),
        (Self::FileSize, "file-size", 'f', 1024),
        (Self::LockedMemory, "locked-memory", 'l', 1024),
        (Self::OpenFiles, "open-files", 'n', 1),
        (Self::Processes, "processes", 'u', 1),
        (Self::CpuTime, "cpu-time", 't', 1),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// The command that sets the limit in any POSIX shell.
    pub fn shell_command(self, limit: Limit) -> String {
        let (_, _, flag, unit) = Self::ALL[self as usize];
        let in_units = |unit: u64| match limit.amount() {
            Some(amount) => (amount / unit).to_string(),
            None => "unlimited".to_owned(),
        };

        // bash and dash disagree on the unit of `ulimit -f`, and dash has no `ulimit -u`.
        match self {
            Self::FileSize => format!("prlimit --pid $$ --fsize={}:", in_units(1)),
            Self::Processes => format!("prlimit --pid $$ --nproc={}:", in_units(1)),
            _ => format!("ulimit -S -{flag} {}", in_units(unit)),
        }
    }

    pub fn is_size(self) -> bool {
        Self::ALL[self as usize].3 > 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Unlimited,
    Size(Size),
    Count(u64),
}

impl Limit {
    pub fn of(resource: Resource, amount: Option<u64>) -> Self {
        match amount {
            None => Self::Unlimited,
            Some(bytes @ 1..) if resource.is_size() => Self::Size(Size(bytes)),
            Some(count) => Self::Count(count),
        }
    }

    pub fn amount(self) -> Option<u64> {
        match self {
            Self::Unlimited => None,
            Self::Size(Size(amount)) | Self::Count(amount) => Some(amount),
        }
    }
}

impl FromStr for Limit {
    type Err = UserError;

    fn from_str(text: &str) -> Result<Self, UserError> {
        if text == "unlimited" {
            Ok(Self::Unlimited)
        } else {
            text.parse()
                .map(Self::Count)
                .or(text.parse().map(Self::Size).map_err(UserError::new))
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unlimited => f.write_str("unlimited"),
            Self::Size(size) => size.fmt(f),
            Self::Count(count) => count.fmt(f),
        }
    }
}

written_as_text!(Limit, "A size with a unit, a count, or unlimited");

pub type Limits = BTreeMap<Resource, Limit>;

pub fn validate_limits(limits: &Limits) -> Result<(), UserError> {
    let bare = limits
        .iter()
        .find(|(resource, limit)| resource.is_size() && matches!(limit, Limit::Count(1..)));
    bare.map_or(Ok(()), |(resource, limit)| {
        let error = UserError::new(format!("the limit `{}` needs a unit", resource.name()));
        Err(error
            .help(format!("`ulimit` counts in KiB: write {limit}KiB"))
            .about(resource.name()))
    })
}

impl FromStr for Resource {
    type Err = UserError;

    fn from_str(text: &str) -> Result<Self, UserError> {
        let found = Self::ALL.iter().find(|(_, name, ..)| *name == text);
        let names = Self::ALL.map(|(_, name, ..)| name);
        found
            .map(|(resource, ..)| *resource)
            .ok_or_else(|| UserError::unknown("limit", text, names))
    }
}
