//! The commands that narrow one bug down.

mod bisect;
mod bundle;
mod reduce;
mod subject;

use std::process::ExitCode;

use anyhow::Result;

use super::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    Bisect(bisect::Args),
    Reduce(reduce::Args),
    Bundle(bundle::Args),
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::Bisect(args) => bisect::run(context, args).await,
            Self::Reduce(args) => reduce::run(context, args).await,
            Self::Bundle(args) => bundle::run(context, args).await,
        }
    }
}
