//! Running cells: one at a time through the [`Engine`], or a whole plan through [`schedule`].

mod attempt;
mod command;
pub mod consent;
mod device;
pub mod facts;
mod julia;
mod known_good;
pub mod prepare;
mod resources;
pub mod reuse;
pub mod run;
pub mod schedule;
pub mod setup;
mod transcript;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use anyhow::Result;
use tokio::sync::Semaphore;

use crate::base::Memo;
use crate::base::secrets;
use crate::base::secrets::Mask;
use crate::classify::Rules;
use crate::model::{Attempt, Cell, Finding};
use crate::plan::matrix::Settings;
use crate::toolchain::Store;
use crate::toolchain::Toolchains;
use crate::worker::{Scratch, Workers};

pub use command::{flags, own_environment};
pub use resources::Resources;
pub use setup::Setup;
pub use transcript::{Invocation, Transcript};

/// How the note starts that a cell gets when a step that checks it has no program.
pub const UNCHECKED: &str = "its checks were not run";

/// Runs one cell and tells its outcome. A probe's failure is a value; `Err` means that crossprobe failed.
pub struct Runner {
    pub toolchains: Toolchains,
    pub settings: Settings,
    pub mask: Mask,
    /// How many workers run at once.
    pub jobs: usize,
    /// Load libLLVM once and fork a worker per cell. It pays off from a handful of cells on.
    forks: bool,
    rules: Rules,
    slots: Semaphore,
    setups: Memo<Rc<Setup>>,
    known_good: Memo<Option<Finding>>,
    /// The failures of forked workers that a fresh process has shown too.
    confirmed: RefCell<HashSet<String>>,
    /// Why each GPU that failed its health check is not used.
    sick: RefCell<HashMap<String, String>>,
}

/// An attempt that has not been judged, with its output. Secrets are masked in both.
#[derive(Clone, Debug)]
pub struct AttemptWithOutput {
    pub attempt: Attempt,
    pub output: String,
    /// The commands that ran.
    pub transcript: Transcript,
    /// A step that checks the result was skipped, because its program is missing.
    pub unchecked: bool,
    /// A timeout on a starved machine, of which this attempt is the repeat.
    pub discarded: Option<Box<AttemptWithOutput>>,
}

impl Runner {
    /// `cells` are those that it will be asked to run, as far as they are known.
    pub fn new(
        toolchains: Toolchains,
        settings: Settings,
        jobs: usize,
        cells: &[Cell],
    ) -> Result<Self> {
        let mut seen = HashSet::new();
        let keys = cells.iter().map(|cell| &cell.probe.config.env);
        let own = keys.chain(
            cells
                .iter()
                .flat_map(|cell| &cell.variant)
                .map(|variant| &variant.env),
        );
        let spelled = own
            .filter(|env| seen.insert(std::ptr::from_ref(*env)))
            .flat_map(|env| &env.set);
        secrets::learn(spelled.filter_map(|(name, value)| Some((name.clone(), value.clone()?))));
        Ok(Self {
            mask: secrets::mask(),
            forks: cells
                .iter()
                .filter(|cell| &*cell.tool == "libllvm")
                .nth(2 * jobs + 3)
                .is_some(),
            rules: Rules::with(&settings.rules)?,
            slots: Semaphore::new(jobs),
            setups: Memo::default(),
            known_good: Memo::default(),
            confirmed: RefCell::default(),
            sick: RefCell::default(),
            toolchains,
            settings,
            jobs,
        })
    }
}

impl Runner {
    /// Tells the user how the work is going.
    pub fn say(&self, message: impl AsRef<str>) {
        self.toolchains.events.say(message);
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    pub fn store(&self) -> &Store {
        &self.toolchains.store
    }

    pub fn workers(&self) -> &Workers {
        &self.toolchains.workers
    }

    /// An empty folder, which is removed when it is dropped.
    pub fn scratch(&self) -> Result<Scratch> {
        self.workers().folders.scratch()
    }
}

impl AttemptWithOutput {
    pub fn new(attempt: Attempt, output: String) -> Self {
        Self {
            attempt,
            output,
            transcript: Transcript::default(),
            unchecked: false,
            discarded: None,
        }
    }
}
