//! The smallest part of a set that still has some effect. `explain` and `reduce` share it.

use anyhow::Result;

/// Shrinks `0..count`, which has the effect, until no member can be dropped. The empty set is
/// assumed not to have it.
///
/// A binary search finds the shortest prefix of the candidates that has the effect together with
/// the members found so far. Its last item is then needed, and all after it are not. So each member
/// costs log2(count) + 1 tests, members that act only together are all found, and earlier items are
/// preferred.
///
/// `test` is given up to `width` sets at once, each in ascending order, and says which have the
/// effect. It may be asked about one set twice. The result is always a set that it said yes to, or
/// the whole.
pub async fn minimise(
    count: usize,
    width: usize,
    mut test: impl AsyncFnMut(Vec<Vec<usize>>) -> Result<Vec<bool>>,
) -> Result<Vec<usize>> {
    let mut needed = Vec::new();
    // `0..candidates` together with `needed` always has the effect.
    let mut candidates = count;
    while candidates > 0 {
        if !needed.is_empty() && test(vec![needed.clone()]).await? == [true] {
            break;
        }
        let last = shortest_prefix(candidates, &needed, width, &mut test).await? - 1;
        needed.insert(0, last);
        candidates = last;
    }

    drop_unneeded(needed, width, &mut test).await
}

/// The least length for which `0..length` and `needed` together have the effect. They are known to
/// have it at `long_enough`, and not to have it at zero.
async fn shortest_prefix(
    mut long_enough: usize,
    needed: &[usize],
    width: usize,
    test: &mut impl AsyncFnMut(Vec<Vec<usize>>) -> Result<Vec<bool>>,
) -> Result<usize> {
    let mut too_short = 0;
    while long_enough - too_short > 1 {
        let span = long_enough - too_short;
        let parts = span.min(width + 1);
        let lengths: Vec<_> = (1..parts)
            .map(|part| too_short + span * part / parts)
            .collect();

        let with_needed = |length: &usize| (0..*length).chain(needed.iter().copied()).collect();
        let answers = test(lengths.iter().map(with_needed).collect()).await?;

        for (index, length) in lengths.into_iter().enumerate() {
            if answers.get(index) == Some(&true) {
                long_enough = length;
                break;
            }
            too_short = length;
        }
    }
    Ok(long_enough)
}

/// Tries the set without each member in turn. If one member can undo the effect of others, the
/// binary search may have kept some that are not needed.
async fn drop_unneeded(
    mut set: Vec<usize>,
    width: usize,
    test: &mut impl AsyncFnMut(Vec<Vec<usize>>) -> Result<Vec<bool>>,
) -> Result<Vec<usize>> {
    let mut next = 0;
    while next < set.len() && set.len() > 1 {
        let batch: Vec<_> = (next..set.len())
            .take(width)
            .map(|index| without(&set, index))
            .collect();
        let answers = test(batch.clone()).await?;

        if let Some(smaller) = answers.iter().position(|has_effect| *has_effect) {
            set = batch[smaller].clone();
            next = 0;
        } else {
            next += batch.len();
        }
    }
    Ok(set)
}

fn without(set: &[usize], index: usize) -> Vec<usize> {
    [&set[..index], &set[index + 1..]].concat()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    /// Returns the result, and how many different sets were tested.
    fn search(
        count: usize,
        width: usize,
        effect: impl Fn(&[usize]) -> bool,
    ) -> (Vec<usize>, usize) {
        let mut asked = BTreeSet::new();
        let found = futures::executor::block_on(minimise(count, width, async |sets| {
            asked.extend(sets.clone());
            Ok(sets.iter().map(|set| effect(set)).collect())
        }));
        (found.unwrap(), asked.len())
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn finds_members_that_act_only_together(
            causes in prop::collection::btree_set(0..102usize, 1..4),
            width in 1..5usize,
        ) {
            let effect = |set: &[usize]| causes.iter().all(|cause| set.contains(cause));
            let (found, tests) = search(102, width, effect);

            prop_assert_eq!(found, causes.iter().copied().collect::<Vec<_>>());
            prop_assert!(width > 1 || tests <= 9 * causes.len());
        }

        #[test]
        fn no_member_of_the_result_can_be_dropped(
            count in 1..40usize,
            seed: u8,
            width in 1..4usize,
        ) {
            let effect = |set: &[usize]| {
                let luck = blake3::hash(format!("{seed} {set:?}").as_bytes()).as_bytes()[0];
                set.len() == count || (!set.is_empty() && luck < 80)
            };
            let (found, _) = search(count, width, effect);

            prop_assert!(effect(&found));
            for index in 0..found.len() {
                prop_assert!(!effect(&without(&found, index)));
            }
        }
    }
}
