//! Running a matrix's shards as a Slurm job array.

mod client;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;

use crate::base::files::write_atomic;
use crate::record::{JOURNAL, Run};
use crate::worker::cancel::Cancel;
use client::{JobId, State};

pub use client::Slurm;

const SCRIPT: &str = "task.sh";
/// The controller is shared, so a long run asks it less and less often.
const FIRST_POLL: Duration = Duration::from_millis(500);
const LAST_POLL: Duration = Duration::from_secs(15);
/// How long the controller may be silent, as it is during a restart.
const CONTROLLER_TIMEOUT: Duration = Duration::from_secs(600);

pub fn shard_folder(folder: &Path, index: u32) -> PathBuf {
    folder.join(format!("shard-{index}"))
}

pub struct Array {
    /// Holds the script, the logs and the shards. The nodes must see it.
    pub folder: PathBuf,
    pub tasks: u32,
    pub cells: usize,
    /// The shell command of a task, whose shard is in `$shard`.
    pub command: String,
    /// For `sbatch`.
    pub options: Vec<String>,
    /// How often a lost task is submitted again.
    pub resubmit: u32,
}

/// What has been handed to Slurm, and so must be cancelled.
#[derive(Default)]
struct Submitted {
    jobs: RefCell<Vec<JobId>>,
    /// `sbatch` is running, so there may be a job whose id is not known.
    is_submitting: Cell<bool>,
}

struct Task {
    job: JobId,
    resubmitted: u32,
}

impl Array {
    /// Returns once no task is left, with notes on the lost ones; `None` if a signal came. No job outlives it.
    pub async fn run(
        &self,
        slurm: &Slurm,
        cancel: &Cancel,
        say: &dyn Fn(String),
    ) -> Result<Option<Vec<String>>> {
        let script = format!(
            "#!/bin/sh\nshard=$SLURM_ARRAY_TASK_ID/{}\nexec {}\n",
            self.tasks, self.command
        );
        write_atomic(&self.folder.join(SCRIPT), script.as_bytes())?;
        let submitted = Submitted::default();
        let ran = cancel
            .watching(self.follow(slurm, &submitted, say))
            .await
            .transpose();
        let (jobs, unknown) = (submitted.jobs.take(), submitted.is_submitting.get());
        if !matches!(ran, Ok(Some(_))) && (unknown || !jobs.is_empty()) {
            say(match slurm.cancel(&jobs, unknown).await {
                Ok(()) => "cancelled the job array".to_owned(),
                Err(error) => format!("cannot cancel job {}: {error:#}", jobs.iter().join(", ")),
            });
        }
        ran
    }

    async fn follow(
        &self,
        slurm: &Slurm,
        submitted: &Submitted,
        say: &dyn Fn(String),
    ) -> Result<Vec<String>> {
        let submit = async |indices: &[u32]| {
            submitted.is_submitting.set(true);
            let job = slurm
                .submit(&self.folder.join(SCRIPT), indices, &self.options)
                .await;
            submitted.is_submitting.set(false);
            let job = job?;
            submitted.jobs.borrow_mut().push(job.clone());
            say(format!(
                "submitted job {job}: {} of {} shards",
                indices.len(),
                self.tasks
            ));
            anyhow::Ok(job)
        };
        let wanted = (1..=self.tasks)
            .filter(|index| !self.is_whole(*index))
            .collect_vec();
        let mut tasks = BTreeMap::new();
        if !wanted.is_empty() {
            let job = submit(&wanted).await?;
            tasks.extend(wanted.into_iter().map(|index| {
                (
                    index,
                    Task {
                        job: job.clone(),
                        resubmitted: 0,
                    },
                )
            }));
        }
        let (mut notes, mut said, mut pause, mut heard) =
            (Vec::new(), String::new(), FIRST_POLL, Instant::now());
        while !tasks.is_empty() {
            tokio::time::sleep(pause).await;
            pause = LAST_POLL.min(pause.mul_f32(1.1));
            let states = match slurm
                .states(tasks.values().map(|task| &task.job).unique())
                .await
            {
                Ok(states) => states,
                Err(error) if heard.elapsed() > CONTROLLER_TIMEOUT => return Err(error),
                Err(error) => {
                    tracing::warn!("{error:#}; trying again");
                    continue;
                }
            };
            heard = Instant::now();
            let mut live = Vec::new();
            for (index, task) in std::mem::take(&mut tasks) {
                let state = states.get(&(task.job.clone(), index));
                if let Some(state) = state.filter(|state| !state.has_ended()) {
                    live.push(state);
                    tasks.insert(index, task);
                } else if !self.is_whole(index) {
                    let again = task.resubmitted < self.resubmit;
                    let note = self.loss(index, &task.job, state, again);
                    say(note.clone());
                    notes.push(note);
                    if again {
                        tasks.insert(
                            index,
                            Task {
                                job: submit(&[index]).await?,
                                resubmitted: task.resubmitted + 1,
                            },
                        );
                    }
                }
            }
            let progress = self.progress(&live);
            if progress != said {
                said.clone_from(&progress);
                say(progress);
            }
        }
        Ok(notes)
    }

    /// The shard on disk decides whether a task is done: its exit status is 1 for a red cell too.
    fn is_whole(&self, index: u32) -> bool {
        Run::open(&shard_folder(&self.folder, index)).is_ok_and(|run| run.is_complete())
    }

    fn loss(&self, index: u32, job: &JobId, state: Option<&State>, again: bool) -> String {
        let log = std::fs::read(self.folder.join(client::log_name(job, index))).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let error = log
            .lines()
            .rfind(|line| line.contains("error"))
            .map(|line| format!(": {line:.300}"));
        format!(
            "the task of shard {index}/{} was lost ({}{}), and was {}",
            self.tasks,
            state.map_or("no longer listed", |state| &state.name),
            error.unwrap_or_default(),
            if again { "submitted again" } else { "given up" }
        )
    }

    fn progress(&self, live: &[&State]) -> String {
        let finished = |index| {
            let journal =
                std::fs::read(shard_folder(&self.folder, index).join(JOURNAL)).unwrap_or_default();
            memchr::memmem::find_iter(&journal, br#","final":"#).count()
        };
        let done: usize = (1..=self.tasks).map(finished).sum();
        let states = live
            .iter()
            .map(ToString::to_string)
            .sorted()
            .dedup_with_count();
        let states: String = states
            .map(|(number, state)| format!("; {number} {state}"))
            .collect();
        format!("{done} of {} cells done{states}", self.cells)
    }
}
