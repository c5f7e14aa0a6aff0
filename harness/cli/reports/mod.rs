//! The commands that report on runs. They start no process.

mod history;
mod report;

use std::collections::HashSet;
use std::process::ExitCode;

use anyhow::Result;

use super::Context;
use crate::record::Run;

#[derive(clap::Subcommand)]
pub enum Command {
    Report(report::Args),
    History(history::Args),
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::Report(args) => report::run(context, args).await,
            Self::History(args) => history::run(context, args).await,
        }
    }
}

/// Opens the runs. One that is named twice, as a glob and `last` may do, counts once.
async fn open_all(context: &Context, names: impl IntoIterator<Item = &String>) -> Result<Vec<Run>> {
    let (mut runs, mut seen) = (Vec::new(), HashSet::new());
    for name in names {
        let run = context.open_run(name).await?;
        if seen.insert(run.folder.canonicalize()?) {
            runs.push(run);
        }
    }
    Ok(runs)
}
