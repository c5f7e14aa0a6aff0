//! A job array, from its submission until none of its tasks is left.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;

use super::client::{self, JobId, Slurm, State};
use crate::base::files::write_atomic;
use crate::model::Events;
use crate::record::{HEADER, JOURNAL, Run};
use crate::runner::Resources;

const SCRIPT: &str = "task.sh";
/// The controller is shared, so a long run asks it less and less often.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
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

impl Array {
    /// Returns once no task is left, with a note on each one that was lost. It returns `None` if a
    /// signal came. No job outlives it.
    pub async fn run(&self, slurm: &Slurm, resources: &Resources) -> Result<Option<Vec<String>>> {
        let script = format!(
            "#!/bin/sh\nshard=$SLURM_ARRAY_TASK_ID/{}\nexec {}\n",
            self.tasks, self.command
        );
        write_atomic(&self.folder.join(SCRIPT), script.as_bytes())?;

        let mut tracker = Tracker {
            array: self,
            slurm,
            events: &resources.events,
            jobs: Vec::new(),
            is_submitting: false,
            tasks: BTreeMap::new(),
            notes: Vec::new(),
        };
        let followed = resources.cancel.watching(tracker.follow()).await;
        if let Some(Ok(())) = followed {
            return Ok(Some(tracker.notes));
        }

        tracker.cancel().await;
        followed.transpose()?;
        Ok(None)
    }

    pub fn shard_folders(&self) -> impl Iterator<Item = PathBuf> {
        (1..=self.tasks).map(|index| shard_folder(&self.folder, index))
    }

    pub fn has_begun(&self) -> bool {
        self.shard_folders()
            .any(|folder| folder.join(HEADER).exists())
    }

    /// The shard on disk decides whether a task is done, since a task with a red cell exits with 1
    /// just as one that failed does.
    fn is_done(&self, index: u32) -> bool {
        Run::open(&shard_folder(&self.folder, index)).is_ok_and(|run| run.is_complete())
    }

    /// Counts the cells that have their final verdict, without parsing the journals.
    fn finished_cells(&self) -> usize {
        let mut finished = 0;
        for folder in self.shard_folders() {
            let journal = std::fs::read(folder.join(JOURNAL)).unwrap_or_default();
            finished += memchr::memmem::find_iter(&journal, br#","final":"#).count();
        }
        finished
    }

    /// The task's state, and the last error in its log.
    fn reason_for_loss(&self, index: u32, job: &JobId, state: Option<&State>) -> String {
        let state = state.map_or("no longer listed", |state| &state.name);
        let log = std::fs::read(self.folder.join(client::log_name(job, index))).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        match log.lines().rfind(|line| line.contains("error")) {
            Some(error) => format!("{state}: {error:.300}"),
            None => state.to_owned(),
        }
    }
}

/// What has been handed to Slurm for one array.
struct Tracker<'a> {
    array: &'a Array,
    slurm: &'a Slurm,
    events: &'a Events,
    /// Every job that was submitted.
    jobs: Vec<JobId>,
    /// `sbatch` is running, so there may be a job whose id is not known.
    is_submitting: bool,
    /// The tasks that are waiting or running, by their shard's index.
    tasks: BTreeMap<u32, Task>,
    notes: Vec<String>,
}

struct Task {
    job: JobId,
    resubmitted: u32,
}

impl Tracker<'_> {
    async fn follow(&mut self) -> Result<()> {
        let unfinished = (1..=self.array.tasks)
            .filter(|index| !self.array.is_done(*index))
            .collect_vec();
        if !unfinished.is_empty() {
            self.submit(&unfinished, 0).await?;
        }

        let mut pause = FIRST_PAUSE;
        let mut last_answer = Instant::now();
        let mut last_progress = String::new();
        while !self.tasks.is_empty() {
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause.mul_f32(1.1));

            let jobs = self.tasks.values().map(|task| &task.job).unique();
            let states = match self.slurm.states(jobs).await {
                Ok(states) => states,
                Err(error) if last_answer.elapsed() > CONTROLLER_TIMEOUT => return Err(error),
                Err(error) => {
                    tracing::warn!("{error:#}; trying again");
                    continue;
                }
            };
            last_answer = Instant::now();

            let progress = self.update(&states).await?;
            if progress != last_progress {
                self.events.say(&progress);
                last_progress = progress;
            }
        }
        Ok(())
    }

    async fn submit(&mut self, indices: &[u32], resubmitted: u32) -> Result<()> {
        let script = self.array.folder.join(SCRIPT);
        self.is_submitting = true;
        let job = self
            .slurm
            .submit(&script, indices, &self.array.options)
            .await;
        self.is_submitting = false;
        let job = job?;

        self.events.say(format!(
            "submitted job {job}: {} of {} shards",
            indices.len(),
            self.array.tasks
        ));
        for index in indices {
            let job = job.clone();
            self.tasks.insert(*index, Task { job, resubmitted });
        }
        self.jobs.push(job);
        Ok(())
    }

    /// Forgets the tasks that are done, and deals with the lost ones. Returns a line of progress.
    async fn update(&mut self, states: &HashMap<(JobId, u32), State>) -> Result<String> {
        let mut tasks_in_state = BTreeMap::new();
        for (index, task) in std::mem::take(&mut self.tasks) {
            let state = states.get(&(task.job.clone(), index));
            if let Some(state) = state
                && !state.has_ended()
            {
                *tasks_in_state.entry(state.to_string()).or_insert(0) += 1;
                self.tasks.insert(index, task);
            } else if !self.array.is_done(index) {
                self.handle_loss(index, &task, state).await?;
            }
        }

        let finished = self.array.finished_cells();
        let mut progress = format!("{finished} of {} cells done", self.array.cells);
        for (state, tasks) in tasks_in_state {
            progress += &format!("; {tasks} {state}");
        }
        Ok(progress)
    }

    async fn handle_loss(&mut self, index: u32, task: &Task, state: Option<&State>) -> Result<()> {
        let again = task.resubmitted < self.array.resubmit;
        let reason = self.array.reason_for_loss(index, &task.job, state);
        let fate = if again { "submitted again" } else { "given up" };
        let note = format!(
            "the task of shard {index}/{} was lost ({reason}), and was {fate}",
            self.array.tasks
        );
        self.events.say(&note);
        self.notes.push(note);

        if again {
            self.submit(&[index], task.resubmitted + 1).await?;
        }
        Ok(())
    }

    async fn cancel(&self) {
        if self.jobs.is_empty() && !self.is_submitting {
            return;
        }
        let message = match self.slurm.cancel(&self.jobs, self.is_submitting).await {
            Ok(()) => "cancelled the job array".to_owned(),
            Err(error) => {
                let jobs = self.jobs.iter().join(", ");
                format!("cannot cancel job {jobs}: {error:#}")
            }
        };
        self.events.say(message);
    }
}
