//! Reads a probe file: its keys, what it says about its target, and the files that belong to it.

mod clean;
mod gather;
mod hints;

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::lit::{self, RunLines};
use super::{MatrixFile, header, includes};
use crate::base::yaml::SourceLine;
use crate::base::{UserError, files, paths};
use crate::model::{Probe, ProbeConfig, probe};
use crate::toolchain::Families;
use gather::Gatherer;

pub use clean::for_compiler;
pub use hints::{Hints, vendor_of_triple};

/// The most parsed headers that are kept for reuse.
const MAX_CACHED_HEADERS: usize = 1000;
/// Names of toolchains' programs that a script is more likely to use as ordinary words.
const EVERYDAY_WORDS: [&str; 3] = ["count", "jit", "not"];
const JULIA_PROJECT_FILES: [&str; 2] = ["Project.toml", "JuliaProject.toml"];

/// What one file holds.
pub struct LoadedFile {
    /// One probe, or one for each `RUN:` line that starts a compiler.
    pub probes: Vec<Probe>,
    pub hints: Hints,
}

/// Reads the probe files of one matrix.
///
/// A generated suite has thousands of probes with the same keys. So equal headers are parsed once,
/// and neighbours with equal keys share them.
pub struct Loader<'a> {
    root: Arc<Path>,
    families: &'a Families,
    /// The matrix's keys for all probes, which a header overrides.
    defaults: ProbeConfig,
    gatherer: Gatherer<'a>,
    headers_by_text: HashMap<String, ProbeConfig>,
    latest_config: Arc<ProbeConfig>,
}

impl<'a> Loader<'a> {
    pub fn new(file: &'a MatrixFile, families: &'a Families) -> Self {
        Self {
            root: file.root.clone(),
            families,
            defaults: file.defaults(),
            gatherer: Gatherer::new(file),
            headers_by_text: HashMap::new(),
            latest_config: Arc::default(),
        }
    }

    /// Reads a file. `entry` is the matrix's entry for it, whose keys override the header's.
    pub fn load(&mut self, path: &Path, name: &str, entry: &ProbeConfig) -> Result<LoadedFile> {
        let bytes = files::read_bytes(path, files::MAX_SOURCE)?;
        let kind = probe::kind(path);
        let text = source_text(&kind, &bytes);

        // `RUN:` lines count only when nothing else says how to run the file.
        let header_lines = header::lines(|| paths::display(path), &text)?;
        let run_lines = if header_lines.is_empty() && entry.run.is_empty() && entry.tools.is_empty()
        {
            lit::read(&text).with_context(|| format!("cannot use {}", paths::display(path)))?
        } else {
            RunLines::default()
        };

        let mut hints = Hints::of_source(&kind, &text, &bytes);
        hints.has_run_lines = !run_lines.is_empty();

        let RunLines { mut tests, notes } = run_lines;
        if tests.is_empty() {
            let config = self.read_header(path, header_lines)?;
            tests.push(lit::Test { line: None, config });
        }

        let is_script = ["sh", "py"].contains(&kind.as_str());
        let script = if is_script { &text } else { "" };

        let mut probes = Vec::new();
        for test in tests {
            let config = self.merge_config(path, &kind, &test.config, entry)?;
            let gathered = self.gatherer.gather(path, &bytes, &config)?;
            probes.push(Probe {
                name: probe_name(name, &config, test.line),
                root: self.root.clone(),
                files: gathered.files,
                needs_cleaning: gathered.needs_cleaning,
                programs: self.programs_named(script, &config),
                config,
                notes: notes.clone(),
            });
        }
        Ok(LoadedFile { probes, hints })
    }

    fn read_header(
        &mut self,
        path: &Path,
        lines: Vec<SourceLine>,
    ) -> Result<ProbeConfig, UserError> {
        if lines.is_empty() {
            return Ok(ProbeConfig::default());
        }

        let text = lines.iter().map(|line| &line.text).join("\n");
        if let Some(config) = self.headers_by_text.get(&text) {
            return Ok(config.clone());
        }

        let (config, document) = header::read(&paths::display(path), lines)?;
        self.families
            .check(&config)
            .map_err(|error| error.locate(|text| document.find(text)))?;

        if self.headers_by_text.len() < MAX_CACHED_HEADERS {
            self.headers_by_text.insert(text, config.clone());
        }
        Ok(config)
    }

    /// The matrix's defaults, overridden by the file's own keys and then by those of its entry.
    fn merge_config(
        &mut self,
        path: &Path,
        kind: &str,
        own: &ProbeConfig,
        entry: &ProbeConfig,
    ) -> Result<Arc<ProbeConfig>, UserError> {
        let mut config = self.defaults.merged_with(own).merged_with(entry);

        // Only a Julia probe keeps a project.
        if let Some(project) = config.project.take()
            && kind == "jl"
        {
            let is_from_header = own.project.as_ref() == Some(&project);
            config.project = Some(self.find_project(path, &project, is_from_header)?);
        }

        if *self.latest_config != config {
            self.latest_config = Arc::new(config);
        }
        Ok(self.latest_config.clone())
    }

    /// The folder of a Julia project, relative to the root. It is looked for first beside the file
    /// that names it, which is either the probe or the matrix.
    fn find_project(
        &self,
        probe: &Path,
        project: &str,
        is_from_header: bool,
    ) -> Result<String, UserError> {
        let probe_folder = probe.parent().unwrap_or(&self.root);
        let bases = if is_from_header {
            [probe_folder, &self.root]
        } else {
            [&self.root, probe_folder]
        };

        for base in bases {
            let folder = base.join(project.trim_end_matches("Project.toml"));
            let has_file = |name: &&str| folder.join(name).is_file();
            if JULIA_PROJECT_FILES.iter().any(has_file) {
                return Ok(paths::relative(&folder, &self.root));
            }
        }
        Err(UserError::new(format!(
            "`{project}`, the project of {}, has no Project.toml",
            paths::display(probe)
        )))
    }

    /// The programs of toolchains that the script or the probe's command names.
    fn programs_named(&self, script: &str, config: &ProbeConfig) -> Vec<String> {
        let own_steps = config
            .run
            .iter()
            .filter(|step| step.on.is_none() && !step.checks);
        let command_words = own_steps
            .flat_map(|step| &step.run.0)
            .flat_map(|argument| includes::words(argument));

        includes::script_words(script)
            .chain(command_words)
            .unique()
            .filter(|word| !EVERYDAY_WORDS.contains(word) && self.families.knows(word))
            .map(str::to_owned)
            .collect()
    }
}

/// The file as text. Bitcode has none.
fn source_text<'a>(kind: &str, bytes: &'a [u8]) -> Cow<'a, str> {
    if kind == "bc" {
        Cow::Borrowed("")
    } else {
        files::decode(bytes)
    }
}

/// The probe's `name` key or else its file's name, and the number of its `RUN:` line if it has one.
fn probe_name(file_name: &str, config: &ProbeConfig, line: Option<String>) -> String {
    let name = config.name.as_deref().unwrap_or(file_name);
    match line {
        Some(line) => format!("{name}#{line}"),
        None => name.to_owned(),
    }
}
