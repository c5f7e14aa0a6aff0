//! One attempt at one cell, in one private folder, and the repeats that make sure of it.

mod judge;
mod steps;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::command::{self, Values};
use super::{Engine, Outfit, Overlay, Tried, device};
use crate::plan::keys::Step;
use crate::plan::{Cell, Probe, mentions, probe, text};
use crate::record::{Attempt, Writer, blobs};
use crate::worker::Job;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// How an attempt is made.
#[derive(Clone, Copy, Default)]
pub(super) struct Manner {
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
        self.words.first().and_then(|program| program.rsplit('/').next()).unwrap_or_default()
    }
}

/// An attempt in progress.
pub(super) struct Course<'a> {
    pub engine: &'a Engine,
    pub values: Values<'a>,
    pub overlay: &'a Overlay,
    pub manner: Manner,
    pub attempt: Attempt,
    pub output: String,
    pub starved: bool,
    /// A process of it may still be alive.
    stuck: bool,
    jobs: Vec<Job>,
    timeout: Duration,
}

impl Engine {
    /// Runs the cell once, and makes sure of what it saw.
    pub async fn attempt(&self, cell: &Cell, overlay: &Overlay) -> Result<Tried> {
        self.attempt_with(cell, &*self.outfit(cell).await, overlay).await
    }

    pub(super) async fn attempt_with(
        &self,
        cell: &Cell,
        outfit: &Outfit,
        overlay: &Overlay,
    ) -> Result<Tried> {
        if let Some(stop) = &outfit.stop {
            let attempt = Attempt {
                no_device: stop.summary.starts_with(device::NO_DEVICE),
                ..Attempt::new(&cell.id, Some(stop.clone()))
            };
            return Ok(Tried { attempt, output: String::new(), discarded: None });
        }
        let plain = *overlay == Overlay::default()
            && cell.probe.keys.limits.is_empty()
            && command::own_environment(cell) == Default::default()
            && cell.variant.as_ref().is_none_or(|variant| variant.limits.is_empty());
        let forked = self.forks && plain && &*cell.tool == "libllvm" && outfit.used.is_some();
        let (mut tried, mut starved) =
            self.once(cell, outfit, overlay, Manner { alone: false, forked }).await?;
        // A fork inherits its parent's memory, so each distinct failure is seen in a fresh process too.
        if let Some(finding) = tried.attempt.finding.clone().filter(|_| forked && !starved)
            && (finding.weak || !self.confirmed.borrow().contains(&finding.signature))
        {
            (tried, starved) = self.once(cell, outfit, overlay, Manner::default()).await?;
            if tried.attempt.signature() == Some(&finding.signature) {
                self.confirmed.borrow_mut().insert(finding.signature);
            } else {
                tried.attempt.notes.push(format!("a forked worker ended otherwise: {}", finding.summary));
            }
        }
        if starved {
            let _all = self.slots.acquire_many(self.jobs as u32).await?;
            let (again, _) = self.once(cell, outfit, overlay, Manner { alone: true, forked: false }).await?;
            tried.attempt.discarded = true;
            tried = Tried { discarded: Some(Box::new(tried)), ..again };
            tried
                .attempt
                .notes
                .push("it timed out on a starved machine, and was tried again alone".to_owned());
        }
        self.blame_toolchain(cell, outfit, overlay, &mut tried.attempt).await;
        Ok(tried)
    }

    /// The attempt, and whether it timed out for want of a processor.
    pub(super) async fn once(
        &self,
        cell: &Cell,
        outfit: &Outfit,
        overlay: &Overlay,
        manner: Manner,
    ) -> Result<(Tried, bool)> {
        let workers = &self.toolchains.workers;
        let scratch = workers.folders.working()?;
        let cleaned = cell
            .probe
            .needs_cleaning
            .then(|| clean_copy(&cell.probe, &scratch.0.join(".source")))
            .transpose()?;
        let typed = [probe::typed_words(&cell.probe.keys), variant_words(cell)].concat();
        let links = if typed.is_empty() {
            Vec::new()
        } else {
            mentions::links(&typed, &[&cell.probe.root, &cell.probe.folder()])
        };
        let is_written = |name: &String| {
            cell.probe.keys.run.iter().any(|step| step.stdout.iter().chain(&step.stderr).contains(name))
        };
        let links = links
            .into_iter()
            .filter(|(name, _)| !name.starts_with("out.") && name != "out" && !is_written(name))
            .unique_by(|link| link.0.clone());
        let links = links
            .filter(|(name, target)| std::os::unix::fs::symlink(target, scratch.0.join(name)).is_ok())
            .collect_vec();

        let variant = cell.variant.as_deref();
        let timeout = variant
            .and_then(|variant| variant.timeout)
            .or(cell.probe.keys.timeout)
            .or(self.toolchains.families[&cell.toolchain.family].timeout);
        let mut course = Course {
            engine: self,
            values: Values {
                cell,
                outfit,
                probe: cleaned.as_ref().unwrap_or(&cell.probe),
                scratch: &scratch.0,
                program: &workers.program,
            },
            overlay,
            manner,
            attempt: Attempt { notes: cell.probe.notes.clone(), ..Attempt::new(&cell.id, None) },
            output: String::new(),
            starved: false,
            stuck: false,
            jobs: Vec::new(),
            timeout: timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0),
        };
        course.run().await?;
        let Course { mut attempt, output, starved, stuck, jobs, .. } = course;
        let mut shell = command::shell(&jobs.iter().collect_vec(), &links, &scratch.0, outfit);
        if let Some(cleaned) = &cleaned {
            let copy =
                cleaned.path().display().to_string().replace(&format!("{}/", scratch.0.display()), "./");
            shell =
                shell.replace(&command::quote(&copy), &command::quote(&cell.probe.path().to_string_lossy()));
        }
        attempt.command = self.mask.text(&shell).into_owned();
        attempt.notes = attempt.notes.into_iter().unique().collect();
        if stuck {
            attempt.notes.push("a process survived SIGKILL; it may be stuck in a driver".to_owned());
        } else {
            workers.folders.recycle(scratch);
        }
        [attempt.seconds, attempt.cpu_seconds] =
            [attempt.seconds, attempt.cpu_seconds].map(|seconds| (seconds * 1e4).round() / 1e4);
        Ok((Tried { attempt, output, discarded: None }, starved))
    }
}

fn variant_words(cell: &Cell) -> Vec<String> {
    cell.variant
        .iter()
        .flat_map(|variant| variant.flags.0.iter().chain(variant.env.set.values().flatten()))
        .cloned()
        .collect()
}

/// The probe with its files copied, itself without a byte order mark and with Unix line ends.
fn clean_copy(probe: &Probe, folder: &Path) -> Result<Probe> {
    blobs::lay_out(probe, folder, |index| {
        let bytes = Writer::from_disk(probe, &probe.files[index])?;
        Ok(if index == 0 { text::for_compiler(&bytes).into_owned() } else { bytes })
    })
}
