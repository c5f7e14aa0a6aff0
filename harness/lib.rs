//! A cross-vendor CI regression harness for GPU compilers.
//!
//! crossprobe is a program first; its README and `docs/` describe it.

#![deny(unsafe_code)]

mod base;
mod ci;
mod classify;
mod cli;
mod compare;
mod diagnose;
mod libtest;
mod model;
mod plan;
mod record;
mod report;
mod runner;
mod toolchain;
#[allow(unsafe_code)]
mod worker;

use worker::Executable;

/// The `crossprobe` program.
#[doc(hidden)]
pub fn main() -> std::process::ExitCode {
    worker::intercept(Executable::Crossprobe).unwrap_or_else(cli::main)
}

/// Runs a matrix under `cargo test` or `cargo nextest run`, as one test per cell.
///
/// Make it the whole `main` of a test target with `harness = false`. `matrix` is a file, relative
/// to the crate's folder, or the name of a built-in matrix.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     crossprobe::test("tests/gpu.yaml")
/// }
/// ```
pub fn test(matrix: impl AsRef<std::path::Path>) -> std::process::ExitCode {
    worker::intercept(Executable::TestBinary).unwrap_or_else(|| libtest::main(matrix.as_ref()))
}
