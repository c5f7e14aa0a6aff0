//! The copy of a probe that a compiler is given when it would refuse the way in which a file was saved.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::Result;

use crate::plan::includes::Language;
use crate::plan::{Probe, glob, probe};
use crate::record::{Writer, blobs};

/// How many of a folder's other entries are linked beside the copy.
const MAX_NEIGHBOURS: usize = 2000;

/// The probe under `folder`. What needed no cleaning is a link, so the copy finds all that the original would.
pub fn cleaned(probe: &Probe, folder: &Path) -> Result<Probe> {
    let place = |probe: &Probe, index: usize| glob::tidy(&probe.root.join(&probe.files[index].path));
    let saved: Vec<_> =
        probe.files.iter().map(|file| Writer::from_disk(probe, file)).collect::<Result<_>>()?;
    let clean = |index: usize| probe::for_compiler(&place(probe, index), &saved[index]);
    let copy = blobs::lay_out(probe, folder, |index| Ok(clean(index).into_owned()))?;
    // A header that is reached by two paths must be one file, for `#pragma once`.
    for index in (1..saved.len()).filter(|index| *clean(*index) == *saved[*index]) {
        fs_err::remove_file(place(&copy, index))?;
        fs_err::os::unix::fs::symlink(place(probe, index), place(&copy, index))?;
    }
    if Language::of(&probe.path()) != Some(Language::Assembly) || !probe::typed_words(&probe.keys).is_empty()
    {
        let files =
            (0..saved.len()).map(|index| [place(&copy, index), place(probe, index)]).collect::<Vec<_>>();
        let folders =
            files.iter().flat_map(|[copied, real]| copied.ancestors().zip(real.ancestors()).skip(1));
        for (copied, real) in
            folders.filter(|(copied, _)| copied.starts_with(folder)).collect::<BTreeSet<_>>()
        {
            for entry in std::fs::read_dir(real).into_iter().flatten().flatten().take(MAX_NEIGHBOURS) {
                // It fails where the copy has a file of that name already.
                let _ = symlink(entry.path(), copied.join(entry.file_name()));
            }
        }
    }
    Ok(copy)
}
