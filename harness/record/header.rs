//! `run.json`: what a run set out to do.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::secrets::{Mask, masked};
use crate::base::{is_default, paths};
use crate::classify::rules;
use crate::model::CellParts;
use crate::model::{Cell, Probe, ProbeConfig, ProbeFile, Target, Toolchain, Variant};
use crate::plan::MatrixFile;
use crate::plan::matrix::Settings;
use crate::plan::shard::Sharding;

/// The whole of `run.json`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RunFile {
    pub format: u32,
    pub run: Header,
    pub resolved: Resolved,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Header {
    /// The version of crossprobe that wrote it.
    pub crossprobe: String,
    /// The version of the classifier's rules.
    pub rules: u32,
    pub name: String,
    /// In RFC 3339, in UTC.
    pub started: String,
    /// The matrix's folder, or the current one for `try`, on the machine that ran it.
    pub root: PathBuf,
    /// The matrix as it was named on the command line; none for `try`.
    #[serde(default)]
    pub matrix: Option<String>,
    /// The matrix as written.
    #[serde(default)]
    pub text: Option<String>,
    /// For `try`: the arguments that apply to every cell, to repeat one with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub arguments: Vec<String>,
    /// For `replay`: the run that the cell came from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replays: Option<String>,
    #[serde(default)]
    pub settings: Settings,
    #[serde(default)]
    pub options: RunOptions,
    /// What was asked for and made no cell.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notes: Vec<String>,
    /// For a shard, or a run merged from shards.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sharding: Option<Sharding>,
}

/// How the cells were run and judged, so that `--resume` does the same.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RunOptions {
    pub repeat: u32,
    pub retries: u32,
    pub baseline: Option<String>,
    /// The file of blessed failures.
    pub known: Option<PathBuf>,
    pub lock: Option<PathBuf>,
}

impl Header {
    pub fn new(file: &MatrixFile, options: RunOptions) -> Self {
        Self {
            crossprobe: env!("CARGO_PKG_VERSION").to_owned(),
            rules: rules::VERSION,
            name: file.name(),
            started: now(),
            root: file.root.to_path_buf(),
            matrix: file.path.as_deref().map(paths::display),
            text: file.text.clone(),
            arguments: Vec::new(),
            replays: None,
            settings: file.settings(),
            options,
            notes: Vec::new(),
            sharding: None,
        }
    }

    /// The same run, begun again by this crossprobe.
    pub fn again(&self) -> Self {
        let (crossprobe, started) = (env!("CARGO_PKG_VERSION").to_owned(), now());
        Self {
            crossprobe,
            started,
            rules: rules::VERSION,
            notes: Vec::new(),
            sharding: None,
            ..self.clone()
        }
    }
}

fn now() -> String {
    humantime::format_rfc3339_millis(SystemTime::now()).to_string()
}

/// The cells, as indices into tables, so that a large matrix stays small.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Resolved {
    toolchains: Vec<Arc<Toolchain>>,
    variants: IndexMap<String, Variant>,
    pub keys: Vec<Arc<ProbeConfig>>,
    probes: Vec<ProbeRow>,
    cells: Vec<CellRow>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct ProbeRow {
    name: String,
    files: Vec<ProbeFile>,
    keys: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    needs_cleaning: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    programs: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    notes: Vec<String>,
}

/// The probe, the toolchain and its companions, the tool, the target and the variant.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct CellRow(usize, Vec<usize>, Arc<str>, Option<Target>, Option<usize>);

impl Resolved {
    pub fn of<'c>(cells: impl IntoIterator<Item = &'c Cell>) -> Self {
        let mut resolved = Self::default();
        let (mut toolchains, mut probes, mut keys) =
            (IndexSet::new(), HashMap::new(), HashMap::new());
        for cell in cells {
            let probe = *probes.entry(&cell.probe.name).or_insert_with(|| {
                let keys = *keys
                    .entry(Arc::as_ptr(&cell.probe.config))
                    .or_insert_with(|| {
                        resolved.keys.push(cell.probe.config.clone());
                        resolved.keys.len() - 1
                    });
                let Probe {
                    name,
                    files,
                    needs_cleaning,
                    programs,
                    notes,
                    ..
                } = (*cell.probe).clone();
                resolved.probes.push(ProbeRow {
                    name,
                    files,
                    keys,
                    needs_cleaning,
                    programs,
                    notes,
                });
                resolved.probes.len() - 1
            });
            let variant = cell.variant.as_ref().map(|variant| {
                match resolved.variants.get_index_of(&variant.name) {
                    Some(index) => index,
                    None => {
                        resolved
                            .variants
                            .insert_full(variant.name.clone(), (**variant).clone())
                            .0
                    }
                }
            });
            let column = cell
                .toolchains()
                .map(|toolchain| toolchains.insert_full(toolchain.clone()).0)
                .collect();
            resolved.cells.push(CellRow(
                probe,
                column,
                cell.tool.clone(),
                cell.target.clone(),
                variant,
            ));
        }
        Self {
            toolchains: toolchains.into_iter().collect(),
            ..resolved
        }
    }

    pub fn cells(self, root: &Path) -> Result<Vec<Cell>> {
        fn row<T: Clone>(table: &[T], index: usize) -> Result<T> {
            table
                .get(index)
                .cloned()
                .context("a cell refers to a row that does not exist")
        }
        let root: Arc<Path> = root.into();
        let probe = |ProbeRow {
                         name,
                         files,
                         keys,
                         needs_cleaning,
                         programs,
                         notes,
                     }| {
            if files.is_empty() {
                bail!("the probe {name} has no file");
            }
            Ok(Arc::new(Probe {
                name,
                root: root.clone(),
                files,
                config: row(&self.keys, keys)?,
                needs_cleaning,
                programs,
                notes,
            }))
        };
        let probes = self
            .probes
            .into_iter()
            .map(probe)
            .collect::<Result<Vec<_>>>()?;
        let variants: Vec<_> = self
            .variants
            .into_iter()
            .map(|(name, variant)| Arc::new(Variant { name, ..variant }))
            .collect();
        let cell = |CellRow(probe, column, tool, target, variant)| {
            let (main, with) = column.split_first().context("a cell has no toolchain")?;
            let cell = Cell::new(CellParts {
                inherited: Default::default(),
                probe: row(&probes, probe)?,
                toolchain: row(&self.toolchains, *main)?,
                companions: with
                    .iter()
                    .map(|index| row(&self.toolchains, *index))
                    .collect::<Result<_>>()?,
                tool,
                target,
                variant: variant.map(|index| row(&variants, index)).transpose()?,
            });
            Ok(cell)
        };
        self.cells.into_iter().map(cell).collect()
    }

    /// Hides any secret that a matrix or a command line spelled out.
    pub fn mask(&mut self, mask: &Mask) {
        self.keys
            .iter_mut()
            .for_each(|keys| *keys = Arc::new(masked(&**keys, mask)));
        self.variants
            .values_mut()
            .for_each(|variant| *variant = masked(variant, mask));
    }
}
