//! Buildkite, GitHub Actions and Slurm: pipelines, fetching runs, and publishing results.

pub mod failures;
pub mod fetch;
pub mod github;
pub mod log;
pub mod open;
pub mod pipeline;
pub mod slurm;
pub mod test_engine;

use std::path::Path;

use anyhow::{Result, ensure};

use crate::base::environment::variable;
use crate::worker::{Job, Workers};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Service {
    Buildkite,
    Github,
}

impl Service {
    /// The one whose job this process is part of.
    pub fn running() -> Option<Self> {
        let signs = [
            ("BUILDKITE", Self::Buildkite),
            ("GITHUB_ACTIONS", Self::Github),
        ];
        signs
            .into_iter()
            .find(|(name, _)| variable(name).is_some_and(|value| value == "true"))
            .map(|sign| sign.1)
    }
}

/// A name that is fit for a step's key, an artifact and a file.
pub fn slug(name: &str) -> String {
    let plain = name.chars().map(|c| {
        if c.is_ascii_alphanumeric() || c == '_' {
            c
        } else {
            '-'
        }
    });
    plain.skip_while(|c| *c == '-').take(40).collect()
}

/// Shows Markdown on the page of this Buildkite build, in place of what `context` showed before.
pub async fn annotate(workers: &Workers, context: &str, style: &str, markdown: &str) -> Result<()> {
    let scratch = workers.folders.scratch()?;
    let body = scratch.0.join("annotation.md");
    fs_err::write(&body, markdown)?;
    let agent =
        which::which("buildkite-agent").unwrap_or_else(|_| Path::new("buildkite-agent").into());
    let job = Job::new(agent, ["annotate", "--context", context, "--style", style]).with_secrets();
    let ended = workers
        .run(&Job {
            stdin: Some(body),
            ..job
        })
        .await?;
    ensure!(
        ended.succeeded(),
        "buildkite-agent annotate failed: {}",
        ended.error_message()
    );
    Ok(())
}
