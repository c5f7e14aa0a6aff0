//! The `expect:` key: how a probe should end.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ExpectedStatus, Step};
use crate::base::{UserError, is_default};
use crate::model::verdict::ExpectedOutcome;

#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Expect {
    pub outcome: Vec<ExpectedOutcome>,
    /// Text that the output must hold.
    pub message: Option<String>,
    /// The step that must fail, counted from 1. The `checks` steps after it still run.
    pub step: Option<u32>,
    /// How the failing process must end.
    pub status: Option<ExpectedStatus>,
}

impl Expect {
    pub fn of(outcome: impl Into<Vec<ExpectedOutcome>>) -> Self {
        Self {
            outcome: outcome.into(),
            message: None,
            step: None,
            status: None,
        }
    }

    /// `steps` is empty if the probe runs its tool's own steps, whose number is not known yet.
    pub(super) fn validate(&self, steps: &[Step]) -> Result<(), UserError> {
        if self.outcome.is_empty() {
            return Err(UserError::new("`expect` names no outcome").about("expect"));
        }

        if let Some(step) = self.step {
            let is_past_the_end = !steps.is_empty() && step as usize > steps.len();
            if step == 0 || is_past_the_end {
                let message = format!("there is no step {step}; steps are counted from 1");
                return Err(UserError::new(message).about("step"));
            }
        }
        Ok(())
    }
}
