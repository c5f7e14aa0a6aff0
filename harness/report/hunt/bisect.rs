//! The answer of a search, for people and for scripts.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::base::text::count;
use crate::diagnose::bisect::{self, Sample};
use crate::model::{FactKind, Finding, Outcome};
use crate::report::page::{Page, Tone};

/// Differing facts that the terminal shows at one boundary.
const FACTS: usize = 8;

/// A place on the axis: a version, a folder or a run.
#[derive(Clone, Debug, Default)]
pub struct AxisPoint {
    pub toolchain: String,
    /// What a sentence calls it.
    pub name: String,
    pub run: Option<String>,
    /// Series just before it, of which no version is to be had.
    pub missing: Vec<String>,
    pub assertions: Option<bool>,
}

/// One search.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bisected {
    pub probe: String,
    pub cell: String,
    pub answer: String,
    pub boundaries: Vec<Boundary>,
    pub versions: Vec<Version>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Boundary {
    pub before: String,
    pub after: String,
    pub from: Outcome,
    pub to: Outcome,
    pub untested: Vec<String>,
    pub cell: String,
    pub signatures: [Option<String>; 2],
    /// That the milder side is free of the other's failure; none where only the signature changes.
    pub confidence: Option<f64>,
    pub sentence: String,
    /// For recorded runs: what else differs between the two.
    pub facts: Vec<Fact>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Fact {
    pub kind: FactKind,
    pub name: String,
    pub values: Vec<Option<String>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Version {
    pub toolchain: String,
    pub run: Option<String>,
    /// None where it was not run.
    pub outcome: Option<Outcome>,
    pub signature: Option<String>,
    pub summary: Option<String>,
    /// Attempts in all, and those that ended in the outcome.
    pub attempts: usize,
    pub hits: usize,
    /// Why it could not be run.
    pub untested: Option<String>,
}

/// A failure that only a build with assertions reports.
pub fn is_assertion(finding: &Finding) -> bool {
    matches!(finding.rule.as_deref(), Some("assertion" | "unreachable"))
}

impl Bisected {
    /// `family` is empty where the stations' names say all.
    pub fn new(
        probe: &str,
        cell: String,
        family: &str,
        stations: Vec<AxisPoint>,
        history: &[Sample],
    ) -> Self {
        let line = Bisection {
            family,
            stations: &stations,
            history,
        };
        let boundaries = bisect::boundaries(history)
            .into_iter()
            .filter_map(|found| line.boundary(&cell, found))
            .collect_vec();
        let answer = match &boundaries[..] {
            [] => line.no_change(),
            all => all
                .iter()
                .map(|boundary| &boundary.sentence)
                .join(". Then "),
        };
        let answer = if family.is_empty() {
            format!("{answer}.")
        } else {
            format!("{family}: {answer}.")
        };
        let version = |(station, sample): (&AxisPoint, &Sample)| Version {
            toolchain: station.toolchain.clone(),
            run: station.run.clone(),
            outcome: sample.outcome(),
            signature: sample.finding().map(|finding| finding.signature.clone()),
            summary: sample.finding().map(|finding| finding.summary.clone()),
            attempts: sample.ends.len(),
            hits: sample.hits(),
            untested: sample.obstacle.clone().filter(|_| sample.ends.is_empty()),
        };
        let versions = stations.iter().zip(history).map(version).collect();
        Self {
            probe: probe.to_owned(),
            cell,
            answer,
            boundaries,
            versions,
            warnings: line.warnings(),
        }
    }
}

struct Bisection<'a> {
    family: &'a str,
    stations: &'a [AxisPoint],
    history: &'a [Sample],
}

impl Bisection<'_> {
    fn names(&self, wanted: impl Fn(&AxisPoint, &Sample) -> bool) -> Vec<&str> {
        let all = self.stations.iter().zip(self.history);
        all.filter(|(station, sample)| wanted(station, sample))
            .map(|(station, _)| &*station.name)
            .collect()
    }

    fn boundary(&self, cell: &str, found: bisect::Boundary) -> Option<Boundary> {
        let Self {
            stations,
            history,
            family,
        } = *self;
        let (before, after) = (found.before, found.after);
        let (from, to) = (history[before].outcome()?, history[after].outcome()?);
        let change = if from == to {
            format!("{from} → another {to}")
        } else {
            format!("{from} → {to}")
        };
        let mut clauses = vec![format!(
            "{change} after {}, by {}",
            stations[before].name, stations[after].name
        )];
        let skipped = &stations[before + 1..after];
        let missing = stations[before + 1..=after]
            .iter()
            .flat_map(|station| &station.missing)
            .collect_vec();
        if !skipped.is_empty() {
            clauses.push(format!(
                "{} untested",
                skipped.iter().map(|station| &station.name).join(", ")
            ));
        }
        if !missing.is_empty() {
            clauses.push(format!("no {} to be had", missing.iter().join(" or ")));
        }
        let confidence = found
            .confidence(history)
            .map(|sure| (sure * 1000.0).floor() / 1000.0);
        if let Some((bad, good)) = found
            .sides(history)
            .filter(|_| history.iter().any(Sample::is_flaky))
        {
            clauses.push(format!(
                "flaky: {} of {} on {} and none of {} on {}, {:.1}% confidence",
                history[bad].hits(),
                count(history[bad].ends.len(), "attempt"),
                stations[bad].name,
                history[good].ends.len(),
                stations[good].name,
                confidence? * 100.0
            ));
        }
        let untested = skipped.iter().map(|station| station.toolchain.clone());
        Some(Boundary {
            before: stations[before].toolchain.clone(),
            after: stations[after].toolchain.clone(),
            from,
            to,
            untested: untested
                .chain(missing.iter().map(|series| format!("{family}@{series}")))
                .collect(),
            cell: cell.to_owned(),
            signatures: [before, after]
                .map(|side| Some(history[side].finding()?.signature.clone())),
            confidence,
            sentence: clauses.join("; "),
            facts: Vec::new(),
        })
    }

    fn no_change(&self) -> String {
        let tested = self.names(|_, sample| !sample.ends.is_empty());
        let (Some(outcome), [first, .., last]) =
            (self.history.iter().find_map(Sample::outcome), &tested[..])
        else {
            return match tested.first() {
                Some(only) => format!("no answer: only {only} could be tested"),
                None => "no answer: nothing could be tested".to_owned(),
            };
        };
        let share = format!("{} of {} tested", tested.len(), self.history.len());
        let older = if outcome == Outcome::Pass {
            ""
        } else {
            "; it never worked in this range"
        };
        format!("no change: {outcome} from {first} to {last} ({share}){older}")
    }

    fn warnings(&self) -> Vec<String> {
        let built = |with| {
            self.names(|station, sample| {
                station.assertions == Some(with) && !sample.ends.is_empty()
            })
        };
        let (with, without) = (built(true), built(false));
        let has_failed_one = self
            .history
            .iter()
            .filter_map(Sample::finding)
            .any(is_assertion);
        let mut warnings = Vec::new();
        if !without.is_empty() && (!with.is_empty() || has_failed_one) {
            let with = if with.is_empty() {
                String::new()
            } else {
                format!("on in {}, and ", with.join(", "))
            };
            warnings.push(format!(
                "the builds differ in assertions: {with}off in {}. A build without them cannot clear a failed assertion",
                without.join(", ")
            ));
        }
        let wandering = self.names(|_, sample| sample.wanders());
        if !wandering.is_empty() {
            warnings.push(format!(
                "the signature differs between attempts on {}, so only the outcome was compared there",
                wandering.join(", ")
            ));
        }
        let is_usable = |sample: &&Sample| !sample.ends.is_empty();
        let (first, last) = (
            self.history.iter().position(|own| is_usable(&own)),
            self.history.iter().rposition(|own| is_usable(&own)),
        );
        if let (Some(first), Some(last)) = (first, last) {
            let outside = self.stations[..first]
                .iter()
                .chain(&self.stations[last + 1..])
                .map(|station| &station.name)
                .join(", ");
            warnings.extend(
                (!outside.is_empty())
                    .then(|| format!("the answer does not cover the untested {outside}")),
            );
        }
        warnings
    }
}

#[derive(Serialize)]
pub struct Document<'a> {
    boundaries: Vec<&'a Boundary>,
    tested: usize,
    /// These two are of the first search that found a change.
    probe: Option<&'a str>,
    versions: &'a [Version],
    answer: String,
    warnings: Vec<&'a String>,
    /// One per target, tool or recorded cell.
    searches: &'a [Bisected],
}

const NO_CELL_CHANGES: &str = "no change: every cell ends alike in all the runs that tested it.";

impl<'a> Document<'a> {
    pub fn of(lines: &'a [Bisected]) -> Self {
        let main = lines
            .iter()
            .find(|line| !line.boundaries.is_empty())
            .or(lines.first());
        let versions = lines
            .iter()
            .flat_map(|line| &line.versions)
            .filter(|version| version.outcome.is_some());
        Self {
            boundaries: lines.iter().flat_map(|line| &line.boundaries).collect(),
            tested: versions
                .unique_by(|version| version.run.as_ref().unwrap_or(&version.toolchain))
                .count(),
            probe: main.map(|line| &*line.probe),
            versions: main.map_or(&[], |line| &line.versions),
            answer: match lines {
                [] => NO_CELL_CHANGES.to_owned(),
                [only] => only.answer.clone(),
                several => several
                    .iter()
                    .map(|line| format!("{}: {}", line.cell, line.answer))
                    .join(" "),
            },
            warnings: lines
                .iter()
                .flat_map(|line| &line.warnings)
                .unique()
                .collect(),
            searches: lines,
        }
    }
}

pub fn draw(page: &mut Page, lines: &[Bisected]) {
    if lines.is_empty() {
        page.line(Tone::Plain, NO_CELL_CHANGES);
    }
    for (index, line) in lines.iter().enumerate() {
        if index > 0 {
            page.end();
        }
        let tested = line
            .versions
            .iter()
            .filter(|version| version.outcome.is_some())
            .count();
        page.add(Tone::Strong, &line.cell).line(
            Tone::Faint,
            format!("  {tested} of {} tested", line.versions.len()),
        );
        page.table(2, &line.versions.iter().filter_map(row).collect_vec())
            .end();
        if line.boundaries.is_empty() {
            page.wrapped(Tone::Strong, 0, &line.answer);
        }
        for boundary in &line.boundaries {
            page.wrapped(Tone::Strong, 0, &boundary.sentence);
            for Fact { kind, name, values } in boundary.facts.iter().take(FACTS) {
                let values = values
                    .iter()
                    .map(|value| value.as_deref().unwrap_or("unset"))
                    .join(" → ");
                page.wrapped(Tone::Plain, 2, format!("{kind} {name}: {values}"));
            }
            if let Some(more @ 1..) = boundary.facts.len().checked_sub(FACTS) {
                page.line(
                    Tone::Faint,
                    format!(
                        "  and {}; `crossprobe diff` has them",
                        count(more, "more fact")
                    ),
                );
            }
        }
        for warning in &line.warnings {
            page.wrapped(Tone::Caution, 0, format!("warning: {warning}"));
        }
    }
}

fn row(version: &Version) -> Option<Vec<(Tone, String)>> {
    let (tone, outcome) = match version.outcome {
        None => (
            Tone::Faint,
            version.untested.as_ref().map(|_| "untested".to_owned())?,
        ),
        Some(Outcome::Pass) => (Tone::Good, "pass".to_owned()),
        Some(outcome) if version.hits < version.attempts => (
            Tone::Bad,
            format!("{outcome} {}/{}", version.hits, version.attempts),
        ),
        Some(outcome) => (Tone::Bad, outcome.to_string()),
    };
    let name = version.run.as_ref().unwrap_or(&version.toolchain).clone();
    let said = version
        .summary
        .clone()
        .or(version.untested.clone())
        .unwrap_or_default();
    Some(vec![
        (Tone::Plain, name),
        (tone, outcome),
        (Tone::Plain, said),
    ])
}
