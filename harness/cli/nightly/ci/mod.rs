//! `crossprobe ci`

mod generate;
mod publish;
mod report;

use std::process::ExitCode;

use anyhow::{Context as _, Result};

use crate::cli::Context;
use crate::record::Run;
use crate::service::Service;
use crate::service::fetch::Request;

/// Where jobs leave what they upload, unless `--dir` says otherwise.
const FOLDER: &str = "crossprobe-out";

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
        args: generate::Args,
        /// A shell command that each step starts with, such as one that installs crossprobe
        #[arg(long, value_name = "COMMAND")]
        setup: Vec<String>,
    },
    /// Print a matrix's jobs as a GitHub job matrix, and set the step outputs `matrix` and `report`
    Github(generate::Args),
    /// Merge the shards, judge them against the last green run, write the reports and publish them
    Report(report::Args),
    /// Show a run on the page of this CI job, as it stands
    Publish(publish::Args),
}

pub async fn run(context: &Context, args: Args) -> Result<ExitCode> {
    match args.command {
        Command::Buildkite { args, setup } => generate::run(context, Service::Buildkite, args, &setup).await,
        Command::Github(args) => generate::run(context, Service::Github, args, &[]).await,
        Command::Report(args) => report::run(context, args).await,
        Command::Publish(args) => publish::run(context, args).await,
    }
}

/// The last green run of this matrix in the pipeline that this job belongs to.
async fn last_green(context: &Context, matrix: &str) -> Result<Run> {
    let mut request = Request::this_pipeline().context("this is not a job of Buildkite or GitHub Actions")?;
    (request.green, request.matrix) = (true, Some(matrix.to_owned()));
    context.fetch(&request).await
}
