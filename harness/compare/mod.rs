//! What differs between runs. It only reads them.

pub mod diff;
pub mod history;
pub mod overview;
