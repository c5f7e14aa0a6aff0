//! Telling the nights of one machine from the runs of several.

use std::time::{Duration, SystemTime};

use itertools::Itertools;

use crate::model::FactKind;
use crate::record::{self, Run, pairing};

/// Throwaway hosts that ran this close together worked side by side, not on different nights.
const SAME_NIGHT: Duration = Duration::from_secs(6 * 3600);
/// What stays the same from night to night on a host whose name does not.
const LASTING: [&str; 4] = ["architecture", "NVIDIA GPUs", "AMD GPUs", "Intel GPUs"];

pub fn started(run: &Run) -> SystemTime {
    humantime::parse_rfc3339_weak(&run.header.started).unwrap_or(SystemTime::UNIX_EPOCH)
}

/// When the run began, to the minute.
pub fn when(run: &Run) -> String {
    let stamp = &run.header.started;
    stamp.get(..16).map_or_else(
        || stamp.clone(),
        |minute| format!("{} UTC", minute.replace('T', " ")),
    )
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
    let throwaway = |run| {
        ["CI system", "container"]
            .iter()
            .flat_map(|fact| host(run, fact))
            .any(|is| is != "none")
    };
    let another_night = started(later)
        .duration_since(started(earlier))
        .is_ok_and(|gap| gap >= SAME_NIGHT);
    same("CI system")
        && (same("host name")
            || throwaway(earlier)
                && throwaway(later)
                && another_night
                && LASTING.into_iter().all(same))
}

/// They are parts of one whole, so a cell of one is no counterpart of a cell of another, however alike.
pub fn are_shards(runs: &[&Run]) -> bool {
    runs.iter().all(|run| {
        run.header
            .sharding
            .as_ref()
            .is_some_and(|sharding| !sharding.merged)
    }) && runs
        .iter()
        .flat_map(|run| &run.cells)
        .map(|recorded| &recorded.cell.id)
        .all_unique()
}

/// Two shards, or two matrices, of one machine do not supersede each other.
fn same_cells(earlier: &Run, later: &Run) -> bool {
    let [ours, theirs] =
        [earlier, later].map(|run| run.cells.iter().map(|one| &one.cell).collect_vec());
    let pairs = pairing::pair(&ours, &theirs).into_iter().enumerate();
    let alike = |(own, other): &(usize, Option<usize>)| {
        other.is_some_and(|other| ours[*own].vendor() == theirs[other].vendor())
    };
    !are_shards(&[earlier, later])
        && 2 * pairs.filter(alike).count() >= ours.len().min(theirs.len()).max(1)
}

/// A short name for each run: the fewest last parts of its path that tell it from the others.
pub fn labels(runs: &[&Run]) -> Vec<String> {
    let tail = |run: &Run, parts: usize| {
        let kept = run
            .name
            .split('/')
            .filter(|part| !["", ".", "..", record::HEADER].contains(part));
        Some(kept.tail(parts).join("/"))
            .filter(|name| !name.is_empty())
            .unwrap_or(run.header.name.clone())
    };
    let mut attempts = (1..=4).map(|parts| runs.iter().map(|run| tail(run, parts)).collect_vec());
    attempts
        .find(|names| names.iter().all_unique())
        .unwrap_or_else(|| {
            runs.iter()
                .enumerate()
                .map(|(index, run)| format!("{} ({})", tail(run, 1), index + 1))
                .collect()
        })
}
