//! Finding where a cell's outcome changes along an ordered list of changes, such as versions.

mod axis;
pub mod commit;
mod progress;
mod rate;
mod result;
pub mod runs;
mod sample;
mod search;
mod summary;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use itertools::Itertools;

use super::reproduce::note_recorded_failure;
use super::{Case, CaseReport};
use crate::base::text::count;
use crate::model::{Cell, Finding, Outcome};
use crate::runner::{Runner, Setup};
use progress::SavedProgress;
use sample::Sample;
use search::Search;

pub use axis::{Axis, Varied};
pub use rate::Rate;
pub use result::{Bisection, Boundary, TestedVersion};

/// How hard to look for a failure that does not show every time.
#[derive(Clone, Copy)]
pub struct Effort {
    /// Look at each series in the range, even when the ends differ.
    pub every: bool,
    /// How sure to be, between 0 and 1, before a version counts as free of a failure.
    pub confidence: f64,
    /// The fewest attempts at a version that passes.
    pub least_attempts: usize,
    /// The most attempts at any version.
    pub most_attempts: usize,
    /// Forget what an interrupted search has seen.
    pub fresh: bool,
}

impl Default for Effort {
    fn default() -> Self {
        Self {
            every: false,
            confidence: 0.99,
            least_attempts: 1,
            most_attempts: 200,
            fresh: false,
        }
    }
}

impl Effort {
    fn search(&self, series: Vec<usize>) -> Search {
        Search {
            series,
            every: self.every,
            confidence: self.confidence,
            least: self.least_attempts,
            most: self.most_attempts,
        }
    }
}

/// Makes one search over the versions for each case that differs from the others in more than that.
pub async fn bisect_versions(
    runner: &Runner,
    cases: Vec<Case>,
    varied: &Varied,
    effort: Effort,
) -> Result<Vec<CaseReport>> {
    let mut cases = varied.distinct_cases(cases);
    for case in &mut cases {
        let axis = Axis::of_versions(&runner.toolchains, varied, &case.cell).await?;
        runner.say(format!(
            "bisecting {} over {} versions: {}",
            case.cell.id_without_toolchains(),
            axis.points.len(),
            varied.specs.iter().join(", ")
        ));
        bisect(runner, case, &axis, effort).await?;
    }

    let bisections = cases.iter().flat_map(|case| &case.report.bisection);
    let mut tested = bisections.flat_map(Bisection::tested);
    if tested.all(|version| version.outcome == Some(Outcome::Pass)) {
        note_recorded_failure(runner, &cases[0]);
    }
    Ok(cases.iter().map(|case| case.report.clone()).collect())
}

/// Searches the axis, and adds the boundaries to the case. An interrupted search goes on where it
/// was.
pub async fn bisect(runner: &Runner, case: &mut Case, axis: &Axis, effort: Effort) -> Result<()> {
    let cells = axis.cells(&case.cell);
    let mut progress = SavedProgress::open(runner.store(), &cells, effort.fresh);
    let mut history = initial_history(runner, axis, &cells, &progress).await;

    let search = effort.search(axis.points.iter().map(|point| point.series).collect());
    let mut labels_by_note: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    let mut last_repeated = None;
    while let Some(index) = search.next(&history) {
        let cell = &cells[index];
        let label = &axis.points[index].label.toolchain;
        let is_first = history[index].ends.is_empty();
        if !is_first && last_repeated != Some(index) {
            runner.say(format!("{label}: repeating it, to be sure"));
            last_repeated = Some(index);
        }

        let ran = runner.attempt(cell).await?;
        history[index].add(&ran.attempt);
        progress.save(
            cell,
            &history[index],
            &*runner.setup(cell).await,
            &axis.family,
        );
        for note in ran.attempt.notes.clone() {
            labels_by_note.entry(note).or_default().insert(label);
        }

        if is_first {
            let ending = match &history[index].obstacle {
                Some(reason) => format!("untested: {reason}"),
                None => ran.attempt.outcome.to_string(),
            };
            let left = count(search.steps_left(&history), "step");
            runner.say(format!("{label}: {ending} (about {left} left)"));
        }
    }

    let mut labels = Vec::new();
    for (point, cell) in axis.points.iter().zip(&cells) {
        let mut label = point.label.clone();
        label.assertions = progress.has_assertions(cell);
        labels.push(label);
    }
    progress.discard();

    let name = case.cell.id_without_toolchains();
    let mut bisection =
        summary::summarise(&case.cell.probe.name, name, &axis.family, &labels, &history);
    for (note, labels) in labels_by_note {
        bisection
            .warnings
            .push(format!("{note} (on {})", labels.iter().join(", ")));
    }
    case.report.set_bisection(bisection);
    case.save(runner.store());
    Ok(())
}

/// What an interrupted search had seen of each point, and the obstacles that are known in advance.
async fn initial_history(
    runner: &Runner,
    axis: &Axis,
    cells: &[Cell],
    progress: &SavedProgress<'_>,
) -> Vec<Sample> {
    let mut history = Vec::new();
    for (point, cell) in axis.points.iter().zip(cells) {
        let mut sample = progress.sample(runner, cell).await.unwrap_or_default();
        sample.obstacle.clone_from(&point.obstacle);
        history.push(sample);
    }

    let tested = history.iter().filter(|sample| sample.is_tested()).count();
    if tested > 0 {
        let versions = count(tested, "version");
        runner.say(format!(
            "resuming, with {versions} already tested; --fresh starts over"
        ));
    }
    history
}

/// Whether only a build with assertions reports this failure.
fn is_assertion(finding: &Finding) -> bool {
    matches!(finding.rule.as_deref(), Some("assertion" | "unreachable"))
}

/// Whether the family's build has assertions, if it says.
fn has_assertions(setup: &Setup, family: &str) -> Option<bool> {
    setup
        .facts
        .iter()
        .find_map(|line| line.facts.has_assertions(family))
}
