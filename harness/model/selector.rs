//! Picking cells by any of their axes: for exclusions, known bugs and the command line's filters.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cell, Spec, Target};
use crate::base::glob;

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

pub fn any<T>(values: &[T], test: impl FnMut(&T) -> bool) -> bool {
    values.is_empty() || values.iter().any(test)
}

impl Selector {
    pub fn selects(&self, cell: &Cell) -> bool {
        let accompanies = |spec: &Spec| {
            cell.companions
                .iter()
                .any(|companion| spec.selects(companion))
        };
        any(&self.on, |spec| {
            cell.toolchains().any(|toolchain| spec.selects(toolchain))
        }) && self.with.iter().all(|spec| {
            self.with
                .iter()
                .any(|other| other.family == spec.family && accompanies(other))
        }) && self
            .device
            .is_none_or(|device| device == cell.needs_device())
            && any(&self.tool, |tool| tool.eq_ignore_ascii_case(&cell.tool))
            && any(&self.target, |target| {
                cell.target.as_ref().is_some_and(|own| target.selects(own))
            })
            && any(&self.variant, |variant| {
                cell.variant_name() == Some(variant)
            })
            && any(&self.probe, |pattern| {
                glob::names(pattern, &cell.probe.name)
            })
    }
}
