//! From the attempts on each version to boundaries, an answer in words, and warnings.

use itertools::Itertools;

use super::sample::{Sample, Transition, tested, transitions};
use super::{Bisection, Boundary, TestedVersion, is_assertion};
use crate::base::text::count;
use crate::model::{Outcome, Toolchain};

/// How a point of the axis is named: a version, a folder or a run.
#[derive(Clone, Debug, Default)]
pub struct PointLabel {
    pub toolchain: String,
    /// What a sentence calls it.
    pub name: String,
    pub run: Option<String>,
    /// The series just before it of which no version can be had.
    pub missing: Vec<String>,
    /// Whether its build has assertions, if it says.
    pub assertions: Option<bool>,
}

impl PointLabel {
    pub fn of_toolchain(toolchain: &Toolchain) -> Self {
        let family = format!("{}@", toolchain.family);
        Self {
            toolchain: toolchain.label.clone(),
            name: toolchain.label.trim_start_matches(&family).to_owned(),
            ..Self::default()
        }
    }
}

/// `family` is empty if the labels say everything.
pub fn summarise(
    probe: &str,
    cell: String,
    family: &str,
    labels: &[PointLabel],
    history: &[Sample],
) -> Bisection {
    let points = Points {
        family,
        labels,
        history,
    };
    let found = transitions(history).into_iter();
    let boundaries = found
        .filter_map(|found| points.boundary(&cell, found))
        .collect_vec();

    let mut answer = if boundaries.is_empty() {
        points.no_change()
    } else {
        boundaries
            .iter()
            .map(|boundary| &boundary.sentence)
            .join(". Then ")
    };
    if !family.is_empty() {
        answer = format!("{family}: {answer}");
    }

    Bisection {
        probe: probe.to_owned(),
        cell,
        answer: answer + ".",
        boundaries,
        versions: labels
            .iter()
            .zip(history)
            .map(|(label, sample)| version(label, sample))
            .collect(),
        warnings: points.warnings(),
    }
}

fn version(label: &PointLabel, sample: &Sample) -> TestedVersion {
    let finding = sample.finding();
    TestedVersion {
        toolchain: label.toolchain.clone(),
        run: label.run.clone(),
        outcome: sample.outcome(),
        signature: finding.map(|finding| finding.signature.clone()),
        summary: finding.map(|finding| finding.summary.clone()),
        attempts: sample.ends.len(),
        hits: sample.hits(),
        untested: if sample.is_tested() {
            None
        } else {
            sample.obstacle.clone()
        },
    }
}

/// The points of an axis, with what was seen at each.
struct Points<'a> {
    family: &'a str,
    labels: &'a [PointLabel],
    history: &'a [Sample],
}

impl Points<'_> {
    /// The names of the tested points that meet the condition.
    fn names(&self, condition: impl Fn(usize) -> bool) -> Vec<&str> {
        let indices = tested(self.history).filter(|&index| condition(index));
        indices
            .map(|index| self.labels[index].name.as_str())
            .collect()
    }

    fn boundary(&self, cell: &str, transition: Transition) -> Option<Boundary> {
        let Transition { before, after } = transition;
        let from = self.history[before].outcome()?;
        let to = self.history[after].outcome()?;
        let skipped = &self.labels[before + 1..after];
        let later = &self.labels[before + 1..=after];
        let missing = later.iter().flat_map(|label| &label.missing).collect_vec();

        // Rounded down, so that it never claims more than was shown.
        let confidence = transition.confidence(self.history);
        let confidence = confidence.map(|chance| (chance * 1000.0).floor() / 1000.0);

        let another = if from == to { "another " } else { "" };
        let mut clauses = vec![format!(
            "{from} → {another}{to} after {}, by {}",
            self.labels[before].name, self.labels[after].name
        )];
        if !skipped.is_empty() {
            let names = skipped.iter().map(|label| &label.name).join(", ");
            clauses.push(format!("{names} untested"));
        }
        if !missing.is_empty() {
            clauses.push(format!("no {} to be had", missing.iter().join(" or ")));
        }
        clauses.extend(self.flakiness(transition, confidence));

        let mut untested = skipped
            .iter()
            .map(|label| label.toolchain.clone())
            .collect_vec();
        untested.extend(
            missing
                .iter()
                .map(|series| format!("{}@{series}", self.family)),
        );
        let signature = |index: usize| Some(self.history[index].finding()?.signature.clone());

        Some(Boundary {
            before: self.labels[before].toolchain.clone(),
            after: self.labels[after].toolchain.clone(),
            from,
            to,
            untested,
            cell: cell.to_owned(),
            signatures: [signature(before), signature(after)],
            confidence,
            sentence: clauses.join("; "),
            facts: Vec::new(),
        })
    }

    /// The evidence for a boundary, if any version was flaky.
    fn flakiness(&self, transition: Transition, confidence: Option<f64>) -> Option<String> {
        if !self.history.iter().any(Sample::is_flaky) {
            return None;
        }
        let (bad, good) = transition.bad_and_good(self.history)?;
        Some(format!(
            "flaky: {} of {} on {} and none of {} on {}, {:.1}% confidence",
            self.history[bad].hits(),
            count(self.history[bad].ends.len(), "attempt"),
            self.labels[bad].name,
            self.history[good].ends.len(),
            self.labels[good].name,
            confidence? * 100.0
        ))
    }

    fn no_change(&self) -> String {
        let tested = self.names(|_| true);
        let Some(outcome) = self.history.iter().find_map(Sample::outcome) else {
            return "no answer: nothing could be tested".to_owned();
        };
        let [first, .., last] = tested[..] else {
            return format!("no answer: only {} could be tested", tested[0]);
        };

        let share = format!("{} of {} tested", tested.len(), self.history.len());
        let mut answer = format!("no change: {outcome} from {first} to {last} ({share})");
        if outcome != Outcome::Pass {
            answer += "; it never worked in this range";
        }
        answer
    }

    fn warnings(&self) -> Vec<String> {
        let warnings = [
            self.assertions_warning(),
            self.signature_warning(),
            self.coverage_warning(),
        ];
        warnings.into_iter().flatten().collect()
    }

    fn assertions_warning(&self) -> Option<String> {
        let with = self.names(|index| self.labels[index].assertions == Some(true));
        let without = self.names(|index| self.labels[index].assertions == Some(false));
        let one_failed = self
            .history
            .iter()
            .filter_map(Sample::finding)
            .any(is_assertion);
        if without.is_empty() || (with.is_empty() && !one_failed) {
            return None;
        }

        let mut builds = format!("off in {}", without.join(", "));
        if !with.is_empty() {
            builds = format!("on in {}, and {builds}", with.join(", "));
        }
        Some(format!(
            "the builds differ in assertions: {builds}. A build without them cannot clear a failed \
             assertion"
        ))
    }

    fn signature_warning(&self) -> Option<String> {
        let varying = self.names(|index| self.history[index].has_varying_signature());
        if varying.is_empty() {
            return None;
        }
        Some(format!(
            "the signature differs between attempts on {}, so only the outcome was compared there",
            varying.join(", ")
        ))
    }

    fn coverage_warning(&self) -> Option<String> {
        let first = tested(self.history).next()?;
        let last = tested(self.history).next_back()?;
        let outside = self.labels[..first].iter().chain(&self.labels[last + 1..]);

        let names = outside.map(|label| &label.name).join(", ");
        (!names.is_empty()).then(|| format!("the answer does not cover the untested {names}"))
    }
}
