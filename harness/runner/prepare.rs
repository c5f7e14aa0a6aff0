//! Getting a matrix's toolchains ready without running its cells: to install them, or to lock them.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use futures::future::join_all;
use itertools::Itertools;

use super::{Resources, Runner, Setup};
use crate::model::{Cell, Outcome, Pick, Spec};
use crate::plan::{self, Filter, MatrixFile};
use crate::toolchain::{Lock, Toolchains};

/// A lock file that has just been written.
pub struct WrittenLock {
    pub path: PathBuf,
    /// Each part as `family@version/source` or, where only versions are fixed, each spec.
    pub pinned: Vec<String>,
}

/// Installs all that the matrix's cells need. Returns each part as `family@version/source`.
pub async fn install(file: &MatrixFile, toolchains: Toolchains) -> Result<Vec<String>> {
    let runner = set_up_cells(file, toolchains).await?;
    let used = runner.toolchains.used.take();
    Ok(used.pins.into_keys().collect())
}

/// Writes the matrix's lock file. One that is already there has no say in what is chosen.
pub async fn write_lock(resources: &Resources, file: &MatrixFile) -> Result<WrittenLock> {
    let toolchains = resources.toolchains(&file.matrix.families, None)?;
    let runner = set_up_cells(file, toolchains).await?;
    runner.toolchains.pin_host_compilers().await?;

    let lock = runner.toolchains.used.take();
    let path = file.beside(Lock::ENDING);
    lock.write(&path)?;
    Ok(WrittenLock {
        path,
        pinned: lock.pins.into_keys().collect(),
    })
}

/// Writes a lock file that fixes only the versions. That takes no install.
pub async fn write_version_lock(resources: &Resources, file: &MatrixFile) -> Result<WrittenLock> {
    let toolchains = resources.toolchains(&file.matrix.families, None)?;
    let plan = plan::expand(file, &Filter::default(), &toolchains).await?;
    for spec in needed_by_tools(&plan.cells, &toolchains) {
        toolchains.resolve(spec, &[], &file.root).await?;
    }

    let lock = toolchains.lock_versions().await?;
    let path = file.beside(Lock::ENDING);
    lock.write(&path)?;
    Ok(WrittenLock {
        path,
        pinned: lock.specs.into_iter().collect(),
    })
}

/// The other toolchains that the cells' tools use, such as the validator of SPIR-V.
fn needed_by_tools<'t>(cells: &[Cell], toolchains: &'t Toolchains) -> HashSet<&'t Spec> {
    let mut specs = HashSet::new();
    for cell in cells {
        let family = &toolchains.families[&cell.toolchain.family];
        for (tool, recipe) in family.recipes(&cell.probe.kind()) {
            if **tool == *cell.tool && recipe.suits(cell.vendor()) {
                specs.extend(&recipe.needs);
            }
        }
    }
    specs
}

/// Sets up all that the matrix's cells need, and runs none.
async fn set_up_cells(file: &MatrixFile, toolchains: Toolchains) -> Result<Runner> {
    let plan = plan::expand(file, &Filter::default(), &toolchains).await?;
    let runner = Runner::new(toolchains, file.settings(), 1, &plan.cells)?;

    let setups = plan
        .cells
        .iter()
        .filter(|cell| !lacks_system_toolchain(cell))
        .unique_by(|cell| Setup::key(cell))
        .map(|cell| runner.setup(cell));
    let setups = join_all(setups).await;

    let failures = setups
        .iter()
        .flat_map(|setup| setup.stop.iter().chain(&setup.missing_filecheck))
        .filter(|stop| stop.outcome == Outcome::Broken)
        .map(|stop| &stop.summary)
        .unique()
        .join("\n");
    if !failures.is_empty() {
        bail!("{failures}");
    }
    Ok(runner)
}

/// Whether the cell asks for a `@system` toolchain that this machine is not known to have. No
/// download would help, and the machine that runs the matrix may have it.
fn lacks_system_toolchain(cell: &Cell) -> bool {
    cell.toolchains()
        .any(|toolchain| toolchain.spec.pick == Pick::System && toolchain.version.is_none())
}
