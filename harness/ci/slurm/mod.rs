//! Running a matrix's shards as a Slurm job array.
//!
//! Each task runs the command line that the user typed, narrowed to its shard. So `native` and
//! `cuda@system` resolve on the node, and no option can be lost on the way.

mod array;
mod client;
mod request;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::open::open_baseline;
use super::shard::{ShardRequest, TIMES};
use crate::base::files::write_atomic;
use crate::base::{paths, quote};
use crate::plan::shard::ShardPlan;
use crate::record::{Merger, Run};
use crate::runner::Resources;
use crate::runner::run::{LAST, Planned, RunRequest};
use array::Array;
use client::Slurm;

pub use request::SlurmRequest;

/// With no `--shards`, there is a task for each toolchain, up to this many.
const DEFAULT_TASKS: usize = 16;

/// Fails if `--resume` names a merged run that still has cells to run, which no array can do.
pub fn check_resumed(folder: &Path) -> Result<()> {
    if !Run::open(folder)?.is_complete() {
        bail!("--out already holds the merged run; leave out --slurm to finish its cells here");
    }
    Ok(())
}

/// Runs the array and merges its shards. Returns the merged run's folder, or `None` after a signal.
pub async fn run(
    resources: &Resources,
    options: &SlurmRequest,
    request: &RunRequest,
    sharding: &ShardRequest,
    planned: &Planned,
    shard_plan: &ShardPlan<'_>,
) -> Result<Option<PathBuf>> {
    let slurm = Slurm::find(resources.workers()?, &planned.header.settings.secrets)?;
    let baseline_name = request.baseline.as_ref().or(options.last_green.as_ref());
    let baseline = open_baseline(resources, baseline_name.map(String::as_str)).await?;

    let out = request.folder(&resources.store, &planned.header);
    let folder = array_folder(&out)?;
    let is_resumed = request.resume && folder.join(TIMES).exists();
    if !is_resumed {
        start_folder(resources, &folder, sharding, shard_plan).await?;
    }

    let array = Array {
        tasks: options.shards.unwrap_or_else(|| default_tasks(shard_plan)),
        cells: planned.cells.len(),
        options: options.sbatch_options(),
        resubmit: options.resubmit,
        command: task_command(&folder)?,
        folder,
    };
    let result = array.run(&slurm, resources).await;
    if result.is_err() && !request.resume && !array.has_begun() {
        fs_err::remove_dir_all(&array.folder)?;
    }
    let Some(notes) = result? else {
        let out = quote(&out.to_string_lossy());
        let advice = format!("to go on, run the same command with --resume --out {out}");
        resources.events.say(advice);
        return Ok(None);
    };

    let mut merger = gather_shards(&array)?;
    merger.notes.extend(notes);
    merger.baseline_excuses = options.last_green.is_none();
    merger.write(&out, baseline.as_ref())?;

    // If a part is missing, the array's folder is kept for its logs.
    if Run::open(&out)?.is_complete() {
        fs_err::remove_dir_all(&array.folder)?;
    }
    resources.store.save(LAST, &std::path::absolute(&out)?);
    Ok(Some(out))
}

/// The array works in `OUT.slurm`, beside the run's folder.
fn array_folder(out: &Path) -> Result<PathBuf> {
    let mut folder = paths::normalize(&std::path::absolute(out)?).into_os_string();
    folder.push(".slurm");
    Ok(folder.into())
}

/// Makes the array's folder, with the times by which every task finds its cells.
async fn start_folder(
    resources: &Resources,
    folder: &Path,
    sharding: &ShardRequest,
    shard_plan: &ShardPlan<'_>,
) -> Result<()> {
    if folder.exists() {
        bail!(
            "{} is left from an earlier array; add --resume to finish it",
            folder.display()
        );
    }
    let times = sharding.read_times(resources, shard_plan).await?;
    write_atomic(&folder.join(TIMES), &serde_json::to_vec(&times)?)
}

fn default_tasks(shard_plan: &ShardPlan) -> u32 {
    let loads = shard_plan.pools();
    let toolchains: usize = loads.values().map(|load| load.toolchains).sum();
    toolchains.min(DEFAULT_TASKS) as u32
}

/// This process's command line for a shell, with the task's shard in `$shard`.
fn task_command(folder: &Path) -> Result<String> {
    let mut words = vec![quote(&std::env::current_exe()?.to_string_lossy())];
    for argument in std::env::args_os().skip(1) {
        words.push(quote(&argument.to_string_lossy()));
    }

    let folder = quote(&folder.to_string_lossy());
    let task_options = format!("--slurm-task \"$shard\" --slurm-folder {folder}");
    let end_of_options = words.iter().position(|word| word == "--");
    words.insert(end_of_options.unwrap_or(words.len()), task_options);
    Ok(words.join(" "))
}

fn gather_shards(array: &Array) -> Result<Merger> {
    let shards: Vec<_> = array
        .shard_folders()
        .filter_map(|folder| Run::open(&folder).ok())
        .collect();
    if shards.is_empty() {
        bail!(
            "no task wrote a shard; the nodes must see {}, which holds their logs",
            array.folder.display()
        );
    }
    Merger::new(shards)
}
