//! Joining shards into one run.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::{CellResult, Header, Run, Writer, baseline, blobs};
use crate::classify::rules;
use crate::model::verdict::BaselineResult;
use crate::model::{Attempt, Cell, FactsLine, Origin, Probe, Toolchain, Verdict};
use crate::plan::shard::Sharding;

/// Runs that have been found to belong together.
pub struct Merger {
    runs: Vec<Run>,
    /// They go into the merged run.
    pub notes: Vec<String>,
    /// Whether a failure that the baseline shares is `known`. If not, the baseline only tells what used to run.
    pub baseline_excuses: bool,
}

impl Merger {
    /// Fails if the runs are of different matrices or splits, or hold the same cell.
    pub fn new(runs: Vec<Run>) -> Result<Self> {
        let (first, others) = runs.split_first().context("there is no run to merge")?;
        others
            .iter()
            .try_for_each(|other| check_matrix(first, other))?;
        check_splits(&runs)?;
        let mut merger = Self {
            runs: Vec::new(),
            notes: Vec::new(),
            baseline_excuses: true,
        };
        runs.into_iter().for_each(|run| merger.admit(run));
        merger
            .runs
            .sort_by_cached_key(|run| run.header.sharding.as_ref().map(|own| own.parts.clone()));
        tell_system_toolchains_apart(&mut merger.runs);
        check_cells(&merger.runs)?;
        Ok(merger)
    }

    /// The name of the matrix.
    pub fn name(&self) -> &str {
        &self.runs[0].header.name
    }

    pub fn lacks_shards(&self) -> bool {
        self.header(Vec::new(), None)
            .sharding
            .is_some_and(|sharding| !sharding.absent().is_empty())
    }

    /// Of a shard that ran twice, as after a retried job, the later whole run counts.
    fn admit(&mut self, mut run: Run) {
        let parts = |run: &Run| {
            run.header
                .sharding
                .as_ref()
                .map(|sharding| sharding.parts.clone())
        };
        let twin = self
            .runs
            .iter_mut()
            .find(|other| parts(&run).is_some() && parts(other) == parts(&run));
        let Some(twin) = twin else {
            return self.runs.push(run);
        };
        if (run.unfinished() == 0, &run.header.started)
            > (twin.unfinished() == 0, &twin.header.started)
        {
            std::mem::swap(twin, &mut run);
        }
        if run.header.started != twin.header.started {
            let shards = parts(&run).into_iter().flatten().join(", ");
            self.notes.push(format!(
                "{shards} ran twice; {} counts, and {} is left out",
                twin.name, run.name
            ));
        }
    }

    /// Writes the merged run. With a baseline, its cells are judged as if they had been run against it.
    pub fn write(&self, folder: &Path, against: Option<&Run>) -> Result<()> {
        let mut rows = Vec::new();
        let mut first_machine = 0;
        for run in &self.runs {
            let places = run
                .header
                .sharding
                .as_ref()
                .map_or(&[][..], |sharding| &sharding.places);
            let place = |index: usize| places.get(index).copied().unwrap_or(0);
            rows.extend(
                run.cells
                    .iter()
                    .enumerate()
                    .map(|(at, own)| (place(at), run, first_machine, own)),
            );
            first_machine += run.machines.len();
        }
        rows.sort_by_key(|(place, ..)| *place);
        let cells = rows
            .iter()
            .map(|(.., recorded)| recorded.cell.clone())
            .collect_vec();
        let header = self.header(rows.iter().map(|(place, ..)| *place).collect(), against);
        let holders: HashMap<_, _> = rows
            .iter()
            .map(|(_, run, _, own)| (&own.cell.probe.name, *run))
            .collect();
        let mut writer = Writer::create(folder, &header, &cells, |probe, file| {
            let run = holders[&probe.name];
            blobs::read(&run.folder, &file.digest)
                .with_context(|| format!("cannot merge {}", run.name))
        })?;
        for (machine, own) in self.runs.iter().flat_map(|run| &run.machines).enumerate() {
            writer.facts(&FactsLine {
                machine,
                facts: own.facts.clone(),
                ..FactsLine::default()
            })?;
            own.toolchains.values().try_for_each(|line| {
                writer.facts(&FactsLine {
                    machine,
                    ..line.clone()
                })
            })?;
        }
        let before = against
            .map(|run| baseline::before(&cells, run))
            .unwrap_or_default();
        for (index, (_, run, first_machine, recorded)) in rows.into_iter().enumerate() {
            let applies = self.baseline_excuses || recorded.verdict() == Some(Verdict::Skipped);
            let before = before.get(index).copied().flatten().filter(|_| applies);
            for (mut attempt, output) in attempts(run, recorded, before) {
                attempt.machine += first_machine;
                writer.attempt(&mut attempt, &output)?;
            }
        }
        Ok(())
    }

    fn header(&self, places: Vec<usize>, against: Option<&Run>) -> Header {
        let headers = || self.runs.iter().map(|run| &run.header);
        let shardings = || headers().filter_map(|header| header.sharding.as_ref());
        let damage = self.runs.iter().flat_map(|run| {
            let unreadable = run.damage.iter().skip(run.missing_shards().len());
            unreadable.map(|what| format!("{}: {what}", run.name))
        });
        let notes = self
            .notes
            .iter()
            .chain(headers().flat_map(|header| &header.notes))
            .cloned()
            .chain(damage);
        let mut header = self.runs[0].header.clone();
        header.rules = rules::VERSION;
        header.started = headers()
            .map(|header| &header.started)
            .min()
            .cloned()
            .unwrap_or_default();
        header.notes = notes.unique().collect();
        header.options.baseline = against
            .map(|run| run.name.clone())
            .or(header.options.baseline);
        header.sharding = header.sharding.map(|first| Sharding {
            pools: shardings()
                .flat_map(|sharding| sharding.pools.clone())
                .collect(),
            parts: shardings()
                .flat_map(|sharding| sharding.parts.clone())
                .collect(),
            merged: true,
            places,
            ..first
        });
        header
    }
}

/// A cell's attempts with their outputs. A lost output does not cost the result.
fn attempts(
    run: &Run,
    recorded: &CellResult,
    before: Option<BaselineResult>,
) -> Vec<(Attempt, String)> {
    let with_output = |attempt: &Attempt| {
        let (mut attempt, output) = (attempt.clone(), run.output(attempt));
        attempt.notes.extend(
            output
                .as_ref()
                .err()
                .map(|error| format!("its output is lost: {error:#}")),
        );
        (attempt, output.unwrap_or_default())
    };
    let mut attempts = recorded.attempts.iter().map(with_output).collect_vec();
    before
        .into_iter()
        .for_each(|before| baseline::judge_again(&recorded.cell, &mut attempts, before));
    attempts
}

fn check_matrix(one: &Run, other: &Run) -> Result<()> {
    let (this, that) = (&one.name, &other.name);
    match (&one.header.sharding, &other.header.sharding) {
        _ if one.header.text != other.header.text => {
            bail!("{this} and {that} are runs of different matrices")
        }
        (Some(ours), Some(theirs)) if ours.plan != theirs.plan => bail!(
            "{this} and {that} are shards of different plans: their probes or filters differ, or a range covered \
             other series, which `crossprobe toolchains lock` prevents"
        ),
        (Some(_), None) => bail!("{this} is a shard, and {that} is not"),
        (None, Some(_)) => bail!("{that} is a shard, and {this} is not"),
        _ => Ok(()),
    }
}

fn check_splits(runs: &[Run]) -> Result<()> {
    let mut firsts = HashMap::new();
    for run in runs {
        for part in run
            .header
            .sharding
            .iter()
            .flat_map(|sharding| &sharding.parts)
        {
            let (name, first) = *firsts.entry(&part.pool).or_insert((&run.name, part));
            let cause = if firsts.len() > 1 && firsts.contains_key(&None) {
                "only some were run with --pool".to_owned()
            } else if first.shard.count != part.shard.count {
                format!("{name} is {first}, and {} is {part}", run.name)
            } else if first.split != part.split {
                format!("{name} and {} were not given the same --times", run.name)
            } else {
                continue;
            };
            bail!("the shards are of different splits: {cause}");
        }
    }
    Ok(())
}

fn check_cells(runs: &[Run]) -> Result<()> {
    let mut cells = HashMap::new();
    let mut probes: HashMap<_, (&String, &Probe)> = HashMap::new();
    for run in runs {
        for CellResult { cell, .. } in &run.cells {
            if let Some(other) = cells.insert(&cell.id, &run.name) {
                bail!(
                    "{other} and {} both hold {}; `diff` and `report` compare runs",
                    run.name,
                    cell.id
                );
            }
            let (other, probe) = *probes
                .entry(&cell.probe.name)
                .or_insert((&run.name, &cell.probe));
            if probe.files[0].digest != cell.probe.files[0].digest {
                bail!(
                    "{other} and {} hold different versions of {}",
                    run.name,
                    probe.name
                );
            }
        }
    }
    Ok(())
}

/// One machine's `cuda@system` may have the version, and so the label, that another machine downloaded.
fn tell_system_toolchains_apart(runs: &mut [Run]) {
    let is_system = |toolchain: &Toolchain| matches!(toolchain.origin, Origin::System(_));
    let all = runs
        .iter()
        .flat_map(|run| &run.cells)
        .flat_map(|recorded| recorded.cell.toolchains());
    let taken = all
        .unique_by(|own| (&own.label, is_system(own)))
        .filter(|own| !is_system(own));
    let taken = taken.map(|toolchain| toolchain.label.clone()).collect_vec();
    for run in runs {
        for CellResult { cell, attempts } in &mut run.cells {
            let mut parts = cell.parts();
            let all = std::iter::once(&mut parts.toolchain).chain(&mut parts.companions);
            for toolchain in all.filter(|own| is_system(own) && taken.contains(&own.label)) {
                let label = format!("{}=system", toolchain.label);
                for machine in &mut run.machines {
                    let moved = machine.toolchains.remove(&toolchain.label);
                    let renamed = |line| {
                        (
                            label.clone(),
                            FactsLine {
                                toolchain: Some(label.clone()),
                                ..line
                            },
                        )
                    };
                    machine.toolchains.extend(moved.map(renamed));
                }
                Arc::make_mut(toolchain).label = label;
            }
            *cell = Cell::new(parts);
            attempts
                .iter_mut()
                .for_each(|attempt| attempt.cell.clone_from(&cell.id));
        }
    }
}
