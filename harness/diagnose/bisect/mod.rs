//! Where a probe's outcome changes along an ordered list of versions.
//!
//! The search keeps no state of its own: [`Search::next`] is a function of what has been seen so far. So it
//! resumes from any saved history, and [`boundaries`] reads recorded runs as well as fresh attempts.

mod rate;
#[cfg(test)]
pub mod tests;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::model::{Finding, Outcome};

pub use rate::Rate;

/// Attempts on a failing side of a boundary, to see whether its signature holds still.
const CONFIRMATIONS: usize = 4;
/// Where nothing has failed: the attempts at either end and at the others, and the seconds that they may take.
const PATIENCE_AT_ENDS: usize = 20;
const PATIENCE_BETWEEN: usize = 4;
const PATIENCE_SECONDS: f64 = 10.0;
/// A search can take several wrong turns, so each may use only a share of the risk.
const TURNS: f64 = 4.0;

/// What has been seen of one version.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sample {
    /// One item per attempt; `None` is a pass.
    pub ends: Vec<Option<Finding>>,
    pub seconds: f64,
    /// Why it cannot be run, or cannot be run again.
    #[serde(skip)]
    pub obstacle: Option<String>,
}

impl Sample {
    fn outcomes(&self) -> impl Iterator<Item = Outcome> {
        self.ends.iter().map(|end| {
            end.as_ref()
                .map_or(Outcome::Pass, |finding| finding.outcome)
        })
    }

    /// The gravest outcome: a version that crashed once has the bug, however often it passed.
    pub fn outcome(&self) -> Option<Outcome> {
        let failures = self
            .ends
            .iter()
            .flatten()
            .map(|finding| finding.outcome)
            .dedup();
        failures
            .min_by_key(|outcome| outcome.precedence())
            .or(self.outcomes().next())
    }

    /// The attempts that ended in [`Self::outcome`].
    pub fn hits(&self) -> usize {
        let gravest = self.outcome();
        self.outcomes()
            .filter(|outcome| Some(*outcome) == gravest)
            .count()
    }

    fn findings(&self) -> impl Iterator<Item = &Finding> {
        let gravest = self.outcome();
        self.ends
            .iter()
            .flatten()
            .filter(move |finding| Some(finding.outcome) == gravest)
    }

    /// The commonest failure with the gravest outcome.
    pub fn finding(&self) -> Option<&Finding> {
        let counts = self.findings().counts_by(|finding| &finding.signature);
        self.findings()
            .min_by_key(|finding| std::cmp::Reverse(counts[&finding.signature]))
    }

    pub fn is_flaky(&self) -> bool {
        self.hits() < self.ends.len()
    }

    /// Its signature differs from one attempt to the next, as that of a crash in corrupted memory does.
    pub fn wanders(&self) -> bool {
        !self
            .findings()
            .map(|finding| &finding.signature)
            .all_equal()
    }

    fn is_unseen(&self) -> bool {
        self.ends.is_empty() && self.obstacle.is_none()
    }

    /// The same outcome and, where signatures can tell, the same signature.
    fn is_like(&self, other: &Self) -> bool {
        let signature = |sample: &Self| {
            sample
                .findings()
                .next()
                .map(|finding| finding.signature.clone())
        };
        self.outcome() == other.outcome()
            && (self.outcome() == Some(Outcome::Unsupported)
                || signature(self) == signature(other)
                || self.wanders()
                || other.wanders())
    }
}

/// Two versions that end differently, with none between them that was tested.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Boundary {
    pub before: usize,
    pub after: usize,
}

impl Boundary {
    /// The side with the graver outcome and the other one, unless only the signature changes.
    pub fn sides(self, history: &[Sample]) -> Option<(usize, usize)> {
        let rank = |index: usize| history[index].outcome().map(Outcome::precedence);
        match rank(self.before).cmp(&rank(self.after)) {
            std::cmp::Ordering::Less => Some((self.before, self.after)),
            std::cmp::Ordering::Greater => Some((self.after, self.before)),
            std::cmp::Ordering::Equal => None,
        }
    }

    /// The chance that the milder side would have shown the other's failure by now, if it had it.
    pub fn confidence(self, history: &[Sample]) -> Option<f64> {
        let (bad, good) = self.sides(history)?;
        Some(1.0 - Rate::among(history, bad).chance_of_missing(history[good].ends.len()))
    }

    fn unseen(self, history: &[Sample]) -> Vec<usize> {
        (self.before..self.after)
            .filter(|index| history[*index].is_unseen())
            .collect()
    }
}

fn tested(history: &[Sample]) -> impl DoubleEndedIterator<Item = usize> {
    (0..history.len()).filter(|index| !history[*index].ends.is_empty())
}

/// Every change that the history shows, in order.
pub fn boundaries(history: &[Sample]) -> Vec<Boundary> {
    tested(history)
        .tuple_windows()
        .filter(|(before, after)| !history[*before].is_like(&history[*after]))
        .map(|(before, after)| Boundary { before, after })
        .collect()
}

#[derive(Clone, Debug)]
pub struct Search {
    /// For each version, a number that it shares with the neighbours of its series.
    pub series: Vec<usize>,
    /// Look at each series even when the ends differ.
    pub every: bool,
    /// How sure a "good" must be, between 0 and 1.
    pub confidence: f64,
    /// The fewest attempts at a version that passes, and the most at any.
    pub least: usize,
    pub most: usize,
}

impl Search {
    /// The version to run once more, or `None` when the history holds the answer.
    pub fn next(&self, history: &[Sample]) -> Option<usize> {
        let found = boundaries(history);
        let middle = |boundary: &Boundary| {
            let unseen = boundary.unseen(history);
            unseen.get(unseen.len() / 2).copied()
        };
        let passes = |index: &usize| history[*index].outcome() == Some(Outcome::Pass);
        let is_flaky = history.iter().any(Sample::is_flaky);
        tested(history)
            .filter(passes)
            .find(|index| self.lacks(&history[*index], self.least))
            .or_else(|| ends(history).find(|end| history[*end].is_unseen()))
            // A repeat is cheaper than the installs of a wrong turn.
            .or_else(|| self.doubtful(history, &found).filter(|_| is_flaky))
            .or_else(|| self.unseen_series(history).first().copied())
            .or_else(|| found.iter().find_map(middle))
            .or_else(|| self.doubtful(history, &found))
            .or_else(|| self.hiding(history).filter(|_| found.is_empty()))
    }

    /// How many more versions it will run, if no further change turns up and all of them can be run.
    pub fn steps_left(&self, history: &[Sample]) -> usize {
        let halvings = |unseen: usize| (usize::BITS - unseen.leading_zeros()) as usize;
        match ends(history)
            .unique()
            .filter(|end| history[*end].is_unseen())
            .count()
        {
            0 => {
                let narrowing = boundaries(history)
                    .into_iter()
                    .map(|found| found.unseen(history).len());
                self.unseen_series(history).len() + narrowing.map(halvings).sum::<usize>()
            }
            ends => {
                ends + halvings(history.iter().filter(|sample| sample.is_unseen()).count() - ends)
            }
        }
    }

    /// The attempts that justify "good", for a failure of this rate.
    pub fn attempts_for(&self, rate: Rate) -> usize {
        rate.attempts_for((1.0 - self.confidence) / TURNS, self.most)
    }

    fn lacks(&self, sample: &Sample, attempts: usize) -> bool {
        sample.obstacle.is_none() && sample.ends.len() < attempts.min(self.most.max(self.least))
    }

    /// The newest usable version of each series, where those are to be looked at.
    fn unseen_series(&self, history: &[Sample]) -> Vec<usize> {
        let agree = tested(history).next().zip(tested(history).next_back());
        if !self.every && !agree.is_some_and(|(first, last)| history[first].is_like(&history[last]))
        {
            return Vec::new();
        }
        let is_one_series = self.series.iter().all_equal();
        usable(history)
            .chunk_by(|index| {
                if is_one_series {
                    *index
                } else {
                    self.series[*index]
                }
            })
            .into_iter()
            .filter_map(|(_, series)| series.last())
            .filter(|index| history[*index].is_unseen())
            .collect()
    }

    /// A version whose attempts do not yet justify what is concluded from it.
    fn doubtful(&self, history: &[Sample], found: &[Boundary]) -> Option<usize> {
        let lacks = |index: usize, attempts| self.lacks(&history[index], attempts).then_some(index);
        let unsure = |(bad, good): (usize, usize)| {
            let rate = Rate::among(history, bad);
            lacks(bad, if rate.is_known() { 0 } else { self.most })
                .or_else(|| lacks(good, self.attempts_for(rate)))
        };
        let beside = |boundary: &Boundary| {
            [boundary.before, boundary.after]
                .into_iter()
                .filter(|side| history[*side].findings().next().is_some())
                .find_map(|side| lacks(side, CONFIRMATIONS))
                .or_else(|| unsure(boundary.sides(history)?))
        };
        // A flaky failure can hide behind any pass, and not only beside a boundary.
        let elsewhere = || {
            let flaky = tested(history).find(|index| history[*index].is_flaky())?;
            tested(history)
                .filter(|index| history[*index].outcome() == Some(Outcome::Pass))
                .find_map(|good| unsure((flaky, good)))
        };
        found.iter().find_map(beside).or_else(elsewhere)
    }

    /// Where everything has passed, a version that may yet fail now and then.
    fn hiding(&self, history: &[Sample]) -> Option<usize> {
        tested(history).rev().find(|index| {
            let (sample, is_end) = (&history[*index], ends(history).contains(index));
            sample.outcome() == Some(Outcome::Pass)
                && sample.seconds < PATIENCE_SECONDS
                && self.lacks(
                    sample,
                    if is_end {
                        PATIENCE_AT_ENDS
                    } else {
                        PATIENCE_BETWEEN
                    },
                )
        })
    }
}

/// The versions that have been tested, or may yet be.
fn usable(history: &[Sample]) -> impl DoubleEndedIterator<Item = usize> {
    (0..history.len())
        .filter(|index| history[*index].is_unseen() || !history[*index].ends.is_empty())
}

fn ends(history: &[Sample]) -> impl Iterator<Item = usize> {
    usable(history)
        .next()
        .into_iter()
        .chain(usable(history).next_back())
}
