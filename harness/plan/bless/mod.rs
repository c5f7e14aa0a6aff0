//! The file of blessed failures that stands beside a matrix.

mod edit;
mod render;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;

use crate::base::yaml::Document;
use crate::base::{files, paths};
use crate::model::config::Known;
use crate::model::verdict::ExpectedOutcome;
use crate::model::{Cell, Finding, Spec, Toolchain};

pub use edit::{Revision, Revisions};

pub const ENDING: &str = "known.yaml";

/// Entries by the name of their probe, in the file's order.
type Entries = IndexMap<String, Vec<Known>>;

/// A file of known failures.
#[derive(Debug, Default)]
pub struct Blessed {
    pub path: PathBuf,
    text: String,
    by_probe: Entries,
}

impl Blessed {
    /// A file that does not exist yet holds no failures.
    pub fn read(path: &Path) -> Result<Self> {
        let text = if path.exists() {
            files::read_settings(path)?
        } else {
            String::new()
        };
        Self::parse(path, text)
    }

    fn parse(path: &Path, text: String) -> Result<Self> {
        let document = Document::parse(&paths::display(path), &text)?;
        Ok(Self {
            path: path.to_owned(),
            by_probe: document.read()?,
            text,
        })
    }

    /// The entries of the cell's probe, whether or not they apply to this cell.
    pub fn of(&self, cell: &Cell) -> &[Known] {
        match self.by_probe.get(&cell.probe.name) {
            Some(entries) => entries,
            None => &[],
        }
    }

    pub fn len(&self) -> usize {
        self.by_probe.values().map(Vec::len).sum()
    }

    /// Writes the file. If it is a link, the link stays.
    pub fn write(&self) -> Result<()> {
        let real = self.path.canonicalize();
        files::write_atomic(real.as_ref().unwrap_or(&self.path), self.text.as_bytes())
    }
}

/// An entry for exactly this failure of exactly this cell.
pub fn entry_for(cell: &Cell, finding: &Finding) -> Known {
    Known {
        outcome: Vec::from_iter(ExpectedOutcome::exactly(finding.outcome)),
        signature: Some(finding.signature.clone()),
        test: finding.test.clone(),
        at_most: finding.used(),
        about: Some(finding.summary.clone()),
        ..selecting(cell)
    }
}

/// Whether the entry names this cell in full, as [`entry_for`] does, and so is meant for no other.
pub fn is_only_for(known: &Known, cell: &Cell) -> bool {
    let own = selecting(cell);
    known.on == own.on
        && known.with == own.with
        && known.tool == own.tool
        && known.target == own.target
        && known.variant == own.variant
}

fn selecting(cell: &Cell) -> Known {
    let spec = |toolchain: &Arc<Toolchain>| toolchain.label.parse::<Spec>().ok();
    Known {
        on: Vec::from_iter(spec(&cell.toolchain)),
        with: cell.companions.iter().filter_map(spec).collect(),
        tool: vec![cell.tool.to_string()],
        target: Vec::from_iter(cell.target.clone()),
        variant: Vec::from_iter(cell.variant_name().cloned()),
        ..Known::default()
    }
}
