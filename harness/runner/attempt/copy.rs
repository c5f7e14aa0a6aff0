//! The copy of a probe that a compiler is given when it would refuse the way in which a file was saved.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::{files, paths};
use crate::model::Probe;
use crate::plan::loader;
use crate::record::{Writer, blobs};

/// How many of a folder's other entries are linked beside the copy.
const MAX_NEIGHBOURS: usize = 2000;

/// What stands in the copy for a path beside the original, if anything does.
pub fn counterpart(path: &Path, original: &Probe, copy: &Probe) -> Option<PathBuf> {
    let relative = paths::relative(path, &original.root);
    let is_copied = original
        .files
        .iter()
        .any(|file| Path::new(&file.path).starts_with(&relative));
    // Without its neighbours, a folder of the copy holds only the probe.
    (is_copied && (original.files.len() > 1 || path.is_file()))
        .then(|| paths::normalize(&copy.root.join(relative)))
}

/// The probe under `folder`. What needed no cleaning is a link, so the copy finds all that the original would.
pub fn cleaned(probe: &Probe, folder: &Path) -> Result<Probe> {
    let place = |probe: &Probe, index: usize| probe.path_of(&probe.files[index]);
    let saved: Vec<_> = probe
        .files
        .iter()
        .map(|file| Writer::from_disk(probe, file))
        .collect::<Result<_>>()?;
    let clean = |index: usize| loader::for_compiler(&place(probe, index), &saved[index]);
    let copy = blobs::lay_out(probe, folder, |index| Ok(clean(index).into_owned()))?;
    // A header that is reached by two paths must be one file, for `#pragma once`.
    for index in (1..saved.len()).filter(|index| *clean(*index) == *saved[*index]) {
        fs_err::remove_file(place(&copy, index))?;
        fs_err::os::unix::fs::symlink(place(probe, index), place(&copy, index))?;
    }
    // Linking costs too much to do for thousands of probes that never look around them.
    let source = files::decode(&saved[0]);
    let looks_around = [
        "$0",
        "${0",
        "BASH_SOURCE",
        "__file__",
        "import",
        "@__",
        "include",
    ];
    if saved.len() > 1 || looks_around.iter().any(|sign| source.contains(sign)) {
        let files = (0..saved.len())
            .map(|index| [place(&copy, index), place(probe, index)])
            .collect::<Vec<_>>();
        let folders = files
            .iter()
            .flat_map(|[copied, real]| copied.ancestors().zip(real.ancestors()).skip(1));
        for (copied, real) in folders
            .filter(|(copied, _)| copied.starts_with(folder))
            .collect::<BTreeSet<_>>()
        {
            for entry in std::fs::read_dir(real)
                .into_iter()
                .flatten()
                .flatten()
                .take(MAX_NEIGHBOURS)
            {
                // It fails where the copy has a file of that name already.
                let _ = symlink(entry.path(), copied.join(entry.file_name()));
            }
        }
    }
    Ok(copy)
}
