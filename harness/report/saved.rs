//! What `explain --json` and `bisect --json` printed, read back for a report.

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::Outcome;

#[derive(Default, Serialize)]
pub struct Saved {
    pub explanations: Vec<Explanation>,
    pub bisections: Vec<Bisection>,
}

#[derive(Deserialize, Serialize)]
pub struct Explanation {
    #[serde(default)]
    pub cells: Vec<String>,
    pub status: String,
    #[serde(default)]
    pub causes: Vec<Fact>,
    #[serde(default)]
    pub suspects: Vec<Fact>,
    #[serde(default, deserialize_with = "number_of")]
    pub experiments: Option<usize>,
    pub answer: Option<String>,
    pub command: Option<String>,
}

#[derive(Deserialize, Serialize)]
pub struct Fact {
    pub kind: String,
    pub name: String,
    pub reason: Option<String>,
}

#[derive(Deserialize, Serialize)]
pub struct Bisection {
    pub probe: Option<String>,
    pub cell: Option<String>,
    #[serde(default)]
    pub warnings: Vec<String>,
    pub answer: Option<String>,
    pub boundaries: Vec<Boundary>,
    #[serde(default, deserialize_with = "number_of")]
    pub tested: Option<usize>,
    #[serde(default)]
    pub versions: Vec<Version>,
}

#[derive(Deserialize, Serialize)]
pub struct Boundary {
    pub before: String,
    pub after: String,
    pub from: Outcome,
    pub to: Outcome,
    #[serde(default, deserialize_with = "number_of")]
    pub untested: Option<usize>,
}

#[derive(Default, Deserialize, Serialize)]
pub struct Version {
    pub toolchain: String,
    /// Where recorded runs were searched, not versions.
    pub run: Option<String>,
    pub signature: Option<String>,
    /// It is the later side of a boundary.
    #[serde(skip_deserializing)]
    pub boundary: bool,
    /// None where it was not run.
    pub outcome: Option<Outcome>,
}

/// A report needs only how many there are, whether the document counts them or lists them.
fn number_of<'d, D: serde::Deserializer<'d>>(from: D) -> Result<Option<usize>, D::Error> {
    let value = Value::deserialize(from)?;
    Ok(value
        .as_array()
        .map(Vec::len)
        .or(value.as_u64().map(|number| number as usize)))
}

impl Saved {
    pub fn of(documents: &[Value]) -> Result<Self> {
        let mut saved = Self::default();
        for document in documents {
            if let Some(explanations) = document.get("explanations") {
                saved.explanations.extend(
                    Vec::deserialize(explanations).context("its explanations are damaged")?,
                );
            } else if document.get("boundaries").is_some() {
                // Several targets make several searches, each with versions of its own.
                let searches = document["searches"]
                    .as_array()
                    .filter(|searches| searches.len() > 1);
                for search in searches.map_or(std::slice::from_ref(document), Vec::as_slice) {
                    let bisection =
                        Bisection::deserialize(search).context("its bisection is damaged")?;
                    saved.bisections.push(bisection.with_versions().marked());
                }
            } else if let Some(error) = document.get("error").and_then(Value::as_str) {
                bail!("the command that wrote it failed: {error}");
            } else {
                bail!("it is not what `explain --json` or `bisect --json` prints");
            }
        }
        saved
            .explanations
            .sort_by_key(|one| (one.status != "proven", one.status == "same-here"));
        Ok(saved)
    }
}

impl Bisection {
    /// A document with no list of versions still names those on each side of a boundary.
    fn with_versions(mut self) -> Self {
        if self.versions.is_empty() {
            let sides = self
                .boundaries
                .iter()
                .flat_map(|one| [(&one.before, one.from), (&one.after, one.to)]);
            self.versions = sides
                .map(|(toolchain, outcome)| Version {
                    toolchain: toolchain.clone(),
                    outcome: Some(outcome),
                    ..Version::default()
                })
                .collect();
            self.versions
                .dedup_by(|one, other| one.toolchain == other.toolchain);
        }
        self
    }

    fn marked(mut self) -> Self {
        let mut tested: Vec<_> = self
            .versions
            .iter_mut()
            .filter(|version| version.outcome.is_some_and(Outcome::is_tested))
            .collect();
        for at in 1..tested.len() {
            let (earlier, later) = (&tested[at - 1], &tested[at]);
            let differs =
                (earlier.outcome, &earlier.signature) != (later.outcome, &later.signature);
            let ends = |one: &Boundary| {
                one.after == later.toolchain && (differs || one.before != one.after)
            };
            tested[at].boundary = self.boundaries.iter().any(ends);
        }
        self
    }
}
