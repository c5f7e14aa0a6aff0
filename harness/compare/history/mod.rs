//! Cells over several nights: when failures appeared, what changed then, flakes, and jumps in cost.

pub mod failures;
mod flakes;
pub mod jumps;
pub mod tracks;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use itertools::Itertools;
use serde::Serialize;

use super::diff;
use crate::model::FactKind;
use crate::record::Run;
use failures::Failure;
use flakes::Flake;
use jumps::Jump;
use tracks::Sighting;

#[derive(Serialize)]
pub struct History<'r> {
    pub runs: Vec<Night<'r>>,
    pub failures: Vec<Failure<'r>>,
    pub flakes: Vec<Flake<'r>>,
    /// From night to night.
    pub jumps: Vec<Jump<'r>>,
    #[serde(skip)]
    pub tracks: Vec<Vec<Sighting<'r>>>,
}

#[derive(Serialize)]
pub struct Night<'r> {
    pub run: &'r str,
    pub started: &'r str,
    pub cells: usize,
    pub unfinished: usize,
    /// The cells that missed their expectation, known or not.
    pub failing: usize,
    /// The facts that changed since the run before, likeliest first.
    pub facts: Rc<[FactChange]>,
}

/// A fact with another value on a later night. None means that it was not there.
#[derive(Clone, Serialize)]
pub struct FactChange {
    pub kind: FactKind,
    pub name: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

type Nights = (usize, usize);

/// The facts that changed between two nights, worked out once for each pair that is asked about.
pub struct Changes<'r> {
    runs: Vec<&'r Run>,
    known: RefCell<HashMap<Nights, Rc<[FactChange]>>>,
}

impl Changes<'_> {
    fn between(&self, earlier: usize, later: usize) -> Rc<[FactChange]> {
        let work_out = || changed(self.runs[earlier], self.runs[later]).into();
        self.known
            .borrow_mut()
            .entry((earlier, later))
            .or_insert_with(work_out)
            .clone()
    }
}

/// The facts that differ between two runs, likeliest cause first, without those that always do.
pub fn changed(earlier: &Run, later: &Run) -> Vec<FactChange> {
    let facts = diff::facts(&[earlier, later])
        .into_iter()
        .filter(|fact| !fact.noise);
    facts
        .map(|fact| FactChange {
            kind: fact.kind,
            name: fact.name,
            before: fact.values[0].clone(),
            after: fact.values[1].clone(),
        })
        .collect()
}

impl<'r> History<'r> {
    /// `runs` are oldest first.
    pub fn of(runs: &[&'r Run]) -> Self {
        let changes = Changes {
            runs: runs.to_vec(),
            known: RefCell::default(),
        };
        let tracks = tracks::follow(runs);
        let failing = tracks
            .iter()
            .flatten()
            .filter(|seen| seen.fails())
            .counts_by(|seen| seen.night);
        let night = |(night, run): (usize, &&'r Run)| Night {
            run: &run.name,
            started: &run.header.started,
            cells: run.cells.len(),
            unfinished: run.unfinished(),
            failing: failing.get(&night).copied().unwrap_or(0),
            facts: night
                .checked_sub(1)
                .map(|before| changes.between(before, night))
                .unwrap_or_default(),
        };
        let flakes = tracks
            .iter()
            .filter_map(|track| flakes::of(track, &changes));
        let mut jumps = tracks
            .iter()
            .flat_map(|track| jumps::by_night(runs, track))
            .collect_vec();
        jumps::sort(&mut jumps);
        Self {
            runs: runs.iter().enumerate().map(night).collect(),
            failures: failures::all(&tracks, &changes),
            flakes: flakes
                .sorted_by(|one, other| other.rate.total_cmp(&one.rate))
                .collect(),
            jumps,
            tracks,
        }
    }
}
