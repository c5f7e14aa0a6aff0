//! A recipe's `code` step, which compiles the device code alone where `run` compiles more.
//!
//! `nvcc -c` finds every failure, but writes no cubin, and words a failure of the device code in
//! another way than `nvcc -cubin`. Most cells pass and launch nothing, so they need only the first.

use anyhow::Result;

use super::RunningAttempt;
use super::steps::{Action, Flow};
use crate::model::Outcome;
use crate::worker::End;

impl RunningAttempt<'_> {
    /// Runs the `code` step if it is needed after the recipe's command, which ended with `flow`.
    pub(super) async fn compile_code_alone(&mut self, flow: Flow) -> Result<Flow> {
        let config = &self.values.cell.probe.config;
        let recipe = self.values.setup.recipe.as_ref();
        let step = recipe.and_then(|recipe| recipe.code.as_ref());
        let is_needed = flow == Flow::Decided || config.launch.is_some();
        let Some(step) = step.filter(|_| is_needed && !config.device) else {
            return Ok(flow);
        };

        let action = Action {
            words: self.values.words(step, false),
            step,
            is_first: true,
            on_device: false,
        };
        if flow == Flow::Decided {
            self.prefer_failure_of(&action).await?;
            return Ok(flow);
        }
        // It prints the same warnings again.
        self.output.clear();
        self.perform(&action).await
    }

    /// If the device code fails by itself too, that becomes the attempt's failure and its command.
    async fn prefer_failure_of(&mut self, action: &Action<'_>) -> Result<()> {
        let has_ended_by_itself = self.attempt.status().is_some();
        let Ok(mut job) = self.job(action) else {
            return Ok(());
        };
        if !has_ended_by_itself {
            return Ok(());
        }

        job.timeout = self.timeout;
        let mut ended = self.start(&job).await?;
        if ended.succeeded() || !matches!(ended.end, End::Exit(_) | End::Signal(_)) {
            return Ok(());
        }
        self.hide_scratch(&mut ended);

        let whole = self.attempt.clone();
        let whole_output = std::mem::take(&mut self.output);
        self.attempt.set_finding(None);
        self.record_step(action, &job, &ended);

        // The step may refuse flags that the whole command takes, and that must not hide a crash.
        if self.attempt.outcome == Outcome::Rejected && whole.outcome != Outcome::Rejected {
            self.attempt = whole;
            self.output = whole_output;
        } else {
            self.jobs = vec![job];
        }
        Ok(())
    }
}
