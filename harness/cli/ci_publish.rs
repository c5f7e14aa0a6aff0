//! `crossprobe ci publish`

use std::process::ExitCode;

use anyhow::{Context as _, Result, bail};
use itertools::Itertools;

use super::{App, answer};
use crate::ci::log::Log;
use crate::ci::test_engine::{self, results};
use crate::ci::{self, Service, github};
use crate::record::Run;
use crate::report::json::Document;
use crate::report::{markdown, terminal, test_case};

/// Buildkite refuses a larger annotation.
const MAX_ANNOTATION: usize = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// A run's folder, zip or address
    run: String,
    /// Show what has changed since this run
    #[arg(long, value_name = "RUN")]
    baseline: Option<String>,
    #[command(flatten)]
    publisher: Publisher,
}

#[derive(clap::Args)]
pub struct Publisher {
    /// Publish for this service [default: the one that runs this job]
    #[arg(long, value_name = "SERVICE")]
    to: Option<Service>,
}

pub async fn run(app: &App, args: Args) -> Result<ExitCode> {
    if args.publisher.log(app).is_none() && test_engine::token().is_none() {
        bail!("this is not a job of Buildkite or GitHub Actions; name one with --to");
    }
    let run = app.open_run(&args.run).await?;
    let baseline = match &args.baseline {
        Some(name) => Some(app.open_run(name).await.context("the baseline")?),
        None => None,
    };
    args.publisher.publish(app, &run, baseline.as_ref()).await
}

impl Publisher {
    pub fn service(&self) -> Option<Service> {
        self.to.or_else(Service::running)
    }

    fn log(&self, app: &App) -> Option<Log> {
        Some(Log {
            service: self.service()?,
            on_stderr: app.json,
        })
    }

    /// Prints the run and hands it to the service. One way failing does not stop the others.
    pub async fn publish(&self, app: &App, run: &Run, baseline: Option<&Run>) -> Result<ExitCode> {
        let log = self.log(app);
        log.iter().for_each(|log| log.failures(run));
        app.print(|| Document::of(run), |page| terminal::run(page, run, false));
        let summary = |limit| summary(run, baseline, limit);
        let mut results = Vec::new();
        match &log {
            Some(
                log @ Log {
                    service: Service::Github,
                    ..
                },
            ) => {
                github::annotate(log, run);
                results.extend([
                    github::summarise(summary),
                    github::set_outputs(github::outputs(run, baseline)),
                ]);
            }
            Some(_) => {
                let name = format!("crossprobe-{}", ci::slug(&run.header.name));
                let style = if run.is_green() { "success" } else { "error" };
                results.push(
                    ci::annotate(
                        &*app.resources.workers()?,
                        &name,
                        style,
                        &summary(MAX_ANNOTATION)?,
                    )
                    .await,
                );
            }
            None => {}
        }
        if let Some(token) = test_engine::token() {
            results.push(
                test_engine::upload(&token, &results::results(run), &run.header.started).await,
            );
        }
        let errors = results
            .into_iter()
            .filter_map(Result::err)
            .map(|error| format!("{error:#}"))
            .join("; ");
        if errors.is_empty() {
            Ok(answer(run.is_green()))
        } else {
            bail!(errors)
        }
    }

    /// Puts on the job's page why there is no report, and gives the error back.
    pub async fn complain(&self, app: &App, error: anyhow::Error) -> anyhow::Error {
        let message = test_case::clip(
            &crate::base::secrets::mask().text(&format!("{error:#}")),
            16 << 10,
        );
        let text = format!(
            "## crossprobe has no report\n\n{}",
            markdown::fenced(&message)
        );
        let published = match (self.log(app), app.resources.workers()) {
            (
                Some(
                    log @ Log {
                        service: Service::Github,
                        ..
                    },
                ),
                _,
            ) => {
                github::complain(&log, &message);
                let summary = github::summarise(|room| {
                    Ok(if text.len() <= room {
                        text
                    } else {
                        String::new()
                    })
                });
                summary.and(github::set_outputs([
                    ("green", "false".to_owned()),
                    ("complete", "false".to_owned()),
                ]))
            }
            (Some(_), Ok(workers)) => ci::annotate(&workers, "crossprobe", "error", &text).await,
            _ => Ok(()),
        };
        published.unwrap_or_else(|error| tracing::warn!("{error:#}"));
        error
    }
}

/// The report tells what is new, and a run can be red without news: a known bug is gone, or the baseline is red too.
fn summary(run: &Run, baseline: Option<&Run>, limit: usize) -> Result<String> {
    const RED: &str = "**This run fails the build.**\n\n";
    let lead = if run.is_green() || limit < RED.len() {
        ""
    } else {
        RED
    };
    Ok(lead.to_owned()
        + &markdown::render(std::slice::from_ref(run), baseline, limit - lead.len())?)
}
