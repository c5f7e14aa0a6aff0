//! Choosing the file for a reduction's result.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::base::UserError;
use crate::model::Probe;
use crate::model::probe::kind;
use crate::record::archive;

/// The given file, or `NAME.reduced.ENDING`. It is never one of the probe's own files, and it
/// replaces another only with `force`.
pub fn output_path(probe: &Probe, given: Option<&Path>, force: bool) -> Result<PathBuf> {
    let out = match given {
        Some(path) => path.to_owned(),
        None => {
            let name = PathBuf::from(probe.path().file_name().unwrap_or_default());
            name.with_extension(format!("reduced.{}", probe.kind()))
        }
    };
    if probe.kind() == "bc" && kind(&out) == "ll" {
        bail!(
            "bitcode is reduced to bitcode; name a .bc file with --out, or give the probe to llvm-dis \
             first"
        );
    }
    archive::check_not_of_a_run(&out)?;

    let Ok(existing) = out.metadata() else {
        return Ok(out);
    };
    if is_file_of(probe, &existing) {
        bail!(
            "{} is the input, which is never changed; name another file with --out",
            out.display()
        );
    }
    if !existing.is_file() {
        bail!(
            "{} is not a regular file; name one with --out",
            out.display()
        );
    }
    if existing.len() > 0 && !force {
        let error = UserError::new(format!("{} exists", out.display()));
        return Err(error
            .help("name another file with --out, or add --force to replace it")
            .into());
    }
    Ok(out)
}

/// Compares inodes, so that a link to the input is recognised too.
fn is_file_of(probe: &Probe, other: &Metadata) -> bool {
    let mut files = probe
        .files
        .iter()
        .filter_map(|file| probe.path_of(file).metadata().ok());
    files.any(|file| file.dev() == other.dev() && file.ino() == other.ino())
}
