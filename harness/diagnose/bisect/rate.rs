//! How often a failure shows, and how many clean attempts rule it out.

use super::Sample;

/// Failures that fix a rate well enough: of one that has always shown, and of a flaky one.
const STEADY_HITS: usize = 4;
const FLAKY_HITS: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rate {
    pub hits: usize,
    pub misses: usize,
}

impl Rate {
    /// The rate over all versions that fail as this one does. Each one's first failure is left out: it is why
    /// the version was counted, and would make a rare failure look common.
    pub fn among(history: &[Sample], failing: usize) -> Self {
        let alike = history
            .iter()
            .filter(|sample| sample.is_like(&history[failing]));
        alike.fold(Self::default(), |rate, sample| Self {
            hits: rate.hits + sample.hits().saturating_sub(1),
            misses: rate.misses + sample.ends.len() - sample.hits(),
        })
    }

    pub fn is_known(self) -> bool {
        self.hits
            >= if self.misses == 0 {
                STEADY_HITS
            } else {
                FLAKY_HITS
            }
    }

    /// The chance that a version with this failure passes so many attempts in a row. The rate is itself only
    /// an estimate, so this is Laplace's rule of succession, applied once per attempt.
    pub fn chance_of_missing(self, attempts: usize) -> f64 {
        self.chances().nth(attempts).unwrap_or_default()
    }

    /// That chance for no attempt, for one, and so on.
    fn chances(self) -> impl Iterator<Item = f64> {
        let next = move |done| {
            (self.misses + done + 1) as f64 / (self.hits + self.misses + done + 2) as f64
        };
        (0..).scan(1.0, move |chance, done| {
            Some(std::mem::replace(chance, *chance * next(done)))
        })
    }

    /// The fewest attempts, up to `most`, that bring that chance down to `risk`.
    pub fn attempts_for(self, risk: f64, most: usize) -> usize {
        self.chances()
            .take(most)
            .position(|chance| chance <= risk)
            .unwrap_or(most)
    }
}
