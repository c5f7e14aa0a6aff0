//! A cell: one probe on one toolchain, with one tool, target and variant.

use std::sync::Arc;

use itertools::Itertools;

use super::config::{Known, Requirement};
use super::verdict::{Expectations, ExpectedOutcome, OutcomeMatcher};
use super::{Probe, Target, Toolchain, Variant, Vendor, toolchain};

#[derive(Clone, Debug)]
pub struct Cell {
    pub id: String,
    pub probe: Arc<Probe>,
    pub toolchain: Arc<Toolchain>,
    pub companions: Vec<Arc<Toolchain>>,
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
        std::iter::once(&self.toolchain).chain(&self.companions)
    }

    /// The toolchains as one word: `julia@1.12.5+rocm@6.3.3`.
    pub fn column(&self) -> String {
        self.toolchains()
            .map(|toolchain| &toolchain.label)
            .join("+")
    }

    pub fn variant_name(&self) -> Option<&String> {
        self.variant.as_ref().map(|variant| &variant.name)
    }

    pub fn vendor(&self) -> Option<Vendor> {
        self.target.as_ref().and_then(Target::vendor)
    }

    pub fn needs_device(&self) -> bool {
        self.probe.config.needs_device() || &*self.tool == toolchain::JIT
    }

    /// What the cell is held against: its probe's keys, and the blessed failures.
    pub fn expectations<'a>(
        &'a self,
        blessed: &'a [Known],
        lacks_device: bool,
    ) -> Expectations<'a> {
        let keys = &self.probe.config;
        let expect = match &keys.expect {
            Some(expect) => OutcomeMatcher {
                outcomes: &expect.outcome,
                message: expect.message.as_deref(),
                step: expect.step,
                ..OutcomeMatcher::default()
            },
            None => OutcomeMatcher {
                outcomes: &[ExpectedOutcome::Pass],
                ..OutcomeMatcher::default()
            },
        };
        let known = keys
            .known
            .iter()
            .chain(blessed)
            .filter(|known| known.selector().selects(self));
        let required = keys.require.contains(&Requirement::Support)
            || lacks_device && keys.require.contains(&Requirement::Device);
        Expectations {
            expect,
            known: known.map(Known::shape).collect(),
            baseline: None,
            required,
        }
    }
}

impl Cell {
    /// What a cell should have done, in a few words.
    pub fn describe_expectation(&self) -> String {
        let Some(expect) = &self.probe.config.expect else {
            return "pass".to_owned();
        };
        let names = expect.outcome.iter().filter_map(|wanted| {
            serde_json::to_value(wanted)
                .ok()?
                .as_str()
                .map(str::to_owned)
        });
        let message = expect
            .message
            .as_ref()
            .map(|message| format!(" with \"{message}\""))
            .unwrap_or_default();
        let steps = self.probe.config.run.len();
        let step = expect
            .step
            .filter(|_| steps > 1)
            .map(|step| format!(" at step {step}"))
            .unwrap_or_default();
        format!("{}{message}{step}", names.collect::<Vec<_>>().join(" or "))
    }
}
