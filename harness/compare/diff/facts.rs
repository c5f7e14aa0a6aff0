//! The facts that differ between runs, likeliest cause first.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;

use super::{PairedCells, badness, rows};
use crate::model::facts::{is_noise, variables};
use crate::model::{FactKind, Facts};
use crate::record::{CellResult, Run};

#[derive(Clone, Debug, Serialize)]
pub struct FactDifference {
    pub kind: FactKind,
    pub name: String,
    /// One per run; none where a run lacks the fact, as it lacks an unset variable.
    pub values: Vec<Option<String>>,
    /// It differs between any two jobs.
    pub noise: bool,
    /// With three or more runs: for some cell, it tells the runs that fail from those that do not.
    pub separates: bool,
}

/// How often a difference in this fact is the cause of a difference in outcome; more is likelier.
pub fn likelihood(kind: FactKind, name: &str, values: &[Option<&str>]) -> u8 {
    let everyday = [
        "PATH",
        "HOME",
        "TMPDIR",
        "LANG",
        "LANGUAGE",
        "TZ",
        "SHELL",
        "XDG_CACHE_HOME",
    ]
    .contains(&name)
        || name.starts_with("LC_");
    let is_version = !name.split(" (").next().unwrap_or(name).contains(' ');
    match kind {
        _ if is_noise(kind, name) => 0,
        FactKind::Env
            if values
                .iter()
                .flatten()
                .all(|value| *value == variables::SECRET) =>
        {
            5
        }
        FactKind::Env
            if name == "CI"
                || name == "LD_PRELOAD"
                || name.contains("FLAGS") && variables::steers(name) =>
        {
            95
        }
        FactKind::Env if everyday => 35,
        FactKind::Env if variables::steers(name) => 85,
        FactKind::Env
            if values
                .iter()
                .flatten()
                .all(|value| variables::is_real(value)) =>
        {
            45
        }
        FactKind::Env => 30,
        FactKind::Toolchain if is_version || name.contains("assertions") => 90,
        FactKind::Target => 88,
        FactKind::Package => 80,
        FactKind::Tool
            if name == "tool" || name.contains("option") || name.contains("host compiler") =>
        {
            75
        }
        FactKind::Limit if ["stack", "address-space", "data", "cgroup memory"].contains(&name) => {
            70
        }
        FactKind::Host if name.contains("GPU") || name.contains("driver") => 65,
        FactKind::Toolchain => 60,
        FactKind::Tool => 55,
        FactKind::Library => 50,
        FactKind::Host
            if [
                "cpu",
                "cpu features",
                "libc",
                "/bin/sh",
                "architecture",
                "memory",
            ]
            .contains(&name) =>
        {
            40
        }
        FactKind::Limit => 25,
        FactKind::Host => 20,
    }
}

/// A fact's value in each run, and which runs could have had it.
type Values = (Vec<Option<String>>, Vec<bool>);

type Table = BTreeMap<(FactKind, String), Values>;

/// Noise comes last, and is marked.
pub fn facts(runs: &[&Run]) -> Vec<FactDifference> {
    facts_in(runs, &rows(runs))
}

pub fn facts_in(runs: &[&Run], rows: &[PairedCells]) -> Vec<FactDifference> {
    let mut table = Table::new();
    // A run that has lost its facts has no values to compare, rather than unset ones.
    let machines = runs.iter().map(|run| {
        let known = run
            .machines
            .iter()
            .map(|machine| &machine.facts)
            .filter(|facts| !facts.0.is_empty());
        Some(known.collect_vec()).filter(|known| !known.is_empty())
    });
    add(&mut table, &machines.collect_vec());
    toolchains(&mut table, runs, rows);
    axes(&mut table, rows);

    let splits: BTreeSet<_> = rows.iter().map(split).collect();
    let difference = |((kind, name), (values, comparable)): ((FactKind, String), Values)| {
        let compared = values
            .iter()
            .zip(&comparable)
            .filter(|(_, comparable)| **comparable)
            .map(|(value, _)| value);
        let noise = is_noise(kind, &name);
        let separates = !noise && splits.iter().any(|split| separates(&values, split));
        (!compared.into_iter().all_equal()).then_some(FactDifference {
            kind,
            name,
            values,
            noise,
            separates,
        })
    };
    let rank = |difference: &FactDifference| {
        let values = difference.values.iter().map(Option::as_deref).collect_vec();
        std::cmp::Reverse((
            difference.separates,
            likelihood(difference.kind, &difference.name, &values),
        ))
    };
    table
        .into_iter()
        .filter_map(difference)
        .sorted_by_cached_key(rank)
        .collect()
}

/// Adds one set of facts per run. A merged run has several, and then each of its values is listed.
fn add(table: &mut Table, sets: &[Option<Vec<&Facts>>]) {
    let names: BTreeSet<_> = sets
        .iter()
        .flatten()
        .flatten()
        .flat_map(|facts| facts.iter().map(|(kind, name, _)| (kind, name)))
        .collect();
    for (kind, name) in names {
        let value = |set: &Option<Vec<&Facts>>| {
            let values = set
                .iter()
                .flatten()
                .filter_map(|facts| facts.get(kind, name))
                .sorted()
                .dedup()
                .collect_vec();
            (!values.is_empty()).then(|| values.join(" | "))
        };
        table.insert(
            (kind, name.to_owned()),
            (
                sets.iter().map(value).collect(),
                sets.iter().map(Option::is_some).collect(),
            ),
        );
    }
}

/// The facts of the toolchains that paired cells ran on.
fn toolchains(table: &mut Table, runs: &[&Run], rows: &[PairedCells]) {
    let mut paired = BTreeSet::new();
    for row in rows.iter().filter(|row| row.iter().flatten().count() > 1) {
        for family in row
            .iter()
            .flatten()
            .flat_map(|recorded| recorded.cell.toolchains())
            .map(|toolchain| &toolchain.family)
        {
            let label = |recorded: &Option<&'_ CellResult>| {
                Some(
                    recorded
                        .as_ref()?
                        .cell
                        .toolchains()
                        .find(|toolchain| toolchain.family == *family)?
                        .label
                        .clone(),
                )
            };
            paired.insert((family, row.iter().map(label).collect_vec()));
        }
    }
    for (_, labels) in &paired {
        let sets = runs.iter().zip(labels).map(|(run, label)| {
            let lines = run
                .machines
                .iter()
                .filter_map(|machine| machine.toolchains.get(label.as_ref()?));
            Some(lines.map(|line| &line.facts).collect_vec()).filter(|sets| !sets.is_empty())
        });
        let suffix = labels
            .iter()
            .flatten()
            .next()
            .filter(|_| paired.len() > 1)
            .map(|label| format!(" ({label})"));
        let mut own = Table::new();
        add(&mut own, &sets.collect_vec());
        for ((kind, name), values) in own {
            // A family's own facts need no more of a name, unless it has several versions in the run.
            let family = labels
                .iter()
                .flatten()
                .next()
                .and_then(|label| label.split('@').next())
                .unwrap_or_default();
            let is_plain = name.starts_with(family)
                && paired.iter().filter(|(other, _)| *other == family).count() == 1;
            table.insert(
                (
                    kind,
                    format!(
                        "{name}{}",
                        suffix.as_deref().filter(|_| !is_plain).unwrap_or_default()
                    ),
                ),
                values,
            );
        }
    }
}

/// The targets and the tools of paired cells, where those differ.
fn axes(table: &mut Table, rows: &[PairedCells]) {
    type Axis = fn(&CellResult) -> Option<&str>;
    let axes: [(FactKind, &str, Axis); 2] = [
        (FactKind::Target, "target", |recorded| {
            recorded.cell.target.as_ref().map(|target| target.name())
        }),
        (FactKind::Tool, "tool", |recorded| Some(&recorded.cell.tool)),
    ];
    for (kind, name, axis) in axes {
        let differing = rows
            .iter()
            .filter(|row| {
                !row.iter()
                    .flatten()
                    .map(|recorded| axis(recorded))
                    .all_equal()
            })
            .collect_vec();
        if let Some(first) = differing.first() {
            let values = (0..first.len()).map(|run| {
                differing
                    .iter()
                    .filter_map(|row| axis(row[run]?))
                    .unique()
                    .join(" | ")
            });
            let values = values
                .map(|value| Some(value).filter(|value| !value.is_empty()))
                .collect_vec();
            table.insert((kind, name.to_owned()), (values, vec![true; first.len()]));
        }
    }
}

/// For each run: whether it is among those in which the cell did worst.
fn split(row: &PairedCells) -> Vec<Option<bool>> {
    let ranks = row
        .iter()
        .map(|recorded| {
            recorded
                .and_then(CellResult::result)
                .map(|result| (badness(result), result.outcome))
        })
        .collect_vec();
    let best = ranks.iter().flatten().min();
    ranks
        .iter()
        .map(|rank| Some(rank.as_ref()? != best?))
        .collect()
}

/// No value is on both sides, and a side of several runs agrees on one: that every machine differs shows nothing.
fn separates(values: &[Option<String>], split: &[Option<bool>]) -> bool {
    let side = |fails| {
        values
            .iter()
            .zip(split)
            .filter(|(_, side)| **side == Some(fails))
            .map(|(value, _)| value)
            .collect_vec()
    };
    let sides = [side(true), side(false)];
    let agrees = sides
        .iter()
        .any(|side| side.len() > 1 && side.iter().all_equal());
    agrees
        && sides.iter().all(|side| !side.is_empty())
        && sides[0].iter().all(|value| !sides[1].contains(value))
}
