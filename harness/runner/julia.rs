//! Setting a Julia project up, once for each version of Julia.
//!
//! Two versions cannot share a Manifest, and the user's files must not change. So each version gets a copy
//! of the project's TOML files in the store, with links to everything else.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::{Engine, Outfit, command};
use crate::plan::{Cell, glob, text};
use crate::toolchain::{News, Toolchain, write_whole};
use crate::worker::Job;

const SET_UP_TIMEOUT: Duration = Duration::from_secs(2 * 3600);
const SCRIPTS: [(&str, &str); 3] = [
    ("Crossprobe.jl", include_str!("../toolchain/julia/Crossprobe.jl")),
    ("describe.jl", include_str!("../toolchain/julia/describe.jl")),
    ("setup.jl", include_str!("../toolchain/julia/setup.jl")),
];

impl Engine {
    /// Sets the cell's project up, if it has one, and returns the command that makes Julia describe itself.
    pub(super) async fn prepare_julia(&self, cell: &Cell, outfit: &mut Outfit, julia: &Path) -> Result<Job> {
        let store = &self.toolchains.store;
        let scripts =
            store.unpack("julia", &SCRIPTS.map(|(name, text)| (PathBuf::from(name), text.as_bytes())))?;
        outfit.helper = Some(scripts.join("Crossprobe.jl"));
        let (root, folder) = (&*cell.probe.root, cell.probe.folder());
        let flags = command::flags(cell).map(|flag| crate::plan::mentions::anchor(flag, &[root, &folder]));
        // A probe's own command may pass its flags to the script instead of to Julia.
        let flags =
            flags.filter(|flag| flag.starts_with('-') && cell.probe.keys.run.is_empty()).collect_vec();
        let script = |name: &str| {
            let args = ["--startup-file=no".to_owned()].into_iter().chain(flags.clone());
            Job::new(julia, args.chain([scripts.join(name).display().to_string()]))
        };
        let Some(project) = &cell.probe.keys.project else { return Ok(script("describe.jl")) };

        let toolchain =
            cell.toolchains().find(|toolchain| toolchain.family == "julia").unwrap_or(&cell.toolchain);
        let original = glob::tidy(&root.join(project));
        let settings = glob::paths(&original, "*{Project,Manifest,Preferences}*.toml")?;
        let contents: Vec<_> = settings.iter().map(|path| text::read_settings(path)).try_collect()?;
        let name = format!(
            "project-{}",
            text::digest(format!("{original:?} {contents:?} {}", toolchain.label).as_bytes())
        );
        let _lock = store.lock(&name).await?;
        let copy = store.path("julia").join(&name);
        copy_project(&original, &copy, settings.iter().zip(&contents), toolchain)?;
        outfit.env.insert("JULIA_PROJECT".to_owned(), Some(copy.display().to_string()));

        let mut load = Job { timeout: SET_UP_TIMEOUT, folder: Some(copy), ..script("setup.jl") };
        load.env = command::environment(self, cell, outfit, &Default::default(), None).set;
        // Pkg needs the network, and may need credentials, so it is asked only when loading fails.
        let mut instantiate = load.clone().with_secrets();
        instantiate.args.push("instantiate".to_owned());
        if self.toolchains.offline {
            instantiate.env.insert("JULIA_PKG_OFFLINE".to_owned(), Some("true".to_owned()));
        }
        let title = format!("setting up the project {project} on {}", toolchain.label);
        (self.toolchains.notify)(&title, News::Started);
        let mut ended = self.toolchains.workers.run(&load).await?;
        if !ended.succeeded() {
            ended = self.toolchains.workers.run(&instantiate).await?;
        }
        (self.toolchains.notify)(&title, News::Finished { ok: ended.succeeded() });
        if !ended.succeeded() {
            tracing::info!("{}", self.mask.text(&ended.output()));
            bail!("cannot set up the project {project} on {}: {}", toolchain.label, ended.complaint());
        }
        Ok(script("describe.jl"))
    }
}

fn copy_project<'a>(
    original: &Path,
    copy: &Path,
    settings: impl Iterator<Item = (&'a PathBuf, &'a String)>,
    julia: &Toolchain,
) -> Result<()> {
    let series =
        julia.version.as_ref().map(|version| format!("{}.", version.truncated(2))).unwrap_or_default();
    let mut own = Vec::new();
    for (path, text) in settings {
        let name = path.file_name().unwrap_or_default();
        own.push(name);
        let mut table: toml::Table =
            text.parse().with_context(|| format!("{} is not valid TOML", path.display()))?;
        let version = table.get("julia_version").and_then(toml::Value::as_str);
        // A Manifest resolved for another Julia names standard libraries that this one lacks; Pkg resolves afresh.
        let from_path = text.contains("\npath = ");
        if version.is_some_and(|version| !version.starts_with(&series)) && !from_path
            || copy.join(name).exists()
        {
            continue;
        }
        if !name.to_string_lossy().contains("Preferences") {
            table.iter_mut().for_each(|(_, value)| anchor_paths(value, original));
        }
        write_whole(&copy.join(name), table.to_string().as_bytes())?;
    }
    for entry in fs_err::read_dir(original)? {
        let name = entry?.file_name();
        if !own.contains(&name.as_os_str()) && !copy.join(&name).is_symlink() {
            fs_err::os::unix::fs::symlink(original.join(&name), copy.join(&name))?;
        }
    }
    Ok(())
}

/// Makes the paths of developed packages absolute, since the copy lies elsewhere.
fn anchor_paths(value: &mut toml::Value, base: &Path) {
    match value {
        toml::Value::Array(items) => items.iter_mut().for_each(|item| anchor_paths(item, base)),
        toml::Value::Table(table) => {
            for (key, value) in table {
                match value {
                    toml::Value::String(path) if key == "path" => {
                        *path = glob::tidy(&base.join(&path)).display().to_string()
                    }
                    inner => anchor_paths(inner, base),
                }
            }
        }
        _ => {}
    }
}
