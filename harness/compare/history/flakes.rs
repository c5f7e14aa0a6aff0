//! Cells that end differently with nothing to account for it.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::Serialize;

use super::Timeline;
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

impl<'r> Flake<'r> {
    /// A cell is flaky if one night's attempts disagree, or if it goes back and forth between
    /// nights.
    pub(super) fn of(track: &[Sighting<'r>], timeline: &Timeline) -> Option<Self> {
        let nights = track
            .iter()
            .filter(|seen| is_fresh(seen.result))
            .collect_vec();
        let flips = nights
            .iter()
            .tuple_windows()
            .map(|(&from, &to)| Flip { from, to })
            .filter(|flip| !fail_alike(flip.from.result, flip.to.result))
            .collect_vec();
        let disagrees = nights.iter().any(|seen| attempts_disagree(seen));
        if !disagrees && !goes_back_and_forth(&flips, timeline) {
            return None;
        }

        let attempts = nights
            .iter()
            .flat_map(|seen| seen.recorded.counted())
            .filter(|attempt| is_fresh(attempt))
            .collect_vec();
        let gravest = gravest(&attempts)?;
        let outcome = gravest.outcome;
        let failed = attempts
            .iter()
            .filter(|attempt| fail_alike(attempt, gravest))
            .count();
        Some(Self {
            cell: &nights.last()?.recorded.cell.id,
            outcome,
            failed,
            attempts: attempts.len(),
            rate: failed as f64 / attempts.len() as f64,
            flips: flips.len(),
        })
    }
}

/// Whether both have the same outcome, in the same tests and checks.
fn fail_alike(one: &Attempt, other: &Attempt) -> bool {
    one.outcome == other.outcome && one.failed_parts() == other.failed_parts()
}

/// A change of outcome, or of the tests that fail, from one tested night to the next.
struct Flip<'t, 'r> {
    from: &'t Sighting<'r>,
    to: &'t Sighting<'r>,
}

impl Flip<'_, '_> {
    /// Whether it returns to the outcome that an earlier flip left.
    fn undoes(&self, other: &Self) -> bool {
        other.from.night < self.to.night && fail_alike(other.from.result, self.to.result)
    }

    /// Whether the probe, the cell or a fact changed with it.
    fn is_explained(&self, timeline: &Timeline) -> bool {
        let earlier = &self.from.recorded.cell;
        let later = &self.to.recorded.cell;
        earlier.probe.digest() != later.probe.digest()
            || earlier.id != later.id
            || !timeline
                .changed_facts(self.from.night, self.to.night)
                .is_empty()
    }
}

/// One trip there and back is a bug and its fix, not a flake, if something explains both flips.
fn goes_back_and_forth(flips: &[Flip], timeline: &Timeline) -> bool {
    let returns = flips
        .iter()
        .any(|flip| flips.iter().any(|other| flip.undoes(other)));
    if !returns {
        return false;
    }
    flips.len() > 2 || !flips.iter().all(|flip| flip.is_explained(timeline))
}

/// Whether the attempt really put the probe to the compiler that night.
fn is_fresh(attempt: &Attempt) -> bool {
    attempt.outcome.is_tested() && !attempt.reused
}

fn attempts_disagree(seen: &Sighting) -> bool {
    let mut outcomes = seen.recorded.counted().map(|attempt| attempt.outcome);
    seen.recorded.verdict() == Some(Verdict::Flaky) || !outcomes.all_equal()
}

/// An outcome that the probe does not want counts as graver than any that it does.
fn gravest<'r>(attempts: &[&'r Attempt]) -> Option<&'r Attempt> {
    attempts.iter().copied().min_by_key(|attempt| {
        let is_wanted = matches!(attempt.verdict, Verdict::Expected | Verdict::Fixed);
        let most_findings_first = Reverse(attempt.other_findings.len());
        (is_wanted, attempt.outcome.precedence(), most_findings_first)
    })
}
