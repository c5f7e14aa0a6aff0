//! The list of an install's files, by which one that is lost or cut short is noticed.
//!
//! A compiler that lacks a header rejects every probe, and that must not count as its answer.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::base::files::write_atomic;
use crate::base::glob;

const FILE: &str = ".crossprobe-files.json";

/// The least size of each file, by its path in the install. That of a link is 0.
#[derive(Default, Serialize, Deserialize)]
struct Inventory(BTreeMap<String, u64>);

/// What conda notes of a package that it has installed.
#[derive(Deserialize)]
struct CondaRecord {
    paths_data: CondaFiles,
}

#[derive(Deserialize)]
struct CondaFiles {
    paths: Vec<CondaFile>,
}

#[derive(Deserialize)]
struct CondaFile {
    #[serde(rename = "_path")]
    path: String,
    path_type: String,
    size_in_bytes: Option<u64>,
    /// Set for a file that has the install's path written into it, which changes its size.
    prefix_placeholder: Option<String>,
}

/// What is wrong with the install in this folder, as in "has lost bin/llc".
///
/// An install that has no list yet gets one: a new install, or one that release 0.1 made.
pub fn damage(root: &Path) -> Option<String> {
    if let Some(inventory) = Inventory::read(root) {
        return inventory.damage(root);
    }

    let inventory = Inventory::take(root);
    // In a read-only store the list is made again for each run.
    if let Err(error) = inventory.write(root) {
        tracing::debug!("{error:#}");
    }
    inventory.damage(root)
}

/// Whether the folder has a list that its files are held against.
pub fn exists(root: &Path) -> bool {
    root.join(FILE).exists()
}

impl Inventory {
    fn read(root: &Path) -> Option<Self> {
        let bytes = std::fs::read(root.join(FILE)).ok()?;
        serde_json::from_slice(&bytes).ok()
    }

    fn write(&self, root: &Path) -> anyhow::Result<()> {
        write_atomic(&root.join(FILE), &serde_json::to_vec(self)?)
    }

    /// The files that are there, and those that conda says should be.
    fn take(root: &Path) -> Self {
        let mut inventory = Self::default();
        for entry in WalkDir::new(root).min_depth(1).into_iter().flatten() {
            let path = entry.path().strip_prefix(root).ok().and_then(Path::to_str);
            if let Some(path) = path
                && let Ok(file) = entry.metadata()
                && !file.is_dir()
            {
                inventory.add(path, if file.is_file() { file.len() } else { 0 });
            }
        }

        for file in conda_files(root) {
            let is_unchanged = file.path_type == "hardlink" && file.prefix_placeholder.is_none();
            let size = file.size_in_bytes.filter(|_| is_unchanged);
            inventory.add(&file.path, size.unwrap_or(0));
        }
        inventory
    }

    fn add(&mut self, path: &str, size: u64) {
        // crossprobe's own notes are hidden files, and Python rewrites its caches as it likes.
        if path.starts_with('.') || path.contains("__pycache__/") {
            return;
        }
        let least = self.0.entry(path.to_owned()).or_default();
        *least = size.max(*least);
    }

    fn damage(&self, root: &Path) -> Option<String> {
        for (path, &size) in &self.0 {
            let Ok(file) = root.join(path).symlink_metadata() else {
                return Some(format!("has lost {path}"));
            };
            // A tool that saves space may have put a link in a file's place.
            let is_whole =
                file.len() >= size || root.join(path).metadata().is_ok_and(|it| it.len() >= size);
            if !is_whole {
                return Some(format!("has only a part of {path}"));
            }
        }
        None
    }
}

fn conda_files(root: &Path) -> Vec<CondaFile> {
    let mut files = Vec::new();
    for path in glob::paths(root, "conda-meta/*.json").unwrap_or_default() {
        let bytes = std::fs::read(path).unwrap_or_default();
        if let Ok(mut record) = serde_json::from_slice::<CondaRecord>(&bytes) {
            files.append(&mut record.paths_data.paths);
        }
    }
    files
}
