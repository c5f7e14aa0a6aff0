//! nvcc needs a host C++ compiler even for a cubin, and refuses one that is newer than it knows.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::model::{Spec, Toolchain};
use crate::toolchain::{Install, Toolchains, install};
use crate::worker::Job;

/// From glibc 2.41 on, `math.h` declares `cospi` and others in a way that clashes with CUDA's headers.
const NEWEST_GLIBC_MINOR: u32 = 40;

pub enum HostCompiler {
    /// The machine's own `gcc` will do; this is its version.
    Own(String),
    /// One from the store, which brings its own C headers.
    Provided(Arc<Toolchain>, Rc<Install>),
}

fn number_after(text: &str, start: &str) -> Option<u32> {
    text.lines().find_map(|line| {
        line.trim()
            .strip_prefix(start)?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    })
}

/// The newest gcc that this CUDA accepts, as its own header says.
pub fn newest_accepted(cuda: &Install) -> Option<u32> {
    let headers = install::matching(&cuda.root, "{,targets/*/}include/crt/host_config.h");
    headers
        .iter()
        .find_map(|path| number_after(&std::fs::read_to_string(path).ok()?, "#if __GNUC__ > "))
}

impl Toolchains {
    pub async fn host_compiler(&self, cuda: &Install) -> Result<HostCompiler> {
        let gcc = which::which("gcc").unwrap_or_else(|_| PathBuf::from("gcc"));
        // Preprocessing as C++ also shows that there is a C++ front end, which a bare C compiler lacks.
        let asked = self
            .workers
            .run(&Job::new(
                gcc,
                [
                    "-x",
                    "c++",
                    "-E",
                    "-dM",
                    "-include",
                    "features.h",
                    "/dev/null",
                ],
            ))
            .await?;
        let [major, minor, patch, glibc] = [
            "__GNUC__",
            "__GNUC_MINOR__",
            "__GNUC_PATCHLEVEL__",
            "__GLIBC_MINOR__",
        ]
        .map(|name| number_after(&asked.stdout, &format!("#define {name} ")));
        let own = HostCompiler::Own(format!(
            "gcc {}.{}.{}",
            major.unwrap_or(0),
            minor.unwrap_or(0),
            patch.unwrap_or(0)
        ));
        match newest_accepted(cuda) {
            Some(newest)
                if major.is_none_or(|major| major > newest) || glibc > Some(NEWEST_GLIBC_MINOR) =>
            {
                let (toolchain, install) = self.provide_newest(&up_to(newest)?).await?;
                Ok(HostCompiler::Provided(Arc::new(toolchain), install))
            }
            _ => Ok(own),
        }
    }

    /// Chooses the gcc that a machine would get, for a lock file.
    pub async fn pin_gcc(&self, major: u32) -> Result<()> {
        let newest = self
            .resolve(&up_to(major)?, &[], &self.store.root)
            .await?
            .pop()
            .and_then(|(gcc, _)| gcc.version);
        self.pin("gcc", &newest.context("cannot list the versions of gcc")?)
            .await
    }
}

fn up_to(major: u32) -> Result<Spec> {
    format!("gcc@..{major}").parse().map_err(anyhow::Error::msg)
}
