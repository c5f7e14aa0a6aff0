//! `crossprobe run --shard`

use std::path::Path;

use anyhow::{Context as _, Result, bail};
use itertools::Itertools;

use super::App;
use crate::base::files;
use crate::plan::shard::{Shard, ShardPlan, Times};
use crate::plan::{Filter, MatrixFile};
use crate::record::{CellResult, HEADER, Run};
use crate::runner::run::Planned;

/// The name of a file of [`Times`], which spares each job the download of a whole run.
pub const TIMES: &str = "times.json";

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Sharding")]
#[group(id = "sharding")]
pub struct Args {
    /// Run only the Kth of N shards, from 1
    #[arg(long, value_name = "K/N")]
    pub shard: Option<Shard>,
    /// Run only the cells of this pool: cpu, nvidia, amd, intel, or one of the matrix's
    #[arg(long, value_name = "NAME")]
    pub pool: Option<String>,
    /// Balance the shards by this run's times; give every shard the same one
    #[arg(long, visible_alias = "balance", value_name = "RUN")]
    pub times: Option<String>,
}

impl Args {
    fn wanted(&self) -> Option<Shard> {
        self.shard.or(self.pool.as_ref().map(|_| Shard::WHOLE))
    }

    /// Leaves only this shard's cells in the plan.
    pub async fn narrow(
        &self,
        app: &App,
        file: &MatrixFile,
        filter: &Filter,
        planned: &mut Planned,
    ) -> Result<()> {
        let Some(shard) = self.wanted() else {
            return self
                .times
                .as_ref()
                .map_or(Ok(()), |_| bail!("--times needs --shard or --slurm"));
        };
        self.pool
            .iter()
            .try_for_each(|pool| file.matrix.pools.check_name(pool))?;
        let shard_plan = ShardPlan::new(file, filter, &planned.toolchains.families, &planned.cells);
        let sharding = shard_plan.shard(
            self.pool.as_deref(),
            shard,
            &self.times(app, &shard_plan).await?,
        );
        planned.cells = sharding
            .places
            .iter()
            .map(|place| planned.cells[*place].clone())
            .collect();
        planned.header.sharding = Some(sharding);
        Ok(())
    }

    pub async fn times(&self, app: &App, shard_plan: &ShardPlan<'_>) -> Result<Times> {
        let Some(name) = &self.times else {
            return Ok(Times::default());
        };
        let path = Path::new(name);
        if name.ends_with(".json") && !path.ends_with(HEADER) {
            return serde_json::from_str(&files::read_settings(path)?).with_context(|| {
                format!("{name} is neither a run nor the times that `crossprobe ci` writes")
            });
        }
        Ok(times_of(
            &app.open_run(name).await.context("--times")?,
            shard_plan,
        ))
    }

    /// Fails if the run that `--resume` would finish is another shard than the one asked for.
    pub fn check_resumed(&self, running: &crate::runner::run::RunRequest) -> Result<()> {
        let (Some(shard), Some(out)) = (self.wanted(), &running.out) else {
            return Ok(());
        };
        match &Run::open(out)?.header.sharding.unwrap_or_default().parts[..] {
            [part] if part.shard == shard && part.pool == self.pool => Ok(()),
            [] => bail!("{} holds a whole run, not shard {shard}", out.display()),
            parts => bail!(
                "{} holds {}, not the shard asked for",
                out.display(),
                parts.iter().join(", ")
            ),
        }
    }
}

pub fn times_of(run: &Run, shard_plan: &ShardPlan) -> Times {
    let seconds = |recorded: &CellResult| {
        recorded
            .attempts
            .iter()
            .map(|attempt| attempt.seconds)
            .sum()
    };
    let tested = run
        .cells
        .iter()
        .filter(|recorded| recorded.outcome().is_some_and(|own| own.is_tested()));
    shard_plan.times(tested.map(|recorded| (&recorded.cell, seconds(recorded))))
}
