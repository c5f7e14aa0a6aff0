//! nvcc needs a host C++ compiler even for a cubin, and refuses one that is newer than it knows.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::model::{Spec, Toolchain};
use crate::toolchain::{Install, Toolchains, install};
use crate::worker::Job;

/// The program that needs a host compiler.
pub const NEEDED_BY: &str = "nvcc";
/// The family that host compilers come from.
pub const FAMILY: &str = "gcc";
/// From glibc 2.41 on, `math.h` declares `cospi` and others in a way that CUDA's headers refuse.
const NEWEST_GLIBC_MINOR: u32 = 40;

pub enum HostCompiler {
    /// The machine's own `gcc` will do; this is its version.
    Own(String),
    /// One from the store, which brings its own C headers.
    Provided(Arc<Toolchain>, Rc<Install>),
}

/// The number that follows `start` on the first line that has one.
fn number_after(text: &str, start: &str) -> Option<u32> {
    text.lines().find_map(|line| {
        let rest = line.trim().strip_prefix(start)?;
        rest.split_whitespace().next()?.parse().ok()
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
    /// The machine's own compiler if this CUDA accepts it, and else one from the store.
    pub async fn host_compiler(&self, cuda: &Install) -> Result<HostCompiler> {
        // Preprocessing as C++ also shows that there is a C++ front end.
        let gcc = which::which("gcc").unwrap_or_else(|_| PathBuf::from("gcc"));
        let args = [
            "-x",
            "c++",
            "-E",
            "-dM",
            "-include",
            "features.h",
            "/dev/null",
        ];
        let macros = self.workers.run(&Job::new(gcc, args)).await?.stdout;
        let defined = |name: &str| number_after(&macros, &format!("#define {name} "));

        let major = defined("__GNUC__");
        let has_new_glibc = defined("__GLIBC_MINOR__") > Some(NEWEST_GLIBC_MINOR);
        if let Some(newest) = newest_accepted(cuda)
            && (has_new_glibc || major.is_none_or(|major| major > newest))
        {
            let (toolchain, install) = self.provide_newest(&up_to(newest)?).await?;
            return Ok(HostCompiler::Provided(Arc::new(toolchain), install));
        }

        let major = major.unwrap_or(0);
        let minor = defined("__GNUC_MINOR__").unwrap_or(0);
        let patch = defined("__GNUC_PATCHLEVEL__").unwrap_or(0);
        Ok(HostCompiler::Own(format!("gcc {major}.{minor}.{patch}")))
    }

    /// Chooses the gcc that a machine would get, for a lock file.
    pub async fn pin_gcc(&self, major: u32) -> Result<()> {
        let mut accepted = self.resolve(&up_to(major)?, &[], &self.store.root).await?;
        let newest = accepted.pop().and_then(|(gcc, _)| gcc.version);
        let newest = newest.context("cannot list the versions of gcc")?;
        self.pin(FAMILY, &newest).await
    }
}

fn up_to(major: u32) -> Result<Spec> {
    format!("{FAMILY}@..{major}")
        .parse()
        .map_err(anyhow::Error::msg)
}
