//! The commands that narrow one bug down.

mod bisect;
mod bundle;
mod reduce;
mod subject;

use std::process::ExitCode;

use anyhow::Result;

use super::App;

#[derive(clap::Subcommand)]
pub enum Command {
    Bisect(bisect::Args),
    Reduce(reduce::Args),
    Bundle(bundle::Args),
}

impl Command {
    pub async fn run(self, app: &App) -> Result<ExitCode> {
        match self {
            Self::Bisect(args) => bisect::run(app, args).await,
            Self::Reduce(args) => reduce::run(app, args).await,
            Self::Bundle(args) => bundle::run(app, args).await,
        }
    }
}
