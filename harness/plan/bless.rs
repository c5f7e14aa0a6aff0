//! The file of blessed failures that stands beside a matrix.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Map, Value};

use crate::base::yaml::Document;
use crate::base::{files, paths};
use crate::model::config::Known;
use crate::model::verdict::ExpectedOutcome;
use crate::model::{Cell, Finding, Spec, Toolchain};

pub const ENDING: &str = "known.yaml";

const HEADING: &str =
    "# Known failures, by probe. `--bless` rewrites the entries of the cells that it runs.\n";

/// Known failures, by the name of their probe.
#[derive(Debug, Default)]
pub struct Blessed {
    pub path: PathBuf,
    by_probe: BTreeMap<String, Vec<Known>>,
}

impl Blessed {
    /// A file that does not exist yet holds no failures.
    pub fn read(path: &Path) -> Result<Self> {
        let text = if path.exists() {
            files::read_settings(path)?
        } else {
            String::new()
        };
        let document = Document::parse(&paths::display(path), &text)?;
        Ok(Self {
            path: path.to_owned(),
            by_probe: document.read()?,
        })
    }

    /// The entries of the cell's probe, whether or not they apply to this cell.
    pub fn of(&self, cell: &Cell) -> &[Known] {
        match self.by_probe.get(&cell.probe.name) {
            Some(entries) => entries,
            None => &[],
        }
    }

    /// Drops the entries that apply to the cell.
    pub fn forget(&mut self, cell: &Cell) {
        if let Some(entries) = self.by_probe.get_mut(&cell.probe.name) {
            entries.retain(|known| !known.applies_to(cell));
        }
    }

    /// Adds an entry for exactly this failure of exactly this cell.
    pub fn add(&mut self, cell: &Cell, finding: &Finding, flaky: bool) {
        let spec = |toolchain: &Arc<Toolchain>| toolchain.label.parse::<Spec>().ok();
        let known = Known {
            on: Vec::from_iter(spec(&cell.toolchain)),
            with: cell.companions.iter().filter_map(spec).collect(),
            tool: vec![cell.tool.to_string()],
            target: Vec::from_iter(cell.target.clone()),
            variant: Vec::from_iter(cell.variant_name().cloned()),
            outcome: Vec::from_iter(ExpectedOutcome::exactly(finding.outcome)),
            signature: Some(finding.signature.clone()),
            flaky,
            about: Some(finding.summary.clone()),
            ..Known::default()
        };

        let entries = self.by_probe.entry(cell.probe.name.clone()).or_default();
        entries.push(known);
    }

    pub fn len(&self) -> usize {
        self.by_probe.values().map(Vec::len).sum()
    }

    /// One line per failure, in a fixed order, so that a change reads well in a review.
    pub fn render(&self) -> Result<String> {
        let mut text = HEADING.to_owned();
        for (probe, entries) in &self.by_probe {
            if entries.is_empty() {
                continue;
            }
            text += &format!("{}:\n", render_value(&Value::from(probe.as_str())));

            let lines: BTreeSet<String> = entries.iter().map(render_entry).try_collect()?;
            text.extend(lines);
        }
        Ok(text)
    }
}

fn render_entry(known: &Known) -> Result<String> {
    let fields: Map<String, Value> = serde_json::from_value(serde_json::to_value(known)?)?;

    let mut pairs = Vec::new();
    for (key, value) in &fields {
        // A list of one is written as its item.
        let value = match value {
            Value::Array(items) if items.len() == 1 => &items[0],
            other => other,
        };
        pairs.push(format!("{key}: {}", render_value(value)));
    }
    Ok(format!("  - {{ {} }}\n", pairs.join(", ")))
}

/// Writes JSON, which is valid YAML, but leaves the quotes off a plain word.
fn render_value(value: &Value) -> String {
    match value {
        Value::String(text) if is_plain_word(text) => text.clone(),
        _ => value.to_string(),
    }
}

fn is_plain_word(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "@._-/".contains(c);
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(is_allowed)
        && !text.eq_ignore_ascii_case("null")
}
