//! Private folders for workers, all under one that goes when crossprobe does.

use std::cell::{Cell, RefCell};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::temporary::{TemporaryFolder, remove_tree};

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
    root: TemporaryFolder,
    /// How many names have been given out.
    made: Cell<u64>,
    /// Working folders to use again. On a disk, making and removing a folder takes longer than a
    /// small worker lives.
    spare: RefCell<Vec<Scratch>>,
    /// What a working folder is like when it is new.
    pristine: Cell<Option<Attributes>>,
}

/// What a probe can change about a folder, apart from its contents.
#[derive(Clone, Copy, PartialEq)]
struct Attributes {
    /// The kind of file, and its permissions.
    mode: u32,
    owner: u32,
    group: u32,
    extended_attributes_size: usize,
}

fn attributes(folder: &Path) -> io::Result<Attributes> {
    let metadata = folder.symlink_metadata()?;
    // Given no room, the call returns the size that it needs.
    let no_room: &mut [u8] = &mut [];
    Ok(Attributes {
        mode: metadata.mode(),
        owner: metadata.uid(),
        group: metadata.gid(),
        extended_attributes_size: rustix::fs::llistxattr(folder, no_room).unwrap_or(0),
    })
}

impl Folders {
    pub fn new() -> Result<Self> {
        Ok(Self {
            root: TemporaryFolder::new()?,
            made: Cell::new(0),
            spare: RefCell::default(),
            pristine: Cell::new(None),
        })
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    fn new_name(&self) -> PathBuf {
        let number = self.made.get();
        self.made.set(number + 1);
        self.root().join(number.to_string())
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
            if self.make_as_new(&used.0).is_ok() && std::fs::rename(&used.0, &name).is_ok() {
                used.0 = name;
                return Ok(used);
            }
        }

        let fresh = self.scratch()?;
        fs_err::create_dir(fresh.0.join(TEMPORARY))?;
        self.pristine.set(attributes(&fresh.0).ok());
        Ok(fresh)
    }

    /// Takes back a working folder in which no process is left. It is emptied later, while other
    /// workers run.
    pub fn recycle(&self, used: Scratch) {
        self.spare.borrow_mut().push(used);
    }

    /// Empties a used working folder. It fails if a probe has changed more than the contents.
    fn make_as_new(&self, folder: &Path) -> io::Result<()> {
        let temporary = folder.join(TEMPORARY);
        for folder in [folder, &temporary] {
            if Some(attributes(folder)?) != self.pristine.get() {
                return Err(io::ErrorKind::InvalidData.into());
            }
        }

        empty(&temporary, None)?;
        empty(folder, Some(TEMPORARY))
    }
}

fn empty(folder: &Path, except: Option<&str>) -> io::Result<()> {
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        if except.is_some_and(|name| entry.file_name() == name) {
            continue;
        }

        if entry.file_type()?.is_dir() {
            std::fs::remove_dir_all(entry.path())?;
        } else {
            std::fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
