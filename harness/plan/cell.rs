//! A cell: one probe on one toolchain, with one tool, target and variant.

use std::sync::Arc;

use itertools::Itertools;

use super::keys::{Known, Requirement};
use super::{Probe, Target, Variant, Vendor};
use crate::outcome::verdict::{Shape, Standard, Wanted};
use crate::toolchain::Toolchain;

#[derive(Clone, Debug)]
pub struct Cell {
    pub id: String,
    pub probe: Arc<Probe>,
    pub toolchain: Arc<Toolchain>,
    pub with: Vec<Arc<Toolchain>>,
    pub tool: Arc<str>,
    pub target: Option<Target>,
    pub variant: Option<Arc<Variant>>,
}

impl Cell {
    /// The cell with its id brought in line with its axes: call it after changing one.
    pub fn identified(self) -> Self {
        let (column, target) = (self.column(), self.target.as_ref().map(Target::name));
        let parts = [
            Some(&*self.probe.name),
            Some(&column),
            Some(&*self.tool),
            target,
            self.variant_name().map(String::as_str),
        ];
        let id = parts.into_iter().flatten().join("::");
        Self { id, ..self }
    }

    /// The toolchain, then its companions.
    pub fn toolchains(&self) -> impl Iterator<Item = &Arc<Toolchain>> {
        std::iter::once(&self.toolchain).chain(&self.with)
    }

    /// The toolchains as one word: `julia@1.12.5+rocm@6.3.3`.
    pub fn column(&self) -> String {
        self.toolchains().map(|toolchain| &toolchain.label).join("+")
    }

    pub fn variant_name(&self) -> Option<&String> {
        self.variant.as_ref().map(|variant| &variant.name)
    }

    pub fn vendor(&self) -> Option<Vendor> {
        self.target.as_ref().and_then(Target::vendor)
    }

    pub fn needs_device(&self) -> bool {
        self.probe.keys.needs_device() || &*self.tool == crate::toolchain::JIT
    }

    /// What the cell is held against: its probe's keys, and the blessed failures.
    pub fn standard<'a>(&'a self, blessed: &'a [Known], lacks_device: bool) -> Standard<'a> {
        let keys = &self.probe.keys;
        let expect = match &keys.expect {
            Some(expect) => Shape {
                outcomes: &expect.outcome,
                message: expect.message.as_deref(),
                step: expect.step,
                ..Shape::default()
            },
            None => Shape { outcomes: &[Wanted::Pass], ..Shape::default() },
        };
        let known = keys.known.iter().chain(blessed).filter(|known| known.selector().selects(self));
        let required = keys.require.contains(&Requirement::Support)
            || lacks_device && keys.require.contains(&Requirement::Device);
        Standard { expect, known: known.map(Known::shape).collect(), baseline: None, required }
    }
}
