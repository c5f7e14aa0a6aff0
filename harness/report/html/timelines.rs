//! The data of the page's history view.

use itertools::Itertools;
use serde::Serialize;

use crate::compare::history::failures::Failure;
use crate::compare::history::flakes::Flake;
use crate::compare::history::jumps::Jump;
use crate::compare::history::{History, Night};
use crate::compare::overview::series;
use crate::record::Run;

/// The most failures, and the most flaky cells, that a timeline lists.
const MAX_LISTED: usize = 500;

#[derive(Serialize)]
pub struct Timeline<'r> {
    nights: Vec<Night<'r>>,
    failures: Vec<Failure<'r>>,
    flakes: Vec<Flake<'r>>,
    /// How many more failures and flaky cells there are.
    unlisted: [usize; 2],
    /// Its runs are not the nights of one machine.
    mixed: bool,
    /// The page lists these in its cost view.
    #[serde(skip)]
    pub jumps: Vec<Jump<'r>>,
}

/// A timeline for each machine that has several nights. If none has, the runs make one together.
pub fn of<'r>(runs: &[&'r Run]) -> Vec<Timeline<'r>> {
    let mut timelines = Vec::new();
    for group in series::group(runs) {
        if group.len() > 1 {
            let nights = group.iter().map(|index| runs[*index]).collect_vec();
            timelines.push(Timeline::of(&nights));
        }
    }
    if timelines.is_empty() && runs.len() > 1 {
        timelines.push(Timeline {
            mixed: true,
            ..Timeline::of(runs)
        });
    }
    timelines
}

impl<'r> Timeline<'r> {
    fn of(runs: &[&'r Run]) -> Self {
        let mut history = History::of(runs);
        let unlisted = [
            history.failures.len().saturating_sub(MAX_LISTED),
            history.flakes.len().saturating_sub(MAX_LISTED),
        ];
        history.failures.truncate(MAX_LISTED);
        history.flakes.truncate(MAX_LISTED);
        Self {
            nights: history.runs,
            failures: history.failures,
            flakes: history.flakes,
            unlisted,
            mixed: false,
            jumps: history.jumps,
        }
    }
}
