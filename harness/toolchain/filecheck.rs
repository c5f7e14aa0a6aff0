//! FileCheck and the other programs that LLVM's tests use, for a toolchain that lacks them.
//!
//! One version serves every toolchain. It is downloaded once, and a bisection has one judge.

use std::rc::Rc;

use anyhow::{Context, Result};

use super::{Install, Toolchains};
use crate::model::{Spec, Toolchain};

pub const FAMILY: &str = "filecheck";
const VERSION: &str = "19.1.7";

impl Toolchains {
    /// Whether the program is FileCheck or comes with it.
    pub fn comes_with_filecheck(&self, program: &str) -> bool {
        self.families[FAMILY].knows(program)
    }

    pub async fn provide_filecheck(&self) -> Result<(Toolchain, Rc<Install>)> {
        let written = format!("{FAMILY}@{VERSION}");
        let spec: Spec = written.parse().map_err(anyhow::Error::msg)?;
        let provided = self.provide_newest(&spec).await;
        provided.with_context(|| {
            format!("FileCheck is missing (`crossprobe toolchains install {written}` gets it)")
        })
    }
}
