//! A cross-vendor CI regression harness for GPU compilers.
//!
//! crossprobe is a program first; its README and `docs/` describe it.

#![deny(unsafe_code)]

mod cli;
mod diagnose;
mod outcome;
mod plan;
mod record;
mod report;
mod runner;
mod service;
mod toolchain;
#[allow(unsafe_code)]
mod worker;

/// The `crossprobe` program.
#[doc(hidden)]
pub fn main() -> std::process::ExitCode {
    worker::intercept().unwrap_or_else(cli::main)
}
