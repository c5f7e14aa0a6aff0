//! Bisecting what cannot be swapped, such as a kernel driver, from runs that are already recorded.
//! Nothing is executed.

use anyhow::{Context as _, Result, bail};
use itertools::Itertools;

use super::versions::add;
use crate::base::UserError;
use crate::cli::App;
use crate::compare::diff::{self, PairedCells};
use crate::diagnose::bisect::{Boundary, Sample, boundaries};
use crate::record::{CellResult, Run};
use crate::report::hunt::bisect::{AxisPoint, Bisected, Fact};

#[derive(clap::Args)]
#[command(next_help_heading = "CellResult runs")]
#[group(id = "recorded-runs")]
pub struct Args {
    /// Run nothing, and find where cells change along these runs, in the order given
    #[arg(long, value_name = "RUN", num_args = 1.., conflicts_with_all = ["file", "run", "on", "with", "git", "target", "tool", "command"])]
    pub runs: Vec<String>,
    /// Order the runs by `time`, or by the numbers in a fact of their machines, such as `kernel`
    #[arg(long, value_name = "FACT", requires = "runs")]
    by: Option<String>,
}

/// The named cell, or else every cell that changes.
pub async fn bisect(app: &App, args: &Args, id: Option<&str>) -> Result<Vec<Bisected>> {
    let runs = ordered(app, args).await?;
    let runs = runs.iter().collect_vec();
    let mut rows = diff::rows(&runs);
    if let Some(id) = id {
        let home = runs
            .iter()
            .rposition(|run| run.cell(id).is_ok())
            .unwrap_or(runs.len() - 1);
        let wanted = &runs[home].cell(id)?.cell.id;
        rows.retain(|row| row[home].is_some_and(|recorded| recorded.cell.id == *wanted));
    }
    let lines = rows.iter().filter_map(|row| line(&runs, row));
    Ok(lines
        .filter(|line| rows.len() == 1 || !line.boundaries.is_empty())
        .collect())
}

fn line(runs: &[&Run], row: &PairedCells) -> Option<Bisected> {
    let cell = &row.iter().flatten().next_back()?.cell;
    let history = row.iter().map(|recorded| sample(*recorded)).collect_vec();
    let stations = runs
        .iter()
        .zip(row)
        .map(|(run, recorded)| station(run, *recorded, row))
        .collect();
    let mut line = Bisected::new(&cell.probe.name, cell.id.clone(), "", stations, &history);
    for (shown, Boundary { before, after }) in line.boundaries.iter_mut().zip(boundaries(&history))
    {
        let (sides, cells) = ([runs[before], runs[after]], vec![row[before], row[after]]);
        if diff::source_differs(&cells) {
            line.warnings.push(format!(
                "the probe itself differs between {} and {}",
                sides[0].name, sides[1].name
            ));
        }
        let telling = diff::facts_in(&sides, &[cells])
            .into_iter()
            .filter(|fact| !fact.noise);
        shown.facts = telling
            .map(|fact| Fact {
                kind: fact.kind,
                name: fact.name,
                values: fact.values,
            })
            .collect();
    }
    Some(line)
}

async fn ordered(app: &App, args: &Args) -> Result<Vec<Run>> {
    let mut runs = Vec::new();
    for name in &args.runs {
        runs.push(app.open_run(name).await?);
    }
    if runs.len() < 2 {
        bail!("--runs needs at least two runs");
    }
    match args.by.as_deref() {
        Some("time") => runs.sort_by_key(|run| run.header.started.clone()),
        Some(fact) => {
            let keys: Vec<_> = runs.iter().map(|run| numbers(run, fact)).try_collect()?;
            runs = keys
                .into_iter()
                .zip(runs)
                .sorted_by_key(|(key, _)| key.clone())
                .map(|(_, run)| run)
                .collect();
        }
        None if !runs.is_sorted_by_key(|run| &run.header.started) => app.say(
            "note: the runs are taken in the order given, which is not that of time; see --by",
        ),
        None => {}
    }
    Ok(runs)
}

fn numbers(run: &Run, fact: &str) -> Result<Vec<u64>> {
    let all = || {
        let machines = run.machines.iter();
        let own = machines.flat_map(|machine| {
            machine
                .toolchains
                .values()
                .map(|line| &line.facts)
                .chain([&machine.facts])
        });
        own.flat_map(|facts| facts.iter())
    };
    let found = all().find(|(_, name, _)| name.eq_ignore_ascii_case(fact));
    let (_, _, value) = found
        .ok_or_else(|| UserError::unknown("fact", fact, all().map(|(_, name, _)| name)))
        .with_context(|| format!("{} has no such fact, so it cannot be placed", run.name))?;
    let numbers = value
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|part| part.parse().ok())
        .collect_vec();
    if numbers.is_empty() {
        bail!(
            "cannot place {}: its {fact} is `{value}`, which holds no number",
            run.name
        );
    }
    Ok(numbers)
}

fn sample(recorded: Option<&CellResult>) -> Sample {
    let mut sample = Sample::default();
    recorded
        .iter()
        .flat_map(|recorded| recorded.counted())
        .for_each(|attempt| add(&mut sample, attempt));
    if sample.ends.is_empty() {
        let reason = if recorded.is_some() {
            "it did not finish the cell"
        } else {
            "it has no such cell"
        };
        sample.obstacle.get_or_insert(reason.to_owned());
    }
    sample
}

fn station(run: &Run, recorded: Option<&CellResult>, row: &[Option<&CellResult>]) -> AxisPoint {
    // Toolchains name the stations only where they tell them apart.
    let are_distinct = row
        .iter()
        .flatten()
        .map(|recorded| recorded.cell.column())
        .all_unique();
    let column = recorded
        .filter(|_| are_distinct)
        .map(|recorded| recorded.cell.column());
    let assertions = recorded.and_then(|recorded| {
        let (machine, toolchain) = (
            run.machines.get(recorded.result()?.machine)?,
            &recorded.cell.toolchain,
        );
        machine
            .toolchains
            .get(&toolchain.label)?
            .facts
            .has_assertions(&toolchain.family)
    });
    AxisPoint {
        name: column.as_ref().map_or(run.name.clone(), |column| {
            format!("{} ({column})", run.name)
        }),
        toolchain: column.unwrap_or(run.name.clone()),
        run: Some(run.name.clone()),
        missing: Vec::new(),
        assertions,
    }
}
