//! `crossprobe bisect`

mod axis;
mod git;
mod runs;
pub mod versions;

use std::process::ExitCode;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::subject;
use crate::cli::{App, answer};
use crate::diagnose::bisect::Search;
use crate::model::Outcome;
use crate::report::hunt::bisect::{self, Bisected, Document};

pub use axis::Axis;

/// Find the versions at which a probe's outcome or signature changes
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  crossprobe bisect add.ll --on llvm@17..22 --target sm_70
  crossprobe bisect add.ll --on llvm@./monday llvm@./tuesday llvm@./wednesday
  crossprobe bisect nightly --cell add.ll::llvm@19 --on llvm@14..
  crossprobe bisect --runs night-1 night-2 night-3
  git bisect run crossprobe bisect add.ll --git --on llvm@./build --build 'ninja -C build llc' --like nightly")]

pub struct Args {
    #[command(flatten)]
    subject: subject::Args,
    #[command(flatten)]
    effort: Effort,
    #[command(flatten)]
    git: git::Args,
    #[command(flatten)]
    runs: runs::Args,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Searching")]
pub struct Effort {
    /// Look at each series in the range, even when the ends differ
    #[arg(long)]
    every: bool,
    /// How sure to be, in percent, before a version counts as free of a failure
    #[arg(long, value_name = "PERCENT", default_value_t = Effort::default().confidence, value_parser = percent)]
    confidence: f64,
    /// Run a version that passes at least this often; for a failure that is rare
    #[arg(long, value_name = "N", default_value_t = Effort::default().repeat, value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,
    /// Run no version more often than this, whatever the confidence
    #[arg(long, value_name = "N", default_value_t = Effort::default().max_repeat, value_parser = clap::value_parser!(u16).range(1..))]
    max_repeat: u16,
    /// Forget what an interrupted search has seen
    #[arg(long)]
    fresh: bool,
}

impl Default for Effort {
    fn default() -> Self {
        Self {
            every: false,
            confidence: 99.0,
            repeat: 1,
            max_repeat: 200,
            fresh: false,
        }
    }
}

impl Effort {
    fn search(&self, series: Vec<usize>) -> Search {
        let (least, most) = (self.repeat.into(), self.max_repeat.into());
        Search {
            series,
            every: self.every,
            confidence: self.confidence / 100.0,
            least,
            most,
        }
    }
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text
        .trim_end_matches('%')
        .parse()
        .ok()
        .filter(|number| (50.0..100.0).contains(number));
    number.ok_or("write a percentage from 50 to below 100, such as 99.9")
}

pub async fn run(app: &App, args: Args) -> Result<ExitCode> {
    if args.git.git {
        return git::run(app, &args).await;
    }
    let lines = match args.runs.runs.is_empty() {
        true => over_versions(app, &args).await?,
        false => runs::bisect(app, &args.runs, args.subject.cell.as_deref()).await?,
    };
    app.print(|| Document::of(&lines), |page| bisect::draw(page, &lines));
    Ok(answer(lines.iter().any(|line| !line.boundaries.is_empty())))
}

async fn over_versions(app: &App, args: &Args) -> Result<Vec<Bisected>> {
    let given = axis::given(&args.subject)?;
    if given.is_none() && args.subject.file.is_some() && !args.subject.is_recorded() {
        bail!(
            "name the versions to search, such as --on llvm@17..22, or --on llvm@./old llvm@./new"
        );
    }
    let subject = args
        .subject
        .load(app, 1, "and the same on other versions")
        .await?;
    let (specs, is_companion) = given.map_or_else(|| axis::of_run(&subject), Ok)?;
    let mut lines = Vec::new();
    for cell in axis::lines(&subject.cells, &specs[0].family, is_companion) {
        let axis = Axis::of(&subject.runner.toolchains, &specs, is_companion, cell).await?;
        app.say(format!(
            "bisecting {} over {} versions: {}",
            subject::line_name(cell),
            axis.cells.len(),
            specs.iter().join(", ")
        ));
        lines.push(versions::bisect(app, &subject.runner, &axis, &args.effort).await?);
    }
    let mut outcomes = lines
        .iter()
        .flat_map(|line| &line.versions)
        .filter_map(|version| version.outcome);
    if outcomes.all(|outcome| outcome == Outcome::Pass) {
        subject.note_recorded_failure(app);
    }
    Ok(lines)
}
