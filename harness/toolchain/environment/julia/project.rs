//! A Julia project as one version of Julia gets it.
//!
//! Two versions cannot share a Manifest, and the user's files must not change. So each version gets
//! a copy of the project's TOML files in the store, with links to everything else.

use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use toml::{Table, Value};

use super::manifest::{self, MANIFEST, PROJECT};
use crate::base::files::write_atomic;
use crate::base::{digest, glob};
use crate::model::Toolchain;
use crate::toolchain::Store;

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
        let series = match &julia.version {
            Some(version) => version.truncated(2).to_string(),
            None => String::new(),
        };

        let mut project = manifest::first_of(original, &[PROJECT])?.unwrap_or_default();
        // Either key would lead Pkg from the copy back to the user's files.
        project.remove("workspace");
        let named = project.remove("manifest");
        if let Some(Value::Table(sources)) = project.get_mut("sources") {
            for (_, source) in sources.iter_mut() {
                manifest::anchor(source, original);
            }
        }

        let named = named.as_ref().and_then(Value::as_str);
        let mut manifest = manifest::find(original, named, &series)?;
        let resolved_by = manifest
            .as_ref()
            .and_then(|it| it.get("julia_version")?.as_str());
        let needs_resolving = resolved_by.is_none_or(|by| !by.starts_with(&format!("{series}.")));
        if needs_resolving {
            manifest = manifest::portable(&manifest.unwrap_or_default(), &project);
        }
        let preferences = manifest::first_of(original, &[PREFERENCES])?;

        let label = &julia.label;
        let identity = format!("{original:?} {label} {project:?} {manifest:?} {preferences:?}");
        let name = format!("project-{}", digest(identity.as_bytes()));
        Ok(Self {
            copy: store.path("julia").join(&name),
            name,
            needs_resolving,
            original: original.to_owned(),
            project,
            manifest,
            preferences,
        })
    }

    /// The packages that a probe can load: the dependencies, and the project if it is a package.
    pub fn packages(&self) -> Vec<String> {
        let dependencies = manifest::entries(&self.project, "deps");
        let mut names = dependencies.map(|(name, _)| name.clone()).collect_vec();
        if let Some(name) = self.text("name")
            && self.original.join(format!("src/{name}.jl")).is_file()
        {
            names.push(name.to_owned());
        }
        names
    }

    /// The project's name and version, if it is a package.
    pub fn own_version(&self) -> Option<(&str, &str)> {
        self.text("name").zip(self.text("version"))
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.project.get(key)?.as_str()
    }

    /// Writes the copy. A Manifest that Pkg has completed stays; a preference that a probe has set
    /// does not.
    pub fn lay_out(&self) -> Result<()> {
        self.write(PROJECT, Some(&self.project))?;
        self.write(PREFERENCES, self.preferences.as_ref())?;
        if !self.is_instantiated() {
            self.write(MANIFEST, self.manifest.as_ref())?;
        }

        let settings = glob::paths(&self.original, "*{Project,Manifest,Preferences}*.toml")?;
        for entry in fs_err::read_dir(&self.original)? {
            let name = entry?.file_name();
            let link = self.copy.join(&name);
            let is_setting = settings.iter().any(|path| path.file_name() == Some(&name));
            if !is_setting && link.symlink_metadata().is_err() {
                fs_err::os::unix::fs::symlink(self.original.join(&name), link)?;
            }
        }
        Ok(())
    }

    /// Writes a file of the copy, or removes it if there is no content.
    fn write(&self, name: &str, content: Option<&Table>) -> Result<()> {
        let path = self.copy.join(name);
        if let Some(content) = content {
            write_atomic(&path, content.to_string().as_bytes())?;
        } else if path.exists() {
            fs_err::remove_file(path)?;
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
