//! Toolchains: families as data, the sources that they come from, and the store that holds them.

pub mod environment;
mod family;
mod install;
mod local;
mod lock;
mod resolve;
mod source;
mod store;

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::base::Memo;
use crate::model::{Events, Version};
use crate::worker::Workers;
use source::conda::Conda;

pub use family::{Families, Family, Recipe, Source};
pub use install::{Install, Need};
pub use lock::Lock;
pub use store::Store;

/// Installs that run at once. More would only delay the first probes.
const PARALLEL_INSTALLS: usize = 2;

/// Resolves specs to toolchains, and installs them.
pub struct Toolchains {
    pub families: Families,
    pub store: Store,
    pub workers: Rc<Workers>,
    pub events: Events,
    /// Use only what the store has.
    pub offline: bool,
    /// Versions and builds come from here alone.
    pub lock: Option<Lock>,
    /// The versions and builds that have been used so far, from which a lock file is written.
    pub used: RefCell<Lock>,
    conda: std::cell::OnceCell<Result<Conda, String>>,
    pip: Memo<Result<PathBuf, String>>,
    versions: Memo<Result<Arc<Vec<Version>>, String>>,
    folders: Memo<Option<Version>>,
    installs: Memo<Result<Rc<Install>, String>>,
    installing: Semaphore,
}

impl Toolchains {
    pub fn new(
        families: Families,
        store: Store,
        workers: Rc<Workers>,
        events: Events,
        offline: bool,
    ) -> Self {
        Self {
            families,
            store,
            workers,
            events,
            offline,
            lock: None,
            used: RefCell::default(),
            conda: Default::default(),
            pip: Memo::default(),
            versions: Memo::default(),
            folders: Memo::default(),
            installs: Memo::default(),
            installing: Semaphore::new(PARALLEL_INSTALLS),
        }
    }
}
