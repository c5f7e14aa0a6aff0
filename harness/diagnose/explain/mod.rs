//! Proving by experiment which differences make a cell end as it did on another machine.

mod answer;
mod differences;
mod experiment;
mod machine;
mod result;
mod search;
mod toolchains;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt};
use indexmap::IndexMap;
use itertools::Itertools;

use super::oracle::same_ending;
use super::{Case, CaseReport, CaseStatus};
use crate::base::text::count;
use crate::model::Facts;
use crate::runner::Runner;
use experiment::Comparison;
use search::End;

pub use machine::variables_to_try;
pub use result::{Cause, Explanation, Status, Suspect};

pub struct ExplainOptions {
    /// This machine's facts.
    pub facts: Facts,
    /// The user chose the tool, so it is a difference of its own and does not follow the toolchain.
    pub tool_is_given: bool,
    /// Further arguments for the `replay` command that a proof ends with.
    pub replay_arguments: Vec<String>,
}

/// Runs each recorded case here, and explains those that end differently. Cases that one
/// explanation covers are joined into one report.
pub async fn explain(
    runner: &Runner,
    cases: &mut [Case],
    options: &ExplainOptions,
) -> Result<Vec<CaseReport>> {
    run_here(runner, cases).await?;

    let mut same = Vec::new();
    let mut groups: IndexMap<_, Vec<Comparison>> = IndexMap::new();
    for case in &*cases {
        let comparison = Comparison::of(case).context("only a recorded cell can be explained")?;
        let there = comparison.there.finding.as_deref();
        let here = comparison.here.finding.as_deref();

        if same_ending(there, here) && !comparison.was_flaky() {
            same.push(comparison);
        } else {
            groups
                .entry(comparison.group())
                .or_default()
                .push(comparison);
        }
    }

    let mut reports = Vec::new();
    for mut group in groups.into_values() {
        // The quickest cell stands for its group, and its answer is then checked on the others.
        group.sort_by(|one, other| other.seconds().total_cmp(&one.seconds()));
        while let Some(first) = group.pop() {
            let explanation = explain_one(runner, &first, &mut group, options).await?;
            reports.push(report(first.case.report.clone(), explanation));
        }
    }
    if !same.is_empty() {
        // These cells may have ended in many ways, so the report names none.
        reports.push(report(CaseReport::default(), answer::same_here(&same)));
    }

    reports.sort_by_key(|report| report.explanation.as_ref().map(|found| found.status));
    Ok(reports)
}

async fn run_here(runner: &Runner, cases: &mut [Case]) -> Result<()> {
    runner.say(format!("running {} here", count(cases.len(), "cell")));
    let run = async |case: &mut Case| {
        case.attempt = Some(runner.attempt(&case.cell).await?);
        anyhow::Ok(())
    };
    let attempts = futures::stream::iter(cases).map(&run);
    attempts.buffered(runner.jobs).try_collect().await
}

/// Explains one cell, and takes out of `others` the cells that the explanation covers too.
async fn explain_one<'a>(
    runner: &Runner,
    first: &Comparison<'a>,
    others: &mut Vec<Comparison<'a>>,
    options: &ExplainOptions,
) -> Result<Explanation> {
    if first.was_flaky() {
        let mut explanation = answer::flaky_there(first);
        explanation
            .cells
            .extend(others.drain(..).map(|other| other.id()));
        return Ok(explanation);
    }

    let differences = differences::gather(runner, first, options).await;
    runner.say(format!(
        "{}: {} there, {} here; trying {}",
        first.id(),
        first.there.outcome,
        first.here.outcome,
        count(differences.factors.len(), "difference")
    ));

    let trial = async |set: &[usize]| first.trial(runner, &differences, set).await;
    let found = search::search(differences.factors.len(), first.rechecks(), trial).await?;
    let mut explanation = answer::of_search(first, &differences, &found, options);

    let covers = async |other: &Comparison<'a>| match &found.end {
        End::Proven { causes, .. } => other.is_proven_by(runner, &differences, causes).await,
        End::NotReproduced => {
            other
                .is_unmoved_by(runner, &differences, &found.ruled_out)
                .await
        }
        End::FlakyHere { .. } | End::FlakyAnswer { .. } => Ok(false),
    };
    let candidates = std::mem::take(others);
    let checks = futures::stream::iter(&candidates).map(&covers);
    let covered: Vec<bool> = checks.buffered(runner.jobs).try_collect().await?;

    for (other, is_covered) in candidates.into_iter().zip_eq(covered) {
        if is_covered {
            explanation.cells.push(other.id());
        } else {
            others.push(other);
        }
    }
    explanation.cells.sort();
    Ok(explanation)
}

fn report(mut report: CaseReport, explanation: Explanation) -> CaseReport {
    report.status = Some(match explanation.status {
        Status::Proven | Status::SameHere => CaseStatus::Reproduced,
        Status::Flaky => CaseStatus::Flaky,
        Status::NotReproduced | Status::Unknown => CaseStatus::NotReproduced,
    });
    report.set_explanation(explanation);
    report
}
