//! Dealing slots to shards. It is all integers and sorted tables, so that every machine deals alike.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::slot::Slot;

/// How far above an even share, in percent, a shard may go to keep a toolchain whole.
const SLACK_WITH_TIMES: u64 = 15;
/// A count of cells says less, so it is a weaker reason to install a toolchain twice.
const SLACK_WITHOUT_TIMES: u64 = 50;

/// The milliseconds that slots took in an earlier run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Times {
    milliseconds: BTreeMap<String, u32>,
}

impl Times {
    pub(super) fn of(seconds: impl Iterator<Item = (String, f64)>) -> Self {
        let mut milliseconds = BTreeMap::<_, u32>::new();
        for (key, seconds) in seconds {
            let sum = milliseconds.entry(key).or_default();
            *sum = sum.saturating_add((seconds * 1000.0) as u32);
        }
        Self { milliseconds }
    }

    /// A slot that is new weighs what the same work took on other toolchains, or else the median.
    fn weigher(&self) -> impl Fn(&Slot) -> u64 {
        fn median(times: impl Iterator<Item = u32>) -> u32 {
            let times = times.sorted().collect_vec();
            times.get(times.len() / 2).copied().unwrap_or(1)
        }
        let work = self
            .milliseconds
            .iter()
            .filter_map(|(key, time)| Some((key.split_once('\t')?.1, *time)));
        let by_work: HashMap<_, _> = work
            .into_group_map()
            .into_iter()
            .map(|(work, times)| (work, median(times.into_iter())))
            .collect();
        let usual = median(self.milliseconds.values().copied());
        move |slot| {
            let own = self
                .milliseconds
                .get(&slot.key())
                .or(by_work.get(slot.work.as_str()));
            u64::from(*own.unwrap_or(&usual)).max(1)
        }
    }
}

pub struct Assignment {
    /// The shard, from 0, of each firm slot, by toolchain and work.
    pub firm: BTreeMap<String, BTreeMap<String, usize>>,
    /// The shards that install each toolchain.
    holders: HashMap<String, Vec<usize>>,
    count: usize,
}

impl Assignment {
    /// From 1. A slot that is not firm goes by its name to a shard that has its toolchain, if one does.
    pub fn shard_of(&self, slot: &Slot) -> u32 {
        let hash = |text: &str| {
            blake3::hash(text.as_bytes()).as_bytes()[..3]
                .iter()
                .fold(0, |sum, byte| sum << 8 | usize::from(*byte))
        };
        let dealt = self
            .firm
            .get(&slot.toolchain)
            .and_then(|work| work.get(&slot.work));
        let shard = match (dealt, self.holders.get(&slot.toolchain)) {
            (Some(shard), _) => *shard,
            (None, Some(holders)) => holders[hash(&slot.work) % holders.len()],
            (None, None) => hash(&slot.toolchain) % self.count,
        };
        shard as u32 + 1
    }
}

/// The heaviest toolchain goes first, and whole, to the emptiest shard. One that would overfill it is cut.
pub fn deal<'s>(slots: impl Iterator<Item = &'s Slot>, count: u32, times: &Times) -> Assignment {
    let weigh = times.weigher();
    let mut groups: BTreeMap<&str, BTreeSet<(Reverse<u64>, &str)>> = BTreeMap::new();
    for slot in slots.filter(|slot| slot.is_firm) {
        groups
            .entry(&slot.toolchain)
            .or_default()
            .insert((Reverse(weigh(slot)), &slot.work));
    }
    let weight = |group: &BTreeSet<(Reverse<u64>, &str)>| {
        group.iter().map(|(weight, _)| weight.0).sum::<u64>()
    };
    let share = groups.values().map(weight).sum::<u64>() / u64::from(count);
    let count = count as usize;
    let slack = match (groups.len() < count, times.milliseconds.is_empty()) {
        (true, _) => 0,
        (_, true) => SLACK_WITHOUT_TIMES,
        (_, false) => SLACK_WITH_TIMES,
    };

    let mut deal = Assignment {
        firm: BTreeMap::new(),
        holders: HashMap::new(),
        count,
    };
    let mut loads = vec![0; count];
    let emptiest = |loads: &[u64]| loads.iter().position_min().unwrap_or(0);
    for (toolchain, group) in groups
        .iter()
        .sorted_by_cached_key(|(_, group)| Reverse(weight(group)))
    {
        let mut holders = vec![emptiest(&loads)];
        let stays_whole = (loads[holders[0]] + weight(group)) * 100 <= share * (100 + slack);
        let dealt = deal.firm.entry((*toolchain).to_owned()).or_default();
        for (Reverse(weight), work) in group {
            let fitting = holders
                .iter()
                .copied()
                .find(|shard| stays_whole || loads[*shard] + weight <= share);
            let shard = fitting.unwrap_or_else(|| emptiest(&loads));
            if !holders.contains(&shard) {
                holders.push(shard);
            }
            loads[shard] += weight;
            dealt.insert((*work).to_owned(), shard);
        }
        deal.holders.insert((*toolchain).to_owned(), holders);
    }
    deal
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// So many slots on each toolchain.
    fn slots(sizes: &[usize]) -> Vec<Slot> {
        let slot = |toolchain: usize, work: usize| Slot {
            toolchain: toolchain.to_string(),
            work: work.to_string(),
            is_firm: true,
            ..Slot::default()
        };
        sizes
            .iter()
            .enumerate()
            .flat_map(|(at, size)| (0..*size).map(move |work| slot(at, work)))
            .collect()
    }

    fn sizes(slots: &[Slot], deal: &Assignment) -> Vec<usize> {
        slots
            .iter()
            .map(|slot| deal.shard_of(slot))
            .counts()
            .into_values()
            .sorted()
            .collect()
    }

    #[test]
    fn a_toolchain_is_cut_only_when_a_shard_would_be_idle_or_overfull() {
        let dealt = |groups: &[usize], count| {
            let deal = deal(slots(groups).iter(), count, &Times::default());
            (
                sizes(&slots(groups), &deal),
                deal.holders.values().map(Vec::len).sum::<usize>(),
            )
        };
        assert_eq!(dealt(&[12, 12, 12], 2), (vec![12, 24], 3));
        assert_eq!(dealt(&[12, 12, 12], 4), (vec![9, 9, 9, 9], 6));
        assert_eq!(dealt(&[90, 5, 5], 2), (vec![50, 50], 4));
        assert_eq!(dealt(&[10], 4), (vec![2, 2, 3, 3], 4));
    }

    #[test]
    fn a_slow_cell_gets_a_shard_to_itself() {
        let slots = slots(&[7]);
        let times = Times::of(
            slots
                .iter()
                .map(|slot| (slot.key(), if slot.work == "3" { 60.0 } else { 10.0 })),
        );
        assert_eq!(sizes(&slots, &deal(slots.iter(), 2, &times)), [1, 6]);
    }

    proptest! {
        #![proptest_config(crate::plan::tests::seeded(200))]

        #[test]
        fn neither_order_nor_loose_slots_move_a_firm_one(
            groups in prop::collection::vec(1..20usize, 1..8),
            count in 1..10u32,
        ) {
            let firm = slots(&groups);
            let loose = Slot { toolchain: "0".into(), work: "loose".into(), ..Slot::default() };
            let here = deal(firm.iter(), count, &Times::default());
            let there = deal(firm.iter().rev().chain([&loose]), count, &Times::default());
            for slot in firm.iter().chain([&loose]) {
                prop_assert_eq!(here.shard_of(slot), there.shard_of(slot));
                prop_assert!((1..=count).contains(&here.shard_of(slot)));
            }
        }
    }
}
