//! From a cell to the words and the environment of its steps.

pub mod environment;
mod placeholders;

use crate::model::{Cell, probe};

pub use environment::own_environment;
pub use placeholders::Placeholders;

/// The probe's flags, then the variant's.
pub fn flags(cell: &Cell) -> impl Iterator<Item = &String> {
    let of_variant = cell.variant.iter().flat_map(|variant| &variant.flags.0);
    cell.probe.config.flags.0.iter().chain(of_variant)
}

/// Every word that a user gave for the cell's commands and variables.
pub fn typed_words(cell: &Cell) -> Vec<String> {
    let mut words = probe::typed_words(&cell.probe.config);
    if let Some(variant) = &cell.variant {
        words.extend(variant.flags.0.iter().cloned());
        words.extend(variant.env.set.values().flatten().cloned());
    }
    words
}
