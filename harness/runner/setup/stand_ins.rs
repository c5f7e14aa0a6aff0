//! Keeps a cell from running the machine's program where its toolchain lacks one of that name.
//!
//! A toolchain's folders go first on `PATH`, so a script would find the machine's `opt` if the
//! toolchain had none, and the cell would test another compiler than its label says. Each such
//! program is therefore hidden behind a stand-in, which fails and notes that it was started.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{SYMBOLIZER, Setup};
use crate::base::quote;
use crate::model::{Cell, Origin};
use crate::runner::Runner;
use crate::worker::Scratch;

/// The variable that names the file in which a stand-in leaves its message.
pub const NOTE_VARIABLE: &str = "CROSSPROBE_MISSING";

/// The folder of stand-ins for each value of `PATH`. It is `None` if nothing has to be hidden.
#[derive(Default)]
pub struct StandIns(RefCell<HashMap<String, Option<Scratch>>>);

impl Runner {
    /// The folder to put before `search_path`, if the cell needs one.
    pub(in crate::runner) fn stand_ins(
        &self,
        cell: &Cell,
        setup: &Setup,
        search_path: &str,
    ) -> Result<Option<PathBuf>> {
        if cell.toolchains().all(|it| it.origin == Origin::Host) {
            return Ok(None);
        }

        let mut folders = setup.stand_ins.0.borrow_mut();
        if !folders.contains_key(search_path) {
            let messages = self.foreign_programs(cell, setup, search_path);
            folders.insert(search_path.to_owned(), self.write_stand_ins(&messages)?);
        }
        Ok(folders[search_path].as_ref().map(|folder| folder.0.clone()))
    }

    /// The programs on the path that are of a family of the cell's, but of none of its installs.
    /// Each name comes with the message that says which toolchain lacks it.
    fn foreign_programs(
        &self,
        cell: &Cell,
        setup: &Setup,
        search_path: &str,
    ) -> BTreeMap<String, String> {
        let folders = std::env::split_paths(search_path);
        let entries = folders.flat_map(std::fs::read_dir).flatten().flatten();

        let mut messages = BTreeMap::new();
        for entry in entries {
            let name = entry.file_name().to_string_lossy().into_owned();
            let owner = cell.toolchains().find(|toolchain| {
                let family = &self.toolchains.families[&toolchain.family];
                toolchain.origin != Origin::Host && family.knows(&name)
            });

            // The symbolizer only names the frames of a crash, so any will do.
            if let Some(owner) = owner
                && name != SYMBOLIZER
                && setup.program(&name, None).is_none()
                && !leads_into_install(&entry.path(), setup)
            {
                let message = format!("{} has no {name}", owner.label);
                messages.insert(name, message);
            }
        }
        messages
    }

    fn write_stand_ins(&self, messages: &BTreeMap<String, String>) -> Result<Option<Scratch>> {
        if messages.is_empty() {
            return Ok(None);
        }

        let folder = self.scratch()?;
        for (name, message) in messages {
            let message = quote(message);
            let script = format!(
                "#!/bin/sh\n\
                 printf '%s\\n' {message} >&2\n\
                 printf '%s\\n' {message} >>\"${{{NOTE_VARIABLE}:-/dev/null}}\"\n\
                 exit 127\n"
            );
            let path = folder.0.join(name);
            fs_err::write(&path, script)?;
            fs_err::set_permissions(&path, Permissions::from_mode(0o755))?;
        }
        Ok(Some(folder))
    }
}

/// Whether the file is a toolchain's own under another name, as Debian's `llvm-dis-19` is.
fn leads_into_install(file: &Path, setup: &Setup) -> bool {
    let Ok(real) = file.canonicalize() else {
        return false;
    };
    let installs = setup.installs.iter();
    let mut folders = installs.flat_map(|(_, install)| &install.bin);
    folders.any(|folder| {
        folder
            .canonicalize()
            .is_ok_and(|it| real.parent() == Some(&it))
    })
}
