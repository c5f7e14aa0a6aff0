//! Notices a probe that is edited during a run.
//!
//! A run records each probe's text when it begins, and compilers read the user's files in place.
//! So an attempt counts only if those files held the recorded text from its start to its end.

use std::cell::RefCell;
use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::attempt::outputs;
use super::{AttemptWithOutput, Runner, Setup};
use crate::base::{digest, files};
use crate::model::{Attempt, Cell, ProbeFile};
use crate::plan::includes::Language;

/// Differs after any write to a file, even one that puts the old text and time back.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    changed_seconds: i64,
    changed_nanoseconds: i64,
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        Some(Self {
            inode: file.ino(),
            size: file.len(),
            changed_seconds: file.ctime(),
            changed_nanoseconds: file.ctime_nsec(),
        })
    }
}

struct Content {
    stamp: Stamp,
    digest: String,
}

/// Runs attempts, and holds the probes' files against the run's record of them.
#[derive(Default)]
pub struct EditWatch {
    /// What each file held when it was last read. It is read again only if its stamp changes.
    contents: RefCell<HashMap<PathBuf, Content>>,
}

pub struct Watched {
    pub tried: AttemptWithOutput,
    /// Every file of the probe was as the run records it.
    pub is_as_recorded: bool,
}

impl EditWatch {
    pub async fn attempt(&self, runner: &Runner, cell: &Cell, setup: &Setup) -> Result<Watched> {
        let probe = &cell.probe;
        let mut stamps = Vec::new();
        for file in &probe.files {
            let stamp = self.stamp_if_as_recorded(probe.path_of(file), file);
            if stamp.is_none() && is_input(cell, file) {
                return Ok(edited(runner, cell, file));
            }
            stamps.push(stamp);
        }

        // An edit can make the attempt itself fail, so the files are looked at first.
        let result = runner.attempt_with(cell, setup).await;
        let mut notes = Vec::new();
        for (file, before) in probe.files.iter().zip(stamps) {
            if before.is_some() && before == Stamp::of(&probe.path_of(file)) {
                continue;
            }
            if is_input(cell, file) {
                return Ok(edited(runner, cell, file));
            }
            notes.push(changed(file));
        }

        let mut tried = result?;
        let is_as_recorded = notes.is_empty();
        tried.attempt.notes.append(&mut notes);
        Ok(Watched {
            tried,
            is_as_recorded,
        })
    }

    fn stamp_if_as_recorded(&self, path: PathBuf, file: &ProbeFile) -> Option<Stamp> {
        let stamp = Stamp::of(&path)?;
        let mut contents = self.contents.borrow_mut();
        if let Some(content) = contents.get(&path)
            && content.stamp == stamp
        {
            return (content.digest == file.digest).then_some(stamp);
        }

        let digest = digest(&files::read_bytes(&path, files::MAX_SOURCE).ok()?);
        let is_as_recorded = digest == file.digest;
        contents.insert(path, Content { stamp, digest });
        is_as_recorded.then_some(stamp)
    }
}

/// Whether the cell only reads this file. A probe's files also include whatever its command or its
/// script names, such as a log that it writes itself.
fn is_input(cell: &Cell, file: &ProbeFile) -> bool {
    let probe = &cell.probe;
    if *file == probe.files[0] {
        return true;
    }

    let path = Path::new(&file.path);
    let is_this_file = |output: &String| Path::new(output).file_name() == path.file_name();
    if outputs::named(cell).iter().any(is_this_file) {
        return false;
    }

    let only_compiles = !probe.is_program() && probe.config.run.is_empty();
    let declares_inputs = !probe.config.files.is_empty();
    only_compiles || declares_inputs || Language::of(path).is_some()
}

fn changed(file: &ProbeFile) -> String {
    format!("{} has changed since the run began", file.path)
}

fn edited(runner: &Runner, cell: &Cell, file: &ProbeFile) -> Watched {
    let finding = runner.broken(&format!("{}; run it again", changed(file)));
    let attempt = Attempt::new(&cell.id, Some(finding));
    Watched {
        tried: AttemptWithOutput::new(attempt, String::new()),
        is_as_recorded: false,
    }
}
