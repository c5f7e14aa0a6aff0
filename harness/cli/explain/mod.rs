//! `crossprobe explain`

mod answer;
mod differences;

use std::num::NonZeroU16;
use std::process::ExitCode;

use anyhow::{Result, bail};
use futures::{StreamExt, TryStreamExt};
use indexmap::IndexMap;
use itertools::Itertools;

use super::recorded::{self, Axes};
use super::{App, answer};
use crate::base::text::count;
use crate::diagnose::explain::factors::{self, Differences};
use crate::diagnose::explain::search::{self, End, Trial};
use crate::diagnose::explain::{Explanation, Status};
use crate::model::CellParts;
use crate::model::{Attempt, Cell, Facts, Verdict};
use crate::record::{CellResult, Run};
use crate::report::terminal;
use crate::runner::Runner;

/// About how long a proof is checked again for, beyond the three runs each way that it must pass.
const RECHECK_SECONDS: f64 = 10.0;

/// Prove which facts make another machine's cells end differently from here
#[derive(clap::Args)]
pub struct Args {
    /// The other machine's run: a folder, a zip or an address
    run: String,
    /// Only the cells whose id holds this text
    #[arg(long, value_name = "ID")]
    cell: Vec<String>,
    #[command(flatten)]
    axes: Axes,
    #[command(flatten)]
    recorded: recorded::Args,
    /// Workers at once, while every cell is first run here
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroU16>,
}

/// A recorded cell, and the same cell as it is here.
struct Case<'r> {
    recorded: &'r CellResult,
    there: &'r Attempt,
    cell: Cell,
    here: Attempt,
}

/// All that the experiments share.
struct Inquiry<'a> {
    app: &'a App,
    args: &'a Args,
    run: &'a Run,
    runner: Runner,
    facts: Facts,
}

/// Two attempts ended alike. The reason for a skip or a breakage names the machine, so only the outcome counts there.
fn alike(one: &Attempt, other: &Attempt) -> bool {
    one.outcome == other.outcome
        && (!one.outcome.is_tested() || one.signature() == other.signature())
}

pub async fn run(app: &App, args: Args) -> Result<ExitCode> {
    let run = app.open_run(&args.run).await?;
    let chosen = choose(&run, &args.cell)?;
    let facts =
        crate::runner::facts::of_machine(&*app.resources.workers()?, &run.header.settings.record)
            .await;
    let cells = chosen
        .iter()
        .map(|(recorded, _)| &recorded.cell)
        .collect_vec();
    args.recorded
        .confirm(app, &run, &cells, &differences::preview(&run, &facts))?;

    let toolchains = app
        .resources
        .toolchains(&run.header.settings.families, None)?;
    let sources = toolchains.workers.folders.scratch()?;
    let (mut probes, mut cells) = (std::collections::HashMap::new(), Vec::new());
    for (recorded, _) in &chosen {
        let name = &recorded.cell.probe.name;
        if !probes.contains_key(name) {
            probes.insert(
                name,
                args.recorded
                    .probe(app, &run, &recorded.cell.probe, &sources.0)?,
            );
        }
        let cell = Cell::new(CellParts {
            probe: probes[name].clone(),
            ..recorded.cell.parts()
        });
        let cell = args
            .recorded
            .resolve_here(app, &run, recorded, cell, &toolchains, &args.axes)
            .await?;
        cells.push(args.axes.applied(cell, &toolchains).await?);
    }
    args.axes.check_used(&cells)?;
    let runner = Runner::new(
        toolchains,
        run.header.settings.clone(),
        crate::runner::run::jobs(args.jobs),
        &[],
    )?;
    let inquiry = Inquiry {
        app,
        args: &args,
        run: &run,
        runner,
        facts,
    };

    app.say(format!("running {} here", count(cells.len(), "cell")));
    let control = async |((recorded, there), cell)| {
        let here = inquiry.runner.attempt(&cell).await?.attempt;
        anyhow::Ok(Case {
            recorded,
            there,
            cell,
            here,
        })
    };
    let cases: Vec<_> = futures::stream::iter(chosen.into_iter().zip(cells).map(control))
        .buffered(inquiry.runner.jobs)
        .try_collect()
        .await?;
    let explanations = inquiry.explain_all(cases).await?;

    app.print(
        || serde_json::json!({ "explanations": explanations }),
        |page| terminal::explanations(page, &explanations),
    );
    let has = |status| {
        explanations
            .iter()
            .any(|explanation| explanation.status == status)
    };
    Ok(answer(
        has(Status::Proven) || !has(Status::NotReproduced) && !has(Status::Flaky),
    ))
}

/// The finished cells that are asked about, each with its result.
fn choose<'r>(run: &'r Run, ids: &[String]) -> Result<Vec<(&'r CellResult, &'r Attempt)>> {
    let mut chosen = Vec::new();
    for id in ids {
        match run.cell(id) {
            Ok(only) => chosen.push(only),
            Err(error)
                if !run
                    .cells
                    .iter()
                    .any(|recorded| recorded.cell.id.contains(id)) =>
            {
                return Err(error.into());
            }
            Err(_) => chosen.extend(
                run.cells
                    .iter()
                    .filter(|recorded| recorded.cell.id.contains(id)),
            ),
        }
    }
    chosen.extend(run.cells.iter().filter(|_| ids.is_empty()));
    let finished = chosen
        .into_iter()
        .unique_by(|recorded| &recorded.cell.id)
        .filter_map(|recorded| Some((recorded, recorded.result()?)))
        .collect_vec();
    if finished.is_empty() {
        bail!("{} has no finished cell to explain", run.name);
    }
    Ok(finished)
}

impl Inquiry<'_> {
    async fn explain_all(&self, cases: Vec<Case<'_>>) -> Result<Vec<Explanation>> {
        let was_flaky = |case: &Case| case.recorded.verdict() == Some(Verdict::Flaky);
        let (same, different): (Vec<_>, Vec<_>) = cases
            .into_iter()
            .partition(|case| alike(case.there, &case.here) && !was_flaky(case));
        let mut groups: IndexMap<_, Vec<Case>> = IndexMap::new();
        for case in different {
            let endings = [case.there, &case.here]
                .map(|attempt| (attempt.outcome, attempt.signature().map(str::to_owned)));
            groups
                .entry((
                    endings,
                    case.recorded.cell.column(),
                    case.cell.column(),
                    case.there.machine,
                    was_flaky(&case),
                ))
                .or_default()
                .push(case);
        }
        let mut explanations = Vec::new();
        for mut group in groups.into_values() {
            // The quickest cell stands for its group; a proof is then checked on each of the others.
            group.sort_by(|one, other| {
                (other.here.seconds + other.there.seconds)
                    .total_cmp(&(one.here.seconds + one.there.seconds))
            });
            while let Some(case) = group.pop() {
                explanations.push(self.explain(&case, &mut group).await?);
            }
        }
        explanations.extend((!same.is_empty()).then(|| answer::same_here(&same)));
        explanations.sort_by_key(|explanation| explanation.status);
        Ok(explanations)
    }

    /// Explains one case, and takes out of `others` those that the explanation covers too.
    async fn explain(&self, case: &Case<'_>, others: &mut Vec<Case<'_>>) -> Result<Explanation> {
        let id = |case: &Case| case.recorded.cell.id.clone();
        if case.recorded.verdict() == Some(Verdict::Flaky) {
            return Ok(answer::flaky_there(
                case,
                others.drain(..).map(|other| id(&other)),
            ));
        }
        let differences = self.differences(case).await;
        let carried = count(differences.factors.len(), "difference");
        self.app.say(format!(
            "{}: {} there, {} here; trying {carried}",
            id(case),
            case.there.outcome,
            case.here.outcome
        ));
        let rechecks =
            ((RECHECK_SECONDS / (case.here.seconds + case.there.seconds)) as usize).clamp(1, 10);
        let found = search::search(differences.factors.len(), rechecks, async |set| {
            self.trial(case, &differences, set).await
        })
        .await?;
        let mut explanation = self.answer(case, &differences, &found);
        for other in std::mem::take(others) {
            let covered = match &found.end {
                End::Proven { causes, .. } => {
                    self.trial(&other, &differences, causes).await? == Trial::Recorded
                }
                End::NotReproduced => {
                    self.trial(&other, &differences, &found.ruled_out).await? == Trial::Control
                }
                End::FlakyHere { .. } | End::FlakyAnswer { .. } => false,
            };
            if covered {
                explanation.cells.push(id(&other))
            } else {
                others.push(other)
            }
        }
        explanation.cells.sort();
        Ok(explanation)
    }

    async fn trial(
        &self,
        case: &Case<'_>,
        differences: &Differences,
        set: &[usize],
    ) -> Result<Trial> {
        let cell = factors::apply(
            &case.cell,
            set.iter().map(|index| &differences.factors[*index]),
        );
        let attempt = self.runner.attempt(&cell).await?.attempt;
        tracing::info!(
            "with {}: {}",
            count(set.len(), "difference"),
            attempt.outcome
        );
        Ok(match attempt.signature() {
            _ if alike(&attempt, case.there) => Trial::Recorded,
            _ if alike(&attempt, &case.here) => Trial::Control,
            signature => Trial::Other(signature.unwrap_or("pass").to_owned()),
        })
    }
}
