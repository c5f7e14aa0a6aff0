//! Large rises in a cell's time or memory, from one version or one night to the next.

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::tracks::Sighting;
use crate::model::{Attempt, Outcome};
use crate::record::{CellResult, Run};

/// A jump at least doubles the value.
const FACTOR: f64 = 2.0;
/// The nights whose median a night is held against.
const WINDOW: usize = 5;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    Seconds,
    Memory,
}

impl Measure {
    const ALL: [Self; 2] = [Self::Seconds, Self::Memory];

    fn of(self, attempt: &Attempt) -> f64 {
        match self {
            Self::Seconds => attempt.seconds,
            Self::Memory => attempt.peak_memory as f64,
        }
    }

    /// A small rise is noise. So is a compile that took longer on no more processor time: its machine was busy.
    fn jumps(self, before: &Attempt, after: &Attempt) -> bool {
        let (from, to) = (self.of(before), self.of(after));
        let starved = before.cpu_seconds >= 0.1 && after.cpu_seconds < before.cpu_seconds * 1.5;
        let is_large = match self {
            Self::Seconds => to - from >= 0.5 && !starved,
            Self::Memory => to - from >= f64::from(32 << 20),
        };
        is_large && from > 0.0 && to >= from * FACTOR
    }

    pub fn show(self, value: f64) -> String {
        match self {
            Self::Seconds => format!("{value:.2} s"),
            Self::Memory => bytesize::ByteSize(value as u64).to_string(),
        }
    }
}

#[derive(Serialize)]
pub struct Jump<'r> {
    pub cell: &'r str,
    pub run: &'r str,
    /// The version before, or none if it is held against the nights before.
    pub version_before: Option<String>,
    pub measure: Measure,
    pub from: f64,
    pub to: f64,
}

/// An early abort is cheap and a timeout costs its limit, so only like endings are compared.
fn comparable(one: &Attempt, other: &Attempt) -> bool {
    one.outcome == other.outcome && one.outcome.is_tested() && one.outcome != Outcome::Timeout
}

pub fn by_night<'r>(runs: &[&'r Run], track: &[Sighting<'r>]) -> Vec<Jump<'r>> {
    let mut jumps = Vec::new();
    for measure in Measure::ALL {
        // A new level is reported once: the nights before a lasting jump no longer count.
        let mut level = 0;
        for (index, now) in track
            .iter()
            .enumerate()
            .filter(|(_, now)| !now.result.reused)
        {
            let earlier = track[level..index]
                .iter()
                .rev()
                .filter(|one| comparable(one.result, now.result));
            let by_value =
                |one: &&Attempt, other: &&Attempt| measure.of(one).total_cmp(&measure.of(other));
            let window = earlier
                .take(WINDOW)
                .map(|one| one.result)
                .sorted_by(by_value)
                .collect_vec();
            if let Some(median) = window
                .get(window.len() / 2)
                .filter(|median| measure.jumps(median, now.result))
            {
                let (from, to) = (measure.of(median), measure.of(now.result));
                let (cell, run) = (&now.recorded.cell.id, &runs[now.night].name);
                jumps.push(Jump {
                    cell,
                    run,
                    version_before: None,
                    measure,
                    from,
                    to,
                });
                let falls_back = |next: &Sighting| !measure.jumps(median, next.result);
                if !track.get(index + 1).is_some_and(falls_back) {
                    level = index;
                }
            }
        }
    }
    jumps
}

pub fn by_version(run: &Run) -> Vec<Jump<'_>> {
    let mut rows: IndexMap<_, Vec<&CellResult>> = IndexMap::new();
    for recorded in run
        .cells
        .iter()
        .filter(|recorded| recorded.cell.toolchain.version.is_some())
    {
        let cell = &recorded.cell;
        let row = (
            &cell.probe.name,
            &cell.toolchain.family,
            &cell.companions,
            &cell.tool,
            &cell.target,
            cell.variant_name(),
        );
        rows.entry(row).or_default().push(recorded);
    }
    let mut jumps = Vec::new();
    for row in rows.values() {
        let ordered = row
            .iter()
            .sorted_by_key(|recorded| &recorded.cell.toolchain.version);
        let steps = ordered
            .filter_map(|recorded| Some((&recorded.cell, recorded.result()?)))
            .tuple_windows();
        for ((older, before), (newer, after)) in
            steps.filter(|((_, before), (_, after))| comparable(before, after))
        {
            for measure in Measure::ALL
                .into_iter()
                .filter(|measure| measure.jumps(before, after))
            {
                let (from, to) = (measure.of(before), measure.of(after));
                jumps.push(Jump {
                    cell: &newer.id,
                    run: &run.name,
                    version_before: Some(older.column()),
                    measure,
                    from,
                    to,
                });
            }
        }
    }
    jumps
}

/// The largest first.
pub fn sort(jumps: &mut [Jump]) {
    jumps.sort_by(|one, other| (other.to / other.from).total_cmp(&(one.to / one.from)));
}
