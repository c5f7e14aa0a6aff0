//! The only code that starts processes, and the only `unsafe` code.
//!
//! The runner never starts a compiler itself. It hands a [`Job`] to a supervisor, a copy of this program
//! that starts the worker, enforces its limits, sweeps up its descendants, and outlives the runner just
//! long enough to kill them.

pub mod cancel;
mod capture;
mod cgroup;
pub mod gpu;
mod job;
pub mod library;
mod pool;
mod scratch;
mod spawn;
mod supervisor;
mod symbolizer;
mod tree;

use std::process::ExitCode;

pub use job::{End, Job, JobResult};
pub use pool::Workers;
pub use scratch::{Scratch, TEMPORARY};
pub use spawn::current_limit;

/// Takes over the process if it was started as one of crossprobe's own helpers.
pub fn intercept() -> Option<ExitCode> {
    let arguments: Vec<_> = std::env::args_os()
        .map(|argument| argument.to_string_lossy().into_owned())
        .collect();
    match &arguments[..] {
        [name, rest @ ..] if name.ends_with(symbolizer::NAME) => Some(symbolizer::main(rest)),
        [_, mode, rest @ ..] if mode == supervisor::MODE => Some(supervisor::main(rest)),
        [_, mode, rest @ ..] if mode == library::MODE => library::main(rest),
        _ => None,
    }
}

/// The C library that this machine's programs use.
pub fn libc_version() -> Option<String> {
    #[cfg(target_env = "gnu")]
    // SAFETY: glibc returns a static string.
    return Some(format!(
        "glibc {}",
        unsafe { std::ffi::CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy()
    ));
    #[cfg(not(target_env = "gnu"))]
    None
}
