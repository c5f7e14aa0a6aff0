//! Setting a Julia project up: once for each version of Julia, and before any probe's clock starts.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::command::{self, Placeholders};
use super::{Runner, Setup};
use crate::base::paths;
use crate::model::{Cell, FactKind, FactsLine, Finding, Outcome, Step, TaskProgress};
use crate::toolchain::environment::julia::project::Project;
use crate::worker::{Job, JobResult};

const SET_UP_TIMEOUT: Duration = Duration::from_secs(2 * 3600);
const SCRIPTS: [(&str, &str); 5] = [
    (
        "Crossprobe.jl",
        include_str!("../toolchain/environment/julia/Crossprobe.jl"),
    ),
    (
        "compile.jl",
        include_str!("../toolchain/environment/julia/compile.jl"),
    ),
    (
        "describe.jl",
        include_str!("../toolchain/environment/julia/describe.jl"),
    ),
    (
        "instantiate.jl",
        include_str!("../toolchain/environment/julia/instantiate.jl"),
    ),
    (
        "precompile.jl",
        include_str!("../toolchain/environment/julia/precompile.jl"),
    ),
];
/// Julia's options that decide whether a precompiled package can be used.
const CACHE_OPTIONS: [&str; 9] = [
    "--check-bounds=",
    "--compiled-modules=",
    "--cpu-target=",
    "--debug-info=",
    "--inline=",
    "--optimize=",
    "--pkgimages=",
    "--sysimage=",
    "--math-mode=",
];

impl Runner {
    /// Sets the cell's project up, if it has one, and returns the command that makes Julia describe itself.
    pub(super) async fn prepare_julia(
        &self,
        cell: &Cell,
        setup: &mut Setup,
        julia: &Path,
    ) -> Result<Job> {
        let store = &self.toolchains.store;
        let scripts = store.unpack(
            "julia",
            &SCRIPTS.map(|(name, text)| (PathBuf::from(name), text.as_bytes())),
        )?;
        setup.helper = Some(scripts.join("Crossprobe.jl"));
        let options = self.julia_options(cell, setup, &scripts);
        let script = |name: &str, options: &[String]| {
            let script = scripts.join(name).display().to_string();
            Job::new(
                julia,
                [&["--startup-file=no".to_owned()], options, &[script]].concat(),
            )
        };
        let describe = script("describe.jl", &options);
        let Some(folder) = &cell.probe.config.project else {
            return Ok(describe);
        };

        let toolchain = cell
            .toolchains()
            .find(|toolchain| toolchain.family == "julia")
            .unwrap_or(&cell.toolchain);
        let project = Project::read(
            &paths::normalize(&cell.probe.root.join(folder)),
            toolchain,
            store,
        )?;
        setup.env.insert(
            "JULIA_PROJECT".to_owned(),
            Some(project.copy.display().to_string()),
        );
        if let Some((name, version)) = project.own_version() {
            // A Manifest does not list the package that it belongs to.
            let mut line = FactsLine {
                toolchain: Some(toolchain.label.clone()),
                ..FactsLine::default()
            };
            line.facts.set(FactKind::Package, name, version);
            setup.facts.push(line);
        }

        let env = command::environment(self, cell, setup, None);
        let placed = |job| Job {
            env: env.set.clone(),
            timeout: SET_UP_TIMEOUT,
            ..job
        };
        let mut precompile = Job {
            clean: env.clean,
            ..placed(script("precompile.jl", &options))
        };
        precompile.args.extend(project.packages());
        // Pkg runs without the cell's options, under some of which it would first have to be precompiled itself.
        let instantiate = self.for_pkg(placed(script("instantiate.jl", &[])), &project);

        // Cells that differ only in their target or their probe share this, and its failure too.
        let key = format!("{:?} {:?} {}", precompile.args, precompile.env, env.clean);
        let title = format!("the project {folder} on {}", toolchain.label);
        let set_up = || async {
            let news = |news| {
                self.toolchains
                    .events
                    .task(&format!("setting up {title}"), news)
            };
            news(TaskProgress::Started);
            let stop = match self.set_up(&project, instantiate, precompile).await {
                Ok(ended) if ended.succeeded() => None,
                Ok(ended) => Some(self.broken(&title, &ended.error_message(), &ended.output())),
                Err(error) => Some(self.broken(&title, &format!("{error:#}"), "")),
            };
            news(TaskProgress::Finished { ok: stop.is_none() });
            Rc::new(Setup {
                stop,
                ..Setup::default()
            })
        };
        setup
            .stop
            .clone_from(&self.setups.get(key, set_up).await.stop);
        Ok(describe)
    }

    /// The options that the cell gives to Julia itself.
    fn julia_options(&self, cell: &Cell, setup: &Setup, scratch: &Path) -> Vec<String> {
        let program = &self.toolchains.workers.program;
        let values = Placeholders {
            cell,
            setup,
            probe: &cell.probe,
            scratch,
            program,
        };
        let run = &cell.probe.config.run;
        if run.is_empty() {
            return values.words(&Step::of(["{flags}"]), false);
        }
        // In a command of the probe's own, what follows the script is the script's.
        let words = run.iter().filter(|step| step.program() == "julia").take(1);
        let words = words
            .flat_map(|step| values.words(step, false))
            .take_while(|word| !word.ends_with(".jl"));
        let is_level = |word: &str| matches!(word.as_bytes(), [b'-', b'O' | b'g', b'0'..=b'3']);
        words
            .filter(|word| {
                is_level(word) || CACHE_OPTIONS.iter().any(|option| word.starts_with(option))
            })
            .collect()
    }

    /// Pkg is the user's own client, and may need their credentials. Loading packages gets none.
    fn for_pkg(&self, job: Job, project: &Project) -> Job {
        let mut job = job.with_secrets();
        job.args
            .extend(project.needs_resolving.then(|| "resolve".to_owned()));
        if self.toolchains.offline {
            job.env
                .insert("JULIA_PKG_OFFLINE".to_owned(), Some("true".to_owned()));
        }
        job
    }

    /// How the last job ended. A copy that was instantiated before is so again only if it no longer loads.
    async fn set_up(
        &self,
        project: &Project,
        instantiate: Job,
        precompile: Job,
    ) -> Result<JobResult> {
        let workers = &self.toolchains.workers;
        let _lock = self.toolchains.store.lock(&project.name).await?;
        let scratch = workers.folders.scratch()?;
        let [instantiate, precompile] = [instantiate, precompile].map(|job| Job {
            folder: Some(scratch.0.clone()),
            ..job
        });
        project.lay_out()?;
        if project.is_instantiated() {
            let ended = workers.run(&precompile).await?;
            if ended.succeeded() {
                return Ok(ended);
            }
        }
        let ended = workers.run(&instantiate).await?;
        if !ended.succeeded() {
            return Ok(ended);
        }
        project.mark_instantiated()?;
        workers.run(&precompile).await
    }

    /// The reason is Julia's first error, with its further lines: a conflict of versions takes several to tell.
    fn broken(&self, title: &str, fallback: &str, output: &str) -> Finding {
        let output = self.mask.text(output);
        tracing::info!("{output}");
        let is_cause =
            |line: &&str| line.starts_with("ERROR: ") && !line.contains("ailed to precompile");
        let mut error = output.lines().skip_while(|line| !is_cause(line));
        let reason = error
            .next()
            .map_or(fallback, |line| line.trim_start_matches("ERROR: "));
        let summary = format!(
            "cannot set up {title}: {}",
            reason.trim_start_matches("LoadError: ")
        );
        let details = error
            .take_while(|line| !line.starts_with("Stacktrace"))
            .take(12)
            .map_into()
            .collect();
        Finding {
            details,
            ..Finding::stated(Outcome::Broken, self.mask.text(&summary))
        }
    }
}
