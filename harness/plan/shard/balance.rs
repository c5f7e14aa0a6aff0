//! Assigns slots to shards, so that the shards take about as long and install few toolchains.
//!
//! It uses only integers and sorted tables, so that every machine gets the same result.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;

use super::digest_of_json;
use super::slot::Slot;
use super::times::{Times, Weights};

/// How far above an even share, in percent, a shard may go to keep a toolchain's work together.
const SLACK_WITH_TIMES: u64 = 15;
/// The same without times. A count of cells is a weaker reason to install a toolchain twice.
const SLACK_WITHOUT_TIMES: u64 = 50;

/// Which shard has which slot. Shards are counted from 0 in its fields.
pub struct Assignment {
    /// The shard of each slot that every machine has, by toolchain and then by work.
    assigned: BTreeMap<String, BTreeMap<String, usize>>,
    /// The shards that install each toolchain.
    installers: HashMap<String, Vec<usize>>,
    /// The weight that each shard has been given.
    loads: Vec<u64>,
}

impl Assignment {
    /// Divides the slots among `count` shards. The heaviest toolchain goes first, and whole, to the
    /// emptiest shard. A toolchain that would overfill that shard is cut.
    pub fn new<'s>(slots: impl Iterator<Item = &'s Slot>, count: u32, times: &Times) -> Self {
        let groups = group_by_toolchain(slots, &Weights::new(times));
        let total_weight: u64 = groups.iter().map(|group| group.weight).sum();
        let even_share = total_weight / u64::from(count);

        let slack = if groups.len() < count as usize {
            // Keeping the toolchains whole would leave a shard idle.
            0
        } else if times.is_empty() {
            SLACK_WITHOUT_TIMES
        } else {
            SLACK_WITH_TIMES
        };

        let mut assignment = Self {
            assigned: BTreeMap::new(),
            installers: HashMap::new(),
            loads: vec![0; count as usize],
        };
        for group in &groups {
            let load_if_whole = assignment.loads[assignment.emptiest_shard()] + group.weight;
            let stays_whole = load_if_whole * 100 <= even_share * (100 + slack);
            let max_load = if stays_whole { u64::MAX } else { even_share };
            assignment.place(group, max_load);
        }
        assignment
    }

    /// The slot's shard, counted from 1.
    ///
    /// A slot that only some machines have was not assigned. A hash of its name picks a shard that
    /// installs its toolchain anyway, or any shard if none does.
    pub fn shard_of(&self, slot: &Slot) -> u32 {
        let key = &slot.key;
        let by_work = self.assigned.get(&key.toolchain);

        let index = if let Some(index) = by_work.and_then(|by_work| by_work.get(&key.work)) {
            *index
        } else if let Some(installers) = self.installers.get(&key.toolchain) {
            installers[stable_hash(&key.work) % installers.len()]
        } else {
            stable_hash(&key.toolchain) % self.loads.len()
        };
        index as u32 + 1
    }

    /// The same on two machines if they divided the slots in the same way. Runs record it.
    pub fn digest(&self) -> String {
        digest_of_json(&self.assigned)
    }

    /// Gives each of a toolchain's tasks to the first shard that has the toolchain and would stay
    /// within `max_load`, or else to the emptiest shard.
    fn place(&mut self, group: &Group, max_load: u64) {
        let mut installers = vec![self.emptiest_shard()];
        let mut by_work = BTreeMap::new();

        for task in &group.tasks {
            let Reverse(weight) = task.weight;
            let has_room = |shard: &usize| self.loads[*shard] + weight <= max_load;
            let with_room = installers.iter().copied().find(has_room);
            let shard = with_room.unwrap_or_else(|| self.emptiest_shard());

            if !installers.contains(&shard) {
                installers.push(shard);
            }
            self.loads[shard] += weight;
            by_work.insert(task.work.to_owned(), shard);
        }

        self.assigned.insert(group.toolchain.to_owned(), by_work);
        self.installers
            .insert(group.toolchain.to_owned(), installers);
    }

    fn emptiest_shard(&self) -> usize {
        self.loads.iter().position_min().unwrap_or(0)
    }
}

/// All the work on one toolchain.
struct Group<'a> {
    toolchain: &'a str,
    weight: u64,
    tasks: BTreeSet<Task<'a>>,
}

/// One slot of a group. Tasks sort heaviest first, and then by name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Task<'a> {
    weight: Reverse<u64>,
    work: &'a str,
}

/// Groups the slots that every machine has. The groups are sorted heaviest first, and then by name.
fn group_by_toolchain<'s>(
    slots: impl Iterator<Item = &'s Slot>,
    weights: &Weights,
) -> Vec<Group<'s>> {
    let mut by_toolchain: BTreeMap<&str, BTreeSet<Task>> = BTreeMap::new();
    for slot in slots.filter(|slot| slot.is_on_every_machine) {
        let tasks = by_toolchain.entry(&slot.key.toolchain).or_default();
        tasks.insert(Task {
            weight: Reverse(weights.of(&slot.key)),
            work: &slot.key.work,
        });
    }

    let mut groups = Vec::new();
    for (toolchain, tasks) in by_toolchain {
        let weight = tasks.iter().map(|task| task.weight.0).sum();
        groups.push(Group {
            toolchain,
            weight,
            tasks,
        });
    }
    groups.sort_by_key(|group| Reverse(group.weight));
    groups
}

/// A hash of 24 bits that is the same on every machine and in every release.
fn stable_hash(text: &str) -> usize {
    let hash = blake3::hash(text.as_bytes());
    let bytes = hash.as_bytes();
    u32::from_be_bytes([0, bytes[0], bytes[1], bytes[2]]) as usize
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;
    use crate::plan::shard::slot::SlotKey;

    fn slot(toolchain: &str, work: &str, is_on_every_machine: bool) -> Slot {
        Slot {
            key: SlotKey {
                toolchain: toolchain.to_owned(),
                work: work.to_owned(),
            },
            pool: String::new(),
            needs_device: false,
            is_on_every_machine,
        }
    }

    /// So many slots on each toolchain. Toolchains and work are named by their numbers.
    fn slots(counts: &[usize]) -> Vec<Slot> {
        let mut slots = Vec::new();
        for (toolchain, count) in counts.iter().enumerate() {
            for work in 0..*count {
                slots.push(slot(&toolchain.to_string(), &work.to_string(), true));
            }
        }
        slots
    }

    /// How many slots each shard has, from the fewest to the most.
    fn shard_sizes(slots: &[Slot], assignment: &Assignment) -> Vec<usize> {
        let by_shard = slots.iter().counts_by(|slot| assignment.shard_of(slot));
        by_shard.into_values().sorted().collect()
    }

    /// Asserts the sizes of the shards, and how many toolchains they install between them.
    #[track_caller]
    fn check(slots_per_toolchain: &[usize], shards: u32, sizes: &[usize], installs: usize) {
        let slots = slots(slots_per_toolchain);
        let assignment = Assignment::new(slots.iter(), shards, &Times::default());

        assert_eq!(shard_sizes(&slots, &assignment), sizes);
        assert_eq!(assignment.installers.values().flatten().count(), installs);
    }

    #[test]
    fn a_toolchain_is_cut_only_when_a_shard_would_be_idle_or_overfull() {
        check(&[12, 12, 12], 2, &[12, 24], 3);
        check(&[12, 12, 12], 4, &[9, 9, 9, 9], 6);
        check(&[90, 5, 5], 2, &[50, 50], 4);
        check(&[10], 4, &[2, 2, 3, 3], 4);
    }

    #[test]
    fn a_slow_cell_gets_a_shard_to_itself() {
        let slots = slots(&[7]);
        let mut times = Times::default();
        for slot in &slots {
            let seconds = if slot.key.work == "3" { 60.0 } else { 10.0 };
            times.add(slot.key.clone(), seconds);
        }

        let assignment = Assignment::new(slots.iter(), 2, &times);
        assert_eq!(shard_sizes(&slots, &assignment), [1, 6]);
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn neither_order_nor_a_slot_of_one_machine_moves_the_others(
            slots_per_toolchain in prop::collection::vec(1..20usize, 1..8),
            count in 1..10u32,
        ) {
            let common = slots(&slots_per_toolchain);
            let extra = slot("0", "loose", false);
            let times = Times::default();

            let here = Assignment::new(common.iter(), count, &times);
            let there = Assignment::new(common.iter().rev().chain([&extra]), count, &times);
            for slot in common.iter().chain([&extra]) {
                prop_assert_eq!(here.shard_of(slot), there.shard_of(slot));
                prop_assert!((1..=count).contains(&here.shard_of(slot)));
            }
        }
    }
}
