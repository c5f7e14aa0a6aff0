//! The cases that an earlier command printed with `--json`, read back for a report.

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::text::count;
use crate::compare::overview::Few;
use crate::diagnose::CaseReport;
use crate::diagnose::bisect::{Bisection, TestedVersion};
use crate::diagnose::explain::{Explanation, Status};
use crate::model::Outcome;
use crate::report::markdown::{code, fenced, inline};

/// What a report shows of the saved cases.
#[derive(Default, Serialize)]
pub struct Saved {
    /// Proofs first, and cells that needed no explanation last.
    pub explanations: Vec<Explanation>,
    pub bisections: Vec<ShownBisection>,
}

#[derive(Serialize)]
pub struct ShownBisection {
    #[serde(flatten)]
    pub bisection: Bisection,
    pub tested: usize,
    /// The indices of the versions that are the later side of a boundary.
    pub marked: Vec<usize>,
}

impl Saved {
    pub fn of(documents: &[Value]) -> Result<Self> {
        let mut saved = Self::default();
        for document in documents {
            for case in cases_in(document)? {
                saved.explanations.extend(case.explanation);
                saved
                    .bisections
                    .extend(case.bisection.map(ShownBisection::new));
            }
        }

        saved.explanations.sort_by_key(|explanation| {
            (
                explanation.status != Status::Proven,
                explanation.status == Status::SameHere,
            )
        });
        Ok(saved)
    }
}

fn cases_in(document: &Value) -> Result<Vec<CaseReport>> {
    if let Some(cases) = document.get("cases") {
        return Vec::deserialize(cases).context("its cases are damaged");
    }
    if let Some(error) = document["error"].as_str() {
        bail!("the command that wrote it failed: {error}");
    }

    // Version 0.1.0 printed the results of its stages without their cases.
    let mut cases = Vec::new();
    if let Some(explanations) = document.get("explanations") {
        for explanation in Vec::deserialize(explanations).context("its explanations are damaged")? {
            cases.push(CaseReport {
                explanation: Some(explanation),
                ..CaseReport::default()
            });
        }
    } else if document.get("boundaries").is_some() {
        let searches = document["searches"].as_array();
        for search in searches.map_or(std::slice::from_ref(document), Vec::as_slice) {
            let bisection = Bisection::deserialize(search).context("its bisection is damaged")?;
            cases.push(CaseReport {
                bisection: Some(bisection),
                ..CaseReport::default()
            });
        }
    } else {
        bail!("it is not what `explain --json` or `bisect --json` prints");
    }
    Ok(cases)
}

impl ShownBisection {
    fn new(mut bisection: Bisection) -> Self {
        if bisection.versions.is_empty() {
            bisection.versions = sides_of_boundaries(&bisection);
        }

        let tested = bisection
            .versions
            .iter()
            .positions(|version| version.outcome.is_some());
        let tested = tested.collect_vec();
        let mut marked = Vec::new();
        let mut boundaries = bisection.boundaries.iter().peekable();
        for (&before, &after) in tested.iter().tuple_windows() {
            let [before, later] = [before, after].map(|index| &bisection.versions[index]);
            let found = boundaries.next_if(|boundary| {
                boundary.before == before.toolchain && boundary.after == later.toolchain
            });
            if found.is_some() {
                marked.push(after);
            }
        }

        Self {
            tested: tested.len(),
            marked,
            bisection,
        }
    }
}

/// A document with no list of versions still names those on each side of its boundaries.
fn sides_of_boundaries(bisection: &Bisection) -> Vec<TestedVersion> {
    let version = |toolchain: &str, outcome: Outcome| TestedVersion {
        toolchain: toolchain.to_owned(),
        outcome: Some(outcome),
        ..TestedVersion::default()
    };

    let mut versions = Vec::new();
    for boundary in &bisection.boundaries {
        versions.push(version(&boundary.before, boundary.from));
        versions.push(version(&boundary.after, boundary.to));
    }
    versions.dedup_by(|one, other| one.toolchain == other.toolchain);
    versions
}

/// The verdicts of `explain` and the boundaries of `bisect` as Markdown, to follow the first
/// screen.
pub fn markdown(saved: &Saved, limit: usize) -> String {
    const LEFT_OUT: &str = "Some saved results are left out, for want of room.\n";

    let explanations = saved.explanations.iter().map(explanation_markdown);
    let bisections = saved
        .bisections
        .iter()
        .map(|shown| bisection_markdown(&shown.bisection));

    let mut text = String::new();
    let mut is_whole = true;
    for section in explanations.chain(bisections) {
        if text.len() + section.len() + LEFT_OUT.len() <= limit {
            text += &section;
        } else {
            is_whole = false;
        }
    }
    if !is_whole {
        text += LEFT_OUT;
    }
    text
}

fn explanation_markdown(explanation: &Explanation) -> String {
    let mut text = format!("### Explained: {}\n\n", explanation.status);
    if !explanation.answer.is_empty() {
        text += &format!("{}\n", fenced(&explanation.answer));
    }
    for cause in &explanation.causes {
        text += &format!("- Cause: {} {}\n", cause.kind, code(&cause.name));
    }
    for suspect in &explanation.suspects {
        text += &format!(
            "- Suspect: {} {}\n",
            suspect.fact.kind,
            code(&suspect.fact.name)
        );
    }
    text + &format!("- Cells: {}\n\n", Few::of(&explanation.cells).join(code))
}

fn bisection_markdown(bisection: &Bisection) -> String {
    let name = [&bisection.cell, &bisection.probe]
        .into_iter()
        .find(|name| !name.is_empty());
    let name = name.map(|name| code(name)).unwrap_or_default();
    let mut text = format!("### Bisected {name}\n\n");

    for boundary in &bisection.boundaries {
        let before = code(&boundary.before);
        let after = code(&boundary.after);
        text += &format!(
            "- **{}** on {before}, **{}** on {after}",
            boundary.from, boundary.to
        );
        if !boundary.untested.is_empty() {
            text += &format!(
                ", with {} untested between",
                count(boundary.untested.len(), "version")
            );
        }
        text.push('\n');
    }
    for warning in &bisection.warnings {
        text += &format!("- Warning: {}\n", inline(warning));
    }

    if bisection.boundaries.is_empty() {
        text += "No boundary was found.\n";
    }
    text + "\n"
}
