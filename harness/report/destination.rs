//! Where `report --out` may write.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::base::files::write_atomic;
use crate::base::stdout;
use crate::record::{Run, archive};

pub enum Destination {
    /// The file's real path.
    File(PathBuf),
    /// A pipe or a device. It cannot be replaced as a file is, and may be the standard output.
    Stream(PathBuf),
}

impl Destination {
    /// Refuses a folder, a run's own file, and anything that the report is made from.
    pub fn check<'r>(
        out: &Path,
        runs: impl Iterator<Item = &'r Run>,
        other_inputs: &[PathBuf],
    ) -> Result<Self> {
        let target = archive::check_not_of_a_run(out)?;
        let shown = out.display();
        if target.is_dir() {
            bail!("{shown} is a folder; give --out a file's name");
        }

        let mut inputs = runs.flat_map(inputs_of).chain(other_inputs.to_vec());
        let is_target = |input: PathBuf| input.canonicalize().is_ok_and(|real| real == target);
        if target.exists() && inputs.any(is_target) {
            bail!("{shown} is something that the report is made from; give --out another name");
        }

        let is_special = target.exists() && !target.is_file();
        if is_special || out.starts_with("/dev/stdout") || out.starts_with("/dev/fd") {
            Ok(Self::Stream(out.to_owned()))
        } else {
            Ok(Self::File(target))
        }
    }

    pub fn write(&self, report: &str) -> Result<()> {
        match self {
            Self::File(path) => write_atomic(path, report.as_bytes())?,
            Self::Stream(path) => {
                let mut stream = fs_err::OpenOptions::new().append(true).open(path)?;
                stdout::ignoring_closed_pipe(stream.write_all(report.as_bytes()))?;
            }
        }
        Ok(())
    }
}

/// The run itself, which may be a zip, its matrix and its probes.
fn inputs_of(run: &Run) -> Vec<PathBuf> {
    let mut inputs = vec![PathBuf::from(&run.name)];
    if let Some(matrix) = &run.header.matrix {
        inputs.push(matrix.into());
    }
    for cells in run
        .cells
        .chunk_by(|one, other| one.cell.probe.name == other.cell.probe.name)
    {
        inputs.push(cells[0].cell.probe.path());
    }
    inputs
}
