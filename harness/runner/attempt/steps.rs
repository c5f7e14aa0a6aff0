//! The order of an attempt's steps, and when to stop.

use anyhow::Result;

use super::{LaunchMode, RunningAttempt};
use crate::model::{FailedStep, Finding, Outcome, Step};
use crate::runner::command::Placeholders;
use crate::runner::{UNCHECKED, device};
use crate::worker::{Job, JobResult};

/// A step with its words filled in.
pub(super) struct Action<'a> {
    pub words: Vec<String>,
    pub step: &'a Step,
    pub is_first: bool,
    pub on_device: bool,
}

impl Action<'_> {
    pub fn program(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    /// The program without its folder.
    pub fn name(&self) -> &str {
        self.program().rsplit('/').next().unwrap_or_default()
    }

    fn as_failed_step(&self, index: usize) -> FailedStep {
        let program = if self.on_device {
            "device"
        } else {
            self.name()
        };
        FailedStep::Numbered {
            number: index as u32 + 1,
            program: program.to_owned(),
        }
    }
}

/// What a step did to the attempt.
#[derive(PartialEq)]
pub(super) enum Flow {
    Passed,
    /// It failed, and so is the step that the result names.
    Decided,
    /// It is a check whose program is missing.
    Skipped,
}

/// The steps of the probe or of its recipe, then the launch of its kernel if there is one.
fn actions<'a>(values: &Placeholders<'a>, launch: &'a Step) -> Result<Vec<Action<'a>>> {
    let config = &values.cell.probe.config;
    let recipe = values.setup.recipe.as_ref();
    let steps = match recipe {
        Some(recipe) if config.device && !recipe.main.is_empty() => &recipe.main,
        Some(recipe) => &recipe.run,
        None => &config.run,
    };
    let mut words = steps.iter().flat_map(|step| &step.run.0);
    let places_flags = recipe.is_some() || words.any(|word| word == "{flags}");
    let last_before_checks = steps.iter().rposition(|step| !step.checks);

    let mut actions = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        actions.push(Action {
            words: values.words(step, index == 0 && !places_flags),
            step,
            is_first: index == 0,
            on_device: config.device && Some(index) == last_before_checks,
        });
    }
    if let Some(words) = device::launch_words(values)? {
        actions.push(Action {
            words,
            step: launch,
            is_first: steps.is_empty(),
            on_device: true,
        });
    }
    Ok(actions)
}

impl RunningAttempt<'_> {
    pub(super) async fn run(&mut self) -> Result<()> {
        let config = &self.values.cell.probe.config;
        if let Some(folder) = &config.workdir
            && !self.working_folder.is_dir()
        {
            let reason = format!("its workdir `{folder}` is not a folder");
            self.stop(Finding::stated(Outcome::Broken, reason));
            return Ok(());
        }

        let launch = Step::default();
        let actions = actions(&self.values, &launch)?;
        let mut has_checked = false;
        for (index, action) in actions.iter().enumerate() {
            // Code is checked before it is launched, so that a machine without a GPU checks it too.
            if action.on_device && !config.device {
                self.check().await?;
                has_checked = true;
            }
            if !self.may_run(action) {
                break;
            }

            let mut flow = self.perform(action).await?;
            if action.is_first {
                flow = self.compile_code_alone(flow).await?;
            }
            if flow == Flow::Decided && actions.len() > 1 {
                self.attempt.step = Some(action.as_failed_step(index));
            }
            // The later steps would miss the file that this one should have written.
            if flow == Flow::Skipped && action.step.stdout.is_some() {
                break;
            }
        }

        if !has_checked {
            self.check().await?;
        }
        Ok(())
    }

    /// After a failure only checks run, and only if the failure was expected at that very step.
    fn may_run(&self, action: &Action) -> bool {
        if self.attempt.finding.is_none() {
            return true;
        }
        if !action.step.checks {
            return false;
        }
        let expect = self.values.cell.expectations(&[], false).expect;
        expect.step.is_some() && expect.fits(&self.attempt.observation(&self.output))
    }

    pub(super) async fn perform(&mut self, action: &Action<'_>) -> Result<Flow> {
        let mut job = match self.job(action) {
            Ok(job) => job,
            Err(obstacle) if action.step.checks => {
                let note = format!("{UNCHECKED}: {}", obstacle.summary);
                self.attempt.notes.push(note);
                self.unchecked = true;
                return Ok(Flow::Skipped);
            }
            Err(obstacle) => {
                self.stop(*obstacle);
                return Ok(Flow::Decided);
            }
        };

        let ended = if action.on_device {
            self.start_on_device(&mut job).await?
        } else {
            Some(self.start(&job).await?)
        };
        let Some(mut ended) = ended else {
            return Ok(Flow::Decided);
        };

        self.hide_scratch(&mut ended);
        let flow = self.record_step(action, &job, &ended);
        self.jobs.push(job);
        Ok(flow)
    }

    /// Scratch folders differ from one attempt to the next, and the record should not.
    pub(super) fn hide_scratch(&self, ended: &mut JobResult) {
        let inside_scratch = format!("{}/", self.values.scratch.display());
        if ended.stderr.contains(&inside_scratch) {
            ended.stderr = ended.stderr.replace(&inside_scratch, "./");
        }
    }

    /// Runs the job as soon as a slot is free.
    pub(super) async fn start(&self, job: &Job) -> Result<JobResult> {
        let _slot = if self.launch_mode == LaunchMode::Alone {
            None
        } else {
            Some(self.runner.slots.acquire().await?)
        };
        let guarded = self.with_stand_ins(job)?;
        self.runner
            .workers()
            .run(guarded.as_ref().unwrap_or(job))
            .await
    }
}
