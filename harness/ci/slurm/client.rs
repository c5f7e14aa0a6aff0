//! `sbatch`, `squeue` and `scancel`.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use crate::base::{environment, secrets};
use crate::worker::{Job, Workers};

/// Secrets that reach the nodes: Slurm's own, and those that installing a toolchain takes.
const NEEDED_SECRETS: [&str; 4] = ["SLURM_", "PIP_", "CONDA_", "JULIA_PKG_"];
const ENDED: [&str; 9] = [
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct JobId {
    number: u64,
    cluster: Option<String>,
}

impl JobId {
    /// `sbatch --parsable` prints `NUMBER` or `NUMBER;CLUSTER`, perhaps after a site's own messages.
    fn parse(output: &str) -> Option<Self> {
        output.lines().rev().find_map(|line| {
            let mut parts = line.trim().split(';');
            Some(Self {
                number: parts.next()?.parse().ok()?,
                cluster: parts.next().map(str::to_owned),
            })
        })
    }

    fn cluster_option(&self) -> Option<String> {
        self.cluster
            .as_ref()
            .map(|cluster| format!("--clusters={cluster}"))
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number.fmt(f)
    }
}

pub struct State {
    pub name: String,
    reason: String,
}

impl State {
    pub fn has_ended(&self) -> bool {
        ENDED.contains(&self.name.as_str())
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name.to_lowercase())?;
        if self.reason == "None" {
            Ok(())
        } else {
            write!(f, " ({})", self.reason)
        }
    }
}

pub fn log_name(job: impl fmt::Display, index: impl fmt::Display) -> String {
    format!("slurm-{job}_{index}.out")
}

pub struct Slurm {
    workers: Rc<Workers>,
    env: BTreeMap<String, Option<String>>,
    /// Of this process's jobs, and of no other.
    job_name: String,
}

impl Slurm {
    /// `sbatch` hands its whole environment to the job, so of the secrets it gets only the needed and `passed`.
    pub fn find(workers: Rc<Workers>, passed: &[String]) -> Result<Self> {
        for program in ["sbatch", "squeue", "scancel"] {
            which::which(program)
                .ok()
                .with_context(|| format!("--slurm needs Slurm's {program} on PATH"))?;
        }
        let is_needed = |name: &String| {
            passed.contains(name)
                || NEEDED_SECRETS.iter().any(|start| name.starts_with(start))
                || name.to_uppercase().ends_with("_PROXY")
        };
        let needed = secrets::in_environment().filter(|(name, _)| is_needed(name));
        // A user's defaults for these could hide a task, or make sbatch block.
        let filters = environment::variables()
            .map(|(name, _)| name)
            .filter(|name| {
                name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_") || name == "SBATCH_WAIT"
            });
        let env = needed
            .map(|(name, value)| (name, Some(value)))
            .chain(filters.map(|name| (name, None)));
        let unique = workers
            .folders
            .root()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        Ok(Self {
            env: env.collect(),
            job_name: format!("{unique}-{}", std::process::id()),
            workers,
        })
    }

    async fn call(&self, program: &str, args: impl IntoIterator<Item = String>) -> Result<String> {
        let job = Job {
            env: self.env.clone(),
            ..Job::new(which::which(program)?, args)
        };
        let ended = self.workers.run(&job).await?;
        match ended.stderr.trim() {
            _ if ended.succeeded() => Ok(ended.stdout),
            "" => bail!("{program} failed: {}", ended.error_message()),
            said => bail!("{program} failed: {said}"),
        }
    }

    /// Submits these tasks of the script. Their logs go beside it.
    pub async fn submit(
        &self,
        script: &Path,
        indices: &[u32],
        options: &[String],
    ) -> Result<JobId> {
        let folder = script
            .with_file_name("")
            .to_string_lossy()
            .replace('%', "%%");
        let runs = indices.chunk_by(|one, next| one + 1 == *next);
        let own = [
            "--parsable".to_owned(),
            format!("--job-name={}", self.job_name),
            format!(
                "--array={}",
                runs.map(|run| format!("{}-{}", run[0], run[run.len() - 1]))
                    .join(",")
            ),
            format!("--output={folder}{}", log_name("%A", "%a")),
            script.display().to_string(),
        ];
        let output = self
            .call("sbatch", options.iter().cloned().chain(own))
            .await?;
        JobId::parse(&output).with_context(|| format!("sbatch printed no job id, but: {output}"))
    }

    /// The state of each task that the controller still lists.
    pub async fn states(
        &self,
        jobs: impl Iterator<Item = &JobId>,
    ) -> Result<HashMap<(JobId, u32), State>> {
        let mut states = HashMap::new();
        for job in jobs {
            let args = [
                "--noheader",
                "--array",
                "--all",
                "--states=all",
                "--format=%K|%T|%r",
            ]
            .map(str::to_owned);
            let args = args
                .into_iter()
                .chain([format!("--jobs={job}")])
                .chain(job.cluster_option());
            let listing = match self.call("squeue", args).await {
                Err(error) if error.to_string().contains("Invalid job id") => continue,
                listing => listing?,
            };
            for (indices, name, reason) in listing
                .lines()
                .filter_map(|line| line.splitn(3, '|').collect_tuple())
            {
                let state = State {
                    name: name.to_owned(),
                    reason: reason.to_owned(),
                };
                states.extend(
                    indices
                        .trim()
                        .parse()
                        .map(|index| ((job.clone(), index), state)),
                );
            }
        }
        Ok(states)
    }

    /// Cancels these arrays, or `by_name` every job that this process has submitted.
    pub async fn cancel(&self, jobs: &[JobId], by_name: bool) -> Result<()> {
        let ids = jobs.iter().map(JobId::to_string).collect();
        let which: Vec<_> = if by_name {
            vec![format!("--name={}", self.job_name)]
        } else {
            ids
        };
        self.call(
            "scancel",
            jobs.first()
                .and_then(JobId::cluster_option)
                .into_iter()
                .chain(which),
        )
        .await
        .map(drop)
    }
}
