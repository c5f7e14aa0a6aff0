//! `crossprobe run`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::{Context, execute, run_shard, run_slurm};
use crate::plan::Filter;

const TOUR: &str = "tour";

/// Run a matrix; with none, the built-in tour
#[derive(clap::Args)]
pub struct Args {
    /// A matrix file, or the name of a built-in one
    matrix: Option<PathBuf>,
    #[command(flatten)]
    running: execute::Args,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    share: run_shard::Args,
    #[command(flatten)]
    slurm: run_slurm::Args,
}

pub async fn run(context: &Context, args: Args) -> Result<ExitCode> {
    let Args {
        matrix,
        mut running,
        filter,
        mut share,
        slurm,
    } = args;
    let name = matrix.as_deref().unwrap_or(Path::new(TOUR));
    if slurm.submits() {
        return slurm.submit(context, name, &running, &filter, &share).await;
    }
    slurm.narrow_to_task(&mut running, &mut share);
    if running.resumes() {
        share.check_resumed(&running)?;
        let given = matrix
            .as_deref()
            .map(|name| context.matrix(name))
            .transpose()?;
        return running
            .finish(context, given.and_then(|file| file.text).as_deref())
            .await;
    }
    if running.resume && matrix.is_none() && !slurm.is_task() {
        bail!("--out holds no run to resume; name the matrix to start one");
    }
    let mut file = context.matrix(name)?;
    let mut planned = running.plan_from(context, &mut file, &filter).await?;
    planned.header.matrix = Some(name.display().to_string());
    share.narrow(context, &file, &filter, &mut planned).await?;
    running.execute(context, planned).await
}
