//! Running cells: one at a time through the [`Engine`], or a whole plan through [`schedule`].

mod attempt;
mod command;
mod device;
mod julia;
mod known_good;
mod outfit;
pub mod reuse;
pub mod schedule;
pub mod slurm;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use anyhow::Result;
use tokio::sync::Semaphore;

use crate::outcome::{Finding, Rules};
use crate::plan::Cell;
use crate::plan::matrix::Settings;
use crate::plan::values::Limits;
use crate::record::Attempt;
use crate::toolchain::{Memo, Toolchains};
use crate::worker::secrets::Mask;
pub use command::{flags, own_environment, quote};
pub use outfit::Outfit;

/// How the note starts that a cell gets when a step that checks it has no program.
pub const UNCHECKED: &str = "its checks were not run";

/// Runs one cell and tells its outcome. A probe's failure is a value; `Err` means that crossprobe failed.
pub struct Engine {
    pub toolchains: Toolchains,
    pub settings: Settings,
    pub mask: Mask,
    /// How many workers run at once.
    pub jobs: usize,
    /// Load libLLVM once and fork a worker per cell. It pays off from a handful of cells on.
    forks: bool,
    rules: Rules,
    slots: Semaphore,
    outfits: Memo<Rc<Outfit>>,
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
pub struct Tried {
    pub attempt: Attempt,
    pub output: String,
    /// A timeout on a starved machine, of which this attempt is the repeat.
    pub discarded: Option<Box<Tried>>,
}

impl Engine {
    /// `cells` are those that it will be asked to run, as far as they are known.
    pub fn new(toolchains: Toolchains, settings: Settings, jobs: usize, cells: &[Cell]) -> Result<Self> {
        let mut seen = HashSet::new();
        let keys = cells.iter().map(|cell| &cell.probe.keys.env);
        let own = keys.chain(cells.iter().flat_map(|cell| &cell.variant).map(|variant| &variant.env));
        let spelled = own.filter(|env| seen.insert(std::ptr::from_ref(*env))).flat_map(|env| &env.set);
        Ok(Self {
            mask: Mask::new(spelled.filter_map(|(name, value)| Some((name.clone(), value.clone()?)))),
            forks: cells.iter().filter(|cell| &*cell.tool == "libllvm").nth(2 * jobs + 3).is_some(),
            rules: Rules::with(&settings.rules)?,
            slots: Semaphore::new(jobs),
            outfits: Memo::default(),
            known_good: Memo::default(),
            confirmed: RefCell::default(),
            sick: RefCell::default(),
            toolchains,
            settings,
            jobs,
        })
    }
}
