//! Finds which differences between two machines cause their different outcomes.
//!
//! The differences are only numbers here. An experiment runs the cell on this machine with a set of
//! them carried over from the other.

use std::collections::HashMap;

use anyhow::Result;

use crate::diagnose::minimise::minimise;

/// How often the control, and the answer, must come out the same.
pub const REPEATS: usize = 3;
/// Differences that may be set aside for breaking the run, before the search gives up.
const MAX_BREAKERS: usize = 8;

/// How an experiment ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Trial {
    /// As on the other machine.
    Recorded,
    /// As it first did here.
    Control,
    /// In a third way, with this signature.
    Other(String),
}

#[derive(Debug, Default, PartialEq)]
pub struct Search {
    pub end: End,
    /// Carried together, they left the outcome as it is here.
    pub ruled_out: Vec<usize>,
    /// They give a third outcome, and so could not be carried with the rest.
    pub breakers: Vec<usize>,
    /// How many different sets were tried.
    pub experiments: usize,
}

#[derive(Debug, Default, PartialEq)]
pub enum End {
    /// `causes` give the recorded outcome every time, and no member can be dropped. `another` is a
    /// second set that gives it, if there is one.
    Proven {
        causes: Vec<usize>,
        another: Vec<usize>,
    },
    /// With nothing carried, only this many runs of [`REPEATS`] agreed with the first.
    FlakyHere { agreed: usize },
    /// The recorded outcome did not come every time with `causes`, or came without them too. It
    /// came `with` and `without` times, in `runs` runs each way.
    FlakyAnswer {
        causes: Vec<usize>,
        with: usize,
        without: usize,
        runs: usize,
    },
    #[default]
    NotReproduced,
}

/// Searches `count` differences, which are numbered with the likeliest first.
///
/// `run` tries the cell with some of them carried over. The cell has been run once with none, and
/// that run defines [`Trial::Control`]. An answer that has held [`REPEATS`] times each way must
/// hold `rechecks` times more.
pub async fn search(
    count: usize,
    rechecks: usize,
    run: impl AsyncFnMut(&[usize]) -> Result<Trial>,
) -> Result<Search> {
    let mut searcher = Searcher {
        run,
        results: HashMap::from([(Vec::new(), Trial::Control)]),
        ruled_out: Vec::new(),
        breakers: Vec::new(),
    };
    let end = searcher.search(count, rechecks).await?;

    Ok(Search {
        end,
        ruled_out: searcher.ruled_out,
        breakers: searcher.breakers,
        experiments: searcher.results.len(),
    })
}

struct Searcher<F> {
    run: F,
    /// How each set ended when it was first tried.
    results: HashMap<Vec<usize>, Trial>,
    ruled_out: Vec<usize>,
    breakers: Vec<usize>,
}

impl<F: AsyncFnMut(&[usize]) -> Result<Trial>> Searcher<F> {
    async fn search(&mut self, count: usize, rechecks: usize) -> Result<End> {
        let agreed = 1 + self.repeat(&[], &Trial::Control, REPEATS - 1).await?;
        if agreed < REPEATS {
            return Ok(End::FlakyHere { agreed });
        }

        let Some(mut set) = self.all_but_breakers(count).await? else {
            return Ok(End::NotReproduced);
        };
        if self.trial(&set).await? == Trial::Control {
            let Some(reproducing) = self.find_reproducing_variant(&set).await? else {
                self.ruled_out = set;
                return Ok(End::NotReproduced);
            };
            set = reproducing;
        }

        let causes = self.shrink(&set, &Trial::Recorded).await?;
        if let Some(flaky) = self.check_for_flake(&causes, rechecks).await? {
            return Ok(flaky);
        }

        // The other differences are ruled out only if, without the causes, they change nothing.
        set.retain(|member| !causes.contains(member));
        let mut another = Vec::new();
        if self.trial(&set).await? == Trial::Recorded {
            another = self.shrink(&set, &Trial::Recorded).await?;
            set.retain(|member| !another.contains(member));
        }
        if self.trial(&set).await? == Trial::Control {
            self.ruled_out = set;
        }
        Ok(End::Proven { causes, another })
    }

    /// Sets aside the differences that lead to a third outcome, since that rules nothing out.
    /// Returns the rest, or `None` if too many do.
    async fn all_but_breakers(&mut self, count: usize) -> Result<Option<Vec<usize>>> {
        let mut set: Vec<_> = (0..count).collect();
        while let third @ Trial::Other(_) = self.trial(&set).await? {
            if self.breakers.len() == MAX_BREAKERS {
                return Ok(None);
            }
            if let Some(least_likely) = self.shrink(&set, &third).await?.pop() {
                self.breakers.push(least_likely);
                set.retain(|member| *member != least_likely);
            }
        }
        Ok(Some(set))
    }

    /// Looks for a set that gives the recorded outcome, when `set` as a whole changes nothing.
    async fn find_reproducing_variant(&mut self, set: &[usize]) -> Result<Option<Vec<usize>>> {
        // A breaker may be half of the cause, and break the run only without the other half.
        for breaker in self.breakers.clone() {
            let mut with_breaker = [set, &[breaker]].concat();
            with_breaker.sort_unstable();
            if self.trial(&with_breaker).await? == Trial::Recorded {
                self.breakers.retain(|other| *other != breaker);
                return Ok(Some(with_breaker));
            }
        }

        // One difference may hide the effect of another, so try the likeliest without the rest.
        let mut length = 1;
        while length < set.len() {
            let likeliest = &set[..length];
            if self.trial(likeliest).await? == Trial::Recorded {
                return Ok(Some(likeliest.to_vec()));
            }
            length *= 2;
        }
        Ok(None)
    }

    /// Returns [`End::FlakyAnswer`] unless the recorded outcome comes every time with the causes,
    /// and never without them.
    ///
    /// There are two rounds. The search picks whatever happened to fail, so a flake passes the
    /// first far more often than chance would suggest.
    async fn check_for_flake(&mut self, causes: &[usize], rechecks: usize) -> Result<Option<End>> {
        let mut with = 0;
        let mut without = 0;
        let mut runs = 0;
        for times in [REPEATS, rechecks] {
            with += self.repeat(causes, &Trial::Recorded, times).await?;
            without += self.repeat(&[], &Trial::Recorded, times).await?;
            runs += times;

            if with < runs || without > 0 {
                let causes = causes.to_vec();
                return Ok(Some(End::FlakyAnswer {
                    causes,
                    with,
                    without,
                    runs,
                }));
            }
        }
        Ok(None)
    }

    /// The smallest part of `set` that still ends as `wanted`.
    async fn shrink(&mut self, set: &[usize], wanted: &Trial) -> Result<Vec<usize>> {
        let members = |indices: &[usize]| indices.iter().map(|&i| set[i]).collect::<Vec<_>>();
        let smallest = minimise(set.len(), 1, async |batch| {
            let trial = self.trial(&members(&batch[0])).await?;
            Ok(vec![trial == *wanted])
        })
        .await?;
        Ok(members(&smallest))
    }

    /// How the set ends. It is run only if it has not been tried before.
    async fn trial(&mut self, set: &[usize]) -> Result<Trial> {
        if let Some(known) = self.results.get(set) {
            return Ok(known.clone());
        }
        let trial = (self.run)(set).await?;
        self.results.insert(set.to_vec(), trial.clone());
        Ok(trial)
    }

    /// How many of `times` fresh runs end as `wanted`.
    async fn repeat(&mut self, set: &[usize], wanted: &Trial, times: usize) -> Result<usize> {
        let mut matching = 0;
        for _ in 0..times {
            if (self.run)(set).await? == *wanted {
                matching += 1;
            }
        }
        Ok(matching)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    fn searched(count: usize, mut world: impl FnMut(&[usize]) -> Trial) -> Search {
        futures::executor::block_on(search(count, 8, async |set| Ok(world(set)))).unwrap()
    }

    fn recorded_if(reproduces: bool) -> Trial {
        if reproduces {
            Trial::Recorded
        } else {
            Trial::Control
        }
    }

    fn broken() -> Trial {
        Trial::Other("broken".to_owned())
    }

    fn proven(causes: &[usize], another: &[usize]) -> End {
        End::Proven {
            causes: causes.to_vec(),
            another: another.to_vec(),
        }
    }

    /// Two or three of 128 differences, in any order.
    fn a_few_differences() -> impl Strategy<Value = Vec<usize>> {
        prop::sample::subsequence(Vec::from_iter(0..128), 2..=3).prop_shuffle()
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn causes_are_found_past_a_breaker_within_the_budget(picked in a_few_differences()) {
            let breaker = picked[0];
            let mut causes = picked[1..].to_vec();
            causes.sort_unstable();

            let found = searched(128, |set| {
                if set.contains(&breaker) {
                    return broken();
                }
                recorded_if(causes.iter().all(|cause| set.contains(cause)))
            });

            let budget = if causes.len() == 1 { 30 } else { 50 };
            prop_assert!(found.experiments <= budget);
            prop_assert_eq!(found.ruled_out.len(), 127 - causes.len());
            prop_assert_eq!(found.end, proven(&causes, &[]));
            prop_assert_eq!(found.breakers, [breaker]);
        }
    }

    #[test]
    fn half_of_a_cause_is_not_lost_for_breaking_the_run_alone() {
        let found = searched(20, |set| {
            let has_one_half = set.contains(&2) && !set.contains(&9);
            if has_one_half || set.contains(&15) {
                return broken();
            }
            recorded_if(set.contains(&2) && set.contains(&9))
        });
        assert_eq!(found.end, proven(&[2, 9], &[]));
    }

    #[test]
    fn a_cause_is_found_although_a_less_likely_difference_hides_it() {
        let found = searched(100, |set| {
            recorded_if(set.contains(&2) && !set.contains(&40))
        });
        assert_eq!(found.end, proven(&[2], &[]));
        assert!(!found.ruled_out.contains(&40));
    }

    #[test]
    fn a_second_sufficient_cause_is_named_and_not_ruled_out() {
        let found = searched(10, |set| recorded_if(set.contains(&3) || set.contains(&7)));
        assert_eq!(found.end, proven(&[3], &[7]));
        assert_eq!(found.ruled_out.len(), 8);
    }

    #[test]
    fn chance_is_never_proven() {
        let mut dice = blake3::Hasher::new().finalize_xof();
        for _ in 0..20_000 {
            let found = searched(4, |_| {
                let mut byte = [0];
                dice.fill(&mut byte);
                recorded_if(byte[0] < 85)
            });
            assert!(!matches!(found.end, End::Proven { .. }));
        }

        for period in 2..40 {
            let mut runs = 0;
            let found = searched(30, |_| {
                runs += 1;
                recorded_if(runs % period == 3 % period)
            });
            assert!(!matches!(found.end, End::Proven { .. }), "{period}");
        }
    }
}
