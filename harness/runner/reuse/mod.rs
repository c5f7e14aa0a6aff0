//! Taking a cell's result from an earlier run, when nothing that it depends on has changed.

mod inputs;
mod key;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use super::AttemptWithOutput;
use crate::base::text::count;
use crate::model::{Attempt, Cell, Facts, Outcome, Verdict, facts};
use crate::record::{CellResult, Run};

pub use key::ReuseKeys;

/// Why a cell is run again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum NotReused {
    #[strum(to_string = "the earlier run has no result")]
    New,
    #[strum(to_string = "an input has changed")]
    Changed,
    #[strum(
        to_string = "a script or a command can read anything, unless `files:` lists its inputs"
    )]
    UndeclaredInputs,
    #[strum(
        to_string = "a computed include, an options file, a package or a huge folder hides inputs"
    )]
    HiddenInputs,
    #[strum(to_string = "a change in a secret cannot be seen")]
    Secret,
    #[strum(to_string = "a GPU is needed")]
    Device,
    #[strum(to_string = "a command with a `workdir` can read anything in it")]
    Workdir,
    #[strum(to_string = "the toolchain is broken or unsupported")]
    NotSetUp,
    #[strum(to_string = "flakes, timeouts and failures of the machine may end otherwise")]
    Unreliable,
}

/// The run that results are taken from.
pub struct PreviousRun {
    run: Run,
    index_by_id: HashMap<String, usize>,
    /// How many cells have been refused, by reason.
    refusals: RefCell<BTreeMap<NotReused, usize>>,
}

impl PreviousRun {
    pub fn new(run: Run) -> Self {
        let ids = run.cells.iter().map(|result| result.cell.id.clone());
        Self {
            index_by_id: ids.zip(0..).collect(),
            run,
            refusals: RefCell::default(),
        }
    }

    /// The facts in which this machine differs from the most similar of the run's machines.
    ///
    /// If there are any, nothing can be reused.
    pub fn obstacles(&self, here: &Facts) -> Vec<String> {
        self.run
            .machines
            .iter()
            .map(|machine| differing_names(here, &machine.facts))
            .min_by_key(Vec::len)
            .unwrap_or_default()
    }

    /// The cell's earlier result, if it still holds. `key` is what [`ReuseKeys::key`] gave.
    pub fn result(
        &self,
        cell: &Cell,
        key: &Result<String, NotReused>,
    ) -> Option<AttemptWithOutput> {
        match self.look_up(cell, key) {
            Ok(tried) => Some(tried),
            Err(reason) => {
                *self.refusals.borrow_mut().entry(reason).or_default() += 1;
                None
            }
        }
    }

    /// One note for each reason why [`Self::result`] has refused cells.
    pub fn notes(&self) -> Vec<String> {
        self.refusals
            .borrow()
            .iter()
            .map(|(reason, cells)| format!("{} not reused: {reason}", count(*cells, "cell")))
            .collect()
    }

    fn look_up(
        &self,
        cell: &Cell,
        key: &Result<String, NotReused>,
    ) -> Result<AttemptWithOutput, NotReused> {
        let key = key.as_ref().map_err(|reason| *reason)?;
        let index = self.index_by_id.get(&cell.id).ok_or(NotReused::New)?;
        let result = &self.run.cells[*index];
        let attempt = result.result().ok_or(NotReused::New)?;
        if attempt.key.as_ref() != Some(key) {
            return Err(NotReused::Changed);
        }

        let is_declared_flaky = cell.probe.config.known.iter().any(|known| known.flaky);
        if is_declared_flaky || !is_repeatable(result, attempt) {
            return Err(NotReused::Unreliable);
        }

        Ok(AttemptWithOutput {
            output: self.run.output(attempt).map_err(|_| NotReused::New)?,
            attempt: Attempt {
                reused: true,
                last: None,
                ..attempt.clone()
            },
            transcript: Default::default(),
            discarded: None,
        })
    }
}

fn differing_names(here: &Facts, there: &Facts) -> Vec<String> {
    Facts::differing(&[here, there])
        .iter()
        .filter(|fact| !facts::is_noise(fact.kind, fact.name))
        .map(|fact| format!("{} {}", fact.kind, fact.name))
        .collect()
}

/// Whether every attempt ended alike, and for a reason that lies in the probe or the compiler.
fn is_repeatable(result: &CellResult, attempt: &Attempt) -> bool {
    let is_steady = result.verdict() != Some(Verdict::Flaky)
        && result.counted().all(|other| other.ends_like(attempt));
    let was_killed = attempt.status().and_then(|status| status.signal()) == Some(libc::SIGKILL);
    let depends_on_machine = matches!(
        attempt.outcome,
        Outcome::Timeout | Outcome::OutOfMemory | Outcome::Broken
    );
    is_steady && !was_killed && !depends_on_machine
}
