//! Writing a run as it goes, so that a kill at any moment leaves every finished cell readable.

use std::collections::HashSet;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use fs_err::{File, OpenOptions};
use itertools::Itertools;
use serde::Serialize;

use super::header::Resolved;
use super::{BLOBS, FACTS, FORMAT, HEADER, Header, JOURNAL, RunFile};
use crate::base::secrets;
use crate::base::secrets::{Mask, masked};
use crate::base::{digest, files};
use crate::model::{Attempt, Cell, FactsLine, Probe, ProbeFile};
use crate::plan::loader;

const UNFINISHED_HEADER: &str = "run.json.part";

pub struct Writer {
    pub folder: PathBuf,
    journal: File,
    facts: File,
    stored: HashSet<String>,
    mask: Mask,
}

impl Writer {
    /// Fails unless a new run may be written there: nothing of the user's is ever overwritten.
    pub fn check_free(folder: &Path) -> Result<()> {
        let shown = folder.display();
        if folder.join(HEADER).exists() {
            bail!("{shown} already holds a run; add --resume to finish it, or name another folder");
        }
        if folder.symlink_metadata().is_err() {
            return Ok(());
        }
        let entries = std::fs::read_dir(folder)
            .with_context(|| format!("{shown} exists and is not a folder for a run"))?;
        let names: Vec<_> = entries.flatten().map(|entry| entry.file_name()).collect();
        // A run that was killed before its header was whole has an empty journal, and only these.
        let abandoned = folder
            .join(JOURNAL)
            .metadata()
            .is_ok_and(|journal| journal.len() == 0)
            && names.iter().all(|name| {
                [JOURNAL, FACTS, BLOBS, UNFINISHED_HEADER]
                    .iter()
                    .any(|own| name == own)
            });
        if !names.is_empty() && !abandoned {
            bail!("{shown} is not empty and is not a run; name a new folder");
        }
        Ok(())
    }

    /// Starts a run of these cells. `source` gives the content of a probe's file.
    pub fn create(
        folder: &Path,
        header: &Header,
        cells: &[Cell],
        source: impl Fn(&Probe, &ProbeFile) -> Result<Vec<u8>>,
    ) -> Result<Self> {
        Self::check_free(folder)?;
        let mut writer = Self::open(folder)?;
        for probe in cells
            .iter()
            .map(|cell| &cell.probe)
            .dedup_by(|one, other| one.name == other.name)
        {
            for file in &probe.files {
                writer.store(&file.digest, || source(probe, file))?;
            }
        }
        let mut resolved = Resolved::of(cells);
        resolved.mask(&writer.mask);
        let mut file = BufWriter::new(File::create(folder.join(UNFINISHED_HEADER))?);
        serde_json::to_writer(
            &mut file,
            &RunFile {
                format: FORMAT,
                run: masked(header, &writer.mask),
                resolved,
            },
        )?;
        file.flush()?;
        fs_err::rename(folder.join(UNFINISHED_HEADER), folder.join(HEADER))?;
        Ok(writer)
    }

    /// Opens a run to add to it.
    pub fn open(folder: &Path) -> Result<Self> {
        fs_err::create_dir_all(folder)?;
        if let Some(link) = [JOURNAL, FACTS, BLOBS]
            .iter()
            .find(|name| folder.join(name).is_symlink())
        {
            bail!(
                "{link} in {} is a link that leaves the run's folder",
                folder.display()
            );
        }
        let append = |name| {
            OpenOptions::new()
                .create(true)
                .append(true)
                .open(folder.join(name))
        };
        let journal = append(JOURNAL)?;
        if matches!(
            journal.file().try_lock(),
            Err(std::fs::TryLockError::WouldBlock)
        ) {
            bail!("another crossprobe is writing {}", folder.display());
        }
        let facts = append(FACTS)?;
        fs_err::create_dir_all(folder.join(BLOBS))?;
        for file in [&journal, &facts] {
            // A kill or a full disk can leave half a line, which the next one must not be glued to.
            let whole = memchr::memrchr(b'\n', &fs_err::read(file.path())?).map_or(0, |at| at + 1);
            file.set_len(whole as u64)?;
        }
        Ok(Self {
            folder: folder.to_owned(),
            journal,
            facts,
            stored: HashSet::new(),
            mask: secrets::mask(),
        })
    }

    /// The content of a probe's file, as it is on this machine.
    pub fn from_disk(probe: &Probe, file: &ProbeFile) -> Result<Vec<u8>> {
        let bytes = files::read_bytes(&probe.path_of(file), files::MAX_SOURCE)?;
        if digest(&bytes) != file.digest {
            bail!("{} has changed since the run began", file.path);
        }
        Ok(bytes)
    }

    /// The same, as its compiler is given it.
    pub fn cleaned_from_disk(probe: &Probe, file: &ProbeFile) -> Result<Vec<u8>> {
        Ok(loader::for_compiler(file.path.as_ref(), &Self::from_disk(probe, file)?).into_owned())
    }

    fn store(&mut self, digest: &str, content: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        if !self.stored.contains(digest) {
            let (bytes, path) = (content()?, self.folder.join(BLOBS).join(digest));
            let create = || OpenOptions::new().write(true).create_new(true).open(&path);
            match create() {
                Ok(mut file) => file.write_all(&self.mask.bytes(&bytes))?,
                // An earlier process wrote it, perhaps only in part.
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
                    files::write_atomic(&path, &self.mask.bytes(&bytes))?;
                }
                Err(error) => return Err(error.into()),
            }
            self.stored.insert(digest.to_owned());
        }
        Ok(())
    }

    /// Stores the output, then the line that refers to it.
    pub fn attempt(&mut self, attempt: &mut Attempt, output: &str) -> Result<()> {
        attempt.output = (!output.is_empty()).then(|| digest(output.as_bytes()));
        if let Some(digest) = &attempt.output {
            self.store(digest, || Ok(output.into()))?;
        }
        line(&mut self.journal, attempt)
    }

    pub fn facts(&mut self, facts: &FactsLine) -> Result<()> {
        let mut facts = facts.clone();
        let values = facts
            .facts
            .0
            .values_mut()
            .flat_map(|named| named.values_mut())
            .chain(facts.paths.values_mut());
        values.for_each(|value| *value = self.mask.text(value).into_owned());
        line(&mut self.facts, &facts)
    }
}

fn line(file: &mut File, value: &impl Serialize) -> Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(file.write_all(&line)?)
}

/// Fails unless a run may be written there, for the commands that cannot resume one.
pub fn check_new_folder(folder: &std::path::Path) -> Result<()> {
    if folder.join(HEADER).exists() {
        anyhow::bail!(
            "{} already holds a run; name another folder",
            folder.display()
        );
    }
    Writer::check_free(folder)
}
