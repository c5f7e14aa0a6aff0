//! Running one cell with some of the other machine's differences carried over.

use std::hash::Hash;

use anyhow::Result;

use super::differences::Differences;
use super::search::{REPEATS, Trial};
use crate::base::text::count;
use crate::diagnose::{Answer, Case, Oracle, RecordedCell};
use crate::model::{Attempt, Verdict};
use crate::runner::Runner;

/// A proof that has held [`REPEATS`] times each way is checked again for about this long.
const RECHECK_SECONDS: f64 = 10.0;
const MAX_RECHECKS: usize = 10;

/// A case, with how it ended on the other machine and how it ended here.
pub struct Comparison<'a> {
    pub case: &'a Case,
    pub recorded: &'a RecordedCell,
    pub there: &'a Attempt,
    pub here: &'a Attempt,
}

impl<'a> Comparison<'a> {
    pub fn of(case: &'a Case) -> Option<Self> {
        let recorded = case.recorded.as_ref()?;
        Some(Self {
            case,
            recorded,
            there: recorded.attempt()?,
            here: &case.attempt.as_ref()?.attempt,
        })
    }

    /// The cell's id in the run.
    pub fn id(&self) -> String {
        self.recorded.cell().id.clone()
    }

    pub fn was_flaky(&self) -> bool {
        self.recorded.result().verdict() == Some(Verdict::Flaky)
    }

    /// Equal for cells that probably have the same explanation.
    pub fn group(&self) -> impl Hash + Eq + use<'a> {
        let endings = [self.there, self.here].map(|ending| (ending.outcome, ending.signature()));
        let columns = [self.recorded.cell().column(), self.case.cell.column()];
        (endings, columns, self.there.machine, self.was_flaky())
    }

    /// About how long one attempt with the causes and one without take together.
    pub fn seconds(&self) -> f64 {
        self.there.seconds + self.here.seconds
    }

    /// How many further runs each way a proof must pass.
    pub fn rechecks(&self) -> usize {
        let affordable = (RECHECK_SECONDS / self.seconds()) as usize;
        affordable.clamp(1, MAX_RECHECKS)
    }

    /// Runs the cell once, with the differences at these indices carried over.
    pub async fn trial(
        &self,
        runner: &Runner,
        differences: &Differences,
        set: &[usize],
    ) -> Result<Trial> {
        let cell = self.case.cell.with(&differences.changes(set));
        let reply = Oracle::like(self.there).ask(runner, &cell).await?;
        let attempt = &reply.attempt.attempt;
        tracing::info!(
            "with {}: {}",
            count(set.len(), "difference"),
            attempt.outcome
        );

        if reply.answer == Answer::Reproduces {
            return Ok(Trial::Recorded);
        }
        if Oracle::like(self.here).judge(&cell, &reply.attempt) == Answer::Reproduces {
            return Ok(Trial::Control);
        }
        Ok(Trial::Other(
            attempt.signature().unwrap_or("pass").to_owned(),
        ))
    }

    /// Holds causes that were proven for another cell to the same rule: this cell ends as recorded
    /// every time with them and never without them, and it needs each of them.
    pub async fn is_proven_by(
        &self,
        runner: &Runner,
        differences: &Differences,
        causes: &[usize],
    ) -> Result<bool> {
        // In two blocks, since a failure that comes every other time would fit alternating trials.
        for (set, wanted) in [(causes, Trial::Recorded), (&[], Trial::Control)] {
            for _ in 0..REPEATS + self.rechecks() {
                if self.trial(runner, differences, set).await? != wanted {
                    return Ok(false);
                }
            }
        }

        if causes.len() > 1 {
            for dropped in 0..causes.len() {
                let mut fewer = causes.to_vec();
                fewer.remove(dropped);
                if self.trial(runner, differences, &fewer).await? == Trial::Recorded {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Whether the cell ends as it first did here, although these differences are carried over.
    pub async fn is_unmoved_by(
        &self,
        runner: &Runner,
        differences: &Differences,
        set: &[usize],
    ) -> Result<bool> {
        Ok(self.trial(runner, differences, set).await? == Trial::Control)
    }
}
