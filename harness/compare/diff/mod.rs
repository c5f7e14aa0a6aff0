//! What changed between runs, and which facts differ.

mod facts;

use itertools::Itertools;
use serde::Serialize;

use crate::model::{Attempt, Outcome, Verdict};
use crate::record::{CellResult, Run, pairing};

pub use facts::{FactDifference, facts, facts_in, likelihood};

/// One cell in each run that has it.
pub type PairedCells<'r> = Vec<Option<&'r CellResult>>;

/// In the order in which a reader wants them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    Regression,
    Fix,
    /// One kind of failure became another.
    Changed,
    /// The same outcome, with another signature.
    Signature,
    /// The first run has no result for it.
    Added,
    /// A later run has none.
    Removed,
}

pub struct CellChange<'r> {
    /// The cell's id in the first run that has it.
    pub id: &'r str,
    pub kind: ChangeKind,
    pub cells: PairedCells<'r>,
    /// The probe, or a file that it includes, is not the same in every run.
    pub source_differs: bool,
}

/// Every cell of every run, paired.
pub fn rows<'r>(runs: &[&'r Run]) -> Vec<PairedCells<'r>> {
    let mut rows: Vec<PairedCells> = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        let latest = rows
            .iter()
            .filter_map(|row| row.iter().flatten().next_back())
            .map(|recorded| &recorded.cell)
            .collect_vec();
        let partners = pairing::pair(
            &run.cells
                .iter()
                .map(|recorded| &recorded.cell)
                .collect_vec(),
            &latest,
        );
        for (recorded, partner) in run.cells.iter().zip(partners) {
            let row = partner.unwrap_or_else(|| {
                rows.push(vec![None; runs.len()]);
                rows.len() - 1
            });
            rows[row][index] = Some(recorded);
        }
    }
    rows
}

pub fn source_differs(row: &PairedCells) -> bool {
    !row.iter()
        .flatten()
        .map(|recorded| {
            recorded
                .cell
                .probe
                .files
                .iter()
                .map(|file| &file.digest)
                .collect_vec()
        })
        .all_equal()
}

/// The cells that did not end alike in all runs, regressions first. Each run is held against the first.
pub fn changes<'r>(runs: &[&'r Run]) -> Vec<CellChange<'r>> {
    changes_in(&rows(runs))
}

pub fn changes_in<'r>(rows: &[PairedCells<'r>]) -> Vec<CellChange<'r>> {
    let change = |cells: &PairedCells<'r>| {
        let results = || {
            cells
                .iter()
                .map(|recorded| recorded.and_then(CellResult::result))
        };
        let first = results().flatten().next()?;
        let absent = results().position(|result| result.is_none()).map(|index| {
            if index == 0 {
                ChangeKind::Added
            } else {
                ChangeKind::Removed
            }
        });
        let kind = results()
            .flatten()
            .filter_map(|later| kind(first, later))
            .chain(absent)
            .min()?;
        Some(CellChange {
            id: &cells.iter().flatten().next()?.cell.id,
            kind,
            cells: cells.clone(),
            source_differs: source_differs(cells),
        })
    };
    rows.iter()
        .filter_map(change)
        .sorted_by_key(|change| change.kind)
        .collect()
}

/// How far an attempt is from what is wanted of it; more is worse.
pub fn badness(attempt: &Attempt) -> u8 {
    match attempt.outcome {
        // A rejection can be just what a probe asks for, and a pass then what it does not.
        outcome
            if outcome.is_clean()
                && matches!(attempt.verdict, Verdict::Expected | Verdict::Fixed) =>
        {
            u8::from(outcome != Outcome::Pass)
        }
        Outcome::Pass | Outcome::Rejected => 2,
        Outcome::Unsupported => 3,
        _ => 4,
    }
}

fn kind(before: &Attempt, after: &Attempt) -> Option<ChangeKind> {
    if before.outcome == after.outcome {
        // The reason for a skip names the version, and so differs with it.
        return (before.outcome.is_tested() && before.signature() != after.signature())
            .then_some(ChangeKind::Signature);
    }
    let (was, is) = (badness(before), badness(after));
    Some(match (before.outcome, after.outcome) {
        // A bug that can no longer be tried is not fixed.
        (_, Outcome::Unsupported) if was > is => ChangeKind::Changed,
        (_, Outcome::Broken) => ChangeKind::Regression,
        (_, Outcome::Pass) if was == is => ChangeKind::Fix,
        (Outcome::Pass, _) if was == is => ChangeKind::Regression,
        _ if is > was => ChangeKind::Regression,
        _ if is < was => ChangeKind::Fix,
        _ => ChangeKind::Changed,
    })
}
