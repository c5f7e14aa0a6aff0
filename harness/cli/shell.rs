//! The flags with which a printed command brings along the shell that a run was started from.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use crate::model::{Change, Limits};
use crate::worker::restart;

#[derive(clap::Args, Default)]
#[group(id = "shell")]
pub struct ShellArgs {
    /// Run as if the shell had this variable; unlike --env, it overrides no probe or toolchain
    #[arg(long, global = true, value_name = "NAME=VALUE", value_parser = Change::parse_variable)]
    shell_env: Vec<Change>,
    /// Run as if the shell had this limit, such as stack=256KiB
    #[arg(long, global = true, value_name = "NAME=VALUE", value_parser = Change::parse_limit)]
    shell_limit: Vec<Change>,
}

impl ShellArgs {
    /// Takes the settings on. If that changes anything, the program starts anew and this never
    /// returns.
    pub fn apply(&self) -> Result<()> {
        let mut variables = BTreeMap::new();
        let mut limits = Limits::new();
        for change in self.shell_env.iter().chain(&self.shell_limit) {
            match change {
                Change::Variable(name, value) => {
                    variables.insert(name.clone(), value.clone());
                }
                Change::Limit(resource, limit) => {
                    limits.insert(*resource, *limit);
                }
                _ => bail!("a shell has only variables and limits"),
            }
        }
        restart::with(&variables, &limits)
    }
}
