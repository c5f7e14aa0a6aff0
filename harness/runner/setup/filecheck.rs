//! Gives FileCheck and its companions to a cell whose toolchains lack them.

use std::sync::Arc;

use super::{Setup, named_programs};
use crate::model::{Cell, Origin};
use crate::runner::Runner;

impl Runner {
    /// A failure here does not stop the cell, since its compiler may crash before any check runs.
    pub(super) async fn install_filecheck(&self, cell: &Cell, setup: &mut Setup) {
        if !named_programs(cell).any(|name| self.needs_filecheck_for(name, cell, setup)) {
            return;
        }
        match self.toolchains.provide_filecheck().await {
            Ok((toolchain, install)) => setup.add(&Arc::new(toolchain), install),
            Err(error) => setup.missing_filecheck = Some(self.broken(&format!("{error:#}"))),
        }
    }

    fn needs_filecheck_for(&self, program: &str, cell: &Cell, setup: &Setup) -> bool {
        let is_lacking =
            self.toolchains.comes_with_filecheck(program) && setup.program(program, None).is_none();
        // `host` installs nothing.
        if !is_lacking || cell.toolchain.origin == Origin::Host {
            return false;
        }

        // A program of one of the cell's families is never taken from `PATH`. Any other may be.
        let families = &self.toolchains.families;
        let mut toolchains = cell.toolchains();
        let is_familys = toolchains.any(|toolchain| families[&toolchain.family].knows(program));
        is_familys || which::which(program).is_err()
    }
}
