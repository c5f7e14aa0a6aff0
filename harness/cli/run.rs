//! `crossprobe run`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::{App, execute, run_shard, run_slurm};
use crate::plan::Filter;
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
    sharding: run_shard::Args,
    #[command(flatten)]
    slurm: run_slurm::Args,
}

pub async fn run(app: &App, args: Args) -> Result<ExitCode> {
    let Args {
        matrix,
        mut request,
        filter,
        mut sharding,
        slurm,
    } = args;
    let name = matrix.as_deref().unwrap_or(Path::new(TOUR));
    if slurm.submits() {
        return slurm.submit(app, name, &request, &filter, &sharding).await;
    }
    slurm.narrow_to_task(&mut request, &mut sharding);

    if request.run_to_resume().is_some() {
        sharding.check_resumed(&request)?;
    }
    if request.resume && matrix.is_none() && !slurm.is_task() {
        let Some(folder) = request.run_to_resume() else {
            bail!("--out holds no run to resume; name the matrix to start one");
        };
        return execute::resume(app, &request, folder, None).await;
    }

    let mut file = app.resources.matrix(name)?;
    let mut planned = run::plan(&app.resources, &request, &mut file, &filter).await?;
    planned.header.matrix = Some(name.display().to_string());
    sharding.narrow(app, &file, &filter, &mut planned).await?;
    execute::execute(app, &request, planned).await
}
