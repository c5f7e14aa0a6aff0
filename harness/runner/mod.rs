//! Running cells: one at a time through the [`Engine`], or a whole plan through [`schedule`].

mod attempt;
mod command;
mod device;
pub mod facts;
mod julia;
mod known_good;
pub mod reuse;
pub mod schedule;
pub mod setup;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use anyhow::Result;
use tokio::sync::Semaphore;

use crate::base::Memo;
use crate::base::secrets::Mask;
use crate::classify::Rules;
use crate::model::{Attempt, Cell, Finding, Limits};
use crate::plan::matrix::Settings;
use crate::toolchain::Toolchains;

pub use command::{flags, own_environment};
pub use setup::Setup;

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

/// Another machine's environment and limits, laid over this one's and under the cell's own.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overlay {
    pub env: BTreeMap<String, Option<String>>,
    pub limits: Limits,
}

/// An attempt that has not been judged, with its output. Secrets are masked in both.
#[derive(Clone, Debug)]
pub struct AttemptWithOutput {
    pub attempt: Attempt,
    pub output: String,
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
        Ok(Self {
            mask: Mask::new(
                spelled.filter_map(|(name, value)| Some((name.clone(), value.clone()?))),
            ),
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
