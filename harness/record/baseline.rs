//! Holding cells against an earlier run.

use itertools::Itertools;

use super::{Run, pairing};
use crate::model::verdict::{BaselineResult, Expectations};
use crate::model::{Attempt, Cell, Verdict};

/// How each cell ended in the baseline.
pub fn before<'b>(cells: &[Cell], baseline: &'b Run) -> Vec<Option<BaselineResult<'b>>> {
    let others = baseline
        .cells
        .iter()
        .map(|recorded| &recorded.cell)
        .collect_vec();
    let before = |partner: Option<usize>| {
        let result = baseline.cells[partner?].result()?;
        let undeclared_failure = result.by_baseline || result.verdict == Verdict::Unexpected;
        Some(BaselineResult {
            outcome: result.outcome,
            signature: result.signature(),
            undeclared_failure,
        })
    };
    pairing::pair(&cells.iter().collect_vec(), &others)
        .into_iter()
        .map(before)
        .collect()
}

/// Gives a cell's attempts, each with its output, the verdicts that they would have had against the baseline.
pub(super) fn judge_again(cell: &Cell, attempts: &mut [(Attempt, String)], before: BaselineResult) {
    let standard = |lacks_device| Expectations {
        baseline: Some(before),
        ..cell.expectations(&[], lacks_device)
    };
    let mut changed = false;
    for (attempt, output) in attempts
        .iter_mut()
        .filter(|(attempt, _)| !attempt.discarded)
    {
        // A `known` entry outranks any baseline, and the blessed ones are not in the run.
        if attempt.by_baseline || !matches!(attempt.verdict, Verdict::Known | Verdict::Fixed) {
            let judgement = standard(attempt.no_device).judge(&attempt.observation(output));
            changed |= judgement.verdict != attempt.verdict;
            (attempt.verdict, attempt.by_baseline) = (judgement.verdict, judgement.by_baseline);
        }
    }
    let counted = attempts
        .iter()
        .map(|(attempt, _)| attempt)
        .filter(|attempt| !attempt.discarded);
    let history = counted
        .map(|attempt| (attempt.outcome, attempt.verdict))
        .collect_vec();
    if let Some((attempt, _)) = attempts.last_mut().filter(|_| changed) {
        attempt.last = attempt.last.map(|_| standard(false).overall(&history));
    }
}
