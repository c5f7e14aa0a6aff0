//! The files that a bundle's probe needs.

use std::path::Path;

use anyhow::Result;

use crate::base::{digest, secrets};
use crate::model::probe::typed_words;
use crate::model::{Probe, ProbeFile};
use crate::record::{Writer, blobs};

/// Copies the probe into `folder`, with `source` as its own file, and returns the copy.
pub fn copy(probe: &Probe, source: &[u8], folder: &Path) -> Result<Probe> {
    let mut kept = needed_files(probe, source)?;
    if let [(only, _)] = &mut kept[..] {
        only.path = file_name(only).to_owned();
    }

    let mask = secrets::mask();
    let mut copy = Probe {
        files: Vec::new(),
        needs_cleaning: false,
        ..probe.clone()
    };
    let mut contents = Vec::new();
    for (file, bytes) in kept {
        let masked = mask.bytes(&bytes).into_owned();
        copy.files.push(ProbeFile {
            digest: digest(&masked),
            ..file
        });
        contents.push(masked);
    }
    blobs::lay_out(&copy, folder, |index| Ok(contents[index].clone()))
}

/// The probe's files with their contents. A bundle is for strangers, so it leaves out an include that a
/// reduced source no longer names.
fn needed_files(probe: &Probe, source: &[u8]) -> Result<Vec<(ProbeFile, Vec<u8>)>> {
    let keeps_all = !probe.config.files.is_empty() || probe.config.project.is_some();
    let mut kept = vec![(probe.files[0].clone(), source.to_vec())];
    let mut kept_text = typed_words(&probe.config).join(" ") + &String::from_utf8_lossy(source);
    let mut others = probe.files[1..].to_vec();

    loop {
        // Python names a module without its ending.
        let is_named =
            |file: &ProbeFile| kept_text.contains(file_name(file).trim_end_matches(".py"));
        let Some(index) = others.iter().position(|file| keeps_all || is_named(file)) else {
            return Ok(kept);
        };

        let file = others.remove(index);
        let bytes = Writer::cleaned_from_disk(probe, &file)?;
        kept_text += &String::from_utf8_lossy(&bytes);
        kept.push((file, bytes));
    }
}

fn file_name(file: &ProbeFile) -> &str {
    file.path.rsplit('/').next().unwrap_or_default()
}
