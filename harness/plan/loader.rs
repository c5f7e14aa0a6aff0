//! Reads a probe file: its keys, what it says of its target, and the files that belong to it.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::includes::{self, Language};
use super::{header, lit, mentions};
use crate::base::yaml::SourceLine;
use crate::base::{UserError, digest, files, glob, paths};
use crate::model::probe::{kind, typed_words};
use crate::model::{Probe, ProbeConfig, ProbeFile, Target, Vendor};
use crate::toolchain::Families;

/// The most files that one probe may bring into a run.
const MAX_FILES: usize = 5000;
/// A file that a command merely names is kept if it is no larger than this: it could be a compiler.
const MAX_MENTIONED: u64 = 4 << 20;

/// What a source says about where it can run. Only planning needs it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hints {
    /// The vendor that its triple or its language allows.
    pub vendor: Option<Vendor>,
    pub target: Option<Target>,
    /// Its triple is not a GPU's.
    pub other_triple: bool,
    /// A script that reads the cell's target.
    pub reads_target: bool,
    /// It has `RUN:` lines, which say what it is for even if none of them can be run.
    pub has_run_lines: bool,
}

/// A source as its compiler wants it: in UTF-8, with no byte order mark, and with Unix line ends where it minds.
pub fn for_compiler<'b>(path: &Path, bytes: &'b [u8]) -> Cow<'b, [u8]> {
    let minds = match Language::of(path) {
        None => false,
        Some(_) if encoding_rs::Encoding::for_bom(bytes).is_some() => true,
        Some(Language::Assembly | Language::Shell) => {
            memchr::memmem::find(bytes, b"\r\n").is_some()
        }
        Some(_) => false,
    };
    if minds {
        Cow::Owned(files::decode(bytes).replace("\r\n", "\n").into_bytes())
    } else {
        Cow::Borrowed(bytes)
    }
}

/// Reads probe files. Probes with the same keys share them, since a generated suite has thousands alike.
pub struct Loader<'a> {
    pub root: Arc<Path>,
    pub families: &'a Families,
    /// The matrix's defaults, which a header overrides.
    pub defaults: ProbeConfig,
    /// What the variants add to every command.
    pub variant_words: Vec<String>,
    pub headers: HashMap<String, ProbeConfig>,
    pub latest: Arc<ProbeConfig>,
}

impl Loader<'_> {
    /// The probes in one file: one, or one per `RUN:` line. `given` overrides the header.
    pub fn load(
        &mut self,
        path: &Path,
        name: String,
        given: &ProbeConfig,
    ) -> Result<Vec<(Probe, Hints)>> {
        let bytes = files::read_bytes(path, files::MAX_SOURCE)?;
        let kind = kind(path);
        let source = if kind == "bc" {
            "".into()
        } else {
            files::decode(&bytes)
        };
        let lines = header::lines(|| paths::display(path), &source)?;
        let from_run_lines = lines.is_empty() && given.run.is_empty() && given.tools.is_empty();
        let own = self.header(path, lines)?;
        let run_lines = lit::read(if from_run_lines { &source } else { "" });
        let (tests, notes) =
            run_lines.with_context(|| format!("cannot use {}", paths::display(path)))?;
        let hints = Hints {
            has_run_lines: tests.len() + notes.len() > 0,
            ..hints(&kind, &source, &bytes)
        };
        let tests = if tests.is_empty() {
            vec![(None, own)]
        } else {
            tests
        };

        let mut probes = Vec::new();
        for (line, own) in tests {
            let mut keys = self.defaults.merged_with(&own).merged_with(given);
            if kind == "jl"
                && let Some(project) = &keys.project
            {
                keys.project = Some(self.project(path, project, keys.project == own.project)?);
            } else {
                keys.project = None;
            }
            if *self.latest != keys {
                self.latest = Arc::new(keys);
            }
            let keys = self.latest.clone();
            let name = keys.name.clone().unwrap_or_else(|| name.clone());
            let name = line.map_or_else(|| name.clone(), |line| format!("{name}#{line}"));
            let (files, needs_cleaning) = self.files(path, &bytes, &keys)?;
            let programs = self.programs(
                if ["sh", "py"].contains(&kind.as_str()) {
                    &source
                } else {
                    ""
                },
                &keys,
            );
            let probe = Probe {
                name,
                root: self.root.clone(),
                files,
                config: keys,
                needs_cleaning,
                programs,
                notes: notes.clone(),
            };
            probes.push((probe, hints.clone()));
        }
        Ok(probes)
    }

    fn header(&mut self, path: &Path, lines: Vec<SourceLine>) -> Result<ProbeConfig, UserError> {
        if lines.is_empty() {
            return Ok(ProbeConfig::default());
        }
        let text: String = lines
            .iter()
            .flat_map(|line| [line.text.as_str(), "\n"])
            .collect();
        if let Some(keys) = self.headers.get(&text) {
            return Ok(keys.clone());
        }
        let (keys, document) = header::read(&paths::display(path), lines)?;
        self.families
            .check(&keys)
            .map_err(|error| error.locate(|text| document.find(text)))?;
        if self.headers.len() < 1000 {
            self.headers.insert(text, keys.clone());
        }
        Ok(keys)
    }

    fn programs(&self, script: &str, keys: &ProbeConfig) -> Vec<String> {
        let commands = keys
            .run
            .iter()
            .filter(|step| step.on.is_none() && !step.checks)
            .flat_map(|step| &step.run.0);
        let code = script
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'))
            .chain(commands.map(String::as_str));
        let words = code
            .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"-_+./".contains(c)))
            .unique();
        // These are everyday words.
        words
            .filter(|word| !["count", "jit", "not"].contains(word) && self.families.knows(word))
            .map(str::to_owned)
            .collect()
    }

    /// The project's folder, relative to the root.
    fn project(&self, probe: &Path, project: &str, from_header: bool) -> Result<String, UserError> {
        let mut bases = [&*self.root, probe.parent().unwrap_or(&self.root)];
        if from_header {
            bases.reverse();
        }
        let named = project.trim_end_matches("Project.toml");
        let is_project = |folder: &PathBuf| {
            ["Project.toml", "JuliaProject.toml"]
                .iter()
                .any(|name| folder.join(name).is_file())
        };
        let folder = bases
            .iter()
            .map(|base| base.join(named))
            .find(is_project)
            .ok_or_else(|| {
                UserError::new(format!(
                    "`{project}`, the project of {}, has no Project.toml",
                    paths::display(probe)
                ))
            })?;
        Ok(paths::relative(&folder, &self.root))
    }

    /// The probe, and every file that it declares, includes or names in its command, and whether any needs cleaning.
    fn files(
        &self,
        path: &Path,
        bytes: &[u8],
        keys: &ProbeConfig,
    ) -> Result<(Vec<ProbeFile>, bool)> {
        let bases = [&*self.root, path.parent().unwrap_or(&self.root)];
        let mentioned = mentions::paths(
            &[typed_words(keys), self.variant_words.clone()].concat(),
            &bases,
        );
        let (mut folders, mut pending): (Vec<_>, Vec<_>) =
            mentioned.into_iter().partition(|path| path.is_dir());
        pending.retain(|path| {
            path.metadata()
                .is_ok_and(|file| file.is_file() && file.len() <= MAX_MENTIONED)
        });
        for pattern in &keys.files {
            let found = bases
                .iter()
                .rev()
                .filter_map(|base| glob::paths(base, pattern).ok())
                .find(|found| !found.is_empty());
            let found = found.ok_or_else(|| {
                UserError::new(format!(
                    "`{pattern}`, in the files of {}, matches nothing",
                    paths::display(path)
                ))
            })?;
            for path in found {
                pending.extend(if path.is_dir() {
                    glob::paths(&path, "**/*")?
                } else {
                    vec![path]
                });
            }
        }
        if let Some(project) = &keys.project {
            pending.extend(glob::paths(
                &self.root.join(project),
                "*{Project,Manifest,Preferences}*.toml",
            )?);
        }
        // A module imports from its script's folder.
        folders.extend((kind(path) == "py").then(|| bases[1].to_owned()));
        let includes =
            |path: &Path, bytes: &[u8]| includes::scan(path, &files::decode(bytes), &folders).files;
        pending.extend(includes(path, bytes));

        // Through a linked folder, `..` does not lead where the path's text says.
        let is_misleading = |file: &PathBuf| {
            file.components().contains(&Component::ParentDir)
                && file.canonicalize().ok() != paths::normalize(file).canonicalize().ok()
        };
        if pending.iter().any(is_misleading)
            && let (Ok(folder), Some(name)) = (bases[1].canonicalize(), path.file_name())
            && folder != bases[1]
        {
            return self.files(&folder.join(name), bytes, keys);
        }

        let is_unclean =
            |path: &Path, bytes: &[u8]| matches!(for_compiler(path, bytes), Cow::Owned(_));
        let mut needs_cleaning = is_unclean(path, bytes);
        let own = self.file(path, bytes);
        let mut others = BTreeMap::new();
        while let Some(next) = pending.pop() {
            let relative = paths::relative(&next, &self.root);
            if relative == own.path || others.contains_key(&relative) || !next.is_file() {
                continue;
            }
            if others.len() == MAX_FILES {
                anyhow::bail!(
                    "{} brings more than {MAX_FILES} files, which is the limit",
                    path.display()
                );
            }
            let bytes = files::read_bytes(&next, files::MAX_SOURCE)?;
            pending.extend(includes(&next, &bytes));
            needs_cleaning |= is_unclean(&next, &bytes);
            others.insert(relative, self.file(&next, &bytes));
        }
        Ok((
            std::iter::once(own).chain(others.into_values()).collect(),
            needs_cleaning,
        ))
    }

    fn file(&self, path: &Path, bytes: &[u8]) -> ProbeFile {
        let executable = path
            .metadata()
            .is_ok_and(|metadata| metadata.permissions().mode() & 0o100 != 0);
        ProbeFile {
            path: paths::relative(path, &self.root),
            digest: digest(bytes),
            executable,
        }
    }
}

fn hints(kind: &str, source: &str, bytes: &[u8]) -> Hints {
    let quoted = |after: &str| Some(source.split_once(after)?.1.split('"').next()?.to_owned());
    let line_value = |start: &str| {
        source
            .lines()
            .find_map(|line| line.trim_start().strip_prefix(start))
    };
    let mut hints = Hints::default();
    match kind {
        "ll" | "mir" | "bc" => {
            // Bitcode keeps its triple as plain text in its symbol table.
            let in_bitcode = ["amdgcn-", "nvptx64-", "spirv64-"]
                .into_iter()
                .find(|triple| {
                    kind == "bc" && memchr::memmem::find(bytes, triple.as_bytes()).is_some()
                });
            let triple = line_value("target triple")
                .and_then(|rest| rest.split('"').nth(1))
                .or(in_bitcode);
            hints.vendor = triple.and_then(|triple| {
                let vendors = [
                    ("amdgcn", Vendor::Amd),
                    ("nvptx", Vendor::Nvidia),
                    ("spir", Vendor::Intel),
                ];
                vendors
                    .into_iter()
                    .find(|(start, _)| triple.starts_with(start))
                    .map(|(_, vendor)| vendor)
            });
            hints.other_triple =
                hints.vendor.is_none() && triple.is_some_and(|triple| !triple.is_empty());
            hints.target = quoted("\"target-cpu\"=\"").and_then(|cpu| cpu.parse().ok());
        }
        "ptx" => {
            hints.target =
                line_value(".target").and_then(|rest| rest.split([',', '/']).next()?.parse().ok())
        }
        "jl" | "py" | "sh" => {
            hints.reads_target = source.contains("CROSSPROBE_TARGET")
                || kind == "jl" && source.contains("Crossprobe");
        }
        _ => {}
    }
    hints
}
