//! Toolchains: families as data, the sources that they come from, and the store that holds them.

mod family;
pub mod host_compiler;
mod install;
mod local;
mod lock;
mod resolve;
mod source;
mod store;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::{OnceCell, Semaphore};

use crate::plan::{Spec, Version};
use crate::worker::Workers;
pub use family::{Families, Family, Source, Use};
pub use install::{Install, Need};
pub use lock::{Lock, Pin};
pub use source::{http_client, unpack};
pub use store::{Store, write_whole};

/// The family of NVIDIA's driver, and its one tool.
pub const DRIVER: &str = "cuda-driver";
pub const JIT: &str = "jit";
/// Installs that run at once. More would only delay the first probes.
const PARALLEL_INSTALLS: usize = 2;

/// A family at a version.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Toolchain {
    /// Unique within a run, and itself a spec: `llvm@19.1.7`, or `llvm@19.1.7=./build` for a folder.
    pub label: String,
    pub family: String,
    pub version: Option<Version>,
    pub origin: Origin,
    /// The spec that it was resolved from, as written.
    pub spec: Spec,
    /// The exact builds to install, by source, when a recorded cell is run again.
    #[serde(skip)]
    pub pins: BTreeMap<String, Pin>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    Store,
    Folder(PathBuf),
    System(PathBuf),
    Host,
    /// It cannot be had, for this reason.
    Missing(String),
}

impl Toolchain {
    pub fn new(spec: &Spec, version: Option<Version>, origin: Origin) -> Self {
        let label =
            version.as_ref().map_or_else(|| spec.to_string(), |version| format!("{}@{version}", spec.family));
        Self {
            label,
            family: spec.family.clone(),
            version,
            origin,
            spec: spec.clone(),
            pins: BTreeMap::new(),
        }
    }

    /// Exactly that version, from the store.
    pub fn stored(family: &str, version: &Version) -> Self {
        Self::new(&Spec::exactly(family, version), Some(version.clone()), Origin::Store)
    }

    /// A spec for just this toolchain, to type after `--on`.
    pub fn exact_spec(&self) -> String {
        match (&self.origin, &self.spec.pick) {
            (Origin::System(_), _) | (Origin::Folder(_), crate::plan::Pick::Folder(_)) => {
                self.spec.to_string()
            }
            _ => self.label.clone(),
        }
    }
}

impl PartialEq for Toolchain {
    fn eq(&self, other: &Self) -> bool {
        self.label == other.label
    }
}

impl Eq for Toolchain {}

impl Hash for Toolchain {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.label.hash(state);
    }
}

/// News of one piece of set-up, such as an install, for a progress display.
#[derive(Clone, Copy, Debug)]
pub enum News {
    Started,
    Bytes { done: u64, total: Option<u64> },
    Finished { ok: bool },
}

/// Takes news, with the name of the work that it is about.
pub type Notify = Arc<dyn Fn(&str, News) + Send + Sync>;

/// Answers that are worked out once, however many ask at the same time.
pub struct Memo<V>(RefCell<HashMap<String, Rc<OnceCell<V>>>>);

impl<V> Default for Memo<V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<V: Clone> Memo<V> {
    pub async fn get<F: Future<Output = V>>(&self, key: String, work: impl FnOnce() -> F) -> V {
        let cell = self.0.borrow_mut().entry(key).or_default().clone();
        // Boxed, so that a caller's future is small and may be recursive.
        cell.get_or_init(|| Box::pin(work())).await.clone()
    }
}

/// Resolves specs to toolchains, and installs them.
pub struct Toolchains {
    pub families: Families,
    pub store: Store,
    pub workers: Rc<Workers>,
    pub notify: Notify,
    /// Use only what the store has.
    pub offline: bool,
    /// Versions and builds come from here alone.
    pub lock: Option<Lock>,
    /// The versions and builds that have been used so far, from which a lock file is written.
    pub used: RefCell<Lock>,
    conda: std::cell::OnceCell<Result<source::conda::Conda, String>>,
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
        notify: Notify,
        offline: bool,
    ) -> Self {
        Self {
            families,
            store,
            workers,
            notify,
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
