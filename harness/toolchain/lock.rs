//! Pins, and the lock file that holds them for a matrix.
//!
//! Neither holds an address, so each machine fetches the same bytes from its own mirror.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use crate::base::files;
use crate::model::{Pin, Version};

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lock {
    format: u32,
    /// The specs that it answers for.
    pub specs: BTreeSet<String>,
    /// The versions that each source had, by `family/source`, so that a series or a range resolves alike.
    pub versions: BTreeMap<String, Vec<Version>>,
    /// By `family@version/source`.
    pub pins: BTreeMap<String, Pin>,
}

impl Default for Lock {
    fn default() -> Self {
        Self {
            format: FORMAT,
            specs: BTreeSet::new(),
            versions: BTreeMap::new(),
            pins: BTreeMap::new(),
        }
    }
}

impl Lock {
    pub const ENDING: &str = "lock";

    pub fn read(path: &Path) -> Result<Self> {
        let damaged = || {
            format!(
                "{} is not a lock file; write it again with `crossprobe toolchains lock`",
                path.display()
            )
        };
        let value: serde_json::Value =
            serde_json::from_str(&files::read_settings(path)?).with_context(damaged)?;
        if value["format"]
            .as_u64()
            .is_some_and(|format| format > FORMAT.into())
        {
            bail!(
                "{} has format {}, and this crossprobe reads up to {FORMAT}; upgrade it",
                path.display(),
                value["format"]
            );
        }
        serde_json::from_value(value).with_context(damaged)
    }
}
