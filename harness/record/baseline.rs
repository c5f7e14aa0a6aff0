//! Holding cells against an earlier run.

use itertools::Itertools;

use super::{CellResult, Run, pairing};
use crate::model::verdict::{OutcomeMatcher, Standing};
use crate::model::{Attempt, Cell, Verdict};

/// How each cell ended in the baseline.
pub fn before<'b>(cells: &[Cell], baseline: &'b Run) -> Vec<Option<&'b Attempt>> {
    let current = cells.iter().collect_vec();
    let earlier = baseline.cells.iter().map(|result| &result.cell);

    pairing::pair(&current, &earlier.collect_vec())
        .into_iter()
        .map(|partner| baseline.cells[partner?].result())
        .collect()
}

/// Gives a cell the verdicts that it would have had against the baseline.
///
/// `outputs` holds the output of each of its attempts.
pub(super) fn judge_again(result: &mut CellResult, outputs: &[String], before: &Attempt) {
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
        for (finding, standing) in attempt.judged_findings() {
            if standing == Standing::Declared {
                expectations.known.push(OutcomeMatcher::of(finding));
            }
        }
        let mut judgement = expectations.judge(&attempt.observation(output));

        // A blessed test that no longer fails is fixed, whatever the baseline says.
        if judgement.verdict == Verdict::Known && !attempt.fixed.is_empty() {
            judgement.verdict = Verdict::Fixed;
            judgement.fixed.clone_from(&attempt.fixed);
        }

        verdict_changed |= judgement.verdict != attempt.verdict;
        attempt.set_judgement(judgement);
    }

    if verdict_changed {
        result.update_verdict();
    }
}
