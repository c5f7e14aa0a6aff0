//! Private folders for workers, all under one that goes when crossprobe does.

use std::cell::{Cell, RefCell};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The name of `TMPDIR` in a working folder.
pub const TEMPORARY: &str = ".tmp";

/// A private folder, removed when it is dropped.
pub struct Scratch(pub PathBuf);

impl Drop for Scratch {
    fn drop(&mut self) {
        remove_tree(&self.0);
    }
}

pub struct Folders {
    root: tempfile::TempDir,
    made: Cell<u64>,
    /// Working folders to use again. Making and removing a folder costs a disk more than a small worker's whole life.
    spare: RefCell<Vec<Scratch>>,
    /// What a working folder is like when it is new.
    pristine: Cell<Option<Attributes>>,
}

/// What a probe can change about a folder: its kind and mode, its owners, and the size of its extended attributes.
type Attributes = (u32, u32, u32, usize);

fn attributes(folder: &Path) -> io::Result<Attributes> {
    let metadata = folder.symlink_metadata()?;
    let extended = rustix::fs::llistxattr(folder, &mut [0u8; 0][..]).unwrap_or(0);
    Ok((metadata.mode(), metadata.uid(), metadata.gid(), extended))
}

impl Folders {
    pub fn new() -> Result<Self> {
        let root = tempfile::Builder::new()
            .prefix("crossprobe-")
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir()
            .context("cannot make a scratch folder; check TMPDIR")?;
        Ok(Self {
            root,
            made: Cell::new(0),
            spare: RefCell::default(),
            pristine: Cell::new(None),
        })
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    fn new_name(&self) -> PathBuf {
        self.root()
            .join(self.made.replace(self.made.get() + 1).to_string())
    }

    /// An empty folder.
    pub fn scratch(&self) -> Result<Scratch> {
        let folder = self.new_name();
        fs_err::create_dir(&folder)?;
        Ok(Scratch(folder))
    }

    /// A folder that holds only an empty [`TEMPORARY`], at a path that no other attempt has had.
    pub fn working(&self) -> Result<Scratch> {
        while let Some(mut used) = self.spare.borrow_mut().pop() {
            let name = self.new_name();
            if self
                .make_as_new(&used.0)
                .and_then(|()| std::fs::rename(&used.0, &name))
                .is_ok()
            {
                used.0 = name;
                return Ok(used);
            }
        }
        let fresh = self.scratch()?;
        fs_err::create_dir(fresh.0.join(TEMPORARY))?;
        self.pristine.set(attributes(&fresh.0).ok());
        Ok(fresh)
    }

    /// Takes back a working folder in which no process is left. It is emptied later, while other workers run.
    pub fn recycle(&self, used: Scratch) {
        self.spare.borrow_mut().push(used);
    }

    fn make_as_new(&self, folder: &Path) -> io::Result<()> {
        let temporary = folder.join(TEMPORARY);
        for folder in [folder, &temporary] {
            if Some(attributes(folder)?) != self.pristine.get() {
                return Err(io::ErrorKind::InvalidData.into());
            }
        }
        empty(&temporary, None).and_then(|()| empty(folder, Some(TEMPORARY)))
    }
}

fn empty(folder: &Path, but: Option<&str>) -> io::Result<()> {
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        match entry.file_type()?.is_dir() {
            _ if entry
                .file_name()
                .to_str()
                .is_some_and(|name| Some(name) == but) => {}
            true => std::fs::remove_dir_all(entry.path())?,
            false => std::fs::remove_file(entry.path())?,
        }
    }
    Ok(())
}

/// Removes a folder, even one in which a probe took its own permissions away.
pub fn remove_tree(folder: &Path) {
    if std::fs::remove_dir_all(folder)
        .is_err_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied)
    {
        let mut pending = vec![folder.to_owned()];
        while let Some(next) = pending.pop() {
            let _ = std::fs::set_permissions(&next, PermissionsExt::from_mode(0o700));
            let entries = std::fs::read_dir(next).into_iter().flatten().flatten();
            pending.extend(
                entries
                    .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                    .map(|entry| entry.path()),
            );
        }
        let _ = std::fs::remove_dir_all(folder);
    }
}
