//! How long slots took in an earlier run, and how long they are expected to take now.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::slot::SlotKey;

/// The milliseconds that slots took in an earlier run. This is the content of `times.json`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Times {
    milliseconds: BTreeMap<SlotKey, u32>,
}

impl Times {
    /// Counts a cell's time towards its slot. Several cells can share one.
    pub(super) fn add(&mut self, key: SlotKey, seconds: f64) {
        let total = self.milliseconds.entry(key).or_default();
        *total = total.saturating_add((seconds * 1000.0) as u32);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.milliseconds.is_empty()
    }
}

/// Gives every slot a weight, whether the earlier run had it or not.
pub struct Weights<'a> {
    measured: &'a BTreeMap<SlotKey, u32>,
    median_by_work: HashMap<&'a str, u32>,
    overall_median: u32,
}

impl<'a> Weights<'a> {
    pub fn new(times: &'a Times) -> Self {
        let measured = &times.milliseconds;
        let times_by_work = measured
            .iter()
            .map(|(key, time)| (key.work.as_str(), *time))
            .into_group_map();
        let median_by_work = times_by_work
            .into_iter()
            .map(|(work, times)| (work, median(times)))
            .collect();

        Self {
            measured,
            median_by_work,
            overall_median: median(measured.values().copied().collect()),
        }
    }

    /// The slot's own time, or else that of the same work on other toolchains, or else the median
    /// of all. It is at least 1, so without any times every slot weighs the same.
    pub fn of(&self, key: &SlotKey) -> u64 {
        let milliseconds = self
            .measured
            .get(key)
            .or_else(|| self.median_by_work.get(key.work.as_str()))
            .unwrap_or(&self.overall_median);
        u64::from(*milliseconds).max(1)
    }
}

fn median(mut times: Vec<u32>) -> u32 {
    times.sort_unstable();
    times.get(times.len() / 2).copied().unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_times_has_a_tab_between_toolchain_and_work() {
        let json = r#"{"milliseconds":{"llvm@19\ta.ll::sm_70":1500,"llvm@19.1\tb.ll":2}}"#;
        let times: Times = serde_json::from_str(json).unwrap();
        assert_eq!(serde_json::to_string(&times).unwrap(), json);

        let weight = |toolchain: &str, work: &str| {
            Weights::new(&times).of(&SlotKey {
                toolchain: toolchain.to_owned(),
                work: work.to_owned(),
            })
        };
        assert_eq!(weight("llvm@19", "a.ll::sm_70"), 1500);
        assert_eq!(weight("llvm@20", "b.ll"), 2);
        assert_eq!(weight("llvm@20", "new.ll"), 1500);
    }
}
