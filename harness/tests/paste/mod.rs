//! What crossprobe stores and prints: it holds no secret, is never lost, and works when pasted.

mod bundles;
mod hints;
mod repeat;
mod secrets;
mod stdout;

use crate::support::{Ran, Sandbox};

/// Runs printed text in a plain shell that has none of the run's variables or limits.
fn paste(sandbox: &Sandbox, command: &str) -> Ran {
    Ran::of(sandbox.program("sh").args(["-c", command]))
}
