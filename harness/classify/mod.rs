//! From a wait status and a compiler's text to an outcome and a signature. No I/O.

pub mod checks;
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

pub use log::{Log, classify};
pub use rules::Rules;
