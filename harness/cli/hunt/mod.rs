//! The commands that narrow one bug down.

use std::process::ExitCode;

use anyhow::Result;

use super::Context;

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub async fn run(self, _: &Context) -> Result<ExitCode> {
        match self {}
    }
}
