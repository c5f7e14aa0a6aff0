//! The Slurm options of `crossprobe run`, and what they mean inside a task.

use std::num::NonZeroU16;
use std::path::PathBuf;

use super::array::shard_folder;
use crate::ci::shard::{ShardRequest, TIMES};
use crate::model::config::Requirement;
use crate::plan::shard::Shard;
use crate::runner::run::RunRequest;

#[derive(clap::Args)]
#[command(next_help_heading = "Slurm")]
pub struct SlurmRequest {
    /// Run the shards as a Slurm job array, and merge them
    #[arg(long, conflicts_with_all = ["shard", "pool"])]
    slurm: bool,
    /// Tasks in the array [default: one per toolchain, up to 16]
    #[arg(long, value_name = "N", requires = "slurm")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=10_000))]
    pub(super) shards: Option<u32>,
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
    pub(super) resubmit: u32,
    /// Fail on cells that this run tested and that are unsupported now; unlike --baseline, it
    /// excuses no failure
    #[arg(
        long,
        value_name = "RUN",
        requires = "slurm",
        conflicts_with = "baseline"
    )]
    pub(super) last_green: Option<String>,
    /// This process is that task of the array.
    #[arg(long, hide = true, requires = "slurm_folder")]
    slurm_task: Option<Shard>,
    #[arg(long, hide = true)]
    slurm_folder: Option<PathBuf>,
}

impl SlurmRequest {
    /// Whether this process is a task of an array.
    pub fn is_task(&self) -> bool {
        self.slurm_task.is_some()
    }

    /// Whether this process is to submit an array.
    pub fn submits(&self) -> bool {
        self.slurm && !self.is_task()
    }

    pub(super) fn sbatch_options(&self) -> Vec<String> {
        let cpus_per_task = self.cpus_per_task.map(|cpus| cpus.to_string());
        let named = [
            ("partition", &self.partition),
            ("gpus", &self.gpus),
            ("gres", &self.gres),
            ("cpus-per-task", &cpus_per_task),
            ("account", &self.account),
            ("time", &self.time),
        ];

        let mut options = Vec::new();
        for (name, value) in named {
            if let Some(value) = value {
                options.push(format!("--{name}={value}"));
            }
        }
        options.extend_from_slice(&self.sbatch);
        options
    }

    fn asks_for_gpu(&self) -> bool {
        self.sbatch_options().iter().any(|option| {
            option.starts_with("--gpus") || (option.starts_with("--gres") && option.contains("gpu"))
        })
    }

    /// In a task, turns the request for the whole run into one for the task's shard.
    pub fn narrow_to_task(&self, request: &mut RunRequest, sharding: &mut ShardRequest) {
        let (Some(shard), Some(folder)) = (self.slurm_task, &self.slurm_folder) else {
            return;
        };
        sharding.shard = Some(shard);
        sharding.times = Some(folder.join(TIMES).display().to_string());

        // A task that is submitted again goes on where the lost one stopped.
        request.out = Some(shard_folder(folder, shard.index));
        request.resume = true;

        if self.asks_for_gpu() {
            request.require.push(Requirement::Device);
        }
        if request.jobs.is_none()
            && let Ok(cpus) = std::env::var("SLURM_CPUS_PER_TASK")
        {
            request.jobs = cpus.parse().ok();
        }

        // The submitting process judges, zips and blesses the whole run. The file of known failures
        // may not exist until it does.
        request.baseline = None;
        request.zip = None;
        request.bless = false;
        request.known = request.known.take().filter(|file| file.exists());
    }
}
