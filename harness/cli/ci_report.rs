//! `crossprobe ci report`: the last step of a pipeline, which alone decides its colour.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result, bail, ensure};
use itertools::Itertools;

use super::ci_publish::Publisher;
use super::{App, ci};
use crate::base::files::{self, write_atomic};
use crate::ci::Service;
use crate::record::{Merger, Run, write};
use crate::report::{html, junit};

/// The most that Buildkite imports from one JUnit file.
const MAX_CASES: usize = 5000;
const FILES: [&str; 3] = ["run.zip", "junit.xml", "report.html"];

#[derive(clap::Args)]
#[group(id = "reporting")]
pub struct Args {
    /// Shards: folders, zips or addresses, or a folder that holds them
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<String>,
    /// The folder for run/, run.zip, junit.xml and report.html
    #[arg(long, visible_alias = "out", value_name = "DIR", default_value = ci::FOLDER)]
    dir: PathBuf,
    /// Judge against this run [default: the last green run of this pipeline and branch]
    #[arg(long, value_name = "RUN")]
    baseline: Option<String>,
    /// Let the expectations alone decide
    #[arg(long, conflicts_with = "baseline")]
    no_baseline: bool,
    #[command(flatten)]
    publisher: Publisher,
}

pub async fn run(app: &App, args: Args) -> Result<ExitCode> {
    match args.write(app).await {
        Ok((run, baseline)) => args.publisher.publish(app, &run, baseline.as_ref()).await,
        Err(error) => Err(args.publisher.complain(app, error).await),
    }
}

impl Args {
    /// Returns the merged run and its baseline.
    async fn write(&self, app: &App) -> Result<(Run, Option<Run>)> {
        let (folder, [zip, junit, html]) =
            (self.dir.join("run"), FILES.map(|name| self.dir.join(name)));
        write::check_new_folder(&folder)?;
        [&zip, &junit, &html]
            .into_iter()
            .try_for_each(|file| files::check_absent(file))?;
        let mut merger = self.shards(app).await?;
        let baseline = match &self.baseline {
            Some(name) => Ok(app.open_run(name).await.context("the baseline")?),
            None if self.no_baseline => Err(anyhow::anyhow!("--no-baseline was given")),
            None => ci::last_green(app, merger.name()).await,
        };
        ensure!(
            app.resources.cancel.signal().is_none(),
            "the job was cancelled"
        );
        if let Err(reason) = &baseline {
            merger.notes.push(format!(
                "there is no baseline, so the expectations decide: {reason:#}"
            ));
        }
        let baseline = baseline.ok();
        // Each failure of a green run was declared. If that is no longer so, someone wants it red.
        merger.baseline_excuses = self.baseline.is_some();
        merger.write(&folder, baseline.as_ref())?;
        let run = Run::open(&folder)?;
        let runs = std::slice::from_ref(&run);
        let cases = if self.publisher.service() == Some(Service::Buildkite) {
            MAX_CASES
        } else {
            usize::MAX
        };
        run.zip_to(&zip)?;
        write_atomic(&junit, junit::render_within(runs, cases)?.as_bytes())?;
        write_atomic(
            &html,
            html::render(runs, baseline.as_ref(), &[])?.as_bytes(),
        )?;
        Ok((run, baseline))
    }

    /// A shard that cannot be read is as good as missing, and the others still deserve their report.
    async fn shards(&self, app: &App) -> Result<Merger> {
        let mut found = Vec::new();
        for name in &self.runs {
            found.extend(crate::ci::open::open_shards(&app.resources, name).await);
        }
        let (runs, errors): (Vec<_>, Vec<_>) = found.into_iter().partition_result();
        let errors = errors
            .iter()
            .map(|error| format!("{error:#}"))
            .collect_vec();
        if runs.is_empty() {
            bail!("no job left a shard: {}", errors.join("; "));
        }
        let mut merger = Merger::new(runs)?;
        // Without shards to count, nothing else would tell that a part is gone.
        if !errors.is_empty() && !merger.lacks_shards() {
            bail!(errors.join("; "));
        }
        merger.notes.extend(errors);
        Ok(merger)
    }
}
