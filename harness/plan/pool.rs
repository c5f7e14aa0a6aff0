//! Pools: the kinds of machine that a pipeline sends cells to.

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::{UserError, glob};
use crate::model::{Cell, Spec, Target, Vendor};

/// The pool of the cells that need no GPU.
pub const CPU: &str = "cpu";
/// The pools of the cells that need a GPU.
const GPUS: [(&str, Vendor); 3] = [
    ("nvidia", Vendor::Nvidia),
    ("amd", Vendor::Amd),
    ("intel", Vendor::Intel),
];

/// Which cells a kind of machine takes, and how a CI system is told to use it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
pub struct Pool {
    /// Only cells for these vendors' targets.
    pub vendor: Vec<Vendor>,
    /// Only cells that need a GPU, or only those that do not.
    pub device: Option<bool>,
    /// Only cells on these toolchains.
    pub on: Vec<Spec>,
    /// Only cells for these targets.
    pub target: Vec<Target>,
    /// Only these probes.
    pub probe: Vec<String>,
    /// Buildkite's queue.
    pub queue: Option<String>,
    /// Further tags of Buildkite's agents.
    pub agents: BTreeMap<String, String>,
    /// GitHub's runner labels.
    pub runs_on: Vec<String>,
    /// How many jobs share its cells.
    pub shards: Option<NonZeroU16>,
}

/// A cell's hardware as the matrix has it: the same on a machine with the GPU and on one without.
pub struct Hardware {
    pub target: Option<Target>,
    pub vendor: Option<Vendor>,
}

impl Pool {
    fn has_conditions(&self) -> bool {
        self.device.is_some()
            || self.vendor.len() + self.on.len() + self.target.len() + self.probe.len() > 0
    }

    fn takes(&self, cell: &Cell, hardware: &Hardware) -> bool {
        fn any<T>(values: &[T], test: impl FnMut(&T) -> bool) -> bool {
            values.is_empty() || values.iter().any(test)
        }
        self.device
            .is_none_or(|device| device == cell.needs_device())
            && any(&self.vendor, |vendor| hardware.vendor == Some(*vendor))
            && any(&self.on, |spec| {
                cell.toolchains().any(|toolchain| spec.selects(toolchain))
            })
            && any(&self.target, |target| {
                hardware
                    .target
                    .as_ref()
                    .is_some_and(|own| target.selects(own))
            })
            && any(&self.probe, |pattern| {
                glob::names(pattern, &cell.probe.name)
            })
    }
}

/// A matrix's own pools, in the order in which they pick their cells.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Pools(pub IndexMap<String, Pool>);

fn built_in<'a>() -> impl Iterator<Item = &'a str> {
    [CPU].into_iter().chain(GPUS.map(|(name, _)| name))
}

impl Pools {
    /// The first of the matrix's pools that takes the cell, or else a built-in one.
    pub fn of(&self, cell: &Cell, hardware: &Hardware) -> &str {
        let own = self
            .0
            .iter()
            .find(|(_, pool)| pool.has_conditions() && pool.takes(cell, hardware));
        let vendor = cell
            .needs_device()
            .then(|| hardware.vendor.unwrap_or(Vendor::Nvidia));
        let built_in = GPUS
            .iter()
            .find(|(_, own)| Some(*own) == vendor)
            .map_or(CPU, |(name, _)| name);
        own.map_or(built_in, |(name, _)| name)
    }

    pub fn check_name(&self, name: &str) -> Result<(), UserError> {
        let names = || self.0.keys().map(String::as_str).chain(built_in());
        if names().any(|known| known == name) {
            Ok(())
        } else {
            Err(UserError::unknown("pool", name, names()))
        }
    }

    /// A mistake comes with the text that places it.
    pub fn validate(&self) -> Result<(), UserError> {
        for (name, pool) in &self.0 {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
            let error = match (built_in().any(|known| known == name), pool.has_conditions()) {
                _ if name.len() > 32
                    || !name.starts_with(char::is_alphanumeric)
                    || !name.chars().all(is_plain) =>
                {
                    UserError::new("a pool's name has up to 32 letters, digits, `-` and `_`")
                }
                (true, true) => UserError::new(format!(
                    "the pool `{name}` is built in, and picks its own cells"
                ))
                .help("give yours another name"),
                (false, false) => UserError::new(format!(
                    "the pool `{name}` does not say which cells it takes"
                ))
                .help(
                    "add vendor, device, on, target or probe; cpu, nvidia, amd and intel need none",
                ),
                _ => continue,
            };
            return Err(error.about(name.clone()));
        }
        Ok(())
    }
}
