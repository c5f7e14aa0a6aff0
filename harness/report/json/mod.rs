//! The JSON that `--json` prints. Its field names are a promise to scripts.

mod printer;
mod run;

pub use printer::{print, print_unmasked};
pub use run::{CellJson, Detail, Document, facts};
