//! `crossprobe run --slurm`
//!
//! Each task runs the command line that the user typed, narrowed to its shard. So `native` and `cuda@system`
//! resolve on the node, and no option can be lost on the way.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result, bail};

use super::run_shard::{self, TIMES};
use super::{App, execute};
use crate::base::files::write_atomic;
use crate::base::{paths, quote};
use crate::ci::slurm::{Array, Slurm, shard_folder};
use crate::model::config::Requirement;
use crate::plan::Filter;
use crate::plan::shard::{Shard, ShardPlan};
use crate::record::{HEADER, Merger, Run};
use crate::runner::run::LAST;

/// With no `--shards`, there is a task for each toolchain, up to this many.
const DEFAULT_TASKS: usize = 16;
/// The options that `sbatch` takes under the same name.
macro_rules! passed_on {
    ($args:expr, $($field:ident),*) => {
        [$($args.$field.as_ref().map(|value| format!("--{}={value}", stringify!($field).replace('_', "-")))),*]
    };
}

#[derive(clap::Args)]
#[command(next_help_heading = "Slurm")]
#[group(id = "cluster")]
pub struct Args {
    /// Run the shards as a Slurm job array, and merge them
    #[arg(long, conflicts_with_all = ["shard", "pool"])]
    slurm: bool,
    /// Tasks in the array [default: one per toolchain, up to 16]
    #[arg(long, value_name = "N", requires = "slurm", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    shards: Option<u32>,
    /// The partition
    #[arg(long, value_name = "NAME", requires = "slurm")]
    partition: Option<String>,
    /// GPUs for each task, as 1 or h100:1; implies --require device
    #[arg(long, value_name = "SPEC", requires = "slurm")]
    gpus: Option<String>,
    /// Resources for each task, as gpu:1; a GPU implies --require device
    #[arg(long, value_name = "SPEC", requires = "slurm")]
    gres: Option<String>,
    /// Processors, and so workers, for each task
    #[arg(long, value_name = "N", requires = "slurm")]
    cpus_per_task: Option<NonZeroU16>,
    /// The account to charge
    #[arg(long, value_name = "NAME", requires = "slurm")]
    account: Option<String>,
    /// Each task's time limit, in Slurm's notation
    #[arg(long, value_name = "LIMIT", requires = "slurm")]
    time: Option<String>,
    /// Any other option of sbatch, as --sbatch=--qos=long
    #[arg(
        long,
        value_name = "OPTION",
        requires = "slurm",
        allow_hyphen_values = true
    )]
    sbatch: Vec<String>,
    /// How often a lost task is submitted again
    #[arg(long, value_name = "N", requires = "slurm", default_value_t = 2)]
    resubmit: u32,
    /// Fail on cells that this run tested and that are unsupported now; unlike --baseline, it excuses no failure
    #[arg(
        long,
        value_name = "RUN",
        requires = "slurm",
        conflicts_with = "baseline"
    )]
    last_green: Option<String>,
    /// This process is that task of the array.
    #[arg(long, hide = true, requires = "slurm_folder")]
    slurm_task: Option<Shard>,
    #[arg(long, hide = true)]
    slurm_folder: Option<PathBuf>,
}

impl Args {
    pub fn is_task(&self) -> bool {
        self.slurm_task.is_some()
    }

    pub fn submits(&self) -> bool {
        self.slurm && !self.is_task()
    }

    fn options(&self) -> Vec<String> {
        let named = passed_on!(self, partition, gpus, gres, cpus_per_task, account, time);
        named
            .into_iter()
            .flatten()
            .chain(self.sbatch.iter().cloned())
            .collect()
    }

    /// In a task, leaves to the submitting process all that concerns the whole run.
    pub fn narrow_to_task(
        &self,
        running: &mut crate::runner::run::RunRequest,
        share: &mut run_shard::Args,
    ) {
        let (Some(shard), Some(folder)) = (self.slurm_task, &self.slurm_folder) else {
            return;
        };
        let asks_for_gpu = |option: &String| {
            option.starts_with("--gpus") || option.starts_with("--gres") && option.contains("gpu")
        };
        running.require.extend(
            self.options()
                .iter()
                .any(asks_for_gpu)
                .then_some(Requirement::Device),
        );
        running.jobs = running
            .jobs
            .or_else(|| std::env::var("SLURM_CPUS_PER_TASK").ok()?.parse().ok());
        running.known = running.known.take().filter(|known| known.exists());
        (running.out, running.resume) = (Some(shard_folder(folder, shard.index)), true);
        (running.baseline, running.zip, running.bless) = (None, None, false);
        (share.shard, share.times) = (Some(shard), Some(folder.join(TIMES).display().to_string()));
    }

    pub async fn submit(
        &self,
        app: &App,
        name: &Path,
        running: &crate::runner::run::RunRequest,
        filter: &Filter,
        share: &run_shard::Args,
    ) -> Result<ExitCode> {
        if let Some(out) = running.run_to_resume() {
            if Run::open(out)?.is_complete() {
                return execute::resume(app, running, out, None).await;
            }
            bail!("--out already holds the merged run; leave out --slurm to finish its cells here");
        }
        let mut file = app.resources.matrix(name)?;
        let planned = crate::runner::run::plan(&app.resources, running, &mut file, filter).await?;
        if running.dry_run {
            return execute::execute(app, running, planned).await;
        }
        let slurm = Slurm::find(app.resources.workers()?, &planned.header.settings.secrets)?;
        let baseline = match running.baseline.as_ref().or(self.last_green.as_ref()) {
            Some(name) => Some(app.open_run(name).await.context("the baseline")?),
            None => None,
        };
        let out = running.folder(&app.resources.store, &planned.header);
        let mut folder = paths::normalize(&std::path::absolute(&out)?).into_os_string();
        folder.push(".slurm");
        let folder = PathBuf::from(folder);
        let shard_plan =
            ShardPlan::new(&file, filter, &planned.toolchains.families, &planned.cells);
        if !(running.resume && folder.join(TIMES).exists()) {
            if folder.exists() {
                bail!(
                    "{} is left from an earlier array; add --resume to finish it",
                    folder.display()
                );
            }
            write_atomic(
                &folder.join(TIMES),
                &serde_json::to_vec(&share.times(app, &shard_plan).await?)?,
            )?;
        }
        let toolchains: usize = shard_plan
            .pools()
            .values()
            .map(|load| load.toolchains)
            .sum();
        let array = Array {
            tasks: self.shards.unwrap_or(toolchains.min(DEFAULT_TASKS) as u32),
            cells: planned.cells.len(),
            options: self.options(),
            resubmit: self.resubmit,
            command: task_command(&folder)?,
            folder,
        };
        let ran = array
            .run(&slurm, &app.resources.cancel, &|words| app.say(words))
            .await;
        let has_begun = |index| shard_folder(&array.folder, index).join(HEADER).exists();
        if ran.is_err() && !running.resume && !(1..=array.tasks).any(has_begun) {
            fs_err::remove_dir_all(&array.folder)?;
        }
        let Some(notes) = ran? else {
            let out = quote(&out.to_string_lossy());
            app.say(format!(
                "to go on, run the same command with --resume --out {out}"
            ));
            return Ok(ExitCode::FAILURE);
        };
        join(
            &array,
            notes,
            &out,
            baseline.as_ref(),
            self.last_green.is_none(),
        )?;
        app.resources.store.save(LAST, &std::path::absolute(&out)?);
        execute::conclude(app, running, &out)
    }
}

/// This process's command line for a shell, with the task's shard in `$shard`.
fn task_command(folder: &Path) -> Result<String> {
    let program = std::env::current_exe()?.into_os_string();
    let words = std::iter::once(program).chain(std::env::args_os().skip(1));
    let mut words: Vec<_> = words.map(|word| quote(&word.to_string_lossy())).collect();
    let end = words
        .iter()
        .position(|word| word == "--")
        .unwrap_or(words.len());
    words.insert(
        end,
        format!(
            "--slurm-task \"$shard\" --slurm-folder {}",
            quote(&folder.to_string_lossy())
        ),
    );
    Ok(words.join(" "))
}

/// Merges the shards into `out`. The array's folder is kept only if something went wrong in it.
fn join(
    array: &Array,
    notes: Vec<String>,
    out: &Path,
    baseline: Option<&Run>,
    excuses: bool,
) -> Result<()> {
    let shards: Vec<_> = (1..=array.tasks)
        .filter_map(|index| Run::open(&shard_folder(&array.folder, index)).ok())
        .collect();
    if shards.is_empty() {
        bail!(
            "no task wrote a shard; the nodes must see {}, which holds their logs",
            array.folder.display()
        );
    }
    let mut merger = Merger::new(shards)?;
    merger.notes.extend(notes);
    merger.baseline_excuses = excuses;
    merger.write(out, baseline)?;
    if Run::open(out)?.is_complete() {
        fs_err::remove_dir_all(&array.folder)?;
    }
    Ok(())
}
