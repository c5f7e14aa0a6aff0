//! Running a cell on another text than its probe's file holds.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use crate::base::{digest, paths};
use crate::model::{Change, Probe};
use crate::record::{Writer, blobs};

/// The probe's own file, as its compiler is given it.
pub fn read(probe: &Probe) -> Result<Vec<u8>> {
    Writer::cleaned_from_disk(probe, &probe.files[0])
}

/// Writes `source` under `folder`, with copies of the probe's includes around it, and returns the
/// change that makes a cell run it. The root stays, so paths in flags and commands lead where they
/// did.
pub fn replace(probe: &Probe, source: &[u8], folder: &Path) -> Result<Change> {
    let copy = blobs::lay_out(probe, folder, |index| match index {
        0 => Ok(source.to_vec()),
        _ => Writer::cleaned_from_disk(probe, &probe.files[index]),
    })?;

    let mut replaced = probe.clone();
    replaced.files[0].path = paths::relative(&copy.path(), &probe.root);
    replaced.files[0].digest = digest(source);
    replaced.needs_cleaning = false;
    Ok(Change::Probe(Arc::new(replaced)))
}
