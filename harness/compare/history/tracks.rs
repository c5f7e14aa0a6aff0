//! One cell, followed through many runs.

use crate::compare::diff::{self, PairedCells};
use crate::model::Attempt;
use crate::record::{CellResult, Run};

/// A cell on one night that it finished.
#[derive(Clone, Copy)]
pub struct Sighting<'r> {
    pub night: usize,
    pub recorded: &'r CellResult,
    pub result: &'r Attempt,
}

/// Each cell's sightings, oldest first, across upgrades and nights off. None is empty.
pub fn follow<'r>(runs: &[&'r Run]) -> Vec<Vec<Sighting<'r>>> {
    let sighting = |(night, recorded): (usize, Option<&'r CellResult>)| {
        Some(Sighting {
            night,
            recorded: recorded?,
            result: recorded?.result()?,
        })
    };
    let track = |row: PairedCells<'r>| {
        row.into_iter()
            .enumerate()
            .filter_map(sighting)
            .collect::<Vec<_>>()
    };
    diff::rows(runs)
        .into_iter()
        .map(track)
        .filter(|track| !track.is_empty())
        .collect()
}
