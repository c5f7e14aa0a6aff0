//! The resource limits that `ulimit` sets.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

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

    pub fn is_size(self) -> bool {
        Self::ALL[self as usize].3 > 1
    }

    /// The shell command that sets it.
    pub fn ulimit(self, limit: Limit) -> String {
        let (_, _, flag, unit) = Self::ALL[self as usize];
        let value = limit
            .amount()
            .map_or("unlimited".to_owned(), |amount| (amount / unit).to_string());
        format!("ulimit -S -{flag} {value}")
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
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "unlimited" {
            Ok(Self::Unlimited)
        } else {
            text.parse()
                .map(Self::Count)
                .or(text.parse().map(Self::Size))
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

pub fn validate_limits(limits: &Limits) -> Result<(), (UserError, String)> {
    let bare = limits
        .iter()
        .find(|(resource, limit)| resource.is_size() && matches!(limit, Limit::Count(1..)));
    bare.map_or(Ok(()), |(resource, limit)| {
        let error = UserError::new(format!("the limit `{}` needs a unit", resource.name()));
        Err((
            error.help(format!("`ulimit` counts in KiB: write {limit}KiB")),
            resource.name().to_owned(),
        ))
    })
}
