//! Multiplies a matrix out into its cells.

mod axes;
mod files;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use super::loader::Hints;
use super::matrix::ToolchainEntry;
use super::{Filter, MatrixFile};
use crate::base::UserError;
use crate::model::CellParts;
use crate::model::{Cell, Probe, ProbeConfig, Spec, Toolchain, Variant, Vendor};
use crate::toolchain::Toolchains;
use axes::Axes;

/// The most cells that one run may have.
pub const MAX_CELLS: usize = 500_000;

#[derive(Debug)]
pub struct Plan {
    pub cells: Vec<Cell>,
    /// What was asked for and makes no cell, with the reason.
    pub notes: Vec<String>,
}

pub async fn expand(file: &MatrixFile, filter: &Filter, toolchains: &Toolchains) -> Result<Plan> {
    for spec in &filter.on {
        toolchains.families.check_spec(spec)?;
    }

    let matrix = &file.matrix;
    let variants: Vec<_> = matrix
        .variants
        .values()
        .cloned()
        .map(Arc::new)
        .map(Some)
        .collect();
    let variants = if variants.is_empty() {
        vec![None]
    } else {
        variants
    };
    let mut axes = Axes {
        file,
        filter,
        toolchains,
        resolved: HashMap::new(),
        labels: HashMap::new(),
    };
    let mut plan = Plan {
        cells: Vec::new(),
        notes: Vec::new(),
    };
    let (mut all, mut idle) = (Vec::new(), Vec::new());

    for found in files::find(file, &toolchains.families)? {
        let (probe, hints, entry) = found?;
        if !filter.keeps_probe(&probe.name) {
            continue;
        }
        let probe = Arc::new(probe);
        let columns = axes.columns(&probe, &hints, entry).await?;
        if columns.is_empty() {
            idle.push(axes.why_none(&probe, &hints));
        }
        all.extend(columns);
        if all.len() * variants.len() > MAX_CELLS {
            let error = UserError::new(format!(
                "the matrix has more than {MAX_CELLS} cells, which is the limit"
            ));
            return Err(error
                .help("split it, or narrow it with --probe or --on")
                .into());
        }
    }
    for (cell, variant) in all.into_iter().cartesian_product(&variants) {
        let cell = Cell::new(CellParts {
            variant: variant.clone(),
            ..cell.parts()
        });
        let excluded = matrix
            .exclude
            .iter()
            .any(|selector| selector.selects(&cell));
        if !excluded && suits(variant.as_deref(), &cell) && filter.keeps(&cell) {
            plan.cells.push(cell);
        }
    }

    // A whole id means that cell, and not the others whose ids hold it.
    if !filter.cell.is_empty()
        && filter
            .cell
            .iter()
            .all(|id| plan.cells.iter().any(|cell| cell.id == *id))
    {
        plan.cells.retain(|cell| filter.cell.contains(&cell.id));
    }
    let filtered = *filter != Filter::default();
    if plan.cells.is_empty() {
        let error = match idle.first() {
            _ if filtered => UserError::new("the filters leave no cell")
                .help("--dry-run without them lists the cells"),
            Some(reason) => UserError::new(reason.as_str()),
            None => UserError::new("the exclusions leave no cell"),
        };
        return Err(error.into());
    }
    if !filtered {
        let used: HashSet<_> = plan
            .cells
            .iter()
            .map(|cell| &cell.toolchain)
            .unique_by(|toolchain| &toolchain.label)
            .collect();
        let unused = |entry: &&ToolchainEntry| {
            !used
                .iter()
                .any(|toolchain| entry.on.selects(toolchain) || entry.on == toolchain.spec)
        };
        let unused = matrix
            .toolchains
            .iter()
            .filter(unused)
            .map(|entry| format!("{} ran nothing: no probe makes a cell on it", entry.on));
        let more = idle
            .len()
            .checked_sub(5)
            .filter(|more| *more > 0)
            .map(|more| format!("{more} more probes make no cell"));
        plan.notes = unused.chain(idle.into_iter().take(5)).chain(more).collect();
    }
    Ok(plan)
}

fn suits(variant: Option<&Variant>, cell: &Cell) -> bool {
    variant.is_none_or(|variant| variant.sanitizer.is_none())
        || cell.probe.config.needs_device() && cell.vendor() != Some(Vendor::Amd)
}

/// A toolchain that a spec resolved to, and the best of the wanted tools that it has.
type Resolved = Arc<Vec<(Arc<Toolchain>, Option<String>)>>;

type Found<'m> = (Probe, Hints, &'m ProbeConfig);

type Request = (Spec, Vec<String>);
