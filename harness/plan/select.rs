//! Picking cells by any of their axes: for exclusions, known bugs and the command line's filters.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cell, Spec, Target, glob};

/// A cell fits when it matches one value of each axis that has any.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Selector {
    /// Names of probes: whole, as a glob, or the end of a path.
    pub probe: Vec<String>,
    /// The cell's toolchain or one of its companions.
    #[serde(alias = "toolchain")]
    pub on: Vec<Spec>,
    /// Companions; of each family that is named, one must be the cell's.
    pub with: Vec<Spec>,
    pub tool: Vec<String>,
    pub target: Vec<Target>,
    pub variant: Vec<String>,
    /// Only cells that need a GPU, or only those that do not.
    pub device: Option<bool>,
}

fn any<T>(values: &[T], test: impl FnMut(&T) -> bool) -> bool {
    values.is_empty() || values.iter().any(test)
}

impl Selector {
    pub fn selects(&self, cell: &Cell) -> bool {
        let accompanies = |spec: &Spec| cell.with.iter().any(|companion| spec.selects(companion));
        any(&self.on, |spec| cell.toolchains().any(|toolchain| spec.selects(toolchain)))
            && self
                .with
                .iter()
                .all(|spec| self.with.iter().any(|other| other.family == spec.family && accompanies(other)))
            && self.device.is_none_or(|device| device == cell.needs_device())
            && any(&self.tool, |tool| tool.eq_ignore_ascii_case(&cell.tool))
            && any(&self.target, |target| cell.target.as_ref().is_some_and(|own| target.selects(own)))
            && any(&self.variant, |variant| cell.variant_name() == Some(variant))
            && any(&self.probe, |pattern| glob::names(pattern, &cell.probe.name))
    }
}

/// What the command line keeps of a matrix.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, clap::Args)]
#[command(next_help_heading = "Filters")]
#[serde(default)]
pub struct Filter {
    /// Only probes whose name holds this text or matches this glob
    #[arg(long, value_name = "NAME")]
    pub probe: Vec<String>,
    /// Only these toolchains of the matrix, such as llvm or cuda@12.8..
    #[arg(long, visible_alias = "toolchain", value_name = "SPEC", value_delimiter = ',')]
    pub on: Vec<Spec>,
    /// Only these tools
    #[arg(long, value_delimiter = ',')]
    pub tool: Vec<String>,
    /// Only these targets
    #[arg(long, value_delimiter = ',')]
    pub target: Vec<Target>,
    /// Only these variants
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub variant: Vec<String>,
    /// Only the cells whose id holds this text
    #[arg(long, value_name = "ID")]
    pub cell: Vec<String>,
}

impl Filter {
    pub fn keeps_probe(&self, name: &str) -> bool {
        any(&self.probe, |pattern| name.contains(pattern) || glob::names(pattern, name))
    }

    pub fn keeps(&self, cell: &Cell) -> bool {
        let Self { on, tool, target, variant, .. } = self.clone();
        any(&self.cell, |id| cell.id.contains(id))
            && Selector { on, tool, target, variant, ..Selector::default() }.selects(cell)
    }
}
