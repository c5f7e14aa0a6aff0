//! One attempt at one cell: its steps, each in a fresh process, in one private folder.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::command::{self, Values};
use super::{Engine, Outfit, Overlay, Tried, device};
use crate::outcome::checks::{self, Evidence};
use crate::outcome::{Finding, Outcome, Status, classify};
use crate::plan::keys::Step;
use crate::plan::values::Size;
use crate::plan::{Cell, Probe, mentions, probe, text};
use crate::record::{Attempt, Writer, blobs};
use crate::toolchain::Origin;
use crate::worker::{End, Ended, Job};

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

/// An attempt in progress.
pub(super) struct Course<'a> {
    pub engine: &'a Engine,
    pub values: Values<'a>,
    pub overlay: &'a Overlay,
    pub manner: Manner,
    pub attempt: Attempt,
    pub output: String,
    pub starved: bool,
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
        let scratch = workers.scratch()?;
        fs_err::create_dir(scratch.0.join(command::TEMPORARY))?;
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
        let is_written =
            |name: &String| cell.probe.keys.run.iter().any(|step| step.stdout.as_ref() == Some(name));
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
            jobs: Vec::new(),
            timeout: timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0),
        };
        course.run().await?;
        let Course { mut attempt, output, starved, jobs, .. } = course;
        let mut shell = command::shell(&jobs.iter().collect_vec(), &links, &scratch.0, outfit);
        if let Some(cleaned) = &cleaned {
            let copy =
                cleaned.path().display().to_string().replace(&format!("{}/", scratch.0.display()), "./");
            shell =
                shell.replace(&command::quote(&copy), &command::quote(&cell.probe.path().to_string_lossy()));
        }
        attempt.command = self.mask.text(&shell).into_owned();
        attempt.notes = attempt.notes.into_iter().unique().collect();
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

impl Course<'_> {
    async fn run(&mut self) -> Result<()> {
        let (cell, outfit) = (self.values.cell, self.values.outfit);
        let keys = &cell.probe.keys;
        let steps = match &outfit.used {
            Some(used) if keys.device && !used.main.is_empty() => &used.main,
            Some(used) => &used.run,
            None => &keys.run,
        };
        let has_place =
            outfit.used.is_some() || steps.iter().any(|step| step.run.0.iter().any(|word| word == "{flags}"));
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
            // A check of an error's text runs after the error; nothing else runs after a failure.
            let reads_error = action.step.checks
                && self.attempt.outcome == Outcome::Rejected
                && index > 0
                && actions[index - 1].step.merge;
            if self.attempt.finding.is_some() && !reads_error {
                break;
            }
            let before = self.attempt.outcome;
            self.perform(action, index == 0).await?;
            if self.attempt.outcome != before && actions.len() > 1 {
                self.attempt.step = Some(format!(
                    "{}: {}",
                    index + 1,
                    if action.on_device { "device" } else { name(action) }
                ));
            }
        }
        if !has_checked {
            self.check().await?;
        }
        Ok(())
    }

    /// The job for an action, or the reason why there can be none.
    fn job(&self, action: &Action, is_first: bool) -> Result<Job, Finding> {
        let Values { cell, outfit, scratch, .. } = self.values;
        let (keys, variant, on) = (&cell.probe.keys, cell.variant.as_deref(), action.step.on.as_ref());
        let env = command::environment(self.engine, cell, outfit, self.overlay, on);
        let own = command::own_environment(cell);
        let mut set = env.set;
        set.extend(command::private_environment(scratch).filter(|(name, _)| !own.set.contains_key(name)));
        if cell.probe.is_script() || outfit.used.is_none() || outfit.helper.is_some() {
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
        let is_set = |name: &str| set.get(name).map_or(std::env::var_os(name).is_some(), Option::is_some);
        if let Some(symbolizer) = outfit.symbolizer.as_ref().filter(|_| !is_set("LLVM_SYMBOLIZER_PATH")) {
            set.insert("LLVM_SYMBOLIZER_PATH".to_owned(), Some(symbolizer.display().to_string()));
        }
        let search = set.get("PATH").cloned().unwrap_or_else(|| std::env::var("PATH").ok());
        let file = |name: &String| {
            scratch.join(self.values.fill(&mentions::anchor(name, &[&cell.probe.root, &cell.probe.folder()])))
        };
        let limits = self
            .overlay
            .limits
            .iter()
            .chain(&keys.limits)
            .chain(variant.iter().flat_map(|variant| &variant.limits));
        Ok(Job {
            program: self.program(action, search.as_deref())?,
            args: action.words[1..].to_vec(),
            folder: Some(scratch.to_owned()),
            env: set,
            clean: env.clean,
            limits: limits.map(|(resource, limit)| (*resource, *limit)).collect(),
            timeout: self.timeout.saturating_sub(Duration::from_secs_f64(self.attempt.seconds)),
            memory: variant.and_then(|variant| variant.memory).or(keys.memory).map(|size| size.0),
            stdin: action.step.stdin.as_ref().or(keys.stdin.as_ref().filter(|_| is_first)).map(file),
            stdout: action.step.stdout.as_ref().map(file),
            rules: self.engine.settings.rules.clone(),
            preload: outfit.tool_file.clone().filter(|_| self.manner.forked && is_first),
        })
    }

    /// A toolchain's program is never taken from `PATH`: the cell would be about another compiler.
    fn program(&self, action: &Action, search: Option<&str>) -> Result<PathBuf, Finding> {
        let Values { cell, outfit, scratch, .. } = self.values;
        let (name, on) = (action.words.first().map_or("", String::as_str), action.step.on.as_ref());
        if name.contains('/') {
            return Ok(scratch.join(name));
        }
        let owners = cell.toolchains().filter(|toolchain| {
            toolchain.origin != Origin::Host && on.is_none_or(|spec| spec.selects(toolchain))
        });
        match (
            outfit.program(name, on),
            owners
                .into_iter()
                .find(|toolchain| self.engine.toolchains.families[&toolchain.family].knows(name)),
        ) {
            (Some(program), _) => Ok(program),
            (None, Some(owner)) => {
                Err(Finding::stated(Outcome::Unsupported, format!("{} has no {name}", owner.label)))
            }
            (None, None) => {
                which::which_in(name, Some(search.unwrap_or("/usr/bin:/bin")), scratch).map_err(|_| {
                    Finding::stated(Outcome::Broken, format!("cannot start `{name}`: it is not on PATH"))
                })
            }
        }
    }

    pub(super) async fn start(&self, job: &Job) -> Result<Ended> {
        let _slot = if self.manner.alone { None } else { Some(self.engine.slots.acquire().await?) };
        self.engine.toolchains.workers.run(job).await
    }

    async fn perform(&mut self, action: &Action<'_>, is_first: bool) -> Result<()> {
        let job = match self.job(action, is_first) {
            Ok(job) => job,
            Err(missing) if action.step.checks => {
                self.attempt.notes.push(format!("its checks were not run: {}", missing.summary));
                return Ok(());
            }
            Err(missing) => {
                self.attempt.classified = false;
                self.attempt.set_finding(Some(missing));
                return Ok(());
            }
        };
        let (job, mut ended) = match action.on_device {
            false => (job.clone(), self.start(&job).await?),
            true => match self.on_device(job).await? {
                Some(ran) => ran,
                None => return Ok(()),
            },
        };
        if let Some(file) = job.stdout.as_ref().filter(|_| action.step.merge) {
            std::io::Write::write_all(
                &mut fs_err::OpenOptions::new().append(true).open(file)?,
                ended.stderr.as_bytes(),
            )?;
        }
        // Scratch folders differ from one attempt to the next, and the record should not.
        let inside = format!("{}/", self.values.scratch.display());
        if ended.stderr.contains(&inside) {
            ended.stderr = ended.stderr.replace(&inside, "./");
        }
        self.take(action, &job, &ended);
        self.jobs.push(job);
        Ok(())
    }

    /// Adds a step's end to the attempt.
    fn take(&mut self, action: &Action, job: &Job, ended: &Ended) {
        let (engine, attempt, tool) = (self.engine, &mut self.attempt, &*self.values.cell.tool);
        attempt.seconds += ended.seconds;
        attempt.cpu_seconds += ended.cpu_seconds;
        attempt.peak_memory = attempt.peak_memory.max(ended.peak_memory);
        attempt.notes.extend(
            ended.stuck.then(|| "a process survived SIGKILL; it may be stuck in a driver".to_owned()),
        );
        let raw = ended.output();
        let output = engine.mask.text(&raw);
        let status = match ended.end {
            End::Exit(code) => Some(Status::Exit(code)),
            End::Signal(number) => Some(Status::Signal(number)),
            _ => None,
        };
        let mut finding = match (&ended.end, status) {
            (_, Some(status)) => {
                let masked = classify(&engine.rules, &output, status, tool);
                // A secret that is an everyday word must not hide the message that decides.
                match (output != raw).then(|| classify(&engine.rules, &raw, status, tool)).flatten() {
                    Some(real) if masked.as_ref().is_none_or(|masked| masked.outcome != real.outcome) => {
                        Some(Finding::stated(real.outcome, engine.mask.text(&real.summary)))
                    }
                    _ => masked,
                }
            }
            (End::Timeout { .. }, _) => Some(Finding::silent(
                Outcome::Timeout,
                tool,
                format!("no end after {}", humantime::format_duration(self.timeout)),
            )),
            (End::OutOfMemory, _) => {
                let over = job
                    .memory
                    .filter(|limit| ended.peak_memory > *limit)
                    .map(|limit| format!("over its memory limit of {}", Size(limit)));
                Some(Finding::silent(
                    Outcome::OutOfMemory,
                    tool,
                    over.unwrap_or("killed by the kernel for want of memory".to_owned()),
                ))
            }
            (End::NotStarted(reason), _) => {
                Some(Finding::stated(Outcome::Broken, engine.mask.text(&format!("cannot start {reason}"))))
            }
            _ => Some(Finding::stated(Outcome::Broken, "the supervisor of its worker was killed")),
        };
        self.starved = ended.end == End::Timeout { starved: true };
        let failed_check = action.step.checks
            && finding.as_ref().is_some_and(|finding| finding.outcome == Outcome::Rejected);
        if let Some(failed) = finding.take_if(|_| failed_check) {
            let stated =
                Finding::stated(Outcome::WrongResult, format!("{}: {}", name(action), failed.summary));
            finding = Some(Finding { line: failed.line, key_lines: failed.key_lines, ..stated });
        }
        if finding.is_none() && attempt.finding.is_some() {
            return;
        }
        (attempt.exit, attempt.signal) = match (status, &ended.end) {
            (Some(Status::Exit(code)), _) => (Some(code), None),
            (Some(Status::Signal(number)), _) => (None, Some(number)),
            _ => (None, None),
        };
        attempt.classified = status.is_some() && !failed_check && finding.is_some();
        attempt.no_device = action.on_device
            && finding.as_ref().is_some_and(|finding| finding.outcome == Outcome::Unsupported);
        if finding.is_some() {
            self.output.clear();
        }
        self.output.push_str(&output);
        attempt.set_finding(finding);
    }

    /// Holds what a passing probe generated against its `check:`.
    async fn check(&mut self) -> Result<()> {
        let Values { cell, outfit, .. } = self.values;
        let applies = |check: &&crate::plan::keys::Check| {
            crate::plan::Selector { on: check.on.clone(), target: check.target.clone(), ..Default::default() }
                .selects(cell)
        };
        let wanted = cell.probe.keys.check.iter().filter(applies).collect_vec();
        if wanted.is_empty() || self.attempt.finding.is_some() {
            return Ok(());
        }
        let mut report = String::new();
        for step in outfit
            .used
            .iter()
            .flat_map(|used| &used.listing)
            .filter(|_| wanted.iter().any(|check| !check.printed))
        {
            let action = Action { words: self.values.words(step, false), step, on_device: false };
            let job = self.job(&action, false).map_err(|missing| anyhow::anyhow!(missing.summary))?;
            let ended = self.start(&Job { timeout: self.timeout, ..job.clone() }).await?;
            if !ended.succeeded() {
                self.take(&action, &job, &ended);
                self.attempt.step = Some("the listing for its checks".to_owned());
                return Ok(());
            }
            report.push_str(&ended.output());
        }
        let written = [self.values.listing(), self.values.out()]
            .into_iter()
            .find_map(|path| text::read_bytes(&path, text::MAX_SOURCE).ok());
        // A script or a command that wrote no `{out}` has printed its code.
        let prints_code = outfit.used.as_ref().is_none_or(|used| used.vendors.is_empty());
        let code = match &written {
            Some(bytes) => std::str::from_utf8(bytes).ok().filter(|code| !code.contains('\0')),
            None => prints_code.then_some(self.output.as_str()),
        };
        let code = code.map(|code| self.engine.mask.text(code));
        let checked = checks::check(
            wanted.into_iter(),
            &Evidence { code: code.as_deref(), printed: &self.output, report: &report },
        );
        self.attempt.notes.extend(checked.notes);
        self.attempt.set_finding(checked.failure);
        Ok(())
    }
}

fn name<'a>(action: &'a Action) -> &'a str {
    action.words.first().and_then(|program| program.rsplit('/').next()).unwrap_or_default()
}
