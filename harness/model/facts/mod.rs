//! What a run knows of its machine.

pub mod variables;

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Pin;
use crate::base::{digest, is_default};
use std::collections::BTreeSet;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum FactKind {
    Env,
    Limit,
    Toolchain,
    Tool,
    Target,
    Library,
    Package,
    Host,
}

impl fmt::Display for FactKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Values by kind and name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Facts(pub BTreeMap<FactKind, BTreeMap<String, String>>);

/// A fact, with its value in each of several sets.
pub struct DifferingFact<'f> {
    pub kind: FactKind,
    pub name: &'f str,
    pub values: Vec<Option<&'f str>>,
}

impl Facts {
    pub fn set(&mut self, kind: FactKind, name: impl Into<String>, value: impl Into<String>) {
        self.0
            .entry(kind)
            .or_default()
            .insert(name.into(), value.into());
    }

    pub fn get(&self, kind: FactKind, name: &str) -> Option<&str> {
        self.0.get(&kind)?.get(name).map(String::as_str)
    }

    /// Whether the family's build has assertions, where it says.
    pub fn has_assertions(&self, family: &str) -> Option<bool> {
        self.get(FactKind::Toolchain, &format!("{family} assertions"))
            .map(|value| value == "on")
    }

    pub fn iter(&self) -> impl Iterator<Item = (FactKind, &str, &str)> {
        self.0.iter().flat_map(|(kind, named)| {
            named
                .iter()
                .map(|(name, value)| (*kind, name.as_str(), value.as_str()))
        })
    }

    /// The facts whose values are not the same in all of the sets, sorted by kind and name. A set that
    /// lacks a fact has `None` for it.
    pub fn differing<'f>(sets: &[&'f Self]) -> Vec<DifferingFact<'f>> {
        let all = sets.iter().flat_map(|facts| facts.iter());
        let names: BTreeSet<_> = all.map(|(kind, name, _)| (kind, name)).collect();

        let mut differing = Vec::new();
        for (kind, name) in names {
            let values: Vec<_> = sets.iter().map(|facts| facts.get(kind, name)).collect();
            if values.iter().any(|value| *value != values[0]) {
                differing.push(DifferingFact { kind, name, values });
            }
        }
        differing
    }

    pub fn extend(&mut self, other: Self) {
        other
            .0
            .into_iter()
            .for_each(|(kind, named)| self.0.entry(kind).or_default().extend(named));
    }

    /// Equal for two sets of facts that differ only in noise.
    pub fn fingerprint(&self) -> String {
        let telling: Vec<_> = self
            .iter()
            .filter(|(kind, name, _)| !is_noise(*kind, name))
            .collect();
        digest(format!("{telling:?}").as_bytes())
    }
}

/// A fact that differs between any two jobs, and so explains nothing by differing.
pub fn is_noise(kind: FactKind, name: &str) -> bool {
    match kind {
        FactKind::Env => variables::is_noise(name),
        FactKind::Host => ["host name", "free scratch space", "CI job"].contains(&name),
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
