//! Shrinking a probe, and then its flags, while its failure stays the same.

mod external;
mod flags;
mod judge;
mod output;
mod pieces;
mod reducers;
mod repeat;
pub mod shrink;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Case;
use super::subject::wanted_tools;
use crate::base::paths;
use crate::model::{Cell, Change, Outcome, ProbeConfig, Spec, Words};
use crate::runner::Runner;
use crate::runner::consent::Confirm;
use crate::worker::can_confine;
use crate::worker::cancel::Cancel;
use judge::Judge;
use reducers::Reducers;

pub use output::output_path;
pub use reducers::ReducerChoice;

/// The share of the time budget that is kept for dropping flags.
const BUDGET_FOR_FLAGS: f64 = 0.1;

pub struct ReduceOptions<'a> {
    /// The file for the result, which always holds the best so far.
    pub out: PathBuf,
    /// Toolchains on which the probe must go on passing.
    pub passes_on: &'a [Spec],
    pub budget: Duration,
    pub reducer: ReducerChoice,
    /// A signal ends the reduction with the best result so far.
    pub cancel: &'a Cancel,
    /// The matrix that defines the cell's families and rules, for the command that runs the result.
    pub matrix: Option<&'a Path>,
    /// Where candidates may write, besides their scratch folders.
    pub writable: Vec<PathBuf>,
    /// Asked before a program is reduced on a kernel that cannot confine it.
    pub confirm: Confirm<'a>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Reduction {
    pub signature: String,
    pub bytes_before: usize,
    pub bytes_after: usize,
    pub lines_before: usize,
    pub lines_after: usize,
    pub outcome: Outcome,
    pub summary: String,
    pub cell: String,
    pub out: String,
    pub passes_on: Vec<String>,
    pub dropped_flags: Vec<String>,
    pub reducers: Vec<String>,
    pub tests: usize,
    pub seconds: f64,
    pub ending: Ending,
    /// The result was run once more, and failed as the input did.
    pub verified: bool,
    /// A command that runs the result.
    pub repeat: String,
    pub warnings: Vec<String>,
}

/// Why a reduction ended.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Finished,
    OutOfTime,
    Interrupted,
}

/// Reduces a case that has been reproduced. If a reduction would mean nothing, this returns the
/// reason and leaves the case as it is.
pub async fn reduce(
    runner: &Runner,
    case: &mut Case,
    options: &ReduceOptions<'_>,
) -> Result<Option<String>> {
    let cell = with_variant_flags(&case.cell);
    let passing = passing_cells(runner, &cell, options.passes_on).await?;
    if is_run(&cell) && !can_confine() {
        (options.confirm)(&format!(
            "This would run {} as you, with lines left out, such as its `cd` or its guards. This \
             kernel cannot keep it from changing your files: that takes Landlock and Linux 6.2.",
            cell.probe.name
        ))?;
    }

    let input = fs_err::read(cell.probe.path())?;
    let failure = case
        .attempt
        .clone()
        .context("the probe has not failed here")?;
    let judge = Judge::new(runner, cell, failure, passing, options).await?;
    if let Some(reason) = judge.obstacle().await? {
        return Ok(Some(reason));
    }
    judge.save_best()?;

    let started = Instant::now();
    let reducers = Reducers::new(&judge);
    let work = options
        .cancel
        .watching(within_budget(&reducers, options))
        .await;
    let ending = work.transpose()?.unwrap_or(Ending::Interrupted);
    let done = reducers.finish();

    let best = judge.best();
    let verified = ending != Ending::Interrupted && judge.verify(&best, &done.config).await?;
    let mut warnings = done.warnings;
    if !verified && ending != Ending::Interrupted {
        let warning =
            "the result failed once, and did not when it was checked again; do not rely on it";
        warnings.push(warning.to_owned());
    }
    warnings.extend(limitations(&judge, &options.out));

    let reduced = judge
        .cell
        .with(&[Change::Probe(judge.cell.probe.with_config(done.config))]);
    case.report.set_reduction(Reduction {
        signature: judge.finding.signature.clone(),
        bytes_before: input.len(),
        bytes_after: best.len(),
        lines_before: count_lines(&input),
        lines_after: count_lines(&best),
        outcome: judge.finding.outcome,
        summary: judge.finding.summary.clone(),
        cell: reduced.id.clone(),
        out: options.out.display().to_string(),
        passes_on: judge.passing.iter().map(|cell| cell.column()).collect(),
        dropped_flags: done.dropped_flags,
        reducers: done.reducers,
        tests: judge.tests(),
        seconds: (started.elapsed().as_secs_f64() * 10.0).round() / 10.0,
        ending,
        verified,
        repeat: repeat::command(runner, &reduced, options).await,
        warnings,
    });
    case.set_failure(judge.failure.clone(), judge.is_flaky());
    // Later stages run the result, which is no safer than any other candidate.
    case.cell = if is_run(&reduced) {
        judge.confined(&reduced)
    } else {
        reduced
    };
    case.reduced_source = Some(best);
    Ok(None)
}

/// Whether the probe is run on this machine, and not only compiled.
fn is_run(cell: &Cell) -> bool {
    cell.probe.is_program() || cell.probe.config.device
}

async fn within_budget(reducers: &Reducers<'_>, options: &ReduceOptions<'_>) -> Result<Ending> {
    let deadline = tokio::time::Instant::now() + options.budget;
    let for_source = options.budget.mul_f64(1.0 - BUDGET_FOR_FLAGS);
    let mut ending = Ending::Finished;

    match tokio::time::timeout(for_source, reducers.shrink_source(options.reducer)).await {
        Ok(result) => result?,
        Err(_) => ending = Ending::OutOfTime,
    }
    match tokio::time::timeout_at(deadline, reducers.drop_flags()).await {
        Ok(result) => result?,
        Err(_) => ending = Ending::OutOfTime,
    }
    Ok(ending)
}

/// The cell on the newest toolchain of each spec.
async fn passing_cells(runner: &Runner, cell: &Cell, specs: &[Spec]) -> Result<Vec<Cell>> {
    let here = std::env::current_dir()?;
    let mut cells = Vec::new();
    for spec in specs {
        let tools = wanted_tools(&runner.toolchains, spec, cell);
        let mut choices = runner.toolchains.resolve(spec, &tools, &here).await?;
        let (newest, _) = choices
            .pop()
            .with_context(|| format!("there is no {spec}"))?;
        cells.push(cell.with(&[Change::Toolchain(Arc::new(newest))]));
    }
    Ok(cells)
}

/// The cell with its variant's flags among its probe's, where they can be dropped like the others.
fn with_variant_flags(cell: &Cell) -> Cell {
    let mut parts = cell.parts();
    if let Some(variant) = &mut parts.variant {
        let flags: Words = std::mem::take(&mut Arc::make_mut(variant).flags);
        let config = ProbeConfig {
            flags,
            ..ProbeConfig::default()
        };
        parts.probe = parts
            .probe
            .with_config(parts.probe.config.merged_with(&config));
    }
    Cell::new(parts)
}

/// What a user should know before relying on the result.
fn limitations(judge: &Judge, out: &Path) -> Vec<String> {
    let mut warnings = Vec::new();
    if judge.finding.weak {
        let warning =
            "the signature is weak, so another failure as silent would have passed for this one";
        warnings.push(warning.to_owned());
    }

    if is_run(&judge.cell) {
        let warning = "read the result before you run it; it may have lost a `cd` or a guard";
        warnings.push(warning.to_owned());
    }

    let probe = &judge.cell.probe;
    let result = String::from_utf8_lossy(&judge.best()).into_owned();
    let names = probe.files[1..]
        .iter()
        .filter_map(|file| file.path.rsplit('/').next());
    let included = names.filter(|name| result.contains(name)).join(", ");

    let out = paths::normalize(&std::path::absolute(out).unwrap_or_default());
    if !included.is_empty() && out.parent() != Some(&probe.folder()) {
        warnings.push(format!(
            "the result still uses {included}, from beside the input"
        ));
    }
    warnings
}

fn count_lines(bytes: &[u8]) -> usize {
    bytes.split_inclusive(|&byte| byte == b'\n').count()
}
