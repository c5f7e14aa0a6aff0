//! `crossprobe merge`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result};

use super::{App, answer};
use crate::record::{Merger, Run, write};
use crate::report::json::Document;
use crate::report::terminal;

/// Join shards into one run; exit 1 if one is missing or unfinished
#[derive(clap::Args)]
pub struct Args {
    /// Shards: folders, zips or addresses, or a folder that holds them
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<String>,
    /// A new folder for the merged run
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Judge the cells against this run
    #[arg(long, value_name = "RUN")]
    baseline: Option<String>,
}

pub async fn run(app: &App, args: Args) -> Result<ExitCode> {
    write::check_new_folder(&args.out)?;
    let mut runs = Vec::new();
    for name in &args.runs {
        runs.extend(crate::ci::open::open_shards(&app.resources, name).await);
    }
    let baseline = match &args.baseline {
        Some(name) => Some(app.open_run(name).await.context("the baseline")?),
        None => None,
    };
    Merger::new(runs.into_iter().collect::<Result<_>>()?)?.write(&args.out, baseline.as_ref())?;
    let run = Run::open(&args.out)?;
    app.print(
        || Document::of(&run),
        |page| terminal::run(page, &run, false),
    );
    Ok(answer(run.is_complete()))
}
