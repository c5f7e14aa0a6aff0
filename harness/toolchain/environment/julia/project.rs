//! A Julia project as one version of Julia gets it.
//!
//! Two versions cannot share a Manifest, and the user's files must not change. So each version gets a copy of
//! the project's TOML files in the store, with links to everything else.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use itertools::Itertools;
use toml::{Table, Value};

use crate::base::files::{self, write_atomic};
use crate::base::{digest, glob, paths};
use crate::model::Toolchain;
use crate::toolchain::Store;

const MANIFEST: &str = "Manifest.toml";
const PREFERENCES: &str = "LocalPreferences.toml";
const INSTANTIATED: &str = ".instantiated";

pub struct Project {
    /// Changes with the project's folder, its TOML files and the version of Julia.
    pub name: String,
    pub copy: PathBuf,
    /// The project has no Manifest for this version of Julia, so Pkg has to complete one.
    pub needs_resolving: bool,
    original: PathBuf,
    project: Table,
    manifest: Option<Table>,
    preferences: Option<Table>,
}

impl Project {
    pub fn read(original: &Path, julia: &Toolchain, store: &Store) -> Result<Self> {
        let series = julia
            .version
            .as_ref()
            .map(|version| version.truncated(2).to_string());
        let series = series.unwrap_or_default();
        let mut project = first_of(original, &["Project.toml"])?.unwrap_or_default();
        // Either key would lead Pkg from the copy back to the user's files.
        project.remove("workspace");
        let named = project.remove("manifest");
        let sources = project
            .get_mut("sources")
            .and_then(Value::as_table_mut)
            .into_iter()
            .flatten();
        sources.for_each(|(_, source)| anchor(source, original));

        let found = match named
            .as_ref()
            .and_then(Value::as_str)
            .map(|path| original.join(path))
        {
            Some(path) if path.is_file() => Some((read(&path)?, path.with_file_name(""))),
            _ => find_manifest(original, &series)?,
        };
        let mut manifest = found.map(|(manifest, folder)| anchored(manifest, &folder));
        let resolved_by = manifest
            .as_ref()
            .and_then(|manifest| manifest.get("julia_version")?.as_str());
        let needs_resolving =
            !resolved_by.is_some_and(|version| version.starts_with(&format!("{series}.")));
        if needs_resolving {
            manifest = portable(manifest, &project);
        }
        let preferences = first_of(original, &[PREFERENCES])?;
        let identity = format!(
            "{original:?} {} {project:?} {manifest:?} {preferences:?}",
            julia.label
        );
        let name = format!("project-{}", digest(identity.as_bytes()));
        let (copy, original) = (store.path("julia").join(&name), original.to_owned());
        Ok(Self {
            name,
            copy,
            needs_resolving,
            original,
            project,
            manifest,
            preferences,
        })
    }

    /// The packages that a probe can load: the dependencies, and the project itself if it is a package.
    pub fn packages(&self) -> Vec<String> {
        let own = self
            .text("name")
            .filter(|name| self.original.join(format!("src/{name}.jl")).is_file());
        table(&self.project, "deps")
            .map(|(name, _)| name.as_str())
            .chain(own)
            .map_into()
            .collect()
    }

    pub fn own_version(&self) -> Option<(&str, &str)> {
        self.text("name").zip(self.text("version"))
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.project.get(key)?.as_str()
    }

    /// Writes the copy. A Manifest that Pkg has completed stays; a preference that a probe has set does not.
    pub fn lay_out(&self) -> Result<()> {
        let manifest = (!self.is_instantiated()).then_some((MANIFEST, self.manifest.as_ref()));
        let files = [
            ("Project.toml", Some(&self.project)),
            (PREFERENCES, self.preferences.as_ref()),
        ];
        for (name, content) in files.into_iter().chain(manifest) {
            let path = self.copy.join(name);
            match content {
                Some(content) => write_atomic(&path, content.to_string().as_bytes())?,
                None if path.exists() => fs_err::remove_file(path)?,
                None => {}
            }
        }
        let settings = glob::paths(&self.original, "*{Project,Manifest,Preferences}*.toml")?;
        for entry in fs_err::read_dir(&self.original)? {
            let name = entry?.file_name();
            let is_setting = settings.iter().any(|path| path.file_name() == Some(&name));
            if !is_setting && self.copy.join(&name).symlink_metadata().is_err() {
                fs_err::os::unix::fs::symlink(self.original.join(&name), self.copy.join(&name))?;
            }
        }
        Ok(())
    }

    pub fn is_instantiated(&self) -> bool {
        self.copy.join(INSTANTIATED).exists()
    }

    pub fn mark_instantiated(&self) -> Result<()> {
        write_atomic(&self.copy.join(INSTANTIATED), b"")
    }
}

fn read(path: &Path) -> Result<Table> {
    let text = files::read_settings(path)?;
    text.parse().map_err(|error: toml::de::Error| {
        let line = 1 + text
            .bytes()
            .take(error.span().unwrap_or_default().start)
            .filter(|c| *c == b'\n')
            .count();
        anyhow!(
            "{}:{line} is not valid TOML: {}",
            path.display(),
            error.message()
        )
    })
}

/// The first of these files that the folder has. Julia prefers each name with `Julia` before it.
fn first_of(folder: &Path, names: &[&str]) -> Result<Option<Table>> {
    let paths = names
        .iter()
        .flat_map(|name| [folder.join(format!("Julia{name}")), folder.join(name)]);
    paths
        .into_iter()
        .find(|path| path.is_file())
        .map(|path| read(&path))
        .transpose()
}

fn table<'a>(
    outer: &'a Table,
    key: &str,
) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    outer
        .get(key)
        .and_then(Value::as_table)
        .into_iter()
        .flatten()
}

/// The Manifest and its folder: that of the workspace which lists the project, or else the project's own.
fn find_manifest(folder: &Path, series: &str) -> Result<Option<(Table, PathBuf)>> {
    let lists_it = |outer: &&Path| {
        let project = first_of(outer, &["Project.toml"])
            .ok()
            .flatten()
            .unwrap_or_default();
        let members = project
            .get("workspace")
            .and_then(|workspace| workspace.get("projects")?.as_array());
        let mut members = members.into_iter().flatten().filter_map(Value::as_str);
        members.any(|member| paths::normalize(&outer.join(member)) == folder)
    };
    if let Some(workspace) = folder.ancestors().skip(1).find(lists_it)
        && let Some(found) = find_manifest(workspace, series)?
    {
        return Ok(Some(found));
    }
    let manifest = first_of(folder, &[&format!("Manifest-v{series}.toml"), MANIFEST])?;
    Ok(manifest.map(|manifest| (manifest, folder.to_owned())))
}

/// Makes the path of a developed package absolute, since the copy lies elsewhere.
fn anchor(entry: &mut Value, base: &Path) {
    if let Some(Value::String(path)) = entry.get_mut("path") {
        *path = paths::normalize(&base.join(&path)).display().to_string();
    }
}

fn anchored(mut manifest: Table, base: &Path) -> Table {
    // Before Julia 1.7, the packages were all that a Manifest held.
    if !manifest.contains_key("manifest_format") {
        manifest = Table::from_iter([("deps".to_owned(), manifest.into())]);
    }
    let packages = manifest
        .get_mut("deps")
        .and_then(Value::as_table_mut)
        .into_iter()
        .flatten();
    packages
        .filter_map(|(_, entries)| entries.as_array_mut())
        .flatten()
        .for_each(|entry| anchor(entry, base));
    manifest
}

/// What any Julia can start from: the versions and folders of packages, without another's standard libraries.
/// It is in the first format, which every version reads.
fn portable(manifest: Option<Table>, project: &Table) -> Option<Table> {
    let manifest = manifest.unwrap_or_default();
    let mut packages = table(&manifest, "deps")
        .filter_map(|(name, entries)| Some((name.clone(), entries.get(0)?.as_table()?.clone())))
        .filter(|(_, entry)| entry.contains_key("path") || entry.contains_key("git-tree-sha1"))
        .collect::<std::collections::BTreeMap<_, _>>();
    // Julia 1.10 does not read `[sources]`.
    for (name, uuid) in table(project, "deps") {
        if let Some(path) = project
            .get("sources")
            .and_then(|sources| sources.get(name)?.get("path"))
        {
            let entry = [
                ("uuid".to_owned(), uuid.clone()),
                ("path".to_owned(), path.clone()),
            ];
            packages
                .entry(name.clone())
                .or_insert_with(|| entry.into_iter().collect());
        }
    }
    let kept = packages.keys().cloned().collect_vec();
    let is_kept = |name: &str| kept.iter().any(|other| other == name);
    for entry in packages.values_mut() {
        match entry.get_mut("deps") {
            Some(Value::Array(names)) => names.retain(|name| name.as_str().is_some_and(is_kept)),
            Some(Value::Table(names)) => names.retain(|name, _| is_kept(name)),
            _ => {}
        }
        // Pkg writes these again, and that of Julia 1.10 cannot read an empty list.
        let is_empty = |value: &Value| value.as_array().is_some_and(Vec::is_empty);
        entry.retain(|key, value| !["weakdeps", "extensions"].contains(&key) && !is_empty(value));
    }
    let packages = packages
        .into_iter()
        .map(|(name, entry)| (name, Value::from(vec![entry])));
    (!kept.is_empty()).then(|| packages.collect())
}
