//! A cell as the matrix wrote it, before this machine resolved anything.

use std::cell::RefCell;
use std::collections::HashMap;

use itertools::Itertools;

use crate::model::{Cell, Pick, ProbeConfig, Spec, Target, Toolchain, Vendor};
use crate::plan::loader::Loader;
use crate::plan::pool::Hardware;
use crate::plan::{Filter, MatrixFile};
use crate::toolchain::Families;

#[derive(Clone, Debug, Default)]
pub struct Slot {
    /// The specs as written; a range's with the series.
    pub toolchain: String,
    /// The probe, and what the matrix chose of tool, target and variant.
    pub work: String,
    pub pool: String,
    pub needs_device: bool,
    /// Every machine has this slot. One that may be absent elsewhere must not move the others.
    pub is_firm: bool,
}

impl Slot {
    pub fn key(&self) -> String {
        format!("{}\t{}", self.toolchain, self.work)
    }
}

pub struct Slots<'a> {
    file: &'a MatrixFile,
    filter: &'a Filter,
    families: &'a Families,
    /// The vendor that a probe's triple names, by the probe's name.
    triples: RefCell<HashMap<String, Option<Vendor>>>,
}

impl<'a> Slots<'a> {
    pub fn new(file: &'a MatrixFile, filter: &'a Filter, families: &'a Families) -> Self {
        Self {
            file,
            filter,
            families,
            triples: RefCell::default(),
        }
    }

    pub fn of(&self, cell: &Cell) -> Slot {
        let (matrix, keys) = (&self.file.matrix, &cell.probe.config);
        let given = if keys.targets.is_empty() {
            &matrix.targets
        } else {
            &keys.targets
        };
        let native = given.iter().any(|target| target.vendor().is_none())
            || given.is_empty() && keys.needs_device();
        let is_named = |target: &Target| target.vendor().is_some() && given.contains(target);
        let is_native = native && cell.target.as_ref().is_some_and(|target| !is_named(target));
        let hardware = if is_native {
            Hardware {
                target: "native".parse().ok(),
                vendor: self.native_vendor(cell),
            }
        } else {
            Hardware {
                target: cell.target.clone(),
                vendor: cell.vendor().or_else(|| self.family_vendor(cell)),
            }
        };
        let tool = keys
            .tools
            .iter()
            .chain(&matrix.tools)
            .find(|tool| **tool == *cell.tool);
        let work = [
            Some(cell.probe.name.as_str()),
            tool.map(String::as_str),
            hardware.target.as_ref().map(Target::name),
            cell.variant_name().map(String::as_str),
        ];

        let excluded = matrix
            .exclude
            .iter()
            .flat_map(|selector| selector.on.iter().chain(&selector.with));
        let mut selectors = keys
            .toolchains
            .iter()
            .chain(excluded)
            .chain(&self.filter.on);
        let by_version =
            selectors.any(|spec| cell.toolchains().any(|own| self.may_differ(spec, own)));
        let by_target = given.len() > 1
            || !self.filter.target.is_empty()
            || matrix
                .exclude
                .iter()
                .any(|selector| !selector.target.is_empty());
        Slot {
            toolchain: cell
                .toolchains()
                .map(|toolchain| self.written(toolchain))
                .join("+"),
            work: work.into_iter().flatten().join("::"),
            pool: matrix.pools.of(cell, &hardware).to_owned(),
            needs_device: cell.needs_device(),
            is_firm: !(by_version || is_native && by_target),
        }
    }

    fn written(&self, toolchain: &Toolchain) -> String {
        let family = self
            .families
            .iter()
            .find(|(name, _)| **name == toolchain.family);
        match (&toolchain.spec.pick, &toolchain.version, family) {
            (Pick::Range(_), Some(version), Some((name, family))) => {
                format!("{name}@{}", family.series_of(version))
            }
            _ => toolchain.spec.to_string(),
        }
    }

    /// Whether the selector could fit this toolchain on one machine and not on another.
    fn may_differ(&self, selector: &Spec, toolchain: &Toolchain) -> bool {
        let Some(range) = selector
            .range()
            .filter(|_| selector.family == toolchain.family)
        else {
            return false;
        };
        let series = |version| {
            self.families[&selector.family]
                .series_of(version)
                .parts()
                .len()
        };
        let fixed = match (&toolchain.spec.pick, &toolchain.version) {
            (Pick::Version(version), _) => version.parts().len(),
            (Pick::Range(_), Some(version)) => series(version),
            _ => 0,
        };
        range
            .from
            .iter()
            .chain(&range.to)
            .any(|end| end.parts().len() > fixed)
    }

    /// The one vendor that the cell's toolchain, or else a companion, compiles for.
    fn family_vendor(&self, cell: &Cell) -> Option<Vendor> {
        cell.toolchains().find_map(|toolchain| {
            let (_, family) = self
                .families
                .iter()
                .find(|(name, _)| **name == toolchain.family)?;
            family.vendors().into_iter().exactly_one().ok()
        })
    }

    /// Whose GPU `native` means, told without looking at this machine's.
    fn native_vendor(&self, cell: &Cell) -> Option<Vendor> {
        let by_triple = || {
            let mut loader = Loader {
                root: self.file.root.clone(),
                families: self.families,
                defaults: ProbeConfig::default(),
                variant_words: Vec::new(),
                headers: HashMap::new(),
                latest: Default::default(),
            };
            let path = self.file.root.join(&cell.probe.files[0].path);
            loader
                .load(&path, String::new(), &ProbeConfig::default())
                .ok()?
                .first()?
                .1
                .vendor
        };
        let by_probe = match cell.probe.kind().as_str() {
            "cu" | "ptx" => Some(Vendor::Nvidia),
            "hip" => Some(Vendor::Amd),
            _ => *self
                .triples
                .borrow_mut()
                .entry(cell.probe.name.clone())
                .or_insert_with(by_triple),
        };
        by_probe.or_else(|| self.family_vendor(cell))
    }
}
