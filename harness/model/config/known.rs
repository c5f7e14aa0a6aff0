//! The `known:` key: bugs that are declared, and so do not fail a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::is_default;
use crate::model::verdict::{ExpectedOutcome, OutcomeMatcher};
use crate::model::{Cell, Selector, Spec, Target};

/// A declared bug: where it shows, and how.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Known {
    pub probe: Vec<String>,
    #[serde(alias = "toolchain")]
    pub on: Vec<Spec>,
    pub with: Vec<Spec>,
    pub tool: Vec<String>,
    pub target: Vec<Target>,
    pub variant: Vec<String>,
    /// Any failure, when left out.
    pub outcome: Vec<ExpectedOutcome>,
    pub message: Option<String>,
    pub signature: Option<String>,
    /// It does not show every time, so a pass is no fix.
    pub flaky: bool,
    /// A note or a link, for people.
    pub about: Option<String>,
}

impl Known {
    pub fn applies_to(&self, cell: &Cell) -> bool {
        self.selector().selects(cell)
    }

    pub fn selector(&self) -> Selector<'_> {
        Selector {
            probe: &self.probe,
            on: &self.on,
            with: &self.with,
            tool: &self.tool,
            target: &self.target,
            variant: &self.variant,
            device: None,
        }
    }

    /// Recognises the bug in an attempt.
    pub fn matcher(&self) -> OutcomeMatcher<'_> {
        OutcomeMatcher {
            outcomes: &self.outcome,
            message: self.message.as_deref(),
            signature: self.signature.as_deref(),
            step: None,
            status: None,
            flaky: self.flaky,
        }
    }
}
