//! `crossprobe diff`

use std::process::ExitCode;

use anyhow::Result;
use itertools::Itertools;

use super::{App, answer};
use crate::compare::diff::Diff;
use crate::report::json::diff::Document;
use crate::report::terminal;

/// Show what changed between runs, and which facts of their machines differ
#[derive(clap::Args)]
pub struct Args {
    /// Two or more runs; the others are held against the first
    #[arg(required = true, num_args = 2.., value_name = "RUN")]
    runs: Vec<String>,
    /// Every change and every fact, noise included
    #[arg(long)]
    all: bool,
}

pub async fn run(app: &App, args: Args) -> Result<ExitCode> {
    let mut opened = Vec::new();
    for name in &args.runs {
        opened.push(app.open_run(name).await?);
    }
    let runs = opened.iter().collect_vec();

    let diff = Diff::of(&runs);
    app.print(
        || Document::of(&diff, &args.runs, args.all),
        |page| terminal::diff(page, &diff, args.all),
    );
    Ok(answer(diff.changes.is_empty()))
}
