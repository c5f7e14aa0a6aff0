//! When each failure first appeared, and what became of it.

use std::rc::Rc;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::tracks::Sighting;
use super::{Changes, FactChange};
use crate::compare::overview::{clip, ends_alike};
use crate::model::{Outcome, Verdict};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// In the latest run.
    Failing,
    /// Its cells have not been tested since.
    Untested,
    Gone,
}

/// The cells that began to fail alike on one night.
#[derive(Serialize)]
pub struct Failure<'r> {
    pub outcome: Outcome,
    pub signature: Option<&'r str>,
    pub summary: String,
    pub cells: Vec<&'r str>,
    pub state: State,
    pub first_seen: &'r str,
    pub last_seen: &'r str,
    /// The last run before it that tested its cells. With none, it may be older than it seems.
    pub not_in: Option<&'r str>,
    /// The facts that changed between that run and `first_seen`, likeliest first.
    pub facts: Rc<[FactChange]>,
    pub probe_changed: bool,
    /// For each run: how many of its cells had it, or none if none of them was tested.
    pub counts: Vec<Option<usize>>,
    #[serde(skip)]
    pub first_night: usize,
}

impl Sighting<'_> {
    /// It missed its expectation, whether or not that was known.
    pub fn fails(&self) -> bool {
        matches!(self.result.verdict, Verdict::Unexpected | Verdict::Known)
    }
}

/// One cell's part in a failure: its track, and the place in it where the failure begins.
type Onset<'t, 'r> = (&'t [Sighting<'r>], usize);

/// Those still failing first, and among them the newest.
pub fn all<'r>(tracks: &[Vec<Sighting<'r>>], changes: &Changes<'r>) -> Vec<Failure<'r>> {
    let mut groups: IndexMap<_, Vec<Onset>> = IndexMap::new();
    for track in tracks {
        let failing = track.iter().enumerate().filter(|(_, seen)| seen.fails());
        for (at, seen) in
            failing.unique_by(|(_, seen)| (seen.result.outcome, seen.result.signature()))
        {
            let cause = seen
                .result
                .signature()
                .unwrap_or(&seen.recorded.cell.probe.name);
            let before = tested_before((track, at)).map(|before| before.night);
            groups
                .entry((cause, seen.night, before))
                .or_default()
                .push((track, at));
        }
    }
    let failures = groups.values().map(|onsets| failure(onsets, changes));
    failures
        .sorted_by_key(|failure| (failure.state, std::cmp::Reverse(failure.first_night)))
        .collect()
}

fn tested_before<'r>((track, at): Onset<'_, 'r>) -> Option<Sighting<'r>> {
    track[..at]
        .iter()
        .rfind(|seen| seen.result.outcome.is_tested())
        .copied()
}

fn failure<'r>(onsets: &[Onset<'_, 'r>], changes: &Changes<'r>) -> Failure<'r> {
    let (first, before) = (onsets[0].0[onsets[0].1], tested_before(onsets[0]));
    let has = |seen: &Sighting| seen.fails() && ends_alike(seen.result, first.result);
    let tells = |seen: &&Sighting| has(seen) || seen.result.outcome.is_tested();
    let mut counts = vec![None; changes.runs.len()];
    for seen in onsets.iter().flat_map(|(track, _)| *track).filter(tells) {
        *counts[seen.night].get_or_insert(0) += usize::from(has(seen));
    }
    let last = counts
        .iter()
        .rposition(|count| *count > Some(0))
        .unwrap_or(first.night);
    let lingers = onsets
        .iter()
        .any(|(track, _)| track.iter().rfind(tells).is_some_and(has));
    let edited = |onset: &Onset<'_, 'r>| {
        let files = |seen: &Sighting<'r>| {
            seen.recorded
                .cell
                .probe
                .files
                .iter()
                .map(|file| &file.digest)
        };
        tested_before(*onset).is_some_and(|before| !files(&before).eq(files(&onset.0[onset.1])))
    };
    let name = |night: usize| changes.runs[night].name.as_str();
    Failure {
        outcome: first.result.outcome,
        signature: first.result.signature(),
        summary: clip(
            first
                .result
                .finding
                .as_ref()
                .map_or("It passed, and should not", |finding| &finding.summary),
            240,
        ),
        cells: onsets
            .iter()
            .map(|(track, at)| track[*at].recorded.cell.id.as_str())
            .collect(),
        state: match (last + 1 == counts.len(), lingers) {
            (true, _) => State::Failing,
            (false, true) => State::Untested,
            (false, false) => State::Gone,
        },
        first_seen: name(first.night),
        last_seen: name(last),
        not_in: before.map(|before| name(before.night)),
        facts: before
            .map(|before| changes.between(before.night, first.night))
            .unwrap_or_default(),
        probe_changed: onsets.iter().any(edited),
        counts,
        first_night: first.night,
    }
}
