//! What a run knows of its machine.

pub mod env;
mod host;
mod toolchain;

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::is_default;
use crate::plan::values::Resource;
use crate::toolchain::Pin;
use crate::worker::{Workers, current_limit};
pub use toolchain::{Subject, describe, hash, stamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Env,
    Limit,
    Toolchain,
    Tool,
    Target,
    Library,
    Package,
    Host,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Values by kind and name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Facts(pub BTreeMap<Kind, BTreeMap<String, String>>);

impl Facts {
    /// This machine, as a worker sees it. `record` names further variables whose values are kept.
    pub async fn of_machine(workers: &Workers, record: &[String]) -> Self {
        let mut facts = Self::default();
        facts.0.insert(Kind::Env, env::recorded(record));
        for (resource, name, ..) in Resource::ALL {
            facts.set(Kind::Limit, name, current_limit(resource).0.to_string());
        }
        host::gather(&mut facts, workers).await;
        facts
    }

    pub fn set(&mut self, kind: Kind, name: impl Into<String>, value: impl Into<String>) {
        self.0.entry(kind).or_default().insert(name.into(), value.into());
    }

    pub fn get(&self, kind: Kind, name: &str) -> Option<&str> {
        self.0.get(&kind)?.get(name).map(String::as_str)
    }

    /// Whether the family's build has assertions, where it says.
    pub fn has_assertions(&self, family: &str) -> Option<bool> {
        self.get(Kind::Toolchain, &format!("{family} assertions")).map(|value| value == "on")
    }

    pub fn iter(&self) -> impl Iterator<Item = (Kind, &str, &str)> {
        self.0.iter().flat_map(|(kind, named)| {
            named.iter().map(|(name, value)| (*kind, name.as_str(), value.as_str()))
        })
    }

    pub fn extend(&mut self, other: Self) {
        other.0.into_iter().for_each(|(kind, named)| self.0.entry(kind).or_default().extend(named));
    }

    /// Equal for two sets of facts that differ only in noise.
    pub fn fingerprint(&self) -> String {
        let telling: Vec<_> = self.iter().filter(|(kind, name, _)| !is_noise(*kind, name)).collect();
        crate::plan::text::digest(format!("{telling:?}").as_bytes())
    }
}

/// A fact that differs between any two jobs, and so explains nothing by differing.
pub fn is_noise(kind: Kind, name: &str) -> bool {
    match kind {
        Kind::Env => env::is_noise(name),
        Kind::Host => ["host name", "free scratch space", "CI job"].contains(&name),
        _ => false,
    }
}

/// One line of `facts.jsonl`: facts of a machine, or of one toolchain on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FactsLine {
    pub machine: usize,
    /// The toolchain's label.
    #[serde(skip_serializing_if = "is_default")]
    pub toolchain: Option<String>,
    pub facts: Facts,
    /// Where each program and library was. Two machines rarely agree on that, so it is not a fact.
    #[serde(skip_serializing_if = "is_default")]
    pub paths: BTreeMap<String, String>,
    /// The exact builds, by source.
    #[serde(skip_serializing_if = "is_default")]
    pub pins: BTreeMap<String, Pin>,
}

impl FactsLine {
    pub fn extend(&mut self, other: Self) {
        (self.machine, self.toolchain) = (other.machine, other.toolchain);
        self.facts.extend(other.facts);
        self.paths.extend(other.paths);
        self.pins.extend(other.pins);
    }
}
