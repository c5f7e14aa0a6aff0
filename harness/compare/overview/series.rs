//! Telling the nights of one machine from the runs of several.

use std::time::{Duration, SystemTime};

use itertools::Itertools;

use crate::compare::diff::cells_of;
use crate::model::FactKind;
use crate::record::{self, Run, pairing};

/// Throwaway hosts that ran this close together worked side by side, not on different nights.
const SAME_NIGHT: Duration = Duration::from_secs(6 * 3600);
/// What stays the same from night to night on a host whose name does not.
const HARDWARE_FACTS: [&str; 4] = ["architecture", "NVIDIA GPUs", "AMD GPUs", "Intel GPUs"];

pub fn started(run: &Run) -> SystemTime {
    humantime::parse_rfc3339_weak(&run.header.started).unwrap_or(SystemTime::UNIX_EPOCH)
}

/// When the run began, to the minute.
pub fn when(run: &Run) -> String {
    let stamp = &run.header.started;
    match stamp.get(.."2000-01-01T00:00".len()) {
        Some(minute) => format!("{} UTC", minute.replace('T', " ")),
        None => stamp.clone(),
    }
}

/// The values that the run's machines have for one fact of the host.
pub fn host<'r>(run: &'r Run, fact: &str) -> Vec<&'r str> {
    run.machines
        .iter()
        .filter_map(|machine| machine.facts.get(FactKind::Host, fact))
        .sorted()
        .dedup()
        .collect()
}

/// The runs' indices, grouped so that each group is one matrix on one machine, oldest first.
pub fn group(runs: &[&Run]) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for index in (0..runs.len()).sorted_by_key(|index| started(runs[*index])) {
        let continues = |group: &&mut Vec<usize>| {
            let last = runs[group[group.len() - 1]];
            same_machine(last, runs[index]) && same_cells(last, runs[index])
        };
        match groups.iter_mut().find(continues) {
            Some(group) => group.push(index),
            None => groups.push(vec![index]),
        }
    }
    groups
}

fn same_machine(earlier: &Run, later: &Run) -> bool {
    let same = |fact: &str| host(earlier, fact) == host(later, fact);
    if !same("CI system") {
        return false;
    }
    if same("host name") {
        return true;
    }

    let gap = started(later).duration_since(started(earlier));
    let is_another_night = gap.is_ok_and(|gap| gap >= SAME_NIGHT);
    let same_hardware = HARDWARE_FACTS.into_iter().all(same);
    is_throwaway(earlier) && is_throwaway(later) && is_another_night && same_hardware
}

/// Whether the run's host is a CI agent or a container, which may have a new name every night.
fn is_throwaway(run: &Run) -> bool {
    let mut values = ["CI system", "container"]
        .iter()
        .flat_map(|fact| host(run, fact));
    values.any(|value| value != "none")
}

/// Whether the runs are parts of one whole. Their cells are then never each other's counterparts,
/// however alike they are.
pub fn are_shards(runs: &[&Run]) -> bool {
    let is_shard = |run: &&Run| {
        let sharding = run.header.sharding.as_ref();
        sharding.is_some_and(|sharding| !sharding.merged)
    };
    let mut ids = runs
        .iter()
        .flat_map(|run| &run.cells)
        .map(|recorded| &recorded.cell.id);
    runs.iter().all(is_shard) && ids.all_unique()
}

/// Whether at least half of the smaller run's cells are in both. Two shards, or two matrices, of
/// one machine do not supersede each other.
fn same_cells(earlier: &Run, later: &Run) -> bool {
    if are_shards(&[earlier, later]) {
        return false;
    }
    let ours = cells_of(earlier);
    let theirs = cells_of(later);

    let mut shared = 0;
    for (cell, partner) in ours.iter().zip(pairing::pair(&ours, &theirs)) {
        if partner.is_some_and(|partner| theirs[partner].vendor() == cell.vendor()) {
            shared += 1;
        }
    }
    shared > 0 && 2 * shared >= ours.len().min(theirs.len())
}

/// A short name for each run: the fewest last parts of its path that tell it from the others.
pub fn labels(runs: &[&Run]) -> Vec<String> {
    for parts in 1..=4 {
        let labels = runs.iter().map(|run| path_tail(run, parts)).collect_vec();
        if labels.iter().all_unique() {
            return labels;
        }
    }
    runs.iter()
        .zip(1..)
        .map(|(run, number)| format!("{} ({number})", path_tail(run, 1)))
        .collect()
}

/// The last parts of the run's path, or the name of its matrix if the path has none that tell.
fn path_tail(run: &Run, parts: usize) -> String {
    let is_telling = |part: &&str| !["", ".", "..", record::HEADER].contains(part);
    let tail = run.name.split('/').filter(is_telling).tail(parts).join("/");
    if tail.is_empty() {
        run.header.name.clone()
    } else {
        tail
    }
}
