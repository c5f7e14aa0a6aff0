//! The folder that holds toolchains and caches, shared by every run of one user.
//!
//! An install is built in `staging/` under a lock and then renamed into `installs/`, so whatever is there is
//! whole. Small files are written beside their place and renamed likewise.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::files::write_atomic;
use crate::base::{digest, paths};
use crate::model::{Pin, Version};

pub const MANIFEST: &str = ".crossprobe.json";
const FORMAT: u32 = 1;

#[derive(Clone, Debug)]
pub struct Store {
    pub root: PathBuf,
}

/// What an install says about itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub family: String,
    pub version: Version,
    pub source: String,
    pub pin: Pin,
}

impl Manifest {
    pub fn new(family: &str, version: &Version, source: &str, pin: &Pin) -> Self {
        Self {
            format: FORMAT,
            family: family.to_owned(),
            version: version.clone(),
            source: source.to_owned(),
            pin: pin.clone(),
        }
    }

    pub fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(folder.join(MANIFEST)).ok()?).ok()
    }
}

impl Store {
    /// The given folder, or `crossprobe` in the user's cache folder.
    pub fn at(given: Option<&Path>) -> Result<Self> {
        let root = given
            .map(Path::to_owned)
            .or_else(|| Some(dirs::cache_dir()?.join("crossprobe")));
        let root = root.context("there is no home folder for the store; set CROSSPROBE_STORE")?;
        Ok(Self {
            root: paths::normalize(&std::path::absolute(root)?),
        })
    }

    pub fn path(&self, inside: impl AsRef<Path>) -> PathBuf {
        self.root.join(inside)
    }

    /// A note that an earlier run left. One that is missing or unreadable is simply worked out again.
    pub fn load<T: DeserializeOwned>(&self, inside: impl AsRef<Path>) -> Option<T> {
        serde_json::from_slice(&std::fs::read(self.path(inside)).ok()?).ok()
    }

    /// Leaves a note. A store that is read-only or full only makes the next run slower.
    pub fn save<T: Serialize>(&self, inside: impl AsRef<Path>, note: &T) {
        let path = self.path(inside);
        let written = serde_json::to_vec(note)
            .map_err(anyhow::Error::from)
            .and_then(|bytes| write_atomic(&path, &bytes));
        if let Err(error) = written {
            tracing::debug!("cannot write {}: {error:#}", path.display());
        }
    }

    /// Waits until no other process holds the lock of this name. It is let go with the file, even on SIGKILL.
    pub async fn lock(&self, name: &str) -> Result<File> {
        fs_err::create_dir_all(self.path("locks"))
            .context("cannot write to the store; set CROSSPROBE_STORE to another folder")?;
        let file = fs_err::File::create(self.path("locks").join(name))?
            .into_parts()
            .0;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => {
                    tokio::time::sleep(Duration::from_millis(100)).await
                }
                Err(TryLockError::Error(error)) => {
                    return Err(error).context("cannot lock a file in the store");
                }
            }
        }
    }

    /// A folder that holds these files, which ship inside the binary.
    pub fn unpack(&self, name: &str, files: &[(PathBuf, &[u8])]) -> Result<PathBuf> {
        let all: Vec<_> = files
            .iter()
            .flat_map(|(path, bytes)| [path.as_os_str().as_encoded_bytes(), bytes])
            .collect();
        let folder = self
            .path("bundled")
            .join(format!("{name}-{}", &digest(&all.join(&0))[..10]));
        if !folder.exists() {
            fs_err::create_dir_all(self.path("bundled"))?;
            let stage = tempfile::tempdir_in(self.path("bundled"))?;
            files
                .iter()
                .try_for_each(|(path, bytes)| write_atomic(&stage.path().join(path), bytes))?;
            // Another process may have got there first, with the same bytes.
            fs_err::rename(stage.path(), &folder)
                .or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
        }
        Ok(folder)
    }

    /// Every install, with its folder, by family and version.
    pub fn installs(&self) -> Vec<(Manifest, PathBuf)> {
        let folders = std::fs::read_dir(self.path("installs"))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let mut installs: Vec<_> = folders
            .filter_map(|folder| Some((Manifest::read(&folder)?, folder)))
            .collect();
        installs.sort_by_key(|(manifest, folder)| {
            (
                manifest.family.clone(),
                manifest.version.clone(),
                folder.clone(),
            )
        });
        installs
    }

    /// Keeps an install from being removed for as long as the file is open.
    pub fn hold(folder: &Path) -> Option<File> {
        let file = File::open(folder.join(MANIFEST)).ok()?;
        // A file system without locks cannot protect it, and should not stop a run either.
        let _ = file.lock_shared();
        folder.join(MANIFEST).exists().then_some(file)
    }

    /// Removes an install, and the downloads that no other one shares.
    pub async fn remove(&self, folder: &Path) -> Result<()> {
        let manifest = Manifest::read(folder).context("it is not an install")?;
        let held = File::open(folder.join(MANIFEST))?;
        if matches!(held.try_lock(), Err(TryLockError::WouldBlock)) {
            bail!(
                "{}@{} is in use by another run",
                manifest.family,
                manifest.version
            );
        }
        let name = format!(
            "{}-{}-{}",
            manifest.family, manifest.version, manifest.source
        );
        let _lock = self.lock(&name).await?;
        let stage = self.stage(&name)?;
        fs_err::rename(folder, stage.join("removed"))?;
        fs_err::remove_dir_all(stage)?;
        let kept: Vec<_> = self
            .installs()
            .into_iter()
            .flat_map(|(other, _)| other.pin.0)
            .map(|package| package.file)
            .collect();
        let is_idle = std::fs::read_dir(self.path("staging"))?.next().is_none();
        for package in
            manifest.pin.0.iter().filter(|package| {
                is_idle && !kept.contains(&package.file) && !package.build.is_empty()
            })
        {
            let _ = std::fs::remove_dir_all(self.path("conda/pkgs").join(format!(
                "{}-{}-{}",
                package.name, package.version, package.build
            )));
        }
        Ok(())
    }

    /// An empty folder for whoever holds the lock of this name. An interrupted install may have left one.
    pub fn stage(&self, name: &str) -> Result<PathBuf> {
        let stage = self.path("staging").join(name);
        if stage.exists() {
            fs_err::remove_dir_all(&stage)?;
        }
        fs_err::create_dir_all(&stage)?;
        Ok(stage)
    }
}
