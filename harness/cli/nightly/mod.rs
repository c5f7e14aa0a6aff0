//! The commands of a nightly job.

mod ci;
mod fetch;
mod merge;
pub mod shard;
pub mod slurm;

use std::process::ExitCode;

use anyhow::Result;

use super::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    Merge(merge::Args),
    Fetch(fetch::Args),
    Ci(ci::Args),
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::Merge(args) => merge::run(context, args).await,
            Self::Fetch(args) => fetch::run(context, args).await,
            Self::Ci(args) => ci::run(context, args).await,
        }
    }
}

/// Fails unless a run may be written there, for the commands that cannot resume one.
fn check_new_folder(folder: &std::path::Path) -> Result<()> {
    if folder.join(crate::record::HEADER).exists() {
        anyhow::bail!("{} already holds a run; name another folder", folder.display());
    }
    crate::record::Writer::check_free(folder)
}
