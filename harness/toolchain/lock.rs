//! Pins, and the lock file that holds them for a matrix.
//!
//! Neither holds an address, so each machine fetches the same bytes from its own mirror.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::{Version, is_default, text};

const FORMAT: u32 = 1;

/// The exact files of one source at one version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pin(pub Vec<Package>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Package {
    pub name: String,
    pub version: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub build: String,
    /// Its file name; for conda, with the channel's subfolder.
    pub file: String,
    pub sha256: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub size: u64,
    /// A conda package that is installed into Python's own folder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub python: bool,
}

impl Pin {
    /// Names the build: equal for equal bytes.
    pub fn digest(&self) -> String {
        let hashes: BTreeSet<_> = self.0.iter().map(|package| package.sha256.to_lowercase()).collect();
        text::digest(hashes.into_iter().collect::<String>().as_bytes())
    }

    /// A pin can come from another machine's run, and its names go into paths and commands.
    pub fn validate(&self) -> Result<()> {
        let plain = |text: &str| {
            !text.starts_with(['-', '.'])
                && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-+!".contains(c))
        };
        for package in &self.0 {
            if !package.file.split('/').chain([&*package.name, &package.version, &package.build]).all(plain) {
                bail!("the pin of `{}` holds a name that no package has", package.name);
            }
        }
        Ok(())
    }
}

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
        Self { format: FORMAT, specs: BTreeSet::new(), versions: BTreeMap::new(), pins: BTreeMap::new() }
    }
}

impl Lock {
    pub const ENDING: &str = "lock";

    pub fn read(path: &Path) -> Result<Self> {
        let damaged = || {
            format!("{} is not a lock file; write it again with `crossprobe toolchains lock`", path.display())
        };
        let value: serde_json::Value =
            serde_json::from_str(&text::read_settings(path)?).with_context(damaged)?;
        if value["format"].as_u64().is_some_and(|format| format > FORMAT.into()) {
            bail!(
                "{} has format {}, and this crossprobe reads up to {FORMAT}; upgrade it",
                path.display(),
                value["format"]
            );
        }
        serde_json::from_value(value).with_context(damaged)
    }
}
