//! The experiments of `explain`, over numbered differences.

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
    pub experiments: usize,
}

#[derive(Debug, Default, PartialEq)]
pub enum End {
    /// These give the recorded outcome every time, and no member can be dropped. `another` is a second such set.
    Proven {
        causes: Vec<usize>,
        another: Vec<usize>,
    },
    /// With nothing carried, only this many runs of [`REPEATS`] agreed with the first.
    FlakyHere { agreed: usize },
    /// The recorded outcome came only this often with these, or came without them too.
    FlakyAnswer {
        causes: Vec<usize>,
        with: usize,
        without: usize,
        runs: usize,
    },
    #[default]
    NotReproduced,
}

struct Lab<F> {
    run: F,
    known: HashMap<Vec<usize>, Trial>,
}

impl<F: AsyncFnMut(&[usize]) -> Result<Trial>> Lab<F> {
    async fn once(&mut self, set: &[usize]) -> Result<Trial> {
        if !self.known.contains_key(set) {
            let trial = (self.run)(set).await?;
            self.known.insert(set.to_vec(), trial);
        }
        Ok(self.known[set].clone())
    }

    /// How many of `times` fresh runs end as `wanted`.
    async fn count(&mut self, set: &[usize], wanted: &Trial, times: usize) -> Result<usize> {
        let mut count = 0;
        for _ in 0..times {
            count += usize::from((self.run)(set).await? == *wanted);
        }
        Ok(count)
    }

    /// The smallest part of `set` that still ends as `wanted`.
    async fn shrink(&mut self, set: &[usize], wanted: &Trial) -> Result<Vec<usize>> {
        let members = |picked: &[usize]| picked.iter().map(|index| set[*index]).collect::<Vec<_>>();
        let found = minimise(set.len(), 1, async |batch| {
            Ok(vec![self.once(&members(&batch[0])).await? == *wanted])
        })
        .await?;
        Ok(members(&found))
    }
}

/// Searches `count` differences, the likeliest first. `run` tries the cell with some of them carried over.
/// The cell has been run once with none, and that run defines [`Trial::Control`].
/// An answer that has held [`REPEATS`] times each way must hold `rechecks` times more.
pub async fn search(
    count: usize,
    rechecks: usize,
    run: impl AsyncFnMut(&[usize]) -> Result<Trial>,
) -> Result<Search> {
    let mut lab = Lab {
        run,
        known: HashMap::from([(Vec::new(), Trial::Control)]),
    };
    let mut search = Search::default();
    search.end = conduct(count, rechecks, &mut lab, &mut search).await?;
    Ok(Search {
        experiments: lab.known.len(),
        ..search
    })
}

async fn conduct(
    count: usize,
    rechecks: usize,
    lab: &mut Lab<impl AsyncFnMut(&[usize]) -> Result<Trial>>,
    search: &mut Search,
) -> Result<End> {
    let agreed = 1 + lab.count(&[], &Trial::Control, REPEATS - 1).await?;
    if agreed < REPEATS {
        return Ok(End::FlakyHere { agreed });
    }
    // A third outcome rules nothing out. Whatever brings it about is set aside, and the rest go on.
    let mut set: Vec<_> = (0..count).collect();
    while let third @ Trial::Other(_) = lab.once(&set).await? {
        if search.breakers.len() == MAX_BREAKERS {
            return Ok(End::NotReproduced);
        }
        search
            .breakers
            .extend(lab.shrink(&set, &third).await?.pop());
        set.retain(|member| !search.breakers.contains(member));
    }
    if lab.once(&set).await? == Trial::Control {
        // One that was set aside may be half of the cause, and have given a third outcome for want of the other.
        let mut flipped = None;
        for breaker in search.breakers.clone() {
            let mut with = [&set[..], &[breaker]].concat();
            with.sort_unstable();
            if flipped.is_none() && lab.once(&with).await? == Trial::Recorded {
                search.breakers.retain(|other| *other != breaker);
                flipped = Some(with);
            }
        }
        // One difference may hide the effect of another, so the likeliest are also tried without the rest.
        for length in (0..)
            .map(|power| 1 << power)
            .take_while(|length| *length < set.len())
        {
            if flipped.is_none() && lab.once(&set[..length]).await? == Trial::Recorded {
                flipped = Some(set[..length].to_vec());
            }
        }
        let Some(flipped) = flipped else {
            search.ruled_out = set;
            return Ok(End::NotReproduced);
        };
        set = flipped;
    }

    let causes = lab.shrink(&set, &Trial::Recorded).await?;
    let (mut with, mut without, mut runs) = (0, 0, 0);
    // The search picks whatever happened to fail, so a flake passes a first check far more often than chance.
    for times in [REPEATS, rechecks] {
        with += lab.count(&causes, &Trial::Recorded, times).await?;
        without += lab.count(&[], &Trial::Recorded, times).await?;
        runs += times;
        if with < runs || without > 0 {
            return Ok(End::FlakyAnswer {
                causes,
                with,
                without,
                runs,
            });
        }
    }
    // The other way round: everything else, without the causes.
    set.retain(|member| !causes.contains(member));
    let mut another = Vec::new();
    if lab.once(&set).await? == Trial::Recorded {
        another = lab.shrink(&set, &Trial::Recorded).await?;
        set.retain(|member| !another.contains(member));
    }
    if lab.once(&set).await? == Trial::Control {
        search.ruled_out = set;
    }
    Ok(End::Proven { causes, another })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn searched(count: usize, mut world: impl FnMut(&[usize]) -> Trial) -> Search {
        futures::executor::block_on(search(count, 8, async |set| Ok(world(set)))).unwrap()
    }

    proptest! {
        #![proptest_config(crate::plan::tests::seeded(512))]

        #[test]
        fn causes_are_found_past_a_breaker_within_the_budget(
            picked in prop::sample::subsequence((0..128).collect::<Vec<usize>>(), 2..=3).prop_shuffle(),
        ) {
            let (breaker, mut causes) = (picked[0], picked[1..].to_vec());
            causes.sort_unstable();
            let found = searched(128, |set| match causes.iter().all(|cause| set.contains(cause)) {
                _ if set.contains(&breaker) => Trial::Other("broken".to_owned()),
                true => Trial::Recorded,
                false => Trial::Control,
            });
            prop_assert!(found.experiments <= [30, 50][causes.len() - 1]);
            prop_assert_eq!(found.ruled_out.len(), 127 - causes.len());
            prop_assert_eq!((found.end, found.breakers), (End::Proven { causes, another: vec![] }, vec![breaker]));
        }
    }

    #[test]
    fn half_of_a_cause_is_not_lost_for_breaking_the_run_alone() {
        let found = searched(20, |set| {
            match [2, 9, 15].map(|member| set.contains(&member)) {
                [_, _, true] | [true, false, _] => Trial::Other("broken".to_owned()),
                [true, true, _] => Trial::Recorded,
                _ => Trial::Control,
            }
        });
        assert_eq!(
            found.end,
            End::Proven {
                causes: vec![2, 9],
                another: vec![]
            }
        );
    }

    #[test]
    fn a_cause_is_found_although_a_less_likely_difference_hides_it() {
        let world = |set: &[usize]| set.contains(&2) && !set.contains(&40);
        let found = searched(100, |set| {
            if world(set) {
                Trial::Recorded
            } else {
                Trial::Control
            }
        });
        assert_eq!(
            found.end,
            End::Proven {
                causes: vec![2],
                another: vec![]
            }
        );
        assert!(!found.ruled_out.contains(&40));
    }

    #[test]
    fn a_second_sufficient_cause_is_named_and_not_ruled_out() {
        let found = searched(10, |set| {
            if set.contains(&3) || set.contains(&7) {
                Trial::Recorded
            } else {
                Trial::Control
            }
        });
        assert_eq!(
            (found.end, found.ruled_out.len()),
            (
                End::Proven {
                    causes: vec![3],
                    another: vec![7]
                },
                8
            )
        );
    }

    #[test]
    fn chance_is_never_proven() {
        let mut dice = blake3::Hasher::new().finalize_xof();
        for _ in 0..20_000 {
            let found = searched(4, |_| {
                let mut byte = [0];
                dice.fill(&mut byte);
                if byte[0] < 85 {
                    Trial::Recorded
                } else {
                    Trial::Control
                }
            });
            assert!(!matches!(found.end, End::Proven { .. }));
        }
        for period in 2..40 {
            let mut runs = 0;
            let found = searched(30, |_| {
                runs += 1;
                if runs % period == 3 % period {
                    Trial::Recorded
                } else {
                    Trial::Control
                }
            });
            assert!(!matches!(found.end, End::Proven { .. }), "{period}");
        }
    }
}
