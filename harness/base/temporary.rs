//! Folders in `TMPDIR` that do not outlive crossprobe.
//!
//! A signal ends the process without running destructors. So the folders that exist are listed
//! here, and the code that handles signals removes them.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};

const OWNER_ONLY: u32 = 0o700;

static EXISTING: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// The folders that exist now. No folder can be made while the guard is held.
pub fn existing() -> MutexGuard<'static, Vec<PathBuf>> {
    EXISTING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A private folder that is removed when it is dropped, or when a signal ends crossprobe.
#[derive(Debug)]
pub struct TemporaryFolder(PathBuf);

impl TemporaryFolder {
    pub fn new() -> Result<Self> {
        let mut existing = existing();
        let path = tempfile::Builder::new()
            .prefix("crossprobe-")
            .permissions(Permissions::from_mode(OWNER_ONLY))
            .tempdir()
            .context("cannot make a scratch folder; check TMPDIR")?
            .keep();
        existing.push(path.clone());
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for TemporaryFolder {
    fn drop(&mut self) {
        remove_tree(&self.0);
        existing().retain(|path| *path != self.0);
    }
}

/// Removes as much of a folder as it can, even if a probe took its own permissions away.
pub fn remove_tree(folder: &Path) {
    let removed = fs::remove_dir_all(folder);
    if removed.is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
        restore_permissions(folder);
        let _ = fs::remove_dir_all(folder);
    }
}

fn restore_permissions(root: &Path) {
    let mut pending = vec![root.to_owned()];
    while let Some(folder) = pending.pop() {
        let _ = fs::set_permissions(&folder, Permissions::from_mode(OWNER_ONLY));
        let Ok(entries) = fs::read_dir(folder) else {
            continue;
        };
        for entry in entries.flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(entry.path());
            }
        }
    }
}
