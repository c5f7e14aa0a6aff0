//! Julia as an environment: its scripts, its options, and the cell's project.

mod install;
mod manifest;
mod project;

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Environment, Prepared};
use crate::base::paths;
use crate::model::{Cell, FactKind, FactsLine, Probe};
use crate::toolchain::Store;
use crate::worker::Job;
use install::Installation;
use project::Project;

/// The name of the family, of its tool and of its program.
const JULIA: &str = "julia";
const HELPER: &str = "Crossprobe.jl";
const HELPER_MODULE: &[u8] = b"Crossprobe";
const SCRIPTS: [(&str, &str); 5] = [
    (HELPER, include_str!("Crossprobe.jl")),
    ("compile.jl", include_str!("compile.jl")),
    ("describe.jl", include_str!("describe.jl")),
    ("instantiate.jl", include_str!("instantiate.jl")),
    ("precompile.jl", include_str!("precompile.jl")),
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

pub struct Julia;

impl Environment for Julia {
    fn program(&self) -> &'static str {
        JULIA
    }

    fn applies_to(&self, cell: &Cell) -> bool {
        &*cell.tool == JULIA || cell.probe.kind() == "jl"
    }

    fn options(&self, cell: &Cell, flags: &[String]) -> Vec<String> {
        let steps = &cell.probe.config.run;
        if steps.is_empty() {
            return flags.to_vec();
        }
        let Some(step) = steps.iter().find(|step| step.program() == JULIA) else {
            return Vec::new();
        };

        let words = step.run.0.iter().flat_map(|word| match word.as_str() {
            "{flags}" => flags,
            _ => std::slice::from_ref(word),
        });
        // What follows the script is the script's own.
        let before_script = words.take_while(|word| *word != "{file}" && !word.ends_with(".jl"));
        before_script
            .filter(|word| is_cache_option(word))
            .cloned()
            .collect()
    }

    fn prepare(
        &self,
        store: &Store,
        cell: &Cell,
        interpreter: &Path,
        options: &[String],
    ) -> Result<Prepared> {
        let files = SCRIPTS.map(|(name, text)| (PathBuf::from(name), text.as_bytes()));
        let scripts = store.unpack(JULIA, &files)?;
        let job = |name, options| script_job(interpreter, options, &scripts.join(name));
        let mut prepared = Prepared {
            describe: job("describe.jl", options),
            helper: Some(scripts.join(HELPER)),
            env: Default::default(),
            facts: Vec::new(),
            packages: None,
        };
        let Some(folder) = &cell.probe.config.project else {
            return Ok(prepared);
        };

        let julia = cell.toolchains().find(|it| it.family == JULIA);
        let julia = julia.unwrap_or(&cell.toolchain);
        let original = paths::normalize(&cell.probe.root.join(folder));
        let project = Project::read(&original, julia, store)?;

        let copy = project.copy.display().to_string();
        prepared.env.insert("JULIA_PROJECT".to_owned(), Some(copy));
        // A Manifest does not list the package that it belongs to.
        if let Some((name, version)) = project.own_version() {
            let mut line = FactsLine {
                toolchain: Some(julia.label.clone()),
                ..FactsLine::default()
            };
            line.facts.set(FactKind::Package, name, version);
            prepared.facts.push(line);
        }

        prepared.packages = Some(Box::new(Installation {
            title: format!("the project {folder} on {}", julia.label),
            // Under some of the cell's options, Pkg would first have to be precompiled itself.
            instantiate: job("instantiate.jl", &[]),
            precompile: job("precompile.jl", options),
            project,
        }));
        Ok(prepared)
    }

    fn helper_arguments(&self, helper: &Path, probe: &Probe) -> Vec<String> {
        let source = std::fs::read(probe.path()).unwrap_or_default();
        if memchr::memmem::find(&source, HELPER_MODULE).is_none() {
            return Vec::new();
        }
        vec!["--load".to_owned(), helper.display().to_string()]
    }
}

fn is_cache_option(word: &str) -> bool {
    let is_level = matches!(word.as_bytes(), [b'-', b'O' | b'g', b'0'..=b'3']);
    is_level || CACHE_OPTIONS.iter().any(|option| word.starts_with(option))
}

fn script_job(julia: &Path, options: &[String], script: &Path) -> Job {
    let mut job = Job::new(julia, ["--startup-file=no"]);
    job.args.extend_from_slice(options);
    job.args.push(script.display().to_string());
    job
}
