//! What `bisect` finds.

use serde::{Deserialize, Serialize};

use crate::model::{FactKind, Outcome};

/// The result of one search.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Bisection {
    pub probe: String,
    /// The cell's id, without the toolchains if those are what varies.
    pub cell: String,
    pub answer: String,
    pub boundaries: Vec<Boundary>,
    /// Every point of the axis, tested or not.
    pub versions: Vec<TestedVersion>,
    pub warnings: Vec<String>,
}

/// Two versions that end differently, with no tested version between them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Boundary {
    pub before: String,
    pub after: String,
    pub from: Outcome,
    pub to: Outcome,
    /// The versions between the two.
    #[serde(default)]
    pub untested: Vec<String>,
    #[serde(default)]
    pub cell: String,
    #[serde(default)]
    pub signatures: [Option<String>; 2],
    /// That the milder side is free of the other's failure. `None` if only the signature changes.
    pub confidence: Option<f64>,
    #[serde(default)]
    pub sentence: String,
    /// For recorded runs: what else differs between the two.
    #[serde(default)]
    pub facts: Vec<BoundaryFact>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct BoundaryFact {
    pub kind: FactKind,
    pub name: String,
    /// Before the boundary, and after it.
    pub values: Vec<Option<String>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TestedVersion {
    pub toolchain: String,
    /// Set where recorded runs were searched.
    pub run: Option<String>,
    /// `None` if it was not run.
    pub outcome: Option<Outcome>,
    pub signature: Option<String>,
    pub summary: Option<String>,
    pub attempts: usize,
    /// How many of the attempts ended in the outcome.
    pub hits: usize,
    /// Why it could not be run.
    pub untested: Option<String>,
}

impl Bisection {
    /// Whether the toolchain with this label was on the axis.
    pub fn covers(&self, label: &str) -> bool {
        self.versions
            .iter()
            .any(|version| version.toolchain == label)
    }

    pub fn tested(&self) -> impl Iterator<Item = &TestedVersion> {
        self.versions
            .iter()
            .filter(|version| version.outcome.is_some())
    }

    /// Whether the search saw this outcome, and saw no other on this toolchain. One that was made
    /// under other variables may have been about another failure.
    pub fn agrees_with(&self, label: &str, outcome: Outcome) -> bool {
        let has_it = |version: &TestedVersion| version.outcome == Some(outcome);
        let mut on_toolchain = self.tested().filter(|version| version.toolchain == label);
        self.tested().any(has_it) && on_toolchain.all(has_it)
    }
}

impl TestedVersion {
    /// What tells it from the other points: its run, or else its toolchain.
    pub fn name(&self) -> &str {
        self.run.as_ref().unwrap_or(&self.toolchain)
    }
}
