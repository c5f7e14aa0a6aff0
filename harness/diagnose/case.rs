//! All that is known of one failure.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::bisect::{Bisection, Boundary};
use super::bundle::Bundle;
use super::explain::{Cause, Explanation, Suspect};
use super::reduce::Reduction;
use crate::base::digest;
use crate::model::{Attempt, Cell, Origin, Outcome, ProbeConfig};
use crate::record::{CellResult, Machine, Run};
use crate::runner::AttemptWithOutput;
use crate::toolchain::Store;

/// A cell under diagnosis. Each stage reads what the earlier ones left here, and adds to it.
pub struct Case {
    /// The cell as it is run on this machine.
    pub cell: Cell,
    /// Where the cell came from, if it came from a run.
    pub recorded: Option<RecordedCell>,
    /// How the cell ended here, once a stage has run it.
    pub attempt: Option<AttemptWithOutput>,
    /// What replaces the probe's own file, once it has been reduced.
    pub reduced_source: Option<Vec<u8>>,
    pub bundle: Option<Bundle>,
    pub report: CaseReport,
}

/// A cell of a run.
#[derive(Clone)]
pub struct RecordedCell {
    pub run: Rc<Run>,
    pub index: usize,
}

/// The part of a case that outlives the process: `--json` prints it, and `report --with` reads it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CaseReport {
    pub outcome: Option<Outcome>,
    pub signature: Option<String>,
    pub summary: Option<String>,
    /// The ids of the cells that have the failure.
    pub cells: Vec<String>,
    /// `None` until a stage has tried to reproduce the failure.
    pub status: Option<CaseStatus>,
    pub causes: Vec<Cause>,
    pub suspects: Vec<Suspect>,
    pub boundaries: Vec<Boundary>,
    /// The path of the reduced input.
    pub reproducer: Option<String>,
    /// The path of the folder with `report.md`.
    pub bundle: Option<String>,

    /// The full result of each stage that has run.
    pub explanation: Option<Explanation>,
    pub bisection: Option<Bisection>,
    pub reduction: Option<Reduction>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CaseStatus {
    Reproduced,
    /// It showed in some attempts and not in others.
    Flaky,
    NotReproduced,
}

impl RecordedCell {
    pub fn result(&self) -> &CellResult {
        &self.run.cells[self.index]
    }

    pub fn cell(&self) -> &Cell {
        &self.result().cell
    }

    /// The attempt that decided the cell, if it finished.
    pub fn attempt(&self) -> Option<&Attempt> {
        self.result().result()
    }

    /// The machine that made that attempt.
    pub fn machine(&self) -> Option<&Machine> {
        self.run.machines.get(self.attempt()?.machine)
    }
}

impl Case {
    pub fn new(cell: Cell, recorded: Option<RecordedCell>) -> Self {
        let mut report = CaseReport::default();
        match &recorded {
            Some(recorded) => {
                report.cells.push(recorded.cell().id.clone());
                if let Some(attempt) = recorded.attempt() {
                    report.set_ending(attempt);
                }
            }
            None => report.cells.push(cell.id.clone()),
        }

        Self {
            cell,
            recorded,
            attempt: None,
            reduced_source: None,
            bundle: None,
            report,
        }
    }

    /// Notes that the cell fails here, in this way.
    pub fn set_failure(&mut self, failure: AttemptWithOutput, is_flaky: bool) {
        let was_flaky = self.report.status == Some(CaseStatus::Flaky);
        self.report.status = Some(if is_flaky || was_flaky {
            CaseStatus::Flaky
        } else {
            CaseStatus::Reproduced
        });
        self.report.set_ending(&failure.attempt);
        self.attempt = Some(failure);
    }

    /// Keeps the report in the store, so that a later command can build on it.
    pub fn save(&self, store: &Store) {
        store.save(self.note_name(), &self.report);
    }

    /// Takes over the latest bisection of this very probe, if that covered the cell's toolchain.
    pub fn load_bisection(&mut self, store: &Store) {
        // A folder may have been rebuilt since.
        let is_fixed = |origin: &Origin| matches!(origin, Origin::Store | Origin::Host);
        if !self
            .cell
            .toolchains()
            .all(|toolchain| is_fixed(&toolchain.origin))
        {
            return;
        }

        let saved: Option<CaseReport> = store.load(self.note_name());
        let Some(bisection) = saved.and_then(|saved| saved.bisection) else {
            return;
        };
        if self
            .cell
            .toolchains()
            .any(|toolchain| bisection.covers(&toolchain.label))
        {
            self.report.set_bisection(bisection);
        }
    }

    fn note_name(&self) -> String {
        let key = format!("{} {}", work_digest(&self.cell), self.cell.toolchain.family);
        format!("cases/{}", digest(key.as_bytes()))
    }
}

impl CaseReport {
    pub fn set_ending(&mut self, attempt: &Attempt) {
        self.outcome = Some(attempt.outcome);
        self.signature = attempt.signature().map(str::to_owned);
        self.summary = attempt
            .finding
            .as_ref()
            .map(|finding| finding.summary.clone());
    }

    pub fn set_explanation(&mut self, explanation: Explanation) {
        self.cells.clone_from(&explanation.cells);
        self.causes.clone_from(&explanation.causes);
        self.suspects.clone_from(&explanation.suspects);
        self.explanation = Some(explanation);
    }

    pub fn set_bisection(&mut self, bisection: Bisection) {
        self.boundaries.clone_from(&bisection.boundaries);
        self.bisection = Some(bisection);
    }

    pub fn set_reduction(&mut self, reduction: Reduction) {
        self.reproducer = Some(reduction.out.clone());
        self.reduction = Some(reduction);
    }
}

/// A digest of all that decides how a cell ends, except for its toolchains.
pub(super) fn work_digest(cell: &Cell) -> String {
    let work = (
        cell.probe.digest(),
        acting_config(cell),
        &cell.tool,
        &cell.target,
    );
    digest(&serde_json::to_vec(&work).expect("a cell is plain data"))
}

/// The keys that decide what a cell does, without those that select or judge it.
pub(super) fn acting_config(cell: &Cell) -> ProbeConfig {
    let config = cell.effective_config();
    ProbeConfig {
        file: None,
        name: None,
        about: None,
        toolchains: Vec::new(),
        with: Vec::new(),
        targets: Vec::new(),
        tools: Vec::new(),
        known: Vec::new(),
        require: Vec::new(),
        // A failure that is expected at a certain step lets the checks after it run.
        expect: config.expect.clone().filter(|expect| expect.step.is_some()),
        ..config
    }
}
