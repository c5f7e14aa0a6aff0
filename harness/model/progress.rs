//! What long-running work reports while it runs. The work itself never prints.

use std::sync::Arc;

use super::{Attempt, Verdict};

#[derive(Clone, Copy, Debug)]
pub enum ProgressEvent<'a> {
    /// One or more lines for the user.
    Message(&'a str),
    /// A step of a piece of set-up, such as an install, with its title.
    Task(&'a str, TaskProgress),
    RunStarted {
        cells: usize,
    },
    /// The attempt that decided a cell, and the verdict on all of its attempts.
    CellFinished(&'a Attempt, Verdict),
    RunFinished,
}

#[derive(Clone, Copy, Debug)]
pub enum TaskProgress {
    Started,
    Bytes { done: u64, total: Option<u64> },
    Finished { ok: bool },
}

/// Sends progress events to whoever displays them.
#[derive(Clone)]
pub struct Events(Arc<dyn Fn(ProgressEvent) + Send + Sync>);

impl Events {
    pub fn new(listener: impl Fn(ProgressEvent) + Send + Sync + 'static) -> Self {
        Self(Arc::new(listener))
    }

    pub fn send(&self, event: ProgressEvent) {
        (self.0)(event);
    }

    pub fn say(&self, message: impl AsRef<str>) {
        self.send(ProgressEvent::Message(message.as_ref()));
    }

    pub fn task(&self, title: &str, progress: TaskProgress) {
        self.send(ProgressEvent::Task(title, progress));
    }
}
