//! `crossprobe ci buildkite` and `crossprobe ci github`

use std::collections::BTreeSet;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result, ensure};

use super::run_shard::{TIMES, times_of};
use super::{App, ci};
use crate::base::files::write_atomic;
use crate::base::text::count;
use crate::ci::pipeline::{Job, Pipeline};
use crate::ci::{Service, github, slug};
use crate::plan::Filter;
use crate::plan::pool::{CPU, Pools};
use crate::plan::shard::{Shard, ShardPlan, Times};
use crate::report::json;

/// With no number given, a pool without GPUs has a job for each toolchain, up to this many.
const DEFAULT_SHARDS: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// A matrix file, or the name of a built-in one
    matrix: PathBuf,
    /// Jobs for each pool without GPUs [default: one per toolchain, up to 8]
    #[arg(long, value_name = "N")]
    shards: Option<NonZeroU16>,
    /// Send a pool to this queue or to these runner labels, as nvidia=gpu or amd=self-hosted,mi300
    #[arg(long, visible_aliases = ["queue", "runs-on"], value_name = "POOL=WHERE")]
    route: Vec<String>,
    /// Balance the shards by the last green run's times, or by --balance=RUN. It writes DIR/times.json for the jobs
    #[arg(long, value_name = "RUN", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    balance: Option<String>,
    /// Have the report compare with this run [default: the last green one]
    #[arg(long, value_name = "RUN")]
    baseline: Option<String>,
    /// Each job's time limit
    #[arg(long, value_name = "MINUTES", default_value_t = 120, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// The folder in the checkout where jobs leave what they upload
    #[arg(long, value_name = "DIR", default_value = ci::FOLDER, value_parser = plain_path)]
    dir: String,
    /// Further arguments for each `crossprobe run`
    #[arg(last = true, value_name = "ARGUMENTS")]
    arguments: Vec<String>,
}

/// The folder goes into globs and artifacts' names, which have no quoting.
fn plain_path(text: &str) -> Result<String, &'static str> {
    let is_plain = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let path = text.trim_start_matches("./").trim_end_matches('/');
    path.split('/')
        .all(is_plain)
        .then(|| path.to_owned())
        .ok_or("write a relative path of letters, digits, `-` and `_`")
}

pub async fn run(app: &App, service: Service, args: Args, setup: &[String]) -> Result<ExitCode> {
    let (mut file, filter) = (app.resources.matrix(&args.matrix)?, Filter::default());
    let pools = args.routed(file.matrix.pools.clone(), service)?;
    let planned =
        crate::runner::run::plan(&app.resources, &Default::default(), &mut file, &filter).await?;
    planned
        .header
        .notes
        .iter()
        .for_each(|note| app.say(format!("note: {note}")));
    let shard_plan = ShardPlan::new(&file, &filter, &planned.toolchains.families, &planned.cells);
    let pipeline = Pipeline {
        name: slug(&file.name()),
        matrix: args.matrix.display().to_string(),
        times: args.write_times(app, &file.name(), &shard_plan).await?,
        jobs: args.jobs(app, &pools, &shard_plan),
        reporter: pools.0.get(CPU).cloned().unwrap_or_default(),
        report_arguments: args
            .baseline
            .iter()
            .map(|run| format!("--baseline={run}"))
            .collect(),
        run_arguments: args.arguments,
        timeout_minutes: args.timeout,
        folder: args.dir,
    };
    if service == Service::Buildkite {
        json::print(&pipeline.buildkite(setup)?);
    } else {
        let matrix = pipeline.github()?;
        github::set_outputs([
            ("matrix", matrix.to_string()),
            ("report", pipeline.report_command()),
        ])?;
        app.say(format!(
            "after these jobs, run: {}",
            pipeline.report_command()
        ));
        json::print(&matrix);
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    /// The matrix's pools with `--route` laid over them.
    fn routed(&self, mut pools: Pools, service: Service) -> Result<Pools> {
        for route in &self.route {
            let parts = route
                .split_once('=')
                .filter(|(_, place)| !place.trim().is_empty());
            let (name, place) = parts
                .with_context(|| format!("`{route}` is not POOL=WHERE, such as nvidia=gpu"))?;
            pools.check_name(name)?;
            let pool = pools.0.entry(name.to_owned()).or_default();
            pool.queue = Some(place.trim().to_owned());
            pool.runs_on = place
                .split(',')
                .map(|label| label.trim().to_owned())
                .collect();
        }
        for queue in pools
            .0
            .values()
            .flat_map(|pool| &pool.queue)
            .filter(|_| service == Service::Buildkite)
        {
            let is_key = !queue.is_empty()
                && queue
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            ensure!(
                is_key,
                "`{queue}` is not a queue: Buildkite's have letters, digits, `-` and `_`"
            );
        }
        Ok(pools)
    }

    /// A pool that has cells gets jobs. So does one of the matrix's own, whose machines may see cells that this one cannot.
    fn jobs(&self, app: &App, pools: &Pools, shard_plan: &ShardPlan) -> Vec<Job> {
        let loads = shard_plan.pools();
        let own = pools
            .0
            .iter()
            .filter(|(_, pool)| !pool.on.is_empty())
            .map(|(name, _)| name.as_str());
        let mut jobs = Vec::new();
        for name in loads.keys().copied().chain(own).collect::<BTreeSet<_>>() {
            let (pool, load) = (
                pools.0.get(name).cloned().unwrap_or_default(),
                loads.get(name),
            );
            let needs_device = load.map_or(pool.device != Some(false), |load| load.needs_device);
            let load = load.copied().unwrap_or_default();
            let usual = if needs_device {
                1
            } else {
                load.toolchains.min(DEFAULT_SHARDS)
            };
            let asked = pool.shards.or(self.shards.filter(|_| !needs_device));
            let shards = asked
                .map_or(usual, |shards| shards.get().into())
                .min(load.cells)
                .max(1);
            app.say(format!(
                "{name}: {} in {}",
                count(load.cells, "cell"),
                count(shards, "job")
            ));
            let job = |shard| Job {
                pool_name: name.to_owned(),
                pool: pool.clone(),
                shard,
                needs_device,
            };
            jobs.extend(Shard::all(shards as u32).map(job));
        }
        jobs
    }

    /// The times are fixed here, once: two jobs that each looked for the last green run could find different ones.
    async fn write_times(
        &self,
        app: &App,
        matrix: &str,
        shard_plan: &ShardPlan<'_>,
    ) -> Result<Option<String>> {
        let times = match self.balance.as_deref() {
            None => return Ok(None),
            Some("") => match ci::last_green(app, matrix).await {
                Ok(run) => times_of(&run, shard_plan),
                Err(error) => {
                    app.say(format!(
                        "note: the shards are balanced by their number of cells: {error:#}"
                    ));
                    Times::default()
                }
            },
            Some(name) => times_of(&app.open_run(name).await.context("--balance")?, shard_plan),
        };
        let path = format!("{}/{TIMES}", self.dir);
        write_atomic(Path::new(&path), &serde_json::to_vec(&times)?)?;
        Ok(Some(path))
    }
}
