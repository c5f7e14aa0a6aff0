//! `crossprobe run`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::{App, execute};
use crate::ci::shard::ShardRequest;
use crate::ci::slurm::{self, SlurmRequest};
use crate::plan::Filter;
use crate::plan::shard::ShardPlan;
use crate::runner::run::{self, RunRequest};

const TOUR: &str = "tour";

/// Run a matrix; with none, the built-in tour
#[derive(clap::Args)]
pub struct Args {
    /// A matrix file, or the name of a built-in one
    matrix: Option<PathBuf>,
    #[command(flatten)]
    request: RunRequest,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    sharding: ShardRequest,
    #[command(flatten)]
    slurm: SlurmRequest,
}

impl Args {
    fn matrix_name(&self) -> &Path {
        self.matrix.as_deref().unwrap_or(Path::new(TOUR))
    }
}

pub async fn run(app: &App, mut args: Args) -> Result<ExitCode> {
    if args.slurm.submits() {
        return run_on_slurm(app, &args).await;
    }
    args.slurm
        .narrow_to_task(&mut args.request, &mut args.sharding);
    let Args {
        request,
        filter,
        sharding,
        ..
    } = &args;

    if let Some(folder) = request.run_to_resume() {
        sharding.check_resumed(folder)?;
    }
    if request.resume && args.matrix.is_none() && !args.slurm.is_task() {
        let Some(folder) = request.run_to_resume() else {
            bail!("--out holds no run to resume; name the matrix to start one");
        };
        if *filter != Filter::default() {
            bail!("a resumed run keeps its own filters; leave them out, or name the matrix too");
        }
        return execute::resume(app, request, folder, None).await;
    }

    let mut file = app.resources.matrix(args.matrix_name())?;
    let mut planned = run::plan(&app.resources, request, &mut file, filter).await?;
    planned.header.matrix = Some(args.matrix_name().display().to_string());
    sharding
        .narrow(&app.resources, &file, filter, &mut planned)
        .await?;
    execute::execute(app, request, planned).await
}

async fn run_on_slurm(app: &App, args: &Args) -> Result<ExitCode> {
    let Args {
        request,
        filter,
        sharding,
        ..
    } = args;
    if let Some(folder) = request.run_to_resume() {
        slurm::check_resumed(folder)?;
        return execute::resume(app, request, folder, None).await;
    }

    let resources = &app.resources;
    let mut file = resources.matrix(args.matrix_name())?;
    let planned = run::plan(resources, request, &mut file, filter).await?;
    if request.dry_run {
        return execute::execute(app, request, planned).await;
    }

    let shards = ShardPlan::new(&file, filter, &planned.toolchains.families, &planned.cells);
    match slurm::run(resources, &args.slurm, request, sharding, &planned, &shards).await? {
        Some(folder) => execute::conclude(app, request, &folder),
        None => Ok(ExitCode::FAILURE),
    }
}
