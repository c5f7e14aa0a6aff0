//! Starting this program anew, as another shell would have started it.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use rustix::process::{Rlimit, setrlimit};

use super::spawn::{current_limit, kernel_name};
use crate::model::Limits;

/// Replaces this process by the same command with these variables and soft limits. It returns
/// only if the process has them already. A value of `None` unsets a variable.
pub fn with(variables: &BTreeMap<String, Option<String>>, limits: &Limits) -> Result<()> {
    let mut differs = variables
        .iter()
        .any(|(name, value)| env::var_os(name).as_deref() != value.as_deref().map(OsStr::new));

    for (resource, limit) in limits {
        let (soft, hard) = current_limit(*resource);
        differs |= soft.amount() != limit.amount();

        let wanted = Rlimit {
            current: limit.amount(),
            maximum: hard.amount(),
        };
        setrlimit(kernel_name(*resource), wanted)
            .with_context(|| format!("the limit `{}` cannot be {limit} here", resource.name()))?;
    }
    if !differs {
        return Ok(());
    }

    let mut command = Command::new(env::current_exe()?);
    command.args(env::args_os().skip(1));
    for (name, value) in variables {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    Err(command.exec()).context("crossprobe cannot start itself anew")
}
