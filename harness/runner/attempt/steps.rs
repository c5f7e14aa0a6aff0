//! The steps of an attempt, each in a fresh process.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::{Action, RunningAttempt};
use crate::model::FailedStep;
use crate::model::{Finding, Origin, Outcome, Step};
use crate::plan::mentions;
use crate::runner::command::{self, Placeholders};
use crate::runner::{UNCHECKED, device, own_environment};
use crate::worker::{Job, JobResult};

/// What a step did to the attempt.
#[derive(PartialEq)]
pub(super) enum Flow {
    Passed,
    /// It failed, and so is the step that the result names.
    Decided,
    /// It is a check whose program is missing.
    Skipped,
}

impl RunningAttempt<'_> {
    pub(super) async fn run(&mut self) -> Result<()> {
        let (cell, setup) = (self.values.cell, self.values.setup);
        let keys = &cell.probe.config;
        let steps = match &setup.recipe {
            Some(used) if keys.device && !used.main.is_empty() => &used.main,
            Some(used) => &used.run,
            None => &keys.run,
        };
        let has_place = setup.recipe.is_some()
            || steps
                .iter()
                .any(|step| step.run.0.iter().any(|word| word == "{flags}"));
        let last_real = steps.iter().rposition(|step| !step.checks);
        let action = |(index, step)| Action {
            words: self.values.words(step, index == 0 && !has_place),
            step,
            on_device: keys.device && Some(index) == last_real,
        };
        let mut actions = steps.iter().enumerate().map(action).collect_vec();
        let no_step = Step::default();
        actions.extend(device::launch_words(&self.values)?.map(|words| Action {
            words,
            step: &no_step,
            on_device: true,
        }));

        let mut has_checked = false;
        for (index, action) in actions.iter().enumerate() {
            // Code is checked before it is launched, so that a machine without a GPU checks it too.
            if action.on_device && !keys.device && !std::mem::replace(&mut has_checked, true) {
                self.check().await?;
            }
            // After a failure nothing runs but the checks of one that is expected at that very step.
            let is_expected = || {
                let expect = cell.expectations(&[], false).expect;
                expect.step.is_some() && expect.fits(&self.attempt.observation(&self.output))
            };
            if self.attempt.finding.is_some() && !(action.step.checks && is_expected()) {
                break;
            }
            let flow = self.perform(action, index == 0).await?;
            if flow == Flow::Decided && actions.len() > 1 {
                let name = if action.on_device {
                    "device"
                } else {
                    action.name()
                };
                self.attempt.step = Some(FailedStep::Numbered {
                    number: index as u32 + 1,
                    program: name.to_owned(),
                });
            } else if flow == Flow::Skipped && action.step.stdout.is_some() {
                break;
            }
        }
        if !has_checked {
            self.check().await?;
        }
        Ok(())
    }

    /// The job for an action, or the reason why there can be none.
    pub(super) fn job(&self, action: &Action, is_first: bool) -> Result<Job, Box<Finding>> {
        let Placeholders {
            cell,
            setup,
            scratch,
            ..
        } = self.values;
        let (keys, variant, on) = (
            &cell.probe.config,
            cell.variant.as_deref(),
            action.step.on.as_ref(),
        );
        let env = command::environment(self.runner, cell, setup, on);
        let own = own_environment(cell);
        let mut set = env.set;
        set.extend(
            command::private_environment(scratch).filter(|(name, _)| !own.set.contains_key(name)),
        );
        if cell.probe.is_script() || setup.recipe.is_none() || setup.helper.is_some() {
            let told = [
                ("TARGET", cell.target.as_ref().map(ToString::to_string)),
                ("OUT", Some(self.values.out().display().to_string())),
            ];
            set.extend(
                told.into_iter()
                    .filter(|(_, value)| value.is_some())
                    .map(|(name, value)| (format!("CROSSPROBE_{name}"), value)),
            );
        }
        let is_set = |name: &str| {
            set.get(name)
                .map_or(std::env::var_os(name).is_some(), Option::is_some)
        };
        if let Some(symbolizer) = setup
            .symbolizer
            .as_ref()
            .filter(|_| !is_set("LLVM_SYMBOLIZER_PATH"))
        {
            set.insert(
                "LLVM_SYMBOLIZER_PATH".to_owned(),
                Some(symbolizer.display().to_string()),
            );
        }
        let search = set
            .get("PATH")
            .cloned()
            .unwrap_or_else(|| std::env::var("PATH").ok());
        let file = |name: &String| {
            scratch.join(self.values.fill(&mentions::anchor(
                name,
                &[&cell.probe.root, &cell.probe.folder()],
            )))
        };
        let limits = cell
            .inherited
            .limits
            .iter()
            .chain(&keys.limits)
            .chain(variant.iter().flat_map(|variant| &variant.limits));
        if action.name() == "nvcc"
            && let path = self.values.probe.path().display().to_string()
            && let Some(c) = path.chars().find(|c| "$`\"\\".contains(*c))
            && action.words.contains(&path)
        {
            let reason = format!(
                "nvcc hands paths to a shell, so it cannot compile a file whose path holds {c}"
            );
            return Err(Finding::stated(Outcome::Broken, reason).into());
        }
        Ok(Job {
            program: self.program(action, search.as_deref())?,
            args: action.words[1..].to_vec(),
            folder: Some(scratch.to_owned()),
            env: set,
            clean: env.clean,
            limits: limits
                .map(|(resource, limit)| (*resource, *limit))
                .collect(),
            timeout: self
                .timeout
                .saturating_sub(Duration::from_secs_f64(self.attempt.seconds)),
            memory: variant
                .and_then(|variant| variant.memory)
                .or(keys.memory)
                .map(|size| size.0),
            stdin: action
                .step
                .stdin
                .as_ref()
                .or(keys.stdin.as_ref().filter(|_| is_first))
                .map(file),
            stdout: action.step.stdout.as_ref().map(file),
            stderr: action.step.stderr.as_ref().map(file),
            rules: self.runner.settings.rules.clone(),
            preload: setup
                .tool_file
                .clone()
                .filter(|_| self.launch_mode.forked && is_first),
        })
    }

    /// A toolchain's program is never taken from `PATH`: the cell would be about another compiler.
    fn program(&self, action: &Action, search: Option<&str>) -> Result<PathBuf, Box<Finding>> {
        let Placeholders {
            cell,
            setup,
            scratch,
            ..
        } = self.values;
        let (name, on) = (
            action.words.first().map_or("", String::as_str),
            action.step.on.as_ref(),
        );
        if name.contains('/') {
            return Ok(scratch.join(name));
        }
        let families = &self.runner.toolchains.families;
        let owner = cell.toolchains().find(|toolchain| {
            let is_selected =
                toolchain.origin != Origin::Host && on.is_none_or(|spec| spec.selects(toolchain));
            is_selected && families[&toolchain.family].knows(name)
        });
        match (setup.program(name, on), owner) {
            (Some(program), _) => Ok(program),
            (None, Some(owner)) => Err(Finding::stated(
                Outcome::Unsupported,
                format!("{} has no {name}", owner.label),
            )
            .into()),
            (None, None) => which::which_in(name, Some(search.unwrap_or("/usr/bin:/bin")), scratch)
                .map_err(|_| {
                    Finding::stated(
                        Outcome::Broken,
                        format!("cannot start `{name}`: it is not on PATH"),
                    )
                    .into()
                }),
        }
    }

    pub(super) async fn start(&self, job: &Job) -> Result<JobResult> {
        let _slot = if self.launch_mode.alone {
            None
        } else {
            Some(self.runner.slots.acquire().await?)
        };
        self.runner.toolchains.workers.run(job).await
    }

    async fn perform(&mut self, action: &Action<'_>, is_first: bool) -> Result<Flow> {
        let job = match self.job(action, is_first) {
            Ok(job) => job,
            Err(missing) if action.step.checks => {
                self.attempt
                    .notes
                    .push(format!("{UNCHECKED}: {}", missing.summary));
                self.unchecked = true;
                return Ok(Flow::Skipped);
            }
            Err(missing) => {
                self.attempt.classified = false;
                self.attempt.set_finding(Some(*missing));
                return Ok(Flow::Decided);
            }
        };
        let (job, mut ended) = match action.on_device {
            false => self.start(&job).await.map(|ended| (job, ended))?,
            true => match self.on_device(job).await? {
                Some(ran) => ran,
                None => return Ok(Flow::Decided),
            },
        };
        // Scratch folders differ from one attempt to the next, and the record should not.
        let inside = format!("{}/", self.values.scratch.display());
        if ended.stderr.contains(&inside) {
            ended.stderr = ended.stderr.replace(&inside, "./");
        }
        let flow = self.take(action, &job, &ended);
        self.jobs.push(job);
        Ok(flow)
    }
}
