//! The resource limits that `ulimit` sets.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use super::Size;
use crate::base::{UserError, written_as_text};

/// A resource that `ulimit` limits.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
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
    pub fn all() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied()
    }

    pub const fn name(self) -> &'static str {
        self.into_str()
    }

    /// Whether its limit is a number of bytes.
    pub fn is_size(self) -> bool {
        !matches!(self, Self::OpenFiles | Self::Processes | Self::CpuTime)
    }

    /// The command that sets the soft limit in any POSIX shell.
    pub fn shell_command(self, limit: Limit) -> String {
        let in_units_of = |unit: u64| match limit.amount() {
            Some(amount) => (amount / unit).to_string(),
            None => "unlimited".to_owned(),
        };
        let amount = in_units_of(1);
        let kibibytes = in_units_of(1024);

        match self {
            Self::Stack => format!("ulimit -S -s {kibibytes}"),
            Self::AddressSpace => format!("ulimit -S -v {kibibytes}"),
            Self::Data => format!("ulimit -S -d {kibibytes}"),
            Self::LockedMemory => format!("ulimit -S -l {kibibytes}"),
            Self::OpenFiles => format!("ulimit -S -n {amount}"),
            Self::CpuTime => format!("ulimit -S -t {amount}"),
            // bash and dash disagree on the unit of `ulimit -f`, and dash has no `ulimit -u`.
            Self::FileSize => format!("prlimit --pid $$ --fsize={amount}:"),
            Self::Processes => format!("prlimit --pid $$ --nproc={amount}:"),
        }
    }
}

impl FromStr for Resource {
    type Err = UserError;

    fn from_str(text: &str) -> Result<Self, UserError> {
        Self::all()
            .find(|resource| resource.name() == text)
            .ok_or_else(|| UserError::unknown("limit", text, Self::all().map(Self::name)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Unlimited,
    Size(Size),
    Count(u64),
}

impl Limit {
    /// An amount of `None` is no limit.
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
            return Ok(Self::Unlimited);
        }
        match text.parse() {
            Ok(count) => Ok(Self::Count(count)),
            Err(_) => text.parse().map(Self::Size),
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

/// Refuses a size without a unit, which could mean bytes or KiB. Zero needs no unit.
pub fn validate_limits(limits: &Limits) -> Result<(), UserError> {
    for (resource, limit) in limits {
        if resource.is_size() && matches!(limit, Limit::Count(1..)) {
            let name = resource.name();
            return Err(UserError::new(format!("the limit `{name}` needs a unit"))
                .help(format!("`ulimit` counts in KiB: write {limit}KiB"))
                .about(name));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// The resource's row in /proc/self/limits, and an amount that a shell can live with.
    fn example(resource: Resource) -> (&'static str, u64) {
        match resource {
            Resource::Stack => ("Max stack size", 3 << 20),
            Resource::AddressSpace => ("Max address space", 5 << 30),
            Resource::Data => ("Max data size", 3 << 30),
            Resource::FileSize => ("Max file size", 7 << 20),
            Resource::LockedMemory => ("Max locked memory", 48 << 10),
            Resource::OpenFiles => ("Max open files", 123),
            Resource::Processes => ("Max processes", 3210),
            Resource::CpuTime => ("Max cpu time", 77),
        }
    }

    /// The soft and the hard limit that a program gets when the shell runs it after `commands`.
    fn limits_after(shell: &str, commands: &str, row: &str) -> (String, String) {
        // With `exec` the shell need not fork, which a limit on processes could forbid.
        let script = format!("{commands} && exec cat /proc/self/limits");
        let output = Command::new(shell).args(["-c", &script]).output().unwrap();
        assert!(output.status.success(), "{shell}: {script}: {output:?}");

        let table = String::from_utf8(output.stdout).unwrap();
        let values = table.lines().find_map(|line| line.strip_prefix(row));
        let values: Vec<_> = values.unwrap().split_whitespace().collect();
        (values[0].to_owned(), values[1].to_owned())
    }

    #[test]
    fn the_shell_command_sets_and_lifts_the_soft_limit_in_dash_and_bash() {
        for shell in ["dash", "bash"] {
            for resource in Resource::all() {
                let (row, amount) = example(resource);
                let (_, hard) = limits_after(shell, "true", row);

                let set = resource.shell_command(Limit::of(resource, Some(amount)));
                let expected = (amount.to_string(), hard.clone());
                assert_eq!(limits_after(shell, &set, row), expected, "{shell}: {set}");

                // A soft limit can rise only as far as the hard one. Lifting the limit on processes
                // takes a process, which that limit may forbid.
                if hard == "unlimited" && resource != Resource::Processes {
                    let lift = resource.shell_command(Limit::Unlimited);
                    let (soft, _) = limits_after(shell, &format!("{set} && {lift}"), row);
                    assert_eq!(soft, "unlimited", "{shell}: {lift}");
                }
            }
        }
    }
}
