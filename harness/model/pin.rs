//! The exact files of a toolchain. A pin holds no address, so each machine uses its own mirror.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::{digest, is_default};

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
        let hashes: BTreeSet<_> = self
            .0
            .iter()
            .map(|package| package.sha256.to_lowercase())
            .collect();
        digest(hashes.into_iter().collect::<String>().as_bytes())
    }

    /// A pin can come from another machine's run, and its names go into paths and commands.
    pub fn validate(&self) -> Result<()> {
        let plain = |text: &str| {
            !text.starts_with(['-', '.'])
                && text
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "._-+!".contains(c))
        };
        for package in &self.0 {
            if !package
                .file
                .split('/')
                .chain([&*package.name, &package.version, &package.build])
                .all(plain)
            {
                bail!(
                    "the pin of `{}` holds a name that no package has",
                    package.name
                );
            }
        }
        Ok(())
    }
}
