//! `crossprobe run`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::{Context, execute};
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
}

pub async fn run(context: &Context, args: Args) -> Result<ExitCode> {
    if args.running.resumes() {
        let given = args.matrix.as_deref().map(|name| context.matrix(name)).transpose()?;
        return args.running.finish(context, given.and_then(|file| file.text).as_deref()).await;
    }
    if args.running.resume && args.matrix.is_none() {
        anyhow::bail!("--out holds no run to resume; name the matrix to start one");
    }
    let name = args.matrix.unwrap_or_else(|| TOUR.into());
    let mut planned = args.running.plan(context, context.matrix(&name)?, &args.filter).await?;
    planned.header.matrix = Some(name.display().to_string());
    args.running.execute(context, planned).await
}
