//! What long-running work tells a progress display.

use std::hash::Hasher;
use std::sync::Arc;

/// News of one piece of set-up, such as an install, for a progress display.
#[derive(Clone, Copy, Debug)]
pub enum ProgressEvent {
    Started,
    Bytes { done: u64, total: Option<u64> },
    Finished { ok: bool },
}

/// Takes news, with the name of the work that it is about.
pub type Notify = Arc<dyn Fn(&str, ProgressEvent) + Send + Sync>;
