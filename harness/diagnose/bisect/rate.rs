//! How often a failure shows, and how many clean attempts rule it out.

use super::Sample;

/// How many failures establish the rate of one that has shown in every attempt.
const STEADY_HITS: usize = 4;
/// How many establish the rate of a flaky one.
const FLAKY_HITS: usize = 8;

/// The attempts that showed a failure, and those that did not, on versions that have it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rate {
    pub hits: usize,
    pub misses: usize,
}

impl Rate {
    /// The rate over all versions that fail as `history[failing]` does.
    ///
    /// Each version's first failure is left out. It is why the version is counted at all, and would
    /// make a rare failure look common.
    pub fn among(history: &[Sample], failing: usize) -> Self {
        let mut rate = Self::default();
        for sample in history {
            if sample.is_like(&history[failing]) {
                rate.hits += sample.hits().saturating_sub(1);
                rate.misses += sample.ends.len() - sample.hits();
            }
        }
        rate
    }

    /// Whether there are enough attempts to rely on the rate.
    pub fn is_known(self) -> bool {
        let needed = if self.misses == 0 {
            STEADY_HITS
        } else {
            FLAKY_HITS
        };
        self.hits >= needed
    }

    /// The chance that a version with this failure passes so many attempts in a row.
    pub fn chance_of_missing(self, attempts: usize) -> f64 {
        (0..attempts)
            .map(|passed| self.chance_of_passing_after(passed))
            .product()
    }

    /// The fewest attempts, up to `most`, that bring the chance of missing down to `risk`.
    pub fn attempts_for(self, risk: f64, most: usize) -> usize {
        let mut chance = 1.0;
        for attempts in 0..most {
            if chance <= risk {
                return attempts;
            }
            chance *= self.chance_of_passing_after(attempts);
        }
        most
    }

    /// The chance of one more pass, after so many. The rate is only an estimate, so this is
    /// Laplace's rule of succession.
    fn chance_of_passing_after(self, passed: usize) -> f64 {
        let misses = self.misses + passed;
        (misses + 1) as f64 / (self.hits + misses + 2) as f64
    }
}
