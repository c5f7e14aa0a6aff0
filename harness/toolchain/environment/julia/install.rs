//! Installs and precompiles the packages of a project.

use std::time::Duration;

use anyhow::Result;
use futures::future::LocalBoxFuture;

use super::project::Project;
use crate::base::secrets;
use crate::model::Env;
use crate::toolchain::Toolchains;
use crate::toolchain::environment::{InstallFailure, Packages};
use crate::worker::{Job, JobResult};

const TIMEOUT: Duration = Duration::from_secs(2 * 3600);
/// How many further lines of an error are kept. A conflict of versions takes several to tell.
const MAX_DETAILS: usize = 12;

pub struct Installation {
    pub title: String,
    pub project: Project,
    pub instantiate: Job,
    pub precompile: Job,
}

impl Packages for Installation {
    fn title(&self) -> String {
        self.title.clone()
    }

    fn identity(&self) -> Vec<String> {
        let mut identity = vec![self.project.name.clone()];
        identity.push(self.precompile.program.display().to_string());
        identity.extend_from_slice(&self.precompile.args);
        identity
    }

    fn install<'a>(
        &'a self,
        toolchains: &'a Toolchains,
        env: &'a Env,
    ) -> LocalBoxFuture<'a, Result<(), InstallFailure>> {
        Box::pin(async move {
            match self.run(toolchains, env).await {
                Ok(ended) if ended.succeeded() => Ok(()),
                Ok(ended) => Err(first_error(&ended)),
                Err(error) => Err(InstallFailure {
                    reason: format!("{error:#}"),
                    details: Vec::new(),
                }),
            }
        })
    }
}

impl Installation {
    /// Returns how the last job ended.
    async fn run(&self, toolchains: &Toolchains, env: &Env) -> Result<JobResult> {
        let workers = &toolchains.workers;
        let project = &self.project;
        let _lock = toolchains.store.lock(&project.name).await?;
        let scratch = workers.folders.scratch()?;
        project.lay_out()?;

        let placed = |job: &Job| Job {
            env: env.set.clone(),
            folder: Some(scratch.0.clone()),
            timeout: TIMEOUT,
            ..job.clone()
        };
        let mut precompile = placed(&self.precompile);
        precompile.clean = env.clean;
        precompile.args.extend(project.packages());

        // Skip instantiating if the packages still load.
        if project.is_instantiated() {
            let ended = workers.run(&precompile).await?;
            if ended.succeeded() {
                return Ok(ended);
            }
        }

        // Pkg is the user's own client, and may need their credentials. Loading packages gets none.
        let mut instantiate = placed(&self.instantiate).with_secrets();
        if project.needs_resolving {
            instantiate.args.push("resolve".to_owned());
        }
        if toolchains.offline {
            let on = Some("true".to_owned());
            instantiate.env.insert("JULIA_PKG_OFFLINE".to_owned(), on);
        }
        let ended = workers.run(&instantiate).await?;
        if !ended.succeeded() {
            return Ok(ended);
        }

        project.mark_instantiated()?;
        workers.run(&precompile).await
    }
}

/// Julia's first error, with its further lines.
fn first_error(ended: &JobResult) -> InstallFailure {
    // Pkg had the user's credentials, and its output goes to the log.
    let output = secrets::mask().text(&ended.output()).into_owned();
    tracing::info!("{output}");

    let is_cause =
        |line: &str| line.starts_with("ERROR: ") && !line.contains("ailed to precompile");
    let mut lines = output.lines().skip_while(|line| !is_cause(line));
    let reason = match lines.next() {
        Some(line) => line.trim_start_matches("ERROR: ").to_owned(),
        None => ended.error_message(),
    };
    let details = lines.take_while(|line| !line.starts_with("Stacktrace"));

    InstallFailure {
        reason: reason.trim_start_matches("LoadError: ").to_owned(),
        details: details.take(MAX_DETAILS).map(str::to_owned).collect(),
    }
}
