//! What `explain --json` and `bisect --json` printed, read back for a report.

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::outcome::Outcome;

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

#[derive(Deserialize, Serialize)]
pub struct Version {
    pub toolchain: String,
    /// None where it was not run.
    pub outcome: Option<Outcome>,
}

/// A report needs only how many there are, whether the document counts them or lists them.
fn number_of<'d, D: serde::Deserializer<'d>>(from: D) -> Result<Option<usize>, D::Error> {
    let value = Value::deserialize(from)?;
    Ok(value.as_array().map(Vec::len).or(value.as_u64().map(|number| number as usize)))
}

impl Saved {
    pub fn of(documents: &[Value]) -> Result<Self> {
        let mut saved = Self::default();
        for document in documents {
            if let Some(explanations) = document.get("explanations") {
                saved
                    .explanations
                    .extend(Vec::deserialize(explanations).context("its explanations are damaged")?);
            } else if document.get("boundaries").is_some() {
                let bisection = Bisection::deserialize(document).context("its bisection is damaged")?;
                saved.bisections.push(bisection.with_versions());
            } else if let Some(error) = document.get("error").and_then(Value::as_str) {
                bail!("the command that wrote it failed: {error}");
            } else {
                bail!("it is not what `explain --json` or `bisect --json` prints");
            }
        }
        saved.explanations.sort_by_key(|one| (one.status != "proven", one.status == "same-here"));
        Ok(saved)
    }
}

impl Bisection {
    /// A document with no list of versions still names those on each side of a boundary.
    fn with_versions(mut self) -> Self {
        if self.versions.is_empty() {
            let sides =
                self.boundaries.iter().flat_map(|one| [(&one.before, one.from), (&one.after, one.to)]);
            self.versions = sides
                .map(|(toolchain, outcome)| Version { toolchain: toolchain.clone(), outcome: Some(outcome) })
                .collect();
            self.versions.dedup_by(|one, other| one.toolchain == other.toolchain);
        }
        self
    }
}
