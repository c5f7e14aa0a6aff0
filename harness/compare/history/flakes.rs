//! Cells that end differently with nothing to account for it.

use itertools::Itertools;
use serde::Serialize;

use super::Changes;
use super::tracks::Sighting;
use crate::model::{Attempt, Outcome, Verdict};

#[derive(Serialize)]
pub struct Flake<'r> {
    pub cell: &'r str,
    /// The gravest of its outcomes.
    pub outcome: Outcome,
    /// The attempts, on all nights, that ended so.
    pub failed: usize,
    pub attempts: usize,
    pub rate: f64,
    /// How often its outcome differed from the night before.
    pub flips: usize,
}

/// A cell is flaky if one night's attempts disagree, or if it goes back and forth between nights.
///
/// There and back again is a bug and its fix when the probe or a fact changed on both nights.
pub fn of<'r>(track: &[Sighting<'r>], changes: &Changes) -> Option<Flake<'r>> {
    let is_fresh = |attempt: &Attempt| attempt.outcome.is_tested() && !attempt.reused;
    let nights = track
        .iter()
        .filter(|seen| is_fresh(seen.result))
        .collect_vec();
    let disagree = nights.iter().any(|seen| {
        seen.recorded.verdict() == Some(Verdict::Flaky)
            || !seen
                .recorded
                .counted()
                .map(|attempt| attempt.outcome)
                .all_equal()
    });
    let flips = nights
        .iter()
        .tuple_windows()
        .filter(|(one, other)| one.result.outcome != other.result.outcome)
        .collect_vec();
    let unexplained = |(one, other): &(&&Sighting, &&Sighting)| {
        let [earlier, later] = [one, other].map(|seen| &seen.recorded.cell);
        earlier.probe.digest() == later.probe.digest()
            && earlier.id == later.id
            && changes.between(one.night, other.night).is_empty()
    };
    let returns = flips.iter().any(|(_, to)| {
        flips
            .iter()
            .any(|(from, _)| from.night < to.night && from.result.outcome == to.result.outcome)
    });
    if !(disagree || returns && (flips.len() > 2 || flips.iter().any(unexplained))) {
        return None;
    }
    let attempts = nights
        .iter()
        .flat_map(|seen| seen.recorded.counted())
        .filter(|attempt| is_fresh(attempt))
        .collect_vec();
    let wanted = |attempt: &Attempt| matches!(attempt.verdict, Verdict::Expected | Verdict::Fixed);
    let outcome = attempts
        .iter()
        .min_by_key(|attempt| (wanted(attempt), attempt.outcome.precedence()))?
        .outcome;
    let failed = attempts
        .iter()
        .filter(|attempt| attempt.outcome == outcome)
        .count();
    let (cell, rate) = (
        &nights.last()?.recorded.cell.id,
        failed as f64 / attempts.len() as f64,
    );
    Some(Flake {
        cell,
        outcome,
        failed,
        attempts: attempts.len(),
        rate,
        flips: flips.len(),
    })
}
