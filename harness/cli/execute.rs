//! What `run` and `try` share: from a matrix to a finished run on disk, and its report.

use std::collections::HashMap;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result, bail};

use super::context::LAST;
use super::{Context, answer};
use crate::base::files::write_atomic;
use crate::base::secrets::Mask;
use crate::base::text::count;
use crate::base::{digest, paths};
use crate::model::config::Requirement;
use crate::model::{Cell, FactsLine, Outcome, Verdict};
use crate::plan::bless::{self, Blessed};
use crate::plan::shard::Part;
use crate::plan::{self, Filter, MatrixFile};
use crate::record::{HEADER, Header, Machine, Run, RunOptions, Writer, archive};
use crate::report::json::{CellJson, Document};
use crate::report::page::Tone;
use crate::report::terminal;
use crate::runner::Runner;
use crate::runner::reuse::PreviousRun;
use crate::runner::schedule::Schedule;
use crate::toolchain::{Lock, Toolchains};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Running")]
#[group(id = "running")]
pub struct Args {
    /// A new folder for the run [default: one in the store, which `last` names]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Workers at once [default: one per processor]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroU16>,
    /// List the cells, and run nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Run every cell this often, and give its rate
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub repeat: Option<u32>,
    /// Try an unexpected cell up to this many more times; if it then behaves, it is flaky
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    pub retries: u32,
    /// Fail only on what has changed since this run
    #[arg(long, value_name = "RUN")]
    pub baseline: Option<String>,
    /// Record today's failures as known
    #[arg(long)]
    pub bless: bool,
    /// The file of blessed failures [default: MATRIX.known.yaml]
    #[arg(long, value_name = "FILE")]
    pub known: Option<PathBuf>,
    /// Pin the toolchains by this file [default: MATRIX.lock, if it exists]
    #[arg(long, value_name = "FILE")]
    pub lock: Option<PathBuf>,
    /// Make the absence of this unexpected, instead of a reason to skip
    #[arg(long, value_name = "WHAT")]
    pub require: Vec<Requirement>,
    /// Record this variable's value among the facts; `*` is a wildcard
    #[arg(long, value_name = "NAME")]
    pub record: Vec<String>,
    /// Finish the run in --out
    #[arg(long, requires = "out", conflicts_with = "dry_run")]
    pub resume: bool,
    /// Take the results that cannot have changed from the matrix's latest run, or from --reuse=RUN
    #[arg(long, value_name = "RUN", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    pub reuse: Option<String>,
    /// Also pack the run into this new file
    #[arg(long, value_name = "FILE")]
    pub zip: Option<PathBuf>,
}

/// A matrix multiplied out, and what it takes to run it.
pub struct Planned {
    pub header: Header,
    pub cells: Vec<Cell>,
    pub toolchains: Toolchains,
}

pub fn jobs(given: Option<NonZeroU16>) -> usize {
    given.map_or_else(
        || std::thread::available_parallelism().map_or(1, usize::from),
        |jobs| jobs.get().into(),
    )
}

impl Args {
    /// Whether there is a run to finish. With none yet, `--resume` starts it, so a job can always pass the flag.
    pub fn resumes(&self) -> bool {
        self.resume
            && self
                .out
                .as_ref()
                .is_some_and(|out| out.join(HEADER).exists())
    }

    pub async fn plan(
        &self,
        context: &Context,
        mut file: MatrixFile,
        filter: &Filter,
    ) -> Result<Planned> {
        self.plan_from(context, &mut file, filter).await
    }

    /// [`Self::plan`], for a caller that needs the matrix afterwards.
    pub async fn plan_from(
        &self,
        context: &Context,
        file: &mut MatrixFile,
        filter: &Filter,
    ) -> Result<Planned> {
        if !self.dry_run {
            self.out.as_deref().map(Writer::check_free).transpose()?;
            self.zip
                .as_deref()
                .map(|zip| archive::check_zip(zip, self.out.as_deref()))
                .transpose()?;
        }
        file.matrix.require.extend(&self.require);
        file.matrix.record.extend(self.record.iter().cloned());
        let absolute = |path: &PathBuf| std::path::absolute(path).unwrap_or_else(|_| path.clone());
        let beside = file.beside(Lock::ENDING);
        let options = RunOptions {
            repeat: self.repeat.unwrap_or(1),
            retries: self.retries,
            baseline: self.baseline.as_ref().map(|name| {
                Path::new(name)
                    .canonicalize()
                    .map_or(name.clone(), |path| path.display().to_string())
            }),
            known: Some(
                self.known
                    .as_ref()
                    .map_or_else(|| file.beside(bless::ENDING), absolute),
            ),
            lock: self
                .lock
                .as_ref()
                .map(absolute)
                .or((file.path.is_some() && beside.exists()).then_some(beside)),
        };
        if let Some(known) = self
            .known
            .as_ref()
            .filter(|known| !self.bless && !known.exists())
        {
            bail!("there is no file {}; --bless writes it", known.display());
        }
        let toolchains = context.toolchains(&file.matrix.families, options.lock.as_deref())?;
        filter
            .on
            .iter()
            .try_for_each(|spec| toolchains.families.check_spec(spec))?;
        let plan = plan::expand(file, filter, &toolchains).await?;
        Ok(Planned {
            header: Header {
                notes: plan.notes,
                ..Header::new(file, options)
            },
            cells: plan.cells,
            toolchains,
        })
    }

    /// Runs what was planned, or lists it, and reports.
    pub async fn execute(&self, context: &Context, planned: Planned) -> Result<ExitCode> {
        if self.dry_run {
            planned
                .header
                .notes
                .iter()
                .for_each(|note| context.progress.say(format!("note: {note}")));
            context.progress.say(count(planned.cells.len(), "cell"));
            let rows = || {
                HashMap::from([(
                    "cells",
                    planned
                        .cells
                        .iter()
                        .map(CellJson::planned)
                        .collect::<Vec<_>>(),
                )])
            };
            context.print(rows, |page| {
                planned
                    .cells
                    .iter()
                    .for_each(|cell| _ = page.line(Tone::Plain, &cell.id))
            });
            return Ok(ExitCode::SUCCESS);
        }
        let folder = self.record(context, planned, None).await?;
        self.conclude(context, &folder)
    }

    /// Runs the cells that the run in `--out` lacks. `matrix` is the text of the one on the command line.
    pub async fn finish(&self, context: &Context, matrix: Option<&str>) -> Result<ExitCode> {
        let folder = self.out.as_deref().context("--resume needs --out")?;
        let run = Run::open(folder)?;
        if let Some(zip) = &self.zip
            && !Run::open(zip).is_ok_and(|packed| packed.header.started == run.header.started)
        {
            archive::check_zip(zip, Some(folder))?;
        }
        if matrix.is_some_and(|text| Some(&*Mask::new([]).text(text)) != run.header.text.as_deref())
        {
            bail!(
                "{} is a run of another matrix, or the matrix has changed; leave the matrix out to finish it as it was planned",
                folder.display()
            );
        }
        for recorded in run
            .cells
            .iter()
            .filter(|recorded| recorded.verdict().is_none())
        {
            let probe = &recorded.cell.probe;
            probe
                .files
                .iter()
                .try_for_each(|file| Writer::from_disk(probe, file).map(drop))
                .context("cannot resume")?;
        }
        let toolchains = context.toolchains(
            &run.header.settings.families,
            run.header.options.lock.as_deref(),
        )?;
        let planned = Planned {
            header: run.header.clone(),
            cells: run
                .cells
                .iter()
                .map(|recorded| recorded.cell.clone())
                .collect(),
            toolchains,
        };
        self.record(context, planned, Some(run)).await?;
        self.conclude(context, folder)
    }

    /// Where the run goes.
    pub fn folder(&self, context: &Context, header: &Header) -> PathBuf {
        let name = format!(
            "{}-{}",
            header.started.replace([':', 'Z'], ""),
            std::process::id()
        );
        self.out
            .clone()
            .unwrap_or_else(|| context.store.path("runs").join(name))
    }

    /// Runs the cells into a run's folder, which it returns. A signal leaves that run incomplete.
    pub async fn record(
        &self,
        context: &Context,
        planned: Planned,
        begun: Option<Run>,
    ) -> Result<PathBuf> {
        let Planned {
            header,
            cells,
            toolchains,
        } = planned;
        let blessed = header
            .options
            .known
            .as_deref()
            .map(Blessed::read)
            .transpose()?
            .unwrap_or_default();
        let baseline = match &header.options.baseline {
            Some(name) => Some(context.open_run(name).await.context("the baseline")?),
            None => None,
        };
        let shard: String = header
            .sharding
            .iter()
            .flat_map(|own| &own.parts)
            .map(Part::to_string)
            .collect();
        let note = format!(
            "recent/{}",
            digest(format!("{:?} {}{shard}", header.root, header.name).as_bytes())
        );
        let (latest, times): (Option<PathBuf>, HashMap<String, f64>) =
            context.store.load(&note).unwrap_or_default();
        let reuse = match self.reuse.as_deref() {
            None => None,
            Some("") => latest.and_then(|folder| Run::open(&folder).ok()),
            Some(name) => Some(context.open_run(name).await?),
        };

        let facts =
            crate::runner::facts::of_machine(&toolchains.workers, &header.settings.record).await;
        let reuse = reuse.map(PreviousRun::new);
        match reuse
            .as_ref()
            .map(|earlier| earlier.obstacles(&facts))
            .as_deref()
        {
            None if self.reuse.is_some() => context.progress.say(
                "note: nothing is reused, since this store knows no earlier run of the matrix",
            ),
            Some(differing @ [_, ..]) => context.progress.say(format!(
                "note: nothing is reused, since these differ from the earlier run: {}",
                differing.join(", ")
            )),
            _ => {}
        }
        let runner = Runner::new(toolchains, header.settings.clone(), jobs(self.jobs), &cells)?;
        let folder = self.folder(context, &header);
        let known_machines = begun.as_ref().map_or(&[][..], |run| &run.machines);
        let same = |machine: &Machine| {
            machine.facts.0.is_empty() || machine.facts.fingerprint() == facts.fingerprint()
        };
        let machine = known_machines
            .iter()
            .position(same)
            .unwrap_or(known_machines.len());
        let mut writer = match &begun {
            Some(_) => Writer::open(&folder, runner.mask.clone())?,
            None => Writer::create(
                &folder,
                &header,
                &cells,
                runner.mask.clone(),
                Writer::from_disk,
            )?,
        };
        writer.facts(&FactsLine {
            machine,
            facts: facts.clone(),
            ..FactsLine::default()
        })?;
        let place = std::path::absolute(&folder)?;
        context.store.save(LAST, &place);

        let tally = context
            .progress
            .cells(begun.as_ref().map_or(cells.len(), Run::unfinished));
        let took = std::cell::RefCell::new(times.clone());
        let schedule = Schedule {
            runner: &runner,
            cells: &cells,
            options: &header.options,
            blessed: &blessed,
            baseline: baseline.as_ref(),
            reuse,
            times: &times,
            done: begun
                .into_iter()
                .flat_map(|run| run.cells)
                .map(|recorded| (recorded.cell.id, recorded.attempts))
                .collect(),
            machine: (machine, &facts),
            finished: &|attempt, verdict| {
                tally.finished(attempt, verdict);
                // The order of quick cells makes no difference.
                if attempt.seconds >= 0.1 {
                    took.borrow_mut()
                        .insert(attempt.cell.clone(), attempt.seconds);
                }
            },
        };
        let ran = context.cancel.watching(schedule.run(&mut writer)).await;
        context.store.save(&note, &(place, &*took.borrow()));
        ran.transpose()?;
        Ok(folder)
    }

    /// Reports a run as it stands on disk, and blesses it if that was asked for.
    pub fn conclude(&self, context: &Context, folder: &Path) -> Result<ExitCode> {
        context.shut_down();
        let run = Run::open(folder)?;
        self.zip.as_deref().map(|zip| run.zip_to(zip)).transpose()?;
        context.print(
            || Document::of(&run),
            |page| terminal::run(page, &run, false),
        );
        if self.bless && context.cancel.signal().is_none() {
            bless(context, &run).map(answer)
        } else {
            Ok(answer(run.is_green()))
        }
    }
}

/// Writes the run's failures to its file of known ones. False if something remains that cannot be blessed.
fn bless(context: &Context, run: &Run) -> Result<bool> {
    let mut blessed = Blessed::read(
        run.header
            .options
            .known
            .as_deref()
            .context("the run names no file of known failures")?,
    )?;
    let mut left = 0;
    for recorded in &run.cells {
        let (cell, Some(result)) = (&recorded.cell, recorded.result()) else {
            continue;
        };
        let is_flaky = recorded.verdict() == Some(Verdict::Flaky);
        // A cell that did not really run says nothing about the bug that was blessed for it.
        if result.outcome == Outcome::Broken
            || result.no_device
            || result.verdict == Verdict::Skipped
        {
            left += usize::from(result.verdict.is_red());
            continue;
        }
        let stays_flaky = blessed
            .of(cell)
            .iter()
            .any(|known| known.flaky && known.selector().selects(cell));
        if stays_flaky && !result.verdict.is_red() {
            continue;
        }
        blessed.forget(cell);
        let output = run.output(result)?;
        let own = cell
            .expectations(&[], false)
            .judge(&result.observation(&output))
            .verdict;
        match &result.finding {
            Some(finding) if own == Verdict::Unexpected || own == Verdict::Skipped => {
                blessed.add(cell, finding, is_flaky)
            }
            _ => left += usize::from(own.is_red()),
        }
    }
    write_atomic(&blessed.path, blessed.render()?.as_bytes())?;
    context.progress.say(format!(
        "{} now holds {}",
        paths::display(&blessed.path),
        count(blessed.len(), "known failure")
    ));
    if left > 0 {
        context.progress.say(format!(
            "{} cannot be blessed: mend the broken toolchain, or the probe's own `expect` or `known`",
            count(left, "cell")
        ));
    }
    Ok(left == 0
        && run.is_complete()
        && (run.lone_shard().is_some()
            || run
                .cells
                .iter()
                .any(|recorded| recorded.outcome().is_some_and(Outcome::is_tested))))
}
