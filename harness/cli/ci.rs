//! `crossprobe ci`

use std::process::ExitCode;

use anyhow::{Context as _, Result};

use super::{App, ci_generate, ci_publish, ci_report};
use crate::ci::Service;
use crate::ci::fetch::Request;
use crate::record::Run;

/// Where jobs leave what they upload, unless `--dir` says otherwise.
pub const FOLDER: &str = "crossprobe-out";

/// Generate a CI pipeline from a matrix, and publish its results
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print a matrix's jobs as a pipeline, for `buildkite-agent pipeline upload`
    Buildkite {
        #[command(flatten)]
        args: ci_generate::Args,
        /// A shell command that each step starts with, such as one that installs crossprobe
        #[arg(long, value_name = "COMMAND")]
        setup: Vec<String>,
    },
    /// Print a matrix's jobs as a GitHub job matrix, and set the step outputs `matrix` and `report`
    Github(ci_generate::Args),
    /// Merge the shards, judge them against the last green run, write the reports and publish them
    Report(ci_report::Args),
    /// Show a run on the page of this CI job, as it stands
    Publish(ci_publish::Args),
}

pub async fn run(app: &App, args: Args) -> Result<ExitCode> {
    match args.command {
        Command::Buildkite { args, setup } => {
            ci_generate::run(app, Service::Buildkite, args, &setup).await
        }
        Command::Github(args) => ci_generate::run(app, Service::Github, args, &[]).await,
        Command::Report(args) => ci_report::run(app, args).await,
        Command::Publish(args) => ci_publish::run(app, args).await,
    }
}

/// The last green run of this matrix in the pipeline that this job belongs to.
pub async fn last_green(app: &App, matrix: &str) -> Result<Run> {
    let mut request =
        Request::this_pipeline().context("this is not a job of Buildkite or GitHub Actions")?;
    (request.green, request.matrix) = (true, Some(matrix.to_owned()));
    crate::ci::open::download(&app.resources, &request).await
}
