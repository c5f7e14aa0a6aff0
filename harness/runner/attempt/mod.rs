//! One attempt at one cell, in one private folder, and the repeats that make sure of it.

mod copy;
mod judge;
mod steps;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::Transcript;
use super::command::{self, Placeholders};
use super::{AttemptWithOutput, Runner, Setup, device, own_environment};
use crate::base::is_default;
use crate::base::quote;
use crate::model::{Attempt, Cell, Probe, Step};
use crate::plan::mentions;
use crate::worker::Job;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// How an attempt is made.
#[derive(Clone, Copy, Default)]
pub(super) struct LaunchMode {
    /// It holds every slot, and so need not wait for one.
    pub alone: bool,
    pub forked: bool,
}

/// A step with its words filled in.
pub(super) struct Action<'a> {
    pub words: Vec<String>,
    pub step: &'a Step,
    pub on_device: bool,
}

impl Action<'_> {
    fn name(&self) -> &str {
        self.words
            .first()
            .and_then(|program| program.rsplit('/').next())
            .unwrap_or_default()
    }
}

/// An attempt in progress.
pub(super) struct RunningAttempt<'a> {
    pub runner: &'a Runner,
    pub values: Placeholders<'a>,

    pub launch_mode: LaunchMode,
    pub attempt: Attempt,
    pub output: String,
    pub starved: bool,
    pub unchecked: bool,
    /// A process of it may still be alive.
    stuck: bool,
    jobs: Vec<Job>,
    timeout: Duration,
}

impl Runner {
    /// Runs the cell once, and makes sure of what it saw.
    pub async fn attempt(&self, cell: &Cell) -> Result<AttemptWithOutput> {
        self.attempt_with(cell, &*self.setup(cell).await).await
    }

    pub(super) async fn attempt_with(
        &self,
        cell: &Cell,
        setup: &Setup,
    ) -> Result<AttemptWithOutput> {
        if let Some(stop) = &setup.stop {
            let attempt = Attempt {
                no_device: stop.summary.starts_with(device::NO_DEVICE),
                ..Attempt::new(&cell.id, Some(stop.clone()))
            };
            return Ok(AttemptWithOutput {
                attempt,
                output: String::new(),
                transcript: Transcript::default(),
                unchecked: false,
                discarded: None,
            });
        }
        // A fork holds less memory than a fresh process, and has read its variables already.
        let (keys, variant) = (&cell.probe.config, cell.variant.as_deref());
        let plain = is_default(&cell.inherited)
            && own_environment(cell) == Default::default()
            && keys.limits.is_empty()
            && keys.memory.is_none()
            && variant.is_none_or(|variant| variant.limits.is_empty() && variant.memory.is_none());
        let forked = self.forks && plain && &*cell.tool == "libllvm" && setup.recipe.is_some();
        let (mut tried, mut starved) = self
            .once(
                cell,
                setup,
                LaunchMode {
                    alone: false,
                    forked,
                },
            )
            .await?;
        // A fork inherits its parent's memory, so each distinct failure is seen in a fresh process too.
        if let Some(finding) = tried.attempt.finding.clone().filter(|_| forked && !starved)
            && (finding.weak || !self.confirmed.borrow().contains(&finding.signature))
        {
            (tried, starved) = self.once(cell, setup, LaunchMode::default()).await?;
            if tried.attempt.signature() == Some(&finding.signature) {
                self.confirmed.borrow_mut().insert(finding.signature);
            } else {
                tried.attempt.notes.push(format!(
                    "a forked worker ended otherwise: {}",
                    finding.summary
                ));
            }
        }
        if starved {
            let _all = self.slots.acquire_many(self.jobs as u32).await?;
            let (again, _) = self
                .once(
                    cell,
                    setup,
                    LaunchMode {
                        alone: true,
                        forked: false,
                    },
                )
                .await?;
            tried.attempt.discarded = true;
            tried = AttemptWithOutput {
                discarded: Some(Box::new(tried)),
                ..again
            };
            tried
                .attempt
                .notes
                .push("it timed out on a starved machine, and was tried again alone".to_owned());
        }
        self.blame_toolchain(cell, setup, &mut tried.attempt).await;
        Ok(tried)
    }

    /// The attempt, and whether it timed out for want of a processor.
    pub(super) async fn once(
        &self,
        cell: &Cell,
        setup: &Setup,

        launch_mode: LaunchMode,
    ) -> Result<(AttemptWithOutput, bool)> {
        let workers = &self.toolchains.workers;
        let scratch = workers.folders.working()?;
        let cleaned = cell
            .probe
            .needs_cleaning
            .then(|| copy::cleaned(&cell.probe, &scratch.0.join(".source")))
            .transpose()?;
        let given = cleaned.as_ref().unwrap_or(&cell.probe);
        let links = link(cell, cleaned.as_ref(), &scratch.0);

        let variant = cell.variant.as_deref();
        let timeout = variant
            .and_then(|variant| variant.timeout)
            .or(cell.probe.config.timeout)
            .or(self.toolchains.families[&cell.toolchain.family].timeout);
        let mut running = RunningAttempt {
            runner: self,
            values: Placeholders {
                cell,
                setup,
                probe: given,
                scratch: &scratch.0,
                program: &workers.program,
            },

            launch_mode,
            attempt: Attempt {
                notes: cell.probe.notes.clone(),
                ..Attempt::new(&cell.id, None)
            },
            output: String::new(),
            starved: false,
            unchecked: false,
            stuck: false,
            jobs: Vec::new(),
            timeout: timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0),
        };
        running.run().await?;
        let RunningAttempt {
            mut attempt,
            output,
            starved,
            unchecked,
            stuck,
            jobs,
            ..
        } = running;
        let transcript = Transcript::new(jobs, links, &scratch.0, setup.symbolizer.as_deref());
        let mut shell = transcript.to_shell();
        if let Some(cleaned) = &cleaned {
            let copy = cleaned
                .path()
                .to_string_lossy()
                .replace(&format!("{}/", scratch.0.display()), "./");
            shell = shell.replace(&quote(&copy), &quote(&cell.probe.path().to_string_lossy()));
            shell.push_str(" # with the files saved as UTF-8, with no BOM and with Unix line ends");
        }
        attempt.command = self.mask.text(&shell).into_owned();
        attempt.notes = attempt.notes.into_iter().unique().collect();
        if stuck {
            attempt
                .notes
                .push("a process survived SIGKILL; it may be stuck in a driver".to_owned());
        } else {
            workers.folders.recycle(scratch);
        }
        [attempt.seconds, attempt.cpu_seconds] =
            [attempt.seconds, attempt.cpu_seconds].map(|seconds| (seconds * 1e4).round() / 1e4);
        Ok((
            AttemptWithOutput {
                attempt,
                output,
                transcript,
                unchecked,
                discarded: None,
            },
            starved,
        ))
    }
}

/// Makes the cell's relative paths work in the scratch folder. Returns each link's name, and the user's own path.
fn link(cell: &Cell, cleaned: Option<&Probe>, scratch: &Path) -> Vec<(String, PathBuf)> {
    let probe = &cell.probe;
    let is_written = |name: &String| {
        let is_redirected = |step: &Step| step.stdout.iter().chain(&step.stderr).contains(name);
        name == "out" || name.starts_with("out.") || probe.config.run.iter().any(is_redirected)
    };
    let make = |(name, target): &(String, PathBuf)| {
        let copied = cleaned.and_then(|cleaned| copy::counterpart(target, probe, cleaned));
        std::os::unix::fs::symlink(copied.as_ref().unwrap_or(target), scratch.join(name)).is_ok()
    };
    let links = mentions::links(&command::typed_words(cell), &[&probe.root, &probe.folder()]);
    links
        .into_iter()
        .filter(|(name, _)| !is_written(name))
        .filter(make)
        .collect()
}
