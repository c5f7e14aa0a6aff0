//! Turns a compiler's output and exit status into an outcome and a signature. Opens no files.
//!
//! A log passes through these steps:
//!
//! 1. [`mod@line`] strips what CI systems put around each line.
//! 2. [`rules`] recognises the lines that report a failure.
//! 3. `scanner` groups them, with the lines around them, into one `episode` per failing process.
//! 4. Each episode becomes a finding, with a summary and a signature.
//! 5. [`log`] counts equal findings, takes the exit status into account and picks the gravest.
//!
//! Signatures are stored in users' files, so a failure that has one must keep it.

pub mod checks;
mod complaint;
mod episode;
mod frames;
mod invalid_ir;
pub mod line;
pub mod log;
pub mod rules;
mod scanner;
mod signature;
#[cfg(test)]
pub mod tests;
mod window;

pub use log::{Log, classify};
pub use rules::Rules;
