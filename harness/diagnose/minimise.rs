//! The smallest part of a set that still has some effect. `explain` and `reduce` share it.

use anyhow::Result;

/// Shrinks `0..count`, which has the effect, until no member can be dropped. The empty set is taken not to
/// have it.
///
/// Halving finds the shortest start of the candidates that has the effect together with the members found so
/// far. Its last item is then needed, and all after it are not. So each member costs log2(count) + 1 tests,
/// members that act only together are all found, and earlier items are preferred.
///
/// `test` is given up to `width` sets at once, each in ascending order, and says which have the effect. It may
/// be asked about one set twice. The result is always a set that it said yes to, or the whole.
pub async fn minimise(
    count: usize,
    width: usize,
    mut test: impl AsyncFnMut(Vec<Vec<usize>>) -> Result<Vec<bool>>,
) -> Result<Vec<usize>> {
    let mut needed = Vec::new();
    // `0..candidates` together with `needed` has the effect.
    let mut candidates = count;
    while candidates > 0 && (needed.is_empty() || test(vec![needed.clone()]).await? != [true]) {
        let mut too_short = 0;
        while candidates - too_short > 1 {
            let parts = (width + 1).min(candidates - too_short);
            let cuts: Vec<_> = (1..parts)
                .map(|part| too_short + (candidates - too_short) * part / parts)
                .collect();
            let answers = test(
                cuts.iter()
                    .map(|cut| (0..*cut).chain(needed.clone()).collect())
                    .collect(),
            )
            .await?;
            let first = answers.iter().position(|yes| *yes);
            too_short = cuts[..first.unwrap_or(cuts.len())]
                .last()
                .copied()
                .unwrap_or(too_short);
            candidates = first.map_or(candidates, |index| cuts[index]);
        }
        candidates -= 1;
        needed.insert(0, candidates);
    }
    // Where more of the set can undo the effect, halving may keep a member that is not needed after all.
    let mut index = 0;
    while index < needed.len() && needed.len() > 1 {
        let without = |index: usize| [&needed[..index], &needed[index + 1..]].concat();
        let batch: Vec<_> = (index..needed.len()).take(width).map(without).collect();
        match test(batch.clone()).await?.iter().position(|yes| *yes) {
            Some(smaller) => (needed, index) = (batch[smaller].clone(), 0),
            None => index += batch.len(),
        }
    }
    Ok(needed)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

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
        #![proptest_config(crate::plan::tests::seeded(256))]

        #[test]
        fn finds_members_that_act_only_together(causes in prop::collection::btree_set(0..102usize, 1..4), width in 1..5usize) {
            let (found, tests) = search(102, width, |set| causes.iter().all(|cause| set.contains(cause)));
            prop_assert_eq!(found, causes.iter().copied().collect::<Vec<_>>());
            prop_assert!(width > 1 || tests <= 9 * causes.len());
        }

        #[test]
        fn no_member_of_the_result_can_be_dropped(count in 1..40usize, seed: u8, width in 1..4usize) {
            let noisy = |set: &[usize]| blake3::hash(format!("{seed} {set:?}").as_bytes()).as_bytes()[0] < 80;
            let effect = |set: &[usize]| set.len() == count || !set.is_empty() && noisy(set);
            let (found, _) = search(count, width, effect);
            prop_assert!(effect(&found));
            for index in 0..found.len() {
                prop_assert!(!effect(&[&found[..index], &found[index + 1..]].concat()));
            }
        }
    }
}
