//! What the page knows of every cell and run at once. `reports/script/data.js` reads it.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::compare::diff::{self, FactDifference};
use crate::compare::history::History;
use crate::compare::history::jumps::{self, Jump};
use crate::compare::overview::{ChangeCategory, Overview, clip, series};
use crate::model::facts::is_noise;
use crate::model::{Cell, FactKind, Outcome, Vendor, Verdict, toolchain};
use crate::record::{CellResult, Run};

/// The bytes that the signatures' summaries share. A cell's details have its own in full.
const SUMMARIES: usize = 2_000_000;
/// The failures, and the flaky cells, that a timeline lists.
const TIMELINE: usize = 500;

#[derive(Serialize)]
pub struct Index<'r> {
    symbols: Map<String, Value>,
    /// Names of probes, tools, targets, variants and vendors.
    words: IndexSet<&'r str>,
    /// Each column's label and family, in the grid's order.
    columns: Vec<(String, &'r str)>,
    /// Each signature, its summary, and whether it is weak.
    findings: Vec<(&'r str, String, bool)>,
    runs: Vec<Value>,
    cells: Vec<Vec<CellEntry>>,
    facts: Vec<FactDifference>,
    histories: Vec<Value>,
    jumps: Vec<Jump<'r>>,
}

/// A cell, as an array: its keys would be most of the file.
#[derive(Serialize)]
struct CellEntry(
    GridPosition,
    Option<Outcome>,
    Option<Verdict>,
    Option<ChangeCategory>,
    Option<usize>,
    Cost,
    Links,
);

/// The column, then as words: probe, tool, vendor, target and variant.
type GridPosition = (usize, usize, usize, usize, Option<usize>, Option<usize>);

/// Milliseconds and KiB.
type Cost = (u64, u64);

/// The machine, the cell's number across runs, the place of its details, and a number for its probe's content.
type Links = (usize, usize, usize, usize);

pub fn of<'r>(
    overview: &Overview<'r>,
    order: &[(usize, usize)],
    symbols: &Map<String, Value>,
) -> Index<'r> {
    let runs = &overview.runs;
    let everything = || runs.iter().flat_map(|run| &run.cells);
    let columns = everything()
        .map(|recorded| &recorded.cell)
        .unique_by(|cell| (&cell.toolchain, &cell.companions));
    let columns = columns.sorted_by_cached_key(|cell| {
        (
            cell.toolchains()
                .map(|one| (&one.family, &one.version))
                .collect_vec(),
            cell.column(),
        )
    });
    let columns: IndexMap<_, _> = columns
        .map(|cell| ((&cell.toolchain, &cell.companions), cell))
        .collect();
    let findings = everything().filter_map(|recorded| recorded.result()?.finding.as_deref());
    let findings: IndexMap<_, _> = findings
        .map(|finding| (finding.signature.as_str(), finding))
        .collect();
    let mut details = runs
        .iter()
        .map(|run| vec![0; run.cells.len()])
        .collect_vec();
    order
        .iter()
        .enumerate()
        .for_each(|(place, (run, index))| details[*run][*index] = place);

    let (mut words, mut sources, mut cells) = (IndexSet::new(), IndexSet::new(), Vec::new());
    let rows = diff::rows(runs);
    for (number, run) in runs.iter().enumerate() {
        let own = rows
            .iter()
            .enumerate()
            .filter_map(|(track, row)| Some((&row[number]?.cell.id, track)));
        let tracks: HashMap<_, _> = own.collect();
        let comparison = overview
            .comparisons
            .iter()
            .find(|comparison| comparison.index == number);
        let row = |(index, recorded): (usize, &'r CellResult)| {
            let (cell, result) = (&recorded.cell, recorded.result());
            let mut word = |word: &'r str| words.insert_full(word).0;
            let column = columns
                .get_index_of(&(&cell.toolchain, &cell.companions))
                .unwrap_or(0);
            let (probe, tool, vendor) =
                (word(&cell.probe.name), word(&cell.tool), word(vendor(cell)));
            let target = cell.target.as_ref().map(|target| word(target.name()));
            let source = sources
                .insert_full(
                    cell.probe
                        .files
                        .iter()
                        .map(|file| &file.digest)
                        .collect_vec(),
                )
                .0;
            CellEntry(
                (
                    column,
                    probe,
                    tool,
                    vendor,
                    target,
                    cell.variant_name().map(|name| word(name)),
                ),
                recorded.outcome(),
                recorded.verdict(),
                comparison.and_then(|comparison| comparison.categories[index]),
                result.and_then(|result| findings.get_index_of(result.signature()?)),
                result.map_or((0, 0), |result| {
                    (
                        (result.seconds * 1000.0).round() as u64,
                        result.peak_memory >> 10,
                    )
                }),
                (
                    result.map_or(0, |result| result.machine),
                    tracks[&cell.id],
                    details[number][index],
                    source,
                ),
            )
        };
        cells.push(run.cells.iter().enumerate().map(row).collect());
    }

    let length = (SUMMARIES / findings.len().max(1)).clamp(32, 300);
    let (histories, mut jumps) = histories(runs);
    jumps.extend(
        overview
            .comparisons
            .iter()
            .flat_map(|comparison| jumps::by_version(comparison.run)),
    );
    jumps::sort(&mut jumps);
    Index {
        symbols: symbols.clone(),
        words,
        columns: columns
            .values()
            .map(|cell| (cell.column(), cell.toolchain.family.as_str()))
            .collect(),
        findings: findings
            .iter()
            .map(|(signature, one)| (*signature, clip(&one.summary, length), one.weak))
            .collect(),
        runs: (0..runs.len())
            .map(|number| describe(overview, number))
            .collect(),
        cells,
        facts: diff::facts_in(runs, &rows),
        histories,
        jumps,
    }
}

/// A cell with no target goes with the vendor of its toolchain, or of a companion.
fn vendor(cell: &Cell) -> &'static str {
    let of_family = |family: &str| match family {
        "cuda" | toolchain::DRIVER => Some(Vendor::Nvidia),
        "rocm" => Some(Vendor::Amd),
        "oneapi" => Some(Vendor::Intel),
        _ => None,
    };
    cell.vendor()
        .or_else(|| cell.toolchains().find_map(|one| of_family(&one.family)))
        .map_or("No vendor", Vendor::name)
}

fn describe(overview: &Overview, number: usize) -> Value {
    let run = overview.runs[number];
    let comparison = overview
        .comparisons
        .iter()
        .find(|comparison| comparison.index == number);
    let hosts = run
        .machines
        .iter()
        .map(|machine| machine.facts.get(FactKind::Host, "host name"))
        .collect_vec();
    json!({
        "name": run.name,
        "label": overview.labels[number],
        "when": series::when(run),
        "hosts": hosts,
        "latest": comparison.is_some(),
        "before": comparison.and_then(|comparison| comparison.before),
        "facts": own_facts(run),
    })
}

/// What one run's machines are: the facts of a lone host, or those in which several differ.
fn own_facts(run: &Run) -> Vec<Value> {
    let names = run
        .machines
        .iter()
        .flat_map(|machine| machine.facts.iter())
        .map(|(kind, name, _)| (kind, name));
    let fact = |(kind, name): (FactKind, &str)| {
        let values = run
            .machines
            .iter()
            .map(|machine| machine.facts.get(kind, name))
            .collect_vec();
        let tells = if values.len() == 1 {
            kind == FactKind::Host
        } else {
            !values.iter().all_equal()
        };
        tells.then(|| json!({ "kind": kind, "name": name, "values": values, "noise": values.len() > 1 && is_noise(kind, name) }))
    };
    let likelihood = |(kind, name): &(FactKind, &str)| {
        std::cmp::Reverse(diff::likelihood(*kind, name, &[Some("")]))
    };
    names
        .sorted()
        .dedup()
        .sorted_by_key(likelihood)
        .filter_map(fact)
        .collect()
}

/// A timeline for each machine that has several nights. Where none has, the runs make one together.
fn histories<'r>(runs: &[&'r Run]) -> (Vec<Value>, Vec<Jump<'r>>) {
    let mut groups = series::group(runs)
        .into_iter()
        .filter(|group| group.len() > 1)
        .collect_vec();
    let mixed = groups.is_empty() && runs.len() > 1;
    groups.extend(mixed.then(|| (0..runs.len()).collect()));
    let (mut histories, mut jumps) = (Vec::new(), Vec::new());
    for group in groups {
        let mut history = History::of(&group.iter().map(|index| runs[*index]).collect_vec());
        let unlisted =
            [history.failures.len(), history.flakes.len()].map(|all| all.saturating_sub(TIMELINE));
        history.failures.truncate(TIMELINE);
        history.flakes.truncate(TIMELINE);
        jumps.append(&mut history.jumps);
        histories.push(json!({ "nights": history.runs, "failures": history.failures, "flakes": history.flakes, "unlisted": unlisted, "mixed": mixed }));
    }
    (histories, jumps)
}
