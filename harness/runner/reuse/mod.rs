//! Taking a cell's result from an earlier run, when nothing that it depends on has changed.

mod key;

use std::collections::HashMap;

use itertools::Itertools;

use super::AttemptWithOutput;
use crate::model::{Attempt, Cell, Facts, Outcome, Verdict, facts};
use crate::record::Run;

pub use key::ReuseKeys;

/// What an earlier run has to offer: results to reuse, and times to order the cells by.
pub struct PreviousRun {
    run: Run,
    by_id: HashMap<String, usize>,
}

impl PreviousRun {
    pub fn new(run: Run) -> Self {
        Self {
            by_id: run
                .cells
                .iter()
                .enumerate()
                .map(|(index, recorded)| (recorded.cell.id.clone(), index))
                .collect(),
            run,
        }
    }

    /// The facts in which this machine differs from each of that run's, if any: then nothing can be reused.
    pub fn obstacles(&self, here: &Facts) -> Vec<String> {
        let differing = |there: &Facts| {
            let all = here
                .iter()
                .chain(there.iter())
                .map(|(kind, name, _)| (kind, name))
                .unique();
            all.filter(|(kind, name)| {
                !facts::is_noise(*kind, name) && here.get(*kind, name) != there.get(*kind, name)
            })
            .map(|(kind, name)| format!("{kind} {name}"))
            .collect_vec()
        };
        self.run
            .machines
            .iter()
            .map(|machine| differing(&machine.facts))
            .min_by_key(Vec::len)
            .unwrap_or_default()
    }

    /// Timeouts, flakes and failures of the machine are never reused.
    pub fn result(&self, cell: &Cell, key: &str) -> Option<AttemptWithOutput> {
        let recorded = &self.run.cells[*self.by_id.get(&cell.id)?];
        let result = recorded
            .result()
            .filter(|result| result.key.as_deref() == Some(key))?;
        let steady = recorded.verdict() != Some(Verdict::Flaky)
            && recorded
                .counted()
                .all(|attempt| attempt.signature() == result.signature());
        let declared_flaky = cell.probe.config.known.iter().any(|known| known.flaky);
        let killed = result.signal == Some(9) || result.exit == Some(137);
        if !steady
            || declared_flaky
            || killed
            || matches!(
                result.outcome,
                Outcome::Timeout | Outcome::OutOfMemory | Outcome::Broken
            )
        {
            return None;
        }
        Some(AttemptWithOutput {
            output: self.run.output(result).ok()?,
            attempt: Attempt {
                reused: true,
                last: None,
                ..result.clone()
            },
            transcript: Default::default(),
            unchecked: false,
            discarded: None,
        })
    }
}
