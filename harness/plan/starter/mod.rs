//! The example matrix and probe that `crossprobe init` writes.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::base::files::write_atomic;
use crate::base::paths;

/// Where the files were written.
pub struct StarterFiles {
    pub matrix: PathBuf,
    pub probe: PathBuf,
}

/// Writes both files into the folder, or neither if one of them already exists.
pub fn write(folder: &Path) -> Result<StarterFiles> {
    let matrix = paths::normalize(&folder.join("crossprobe.yaml"));
    let probe = paths::normalize(&folder.join("probes/add.ll"));

    for path in [&matrix, &probe] {
        if path.symlink_metadata().is_ok() {
            bail!("{} already exists, and nothing was written", path.display());
        }
    }

    write_atomic(&matrix, include_bytes!("crossprobe.yaml"))?;
    write_atomic(&probe, include_bytes!("probes/add.ll"))?;
    Ok(StarterFiles { matrix, probe })
}
