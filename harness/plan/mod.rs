//! From specs, targets, matrix files and probe files to the list of cells.

pub mod bless;
pub mod builtin;
mod expand;
pub mod filter;
mod header;
pub mod includes;
mod lit;
pub mod loader;
pub mod matrix;
pub mod mentions;
pub mod pool;
pub mod shard;
#[cfg(test)]
pub mod tests;

pub use expand::expand;
pub use filter::Filter;
pub use matrix::{Matrix, MatrixFile};
