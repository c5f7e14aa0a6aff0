//! The file of blessed failures that stands beside a matrix.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;

use crate::base::yaml::Document;
use crate::base::{files, paths};
use crate::model::config::Known;
use crate::model::verdict::ExpectedOutcome;
use crate::model::{Cell, Finding, Spec};

pub const ENDING: &str = "known.yaml";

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
        Ok(Self {
            path: path.to_owned(),
            by_probe: Document::parse(&paths::display(path), &text)?.read()?,
        })
    }

    pub fn of(&self, cell: &Cell) -> &[Known] {
        self.by_probe
            .get(&cell.probe.name)
            .map_or(&[], Vec::as_slice)
    }

    /// Drops the entries that apply to the cell.
    pub fn forget(&mut self, cell: &Cell) {
        if let Some(entries) = self.by_probe.get_mut(&cell.probe.name) {
            entries.retain(|known| !known.applies_to(cell));
        }
    }

    pub fn add(&mut self, cell: &Cell, finding: &Finding, flaky: bool) {
        let spec = |label: &String| label.parse::<Spec>().ok();
        self.by_probe
            .entry(cell.probe.name.clone())
            .or_default()
            .push(Known {
                on: spec(&cell.toolchain.label).into_iter().collect(),
                with: cell
                    .companions
                    .iter()
                    .filter_map(|companion| spec(&companion.label))
                    .collect(),
                tool: vec![cell.tool.to_string()],
                target: cell.target.iter().cloned().collect(),
                variant: cell.variant_name().into_iter().cloned().collect(),
                outcome: ExpectedOutcome::exactly(finding.outcome)
                    .into_iter()
                    .collect(),
                signature: Some(finding.signature.clone()),
                flaky,
                about: Some(finding.summary.clone()),
                ..Known::default()
            });
    }

    pub fn len(&self) -> usize {
        self.by_probe.values().map(Vec::len).sum()
    }

    /// One line per failure, in a fixed order, so that a change reads well in a review.
    pub fn render(&self) -> Result<String> {
        let mut text =
            "# Known failures, by probe. `--bless` rewrites the entries of the cells that it runs.\n"
                .to_owned();
        for (probe, entries) in self
            .by_probe
            .iter()
            .filter(|(_, entries)| !entries.is_empty())
        {
            text += &format!("{}:\n", scalar(&probe.as_str().into()));
            let lines: Vec<_> = entries.iter().map(line).try_collect()?;
            text.extend(lines.into_iter().sorted().dedup());
        }
        Ok(text)
    }
}

fn line(known: &Known) -> Result<String> {
    let fields = serde_json::to_value(known)?;
    let fields = fields
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| match value.as_array().map(Vec::as_slice) {
            Some([only]) => format!("{key}: {}", scalar(only)),
            _ => format!("{key}: {}", scalar(value)),
        });
    Ok(format!("  - {{ {} }}\n", fields.format(", ")))
}

/// JSON is valid YAML; plain words go without its quotes.
fn scalar(value: &serde_json::Value) -> String {
    let plain = |text: &&str| {
        text.starts_with(|c: char| c.is_ascii_alphabetic())
            && text
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "@._-/".contains(c))
            && !text.eq_ignore_ascii_case("null")
    };
    value
        .as_str()
        .filter(plain)
        .map_or_else(|| value.to_string(), str::to_owned)
}
