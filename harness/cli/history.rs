//! `crossprobe history`

use std::process::ExitCode;

use anyhow::{Result, bail};
use itertools::Itertools;
use serde::Serialize;

use super::App;
use crate::compare::history::tracks::Sighting;
use crate::compare::history::{History, jumps};
use crate::compare::overview::series;
use crate::model::Outcome;
use crate::report::terminal::history::View;

/// Follow cells over nights: when each failure appeared, what changed then, flakes, and jumps in cost
#[derive(clap::Args)]
pub struct Args {
    /// Runs, in any order: folders, zips or addresses
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<String>,
    /// Show the cells whose id holds this text, night by night
    #[arg(long, value_name = "ID")]
    cell: Option<String>,
    /// Every failure, cell and fact, however many
    #[arg(long)]
    all: bool,
}

#[derive(Serialize)]
struct Document<'h, 'r> {
    #[serde(flatten)]
    history: &'h History<'r>,
    cells: Vec<CellHistory<'r>>,
}

/// A cell, with one entry for each run.
#[derive(Serialize)]
struct CellHistory<'r> {
    id: &'r str,
    outcomes: Vec<Option<Outcome>>,
    seconds: Vec<Option<f64>>,
    peak_memory: Vec<Option<u64>>,
}

pub async fn run(app: &App, args: Args) -> Result<ExitCode> {
    let opened = app.open_distinct_runs(&args.runs).await?;
    let runs = opened
        .iter()
        .sorted_by_key(|run| series::started(run))
        .collect_vec();
    let mut history = History::of(&runs);
    history.jumps.extend(
        runs.last()
            .into_iter()
            .flat_map(|latest| jumps::by_version(latest)),
    );
    let part = args.cell.as_deref().unwrap_or_default();
    let is_asked = |track: &&Vec<Sighting>| {
        track
            .iter()
            .any(|seen| seen.recorded.cell.id.contains(part))
    };
    if args.cell.is_some() && !history.tracks.iter().any(|track| is_asked(&track)) {
        bail!("no finished cell of these runs has `{part}` in its id");
    }
    if series::group(&runs).len() > 1 {
        app.say("note: these runs are not all of one matrix on one machine, so what seems a change may be a difference between machines");
    }
    app.print(
        || Document {
            history: &history,
            cells: history
                .tracks
                .iter()
                .filter(is_asked)
                .map(|track| row(track, runs.len()))
                .collect(),
        },
        |page| match &args.cell {
            Some(part) => View::new(&history, &runs, args.all).draw_cells(page, part),
            None => View::new(&history, &runs, args.all).draw(page),
        },
    );
    Ok(ExitCode::SUCCESS)
}

fn row<'r>(track: &[Sighting<'r>], nights: usize) -> CellHistory<'r> {
    let results =
        || (0..nights).map(|night| Some(track.iter().find(|seen| seen.night == night)?.result));
    CellHistory {
        id: &track[track.len() - 1].recorded.cell.id,
        outcomes: results().map(|result| Some(result?.outcome)).collect(),
        seconds: results().map(|result| Some(result?.seconds)).collect(),
        peak_memory: results().map(|result| Some(result?.peak_memory)).collect(),
    }
}
