//! The run on disk, and the facts that it keeps. docs/runs.md describes the format.

pub mod archive;
mod attempt;
pub mod baseline;
pub mod blobs;
pub mod facts;
mod header;
mod merge;
pub mod pairing;
mod read;
mod write;

pub use attempt::Attempt;
pub use header::{Header, Options, RunFile, masked};
pub use merge::Merger;
pub use read::{Machine, Recorded, Run};
pub use write::Writer;

/// The version of the format. A run of this or any earlier version opens.
pub const FORMAT: u32 = 1;

pub const HEADER: &str = "run.json";
pub const JOURNAL: &str = "journal.jsonl";
pub const FACTS: &str = "facts.jsonl";
pub const BLOBS: &str = "blobs";
