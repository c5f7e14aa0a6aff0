//! Pools: the kinds of machine that a pipeline sends cells to.

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::UserError;
use crate::model::selector::empty_or_any;
use crate::model::{Cell, Selector, Spec, Target, Vendor};

/// The pool of the cells that need no GPU.
pub const CPU: &str = "cpu";
const NVIDIA: &str = "nvidia";
const AMD: &str = "amd";
const INTEL: &str = "intel";
const BUILT_IN: [&str; 4] = [CPU, NVIDIA, AMD, INTEL];

const MAX_NAME_LENGTH: usize = 32;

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

/// A cell's hardware as the matrix states it, which does not depend on this machine's GPU.
pub struct Hardware {
    pub target: Option<Target>,
    pub vendor: Option<Vendor>,
}

impl Pool {
    /// Its conditions, other than `vendor`.
    fn selector(&self) -> Selector<'_> {
        Selector {
            probe: &self.probe,
            on: &self.on,
            target: &self.target,
            device: self.device,
            ..Selector::default()
        }
    }

    /// A pool without conditions only holds the CI settings of the built-in pool of its name.
    fn has_conditions(&self) -> bool {
        !self.vendor.is_empty() || !self.selector().is_empty()
    }

    fn takes(&self, cell: &Cell, hardware: &Hardware) -> bool {
        let target = hardware.target.as_ref();
        self.has_conditions()
            && empty_or_any(&self.vendor, |vendor| hardware.vendor == Some(*vendor))
            && self.selector().selects_with_target(cell, target)
    }

    fn validate(&self, name: &str) -> Result<(), UserError> {
        if !is_valid_name(name) {
            return Err(UserError::new(format!(
                "a pool's name has up to {MAX_NAME_LENGTH} letters, digits, `-` and `_`"
            )));
        }

        let is_built_in = BUILT_IN.contains(&name);
        if is_built_in && self.has_conditions() {
            let message = format!("the pool `{name}` is built in, and picks its own cells");
            return Err(UserError::new(message).help("give yours another name"));
        }
        if !is_built_in && !self.has_conditions() {
            let message = format!("the pool `{name}` does not say which cells it takes");
            let help = "add vendor, device, on, target or probe; \
                        cpu, nvidia, amd and intel need none";
            return Err(UserError::new(message).help(help));
        }
        Ok(())
    }
}

fn is_valid_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    name.len() <= MAX_NAME_LENGTH
        && name.starts_with(char::is_alphanumeric)
        && name.chars().all(is_allowed)
}

/// A matrix's own pools, in the order in which they pick their cells.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Pools(pub IndexMap<String, Pool>);

impl Pools {
    /// The first of the matrix's pools that takes the cell, or else a built-in one.
    pub fn of(&self, cell: &Cell, hardware: &Hardware) -> &str {
        for (name, pool) in &self.0 {
            if pool.takes(cell, hardware) {
                return name;
            }
        }

        if !cell.needs_device() {
            return CPU;
        }
        match hardware.vendor {
            Some(Vendor::Nvidia) | None => NVIDIA,
            Some(Vendor::Amd) => AMD,
            Some(Vendor::Intel) => INTEL,
        }
    }

    /// Refuses a name that is neither one of the matrix's pools nor a built-in one.
    pub fn check_name(&self, name: &str) -> Result<(), UserError> {
        if self.0.contains_key(name) || BUILT_IN.contains(&name) {
            return Ok(());
        }
        let names = self.0.keys().map(String::as_str).chain(BUILT_IN);
        Err(UserError::unknown("pool", name, names))
    }

    pub fn validate(&self) -> Result<(), UserError> {
        for (name, pool) in &self.0 {
            pool.validate(name).map_err(|error| error.about(name))?;
        }
        Ok(())
    }
}
