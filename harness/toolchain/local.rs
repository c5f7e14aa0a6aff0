//! Toolchains that are already on the machine: the system's own, side-by-side installs, and folders.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::store::Manifest;
use super::{Family, Install, Toolchains, install};
use crate::base::{UserError, glob, paths};
use crate::model::{Origin, Spec, Toolchain, Version};
use crate::worker::Job;

fn expand_home(path: &str) -> (PathBuf, &str) {
    match (path.strip_prefix("~/"), dirs::home_dir()) {
        (Some(rest), Some(home)) => (home, rest),
        _ => (PathBuf::new(), path),
    }
}

/// The folders that match, the highest version of each glob first.
fn folders(patterns: &[String]) -> Vec<PathBuf> {
    let numbers = |path: &PathBuf| {
        path.to_string_lossy()
            .split(|c: char| !c.is_ascii_digit())
            .filter_map(|part| part.parse().ok())
            .collect::<Vec<u32>>()
    };
    let matching = |pattern: &String| {
        let (base, pattern) = expand_home(pattern);
        glob::paths(&base, pattern)
            .unwrap_or_default()
            .into_iter()
            .sorted_by_key(numbers)
            .rev()
    };
    patterns
        .iter()
        .flat_map(matching)
        .filter(|path| path.is_dir())
        .collect()
}

fn holds(family: &Family, folder: &Path) -> bool {
    let install = Install::of_folder(family, folder);
    family
        .tools
        .keys()
        .chain(&family.local.program)
        .any(|tool| install.find(family, tool).is_some())
}

fn system_folder(family: &Family) -> Option<PathBuf> {
    let named = family
        .local
        .variables
        .iter()
        .filter_map(std::env::var_os)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from);
    let on_path = family.local.program.iter().filter_map(|name| {
        let found = which::which(name).ok()?;
        // A link into a real install is followed; one to a launcher, such as juliaup's, is not.
        let real = found
            .canonicalize()
            .ok()
            .filter(|real| real.file_name() == found.file_name())
            .unwrap_or(found);
        let folder = real.parent()?;
        Some(
            if folder.ends_with("bin") {
                folder.parent()?
            } else {
                folder
            }
            .to_owned(),
        )
    });
    named
        .chain(on_path)
        .chain(folders(&family.local.paths))
        .find(|folder| holds(family, folder))
}

impl Toolchains {
    pub(super) async fn system(&self, spec: &Spec) -> Toolchain {
        match system_folder(&self.families[&spec.family]) {
            Some(folder) => Toolchain::new(
                spec,
                self.version_of(&spec.family, &folder).await,
                Origin::System(folder),
            ),
            None => Toolchain::new(
                spec,
                None,
                Origin::Missing(format!("this machine has no {} of its own", spec.family)),
            ),
        }
    }

    pub(super) async fn folder(
        &self,
        spec: &Spec,
        written: &str,
        root: &Path,
    ) -> Result<Toolchain, UserError> {
        let (home, rest) = expand_home(written);
        let folder = paths::normalize(&root.join(home).join(rest));
        if !folder.is_dir() {
            return Err(UserError::new(format!(
                "{spec}: {} is not a folder",
                folder.display()
            )));
        }
        let version = self.version_of(&spec.family, &folder).await;
        let mut toolchain = Toolchain::new(spec, version, Origin::Folder(folder));
        if toolchain.version.is_some() {
            toolchain.label = format!("{}={written}", toolchain.label);
        }
        Ok(toolchain)
    }

    /// The side-by-side installs whose version can be read.
    pub async fn others(&self, family: &str) -> Vec<(Version, PathBuf)> {
        let definition = &self.families[family];
        let mut found = Vec::new();
        let real = folders(&definition.local.others)
            .into_iter()
            .filter_map(|folder| folder.canonicalize().ok());
        for folder in real.unique().filter(|folder| holds(definition, folder)) {
            found.extend(
                self.version_of(family, &folder)
                    .await
                    .map(|version| (version, folder)),
            );
        }
        found
    }

    async fn version_of(&self, family: &str, folder: &Path) -> Option<Version> {
        let read = || async {
            if let Some(manifest) =
                Manifest::read(folder).filter(|manifest| manifest.family == family)
            {
                return Some(manifest.version);
            }
            let family = &self.families[family];
            let install = Install::of_folder(family, folder);
            for probe in &family.local.version {
                let files = |pattern: &Option<String>| {
                    pattern
                        .iter()
                        .flat_map(|pattern| install::matching(folder, pattern))
                        .collect_vec()
                };
                let mut texts: Vec<_> = files(&probe.name)
                    .iter()
                    .map(|path| path.display().to_string())
                    .collect();
                texts.extend(
                    files(&probe.file)
                        .iter()
                        .filter_map(|path| std::fs::read_to_string(path).ok()),
                );
                if let Some((program, args)) = probe
                    .run
                    .0
                    .split_first()
                    .and_then(|(name, args)| Some((install.program(name)?, args)))
                {
                    // ocloc writes its answer to a file where it runs.
                    let scratch = self.workers.folders.scratch().ok()?;
                    let job = Job {
                        folder: Some(scratch.0.clone()),
                        ..Job::new(program, args)
                    };
                    texts.extend(self.workers.run(&job).await.map(|ended| ended.output()));
                    let left = glob::paths(&scratch.0, "*").unwrap_or_default();
                    texts.extend(
                        left.iter()
                            .filter_map(|path| std::fs::read_to_string(path).ok()),
                    );
                }
                let version = |text: &String| {
                    probe
                        .pattern
                        .0
                        .captures(text)?
                        .iter()
                        .skip(1)
                        .flatten()
                        .map(|part| part.as_str())
                        .join(".")
                        .parse()
                        .ok()
                };
                if let Some(version) = texts.iter().find_map(version) {
                    return Some(version);
                }
            }
            None
        };
        self.folders
            .get(format!("{family} {}", folder.display()), read)
            .await
    }
}
