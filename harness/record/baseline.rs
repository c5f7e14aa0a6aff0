//! Holding cells against an earlier run.

use itertools::Itertools;

use super::{CellResult, Run, pairing};
use crate::model::verdict::BaselineResult;
use crate::model::{Cell, Verdict};

/// How each cell ended in the baseline.
pub fn before<'b>(cells: &[Cell], baseline: &'b Run) -> Vec<Option<BaselineResult<'b>>> {
    let current = cells.iter().collect_vec();
    let earlier = baseline.cells.iter().map(|result| &result.cell);

    pairing::pair(&current, &earlier.collect_vec())
        .into_iter()
        .map(|partner| as_baseline(&baseline.cells[partner?]))
        .collect()
}

fn as_baseline(result: &CellResult) -> Option<BaselineResult<'_>> {
    let attempt = result.result()?;
    Some(BaselineResult {
        outcome: attempt.outcome,
        signature: attempt.signature(),
        undeclared_failure: attempt.by_baseline || attempt.verdict == Verdict::Unexpected,
    })
}

/// Gives a cell the verdicts that it would have had against the baseline.
///
/// `outputs` holds the output of each of its attempts.
pub(super) fn judge_again(result: &mut CellResult, outputs: &[String], before: BaselineResult) {
    let mut verdict_changed = false;
    for (attempt, output) in result.attempts.iter_mut().zip(outputs) {
        // A `known` entry outranks any baseline. It may be a blessed one, which the run lacks.
        let is_decided_by_entry =
            !attempt.by_baseline && matches!(attempt.verdict, Verdict::Known | Verdict::Fixed);
        if attempt.discarded || is_decided_by_entry {
            continue;
        }

        let mut expectations = result.cell.expectations(&[], attempt.no_device);
        expectations.baseline = Some(before);
        let judgement = expectations.judge(&attempt.observation(output));

        verdict_changed |= judgement.verdict != attempt.verdict;
        attempt.verdict = judgement.verdict;
        attempt.by_baseline = judgement.by_baseline;
    }

    if verdict_changed {
        result.update_verdict();
    }
}
