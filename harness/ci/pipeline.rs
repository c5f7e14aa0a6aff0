//! A matrix's jobs, as a Buildkite pipeline or a GitHub job matrix.

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde_json::{Map, Value, json};

use crate::base::quote;
use crate::plan::pool::{CPU, Pool};
use crate::plan::shard::Shard;

const MAX_BUILDKITE_STEPS: usize = 500;
const MAX_GITHUB_JOBS: usize = 256;

pub struct Pipeline {
    /// The matrix's name, as a slug.
    pub name: String,
    /// The matrix, as it was typed.
    pub matrix: String,
    /// A plain relative path, where jobs leave what they upload.
    pub folder: String,
    /// The file of times that every shard is given.
    pub times: Option<String>,
    /// Further arguments of `run`, and of `ci report`.
    pub run_arguments: Vec<String>,
    pub report_arguments: Vec<String>,
    pub timeout_minutes: u32,
    pub jobs: Vec<Job>,
    /// The machines that merge and report.
    pub reporter: Pool,
}

pub struct Job {
    pub pool_name: String,
    pub pool: Pool,
    pub shard: Shard,
    pub needs_device: bool,
}

impl Job {
    fn id(&self) -> String {
        format!("{}-{}", self.pool_name, self.shard.index)
    }

    fn label(&self) -> String {
        format!("{} {}", self.pool_name, self.shard)
    }
}

fn command<'w>(words: impl IntoIterator<Item = &'w str>, more: &'w [String]) -> String {
    ["crossprobe"]
        .into_iter()
        .chain(words)
        .chain(more.iter().map(String::as_str))
        .map(quote)
        .join(" ")
}

/// Buildkite replaces variables when a pipeline is uploaded, even inside a shell's quotes.
fn escaped(value: &mut Value) -> Result<()> {
    match value {
        Value::String(text) => {
            ensure!(
                !text.contains(r"\$"),
                r"a Buildkite pipeline cannot hold the `\$` in `{text}`"
            );
            *text = text.replace('$', "$$");
            Ok(())
        }
        Value::Array(items) => items.iter_mut().try_for_each(escaped),
        Value::Object(fields) => fields.values_mut().try_for_each(escaped),
        _ => Ok(()),
    }
}

/// A pool that says nothing of its agents has a queue of its own name; `cpu` has the default one.
fn agents(name: &str, pool: &Pool) -> Map<String, Value> {
    let queue = pool
        .queue
        .as_deref()
        .or((name != CPU && pool.agents.is_empty()).then_some(name));
    let tags = pool
        .agents
        .iter()
        .map(|(tag, value)| (tag.as_str(), value.as_str()));
    tags.chain(queue.map(|queue| ("queue", queue)))
        .map(|(tag, value)| (tag.to_owned(), value.into()))
        .collect()
}

fn runs_on<'p>(name: &'p str, pool: &'p Pool) -> Vec<&'p str> {
    match &pool.runs_on[..] {
        [] if name == CPU => vec!["ubuntu-latest"],
        [] => vec!["self-hosted", name],
        labels => labels.iter().map(String::as_str).collect(),
    }
}

impl Pipeline {
    fn zip(&self, job: &Job) -> String {
        format!("{}/shards/{}.zip", self.folder, job.id())
    }

    fn run_command(&self, job: &Job) -> String {
        let (shard, out, zip) = (
            job.shard.to_string(),
            format!("{}/work/{}", self.folder, job.id()),
            self.zip(job),
        );
        let mut words = vec![
            "run",
            &self.matrix,
            "--pool",
            &job.pool_name,
            "--shard",
            &shard,
        ];
        words.extend(self.times.iter().flat_map(|times| ["--times", times]));
        words.extend(
            ["--require", "device"]
                .into_iter()
                .filter(|_| job.needs_device),
        );
        words.extend(["--out", &out, "--zip", &zip]);
        command(words, &self.run_arguments)
    }

    pub fn report_command(&self) -> String {
        command(
            [
                "ci",
                "report",
                &format!("{}/shards", self.folder),
                "--dir",
                &self.folder,
            ],
            &self.report_arguments,
        )
    }

    /// For `buildkite-agent pipeline upload`. Each step starts with the shell commands in `setup`.
    pub fn buildkite(&self, setup: &[String]) -> Result<Value> {
        let count = self.jobs.len() + 1;
        ensure!(
            count <= MAX_BUILDKITE_STEPS,
            "{count} steps are more than Buildkite's {MAX_BUILDKITE_STEPS}; use fewer shards"
        );
        let key = |id: &str| format!("crossprobe-{}-{id}", self.name);
        let step = |id: &str, label: &str, commands: Vec<String>, agents: Map<String, Value>| {
            let mut step = json!({
                "label": format!("{} {label}", self.name),
                "key": key(id),
                "commands": setup.iter().cloned().chain(commands).collect_vec(),
                "timeout_in_minutes": self.timeout_minutes,
                "retry": { "automatic": [{ "exit_status": -1, "limit": 2 }] },
            });
            if !agents.is_empty() {
                step["agents"] = agents.into();
            }
            step
        };
        let shard = |job: &Job| {
            let times = self
                .times
                .iter()
                .map(|times| format!("buildkite-agent artifact download {times} ."));
            let commands = times.chain([self.run_command(job)]).collect();
            let mut step = step(
                &job.id(),
                &job.label(),
                commands,
                agents(&job.pool_name, &job.pool),
            );
            step["artifact_paths"] = json!([self.zip(job)]);
            // A red shard is for the report to judge: it has the baseline, and knows whether a shard is missing.
            step["soft_fail"] = json!([{ "exit_status": 1 }]);
            step
        };
        let download = format!(
            "buildkite-agent artifact download '{}/shards/*.zip' . || true",
            self.folder
        );
        let mut report = step(
            "report",
            "report",
            vec![download, self.report_command()],
            agents(CPU, &self.reporter),
        );
        report["depends_on"] = self.jobs.iter().map(|job| key(&job.id())).collect();
        report["allow_dependency_failure"] = true.into();
        report["artifact_paths"] = ["run.zip", "report.html", "junit.xml"]
            .map(|name| format!("{}/{name}", self.folder))
            .to_vec()
            .into();
        let mut pipeline =
            json!({ "steps": self.jobs.iter().map(shard).chain([report]).collect_vec() });
        escaped(&mut pipeline)?;
        Ok(pipeline)
    }

    /// For a job's `strategy.matrix`.
    pub fn github(&self) -> Result<Value> {
        let count = self.jobs.len();
        ensure!(
            count <= MAX_GITHUB_JOBS,
            "{count} jobs are more than GitHub's {MAX_GITHUB_JOBS}; use fewer shards"
        );
        let job = |job: &Job| {
            json!({
                "name": job.label(),
                "id": job.id(),
                "runs-on": runs_on(&job.pool_name, &job.pool),
                "timeout": self.timeout_minutes,
                "command": self.run_command(job),
                "zip": self.zip(job),
            })
        };
        Ok(json!({ "include": self.jobs.iter().map(job).collect_vec() }))
    }
}
