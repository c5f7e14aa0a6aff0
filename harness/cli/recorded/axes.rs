//! Running a recorded cell on another toolchain, target or tool.

use std::sync::Arc;

use anyhow::{Result, bail};
use itertools::Itertools;

use crate::model::{Cell, ProbeConfig, Spec, Target};
use crate::toolchain::Toolchains;

/// Other axes for a recorded cell.
#[derive(clap::Args, Default)]
pub struct Axes {
    /// The toolchain to use here, instead of the cell's own of that family
    #[arg(long, value_name = "SPEC", visible_alias = "with")]
    pub on: Vec<Spec>,
    /// The target to use here, instead of the cell's own of that vendor
    #[arg(long)]
    pub target: Option<Target>,
    /// The tool to use here
    #[arg(long)]
    pub tool: Option<String>,
}

impl Axes {
    pub async fn applied(&self, cell: Cell, toolchains: &Toolchains) -> Result<Cell> {
        let mut cell = cell.parts();
        if let Some(tool) = &self.tool {
            toolchains.families.check(&ProbeConfig {
                tools: vec![tool.clone()],
                ..ProbeConfig::default()
            })?;
            let takes = toolchains.families[&cell.toolchain.family]
                .recipes(&cell.probe.kind())
                .any(|(name, _)| name == tool);
            cell.tool = if takes && cell.probe.config.run.is_empty() {
                tool.as_str().into()
            } else {
                cell.tool
            };
        }
        if let Some(target) = self
            .target
            .as_ref()
            .filter(|target| cell.target.is_some() && target.vendor() == cell.vendor())
        {
            cell.target = Some(target.clone());
        }
        for spec in &self.on {
            let is_own = spec.family == cell.toolchain.family;
            let tools = if is_own {
                tool_choices(&cell, toolchains, &spec.family)
            } else {
                Vec::new()
            };
            let Ok((toolchain, tool)) = toolchains
                .resolve(spec, &tools, &std::env::current_dir()?)
                .await?
                .into_iter()
                .exactly_one()
            else {
                bail!("--on {spec} names several toolchains; name one");
            };
            let toolchain = Arc::new(toolchain);
            match cell
                .companions
                .iter_mut()
                .find(|companion| companion.family == spec.family)
            {
                _ if is_own => {
                    (cell.toolchain, cell.tool) = (toolchain, tool.map_or(cell.tool, Into::into))
                }
                Some(companion) => *companion = toolchain,
                // nvcc's host compiler is a companion that no cell has to name.
                None => cell
                    .companions
                    .extend((spec.family == "gcc").then_some(toolchain)),
            }
        }
        Ok(Cell::new(cell))
    }

    /// Fails on an option that fits none of the cells, and so would silently do nothing.
    pub fn check_used(&self, cells: &[Cell]) -> Result<()> {
        let unused = self.on.iter().filter(|spec| {
            !cells
                .iter()
                .flat_map(|cell| cell.toolchains())
                .any(|toolchain| toolchain.family == spec.family)
        });
        let unused = unused.map(|spec| format!("--on {spec}"));
        let target = self
            .target
            .iter()
            .filter(|_| !cells.iter().any(|cell| cell.target == self.target))
            .map(|target| format!("--target {target}"));
        let tool = self
            .tool
            .iter()
            .filter(|tool| !cells.iter().any(|cell| *cell.tool == ***tool))
            .map(|tool| format!("--tool {tool}"));
        unused
            .chain(target)
            .chain(tool)
            .next()
            .map_or(Ok(()), |option| {
                Err(anyhow::anyhow!("{option} fits none of the cells"))
            })
    }
}

/// The cell's own tool and then, if that was only a default, the family's other defaults.
pub(super) fn tool_choices(
    cell: &crate::model::CellParts,
    toolchains: &Toolchains,
    family: &str,
) -> Vec<String> {
    let (family, keys, kind) = (
        &toolchains.families[family],
        &cell.probe.config,
        cell.probe.kind(),
    );
    let defaults = family
        .recipes(&kind)
        .filter(|(_, used)| !used.on_request)
        .map(|(name, _)| name.clone())
        .collect_vec();
    let was_default = keys.run.is_empty()
        && keys.tools.is_empty()
        && defaults.iter().any(|name| **name == *cell.tool);
    let own = family.knows(&cell.tool).then(|| cell.tool.to_string());
    own.into_iter()
        .chain(defaults.into_iter().filter(|_| was_default))
        .unique()
        .collect()
}
