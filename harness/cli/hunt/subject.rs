//! The probe that a command is about: a file, or a cell of a run.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use itertools::Itertools;

use crate::base::{UserError, quote};
use crate::cli::try_files::ProbeArgs;
use crate::cli::{App, recorded};
use crate::model::CellParts;
use crate::model::{Cell, Outcome, Probe, ProbeConfig, Spec, Toolchain, toolchain};
use crate::plan::{self, Filter};
use crate::record::{self, CellResult, Run};
use crate::runner::run::LAST;
use crate::runner::{AttemptWithOutput, Runner};
use crate::toolchain::Toolchains;
use crate::worker::Scratch;

/// Attempts at a probe before it is said not to fail.
pub const MAX_ATTEMPTS: usize = 5;

#[derive(clap::Args, Clone)]
#[group(id = "subject")]
pub struct Args {
    /// A probe file, or a run
    #[arg(value_name = "FILE|RUN")]
    pub file: Option<String>,
    /// Take the probe from a cell of this run
    #[arg(long, conflicts_with = "file")]
    pub run: Option<String>,
    /// That cell's id, or any part that only one has [default: the run's only cell, or its only failing one]
    #[arg(long, value_name = "ID")]
    pub cell: Option<String>,
    /// A toolchain, such as llvm@19.1.2 or llvm@./build; for bisect, a range or an ordered list
    #[arg(long, value_name = "SPEC", num_args = 1.., value_delimiter = ',')]
    pub on: Vec<Spec>,
    #[command(flatten)]
    pub recorded: recorded::Args,
    #[command(flatten)]
    pub probe: ProbeArgs,
}

pub struct Subject {
    /// At least one. A file makes several where it has several targets, tools or `RUN:` lines.
    pub cells: Vec<Cell>,
    pub runner: Runner,
    /// The run that the cell is from, and the cell as it was recorded.
    pub recorded: Option<(Run, Cell)>,
    _sources: Option<Scratch>,
}

impl Args {
    fn run_name(&self) -> Option<&String> {
        let is_run = |name: &&String| {
            let path = Path::new(name);
            path.is_dir()
                || name.ends_with(".zip")
                || path.ends_with(record::HEADER)
                || !path.exists() && (*name == LAST || name.contains("://"))
        };
        self.run.as_ref().or(self.file.as_ref().filter(is_run))
    }

    pub fn is_recorded(&self) -> bool {
        self.run_name().is_some()
    }

    /// `plan` says what will be done with a recorded cell, for the question that comes first.
    pub async fn load(&self, app: &App, jobs: usize, plan: &str) -> Result<Subject> {
        if let Some(name) = self.run_name() {
            return self
                .of_run(app, app.open_run(name).await?, jobs, plan)
                .await;
        }
        let file = self
            .file
            .as_ref()
            .context("name a probe file, or a run and one of its cells")?;
        if self.cell.is_some() {
            bail!("--cell names a cell of a run, and {file} is not a run");
        }
        // A header's `toolchains` says where a matrix should run the probe, and must not narrow a hunt.
        let keys = ProbeConfig {
            toolchains: self.on.clone(),
            ..self.probe.keys()
        };
        let matrix = self
            .probe
            .matrix(std::slice::from_ref(file), &self.on, keys)?;
        let toolchains = app.resources.toolchains(&matrix.matrix.families, None)?;
        let cells = plan::expand(&matrix, &Filter::default(), &toolchains)
            .await?
            .cells;
        if !cells.iter().map(|cell| cell.probe.path()).all_equal() {
            bail!("{file} matches several probes; name one");
        }
        let runner = Runner::new(toolchains, matrix.settings(), jobs, &cells[..1])?;
        Ok(Subject {
            cells,
            runner,
            recorded: None,
            _sources: None,
        })
    }

    async fn of_run(&self, app: &App, run: Run, jobs: usize, plan: &str) -> Result<Subject> {
        let failing = run
            .cells
            .iter()
            .filter(|recorded| recorded.outcome().is_some_and(is_failure));
        let recorded = match (&self.cell, failing.exactly_one().ok()) {
            (None, Some(only)) => only,
            (None, None) if run.cells.len() > 1 => {
                let error = UserError::new(format!("{} has {} cells", run.name, run.cells.len()));
                return Err(error
                    .help("name one with --cell ID; `crossprobe show` lists them")
                    .into());
            }
            (id, _) => run.cell(id.as_deref().unwrap_or_default())?,
        };
        self.recorded
            .confirm(app, &run, &[&recorded.cell], &[plan.to_owned()])?;
        let toolchains = app
            .resources
            .toolchains(&run.header.settings.families, None)?;
        let sources = toolchains.workers.folders.scratch()?;
        let mut cell = self
            .recorded
            .exactly(app, &run, recorded, &toolchains, &sources.0)
            .await?;
        for spec in self.on.iter().chain(&self.probe.with) {
            let toolchain = newest(&toolchains, spec, &cell).await?;
            cell = moved(&cell, toolchain, self.probe.with.contains(spec));
        }
        let keys = self.probe.keys();
        let program = keys
            .run
            .first()
            .and_then(|step| step.program().rsplit('/').next());
        let mut cell = cell.parts();
        cell.tool = program
            .or(keys.tools.first().map(String::as_str))
            .map_or(cell.tool, Arc::from);
        cell.target = keys.targets.first().cloned().or(cell.target);
        let cell = Cell::new(cell);
        let cells = vec![with_keys(&cell, cell.probe.config.merged_with(&keys))];
        let runner = Runner::new(toolchains, run.header.settings.clone(), jobs, &cells)?;
        let recorded = recorded.cell.clone();
        Ok(Subject {
            cells,
            runner,
            recorded: Some((run, recorded)),
            _sources: Some(sources),
        })
    }
}

impl Subject {
    /// The first cell that fails, with that attempt, or `None` if all that could be run pass.
    pub async fn failing(
        &self,
        app: &App,
        attempts: usize,
    ) -> Result<Option<(Cell, AttemptWithOutput)>> {
        let mut obstacles = Vec::new();
        let mut open = self.cells.iter().collect_vec();
        for _ in 0..attempts {
            for cell in std::mem::take(&mut open) {
                let tried = self.runner.attempt(cell).await?;
                match tried.attempt.outcome {
                    Outcome::Pass => open.push(cell),
                    outcome if outcome.is_tested() => {
                        app.say(format!(
                            "{}: {outcome}: {}",
                            cell.id,
                            tried.attempt.summary()
                        ));
                        return Ok(Some((cell.clone(), tried)));
                    }
                    outcome => obstacles.push(format!(
                        "{} is {outcome}: {}",
                        cell.id,
                        tried.attempt.summary()
                    )),
                }
            }
        }
        if open.is_empty() {
            bail!("{}", obstacles.join("\n"));
        }
        obstacles
            .iter()
            .for_each(|obstacle| app.say(format!("note: {obstacle}")));
        self.note_recorded_failure(app);
        Ok(None)
    }

    /// For a cell that passes here: says so if its run has it failing.
    pub fn note_recorded_failure(&self, app: &App) {
        let Some((run, cell)) = &self.recorded else {
            return;
        };
        let outcome = run.cell(&cell.id).ok().and_then(CellResult::outcome);
        if let Some(outcome) = outcome.filter(|outcome| is_failure(*outcome)) {
            app.say(format!(
                "note: the run recorded {outcome}, so something differs here; `crossprobe explain {}` finds what, \
                 and --env or --flags then carries it over",
                quote(&run.name)
            ));
        }
    }
}

pub fn is_failure(outcome: Outcome) -> bool {
    outcome != Outcome::Pass && outcome.is_tested()
}

/// The newest toolchain of the spec, preferring one that has the cell's tool.
pub async fn newest(toolchains: &Toolchains, spec: &Spec, cell: &Cell) -> Result<Toolchain> {
    let mut found = toolchains
        .resolve(
            spec,
            &wanted_tools(toolchains, spec, cell),
            &std::env::current_dir()?,
        )
        .await?;
    Ok(found
        .pop()
        .with_context(|| format!("there is no {spec}"))?
        .0)
}

/// The cell's tool, if it comes from the spec's family.
pub fn wanted_tools(toolchains: &Toolchains, spec: &Spec, cell: &Cell) -> Vec<String> {
    let is_own = spec.family == cell.toolchain.family
        && cell
            .probe
            .config
            .run
            .first()
            .is_none_or(|step| step.on.is_none())
        && (&*cell.tool != toolchain::JIT || spec.family == toolchain::DRIVER)
        && toolchains.families[&spec.family].knows(&cell.tool);
    is_own.then(|| cell.tool.to_string()).into_iter().collect()
}

/// The cell with this toolchain in place of the one of its family. One of a new family becomes a companion
/// or, unless `as_companion`, the cell's own.
pub fn moved(cell: &Cell, toolchain: Toolchain, as_companion: bool) -> Cell {
    let (mut cell, toolchain) = (cell.parts(), Arc::new(toolchain));
    let is_own = cell.toolchain.family == toolchain.family;
    match cell
        .companions
        .iter_mut()
        .find(|with| with.family == toolchain.family && !is_own)
    {
        Some(with) => *with = toolchain,
        None if as_companion && !is_own => cell.companions.push(toolchain),
        None => cell.toolchain = toolchain,
    }
    Cell::new(cell)
}

pub fn with_keys(cell: &Cell, keys: ProbeConfig) -> Cell {
    Cell::new(CellParts {
        probe: Arc::new(Probe {
            config: Arc::new(keys),
            ..(*cell.probe).clone()
        }),
        ..cell.parts()
    })
}

/// What sets a cell apart from others on the same toolchains: `add.ll::llc::sm_70`.
pub fn line_name(cell: &Cell) -> String {
    cell.id.replacen(&format!("::{}", cell.column()), "", 1)
}
