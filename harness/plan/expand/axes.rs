//! Which toolchains, tools, targets and companions make sense for one probe.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use super::{MAX_CELLS, Request, Resolved};
use crate::base::UserError;
use crate::model::CellParts;
use crate::model::probe::KINDS;
use crate::model::toolchain::DRIVER;
use crate::model::{Cell, Origin, Pick, Probe, ProbeConfig, Spec, Step, Target, Toolchain, Vendor};
use crate::plan::loader::Hints;
use crate::plan::matrix::ToolchainEntry;
use crate::plan::{Filter, MatrixFile};
use crate::toolchain::{Family, Toolchains};

pub struct Axes<'a> {
    pub file: &'a MatrixFile,
    pub filter: &'a Filter,
    pub toolchains: &'a Toolchains,
    pub resolved: HashMap<Request, Resolved>,
    /// One toolchain per label, however many specs lead to it.
    pub labels: HashMap<String, Arc<Toolchain>>,
}

impl Axes<'_> {
    /// The probe's cells, before variants.
    pub async fn columns(
        &mut self,
        probe: &Arc<Probe>,
        hints: &Hints,
        entry: &ProbeConfig,
    ) -> Result<Vec<Cell>> {
        let mut cells = Vec::new();
        let mut candidates = self.candidates(probe, entry);
        if hints.has_run_lines {
            candidates.retain(|candidate| self.suits_run_lines(candidate, probe));
        }
        for candidate in candidates {
            cells.extend(self.cells_on(&candidate, probe, hints).await?);
        }
        let wanted = &probe.config.toolchains;
        let is_wanted = |cell: &Cell| {
            wanted
                .iter()
                .any(|spec| spec.selects(&cell.toolchain) || *spec == cell.toolchain.spec)
        };
        // What `try` is told to run on overrides a header that would leave nothing.
        if !wanted.is_empty() && (self.file.path.is_some() || cells.iter().any(is_wanted)) {
            cells.retain(is_wanted);
        }
        Ok(cells
            .into_iter()
            .unique_by(|cell| (cell.column(), cell.tool.clone(), cell.target.clone()))
            .collect())
    }

    /// On a toolchain without the compilers that the lines name, those would be the system's.
    fn suits_run_lines(&self, candidate: &ToolchainEntry, probe: &Probe) -> bool {
        let families = &self.toolchains.families;
        let is_compiler =
            |program: &&str| families.knows(program) && !["count", "not"].contains(program);
        let compilers = programs(probe)
            .into_iter()
            .filter(is_compiler)
            .collect_vec();
        let has = |program: &&str| {
            candidate.on == Spec::host() || families[&candidate.on.family].knows(program)
        };
        !probe.config.run.is_empty() && (compilers.is_empty() || compilers.iter().any(has))
    }

    /// The specs that the probe may run on.
    fn candidates(&self, probe: &Probe, entry: &ProbeConfig) -> Vec<ToolchainEntry> {
        let (listed, own) = (&self.file.matrix.toolchains, &probe.config.toolchains);
        let alone = |spec: &Spec| ToolchainEntry {
            on: spec.clone(),
            with: Vec::new(),
        };
        if self.file.path.is_none() && !listed.is_empty() {
            return listed.clone();
        }
        let meets = |spec: &Spec, other: &Spec| {
            spec.family == other.family
                && match (spec.range(), other.range()) {
                    (Some(one), Some(two)) => one.overlaps(&two),
                    (None, None) => spec.pick == Pick::Any || spec == other,
                    _ => spec.pick == Pick::Any || spec.range().is_some(),
                }
        };
        let mut candidates: Vec<_> = if own.is_empty() {
            let programs = programs(probe);
            let families = &self.toolchains.families;
            let knows = |entry: &&ToolchainEntry| {
                entry.on != Spec::host()
                    && programs
                        .iter()
                        .any(|program| families[&entry.on.family].knows(program))
            };
            let takes = |entry: &&ToolchainEntry| {
                let family = &families[&entry.on.family];
                let open = !probe.config.run.is_empty()
                    && (family.tools.is_empty()
                        || entry.on == Spec::host()
                        || !families.takes(&probe.kind()));
                open || family.recipes(&probe.kind()).next().is_some()
            };
            match listed.iter().filter(knows).cloned().collect_vec() {
                named if !named.is_empty() => named,
                _ if probe
                    .config
                    .run
                    .first()
                    .is_some_and(|step| families.knows(step.program())) =>
                {
                    listed
                        .iter()
                        .filter(|entry| entry.on == Spec::host())
                        .cloned()
                        .collect()
                }
                _ if probe.is_script() && probe.config.run.is_empty() => vec![alone(&Spec::host())],
                _ => match listed.iter().filter(takes).cloned().collect_vec() {
                    none if none.is_empty()
                        && (probe.is_script()
                            || listed.is_empty() && !probe.config.run.is_empty()) =>
                    {
                        vec![alone(&Spec::host())]
                    }
                    taking => taking,
                },
            }
        } else {
            listed
                .iter()
                .filter(|entry| own.iter().any(|spec| meets(spec, &entry.on)))
                .cloned()
                .collect()
        };
        // A header only narrows the matrix, so that a catalogue cannot install what nobody asked for.
        let may_add = |spec: &&Spec| {
            **spec == Spec::host()
                || (listed.is_empty() || !entry.toolchains.is_empty()) && spec.pick != Pick::Any
        };
        candidates.extend(
            own.iter()
                .filter(may_add)
                .filter(|spec| !listed.iter().any(|entry| meets(spec, &entry.on)))
                .map(alone),
        );
        let filtered = &self.filter.on;
        let companions =
            !probe.config.with.is_empty() || probe.config.run.iter().any(|step| step.on.is_some());
        candidates.retain(|entry| {
            filtered.is_empty()
                || companions
                || !entry.with.is_empty()
                || filtered.iter().any(|spec| spec.family == entry.on.family)
        });
        candidates
    }

    async fn cells_on(
        &mut self,
        entry: &ToolchainEntry,
        probe: &Arc<Probe>,
        hints: &Hints,
    ) -> Result<Vec<Cell>> {
        let toolchains = self.toolchains;
        let family = &toolchains.families[&entry.on.family];
        let mut cells = Vec::new();
        for (tools, vendors) in self.tool_choices(family, probe, hints) {
            let targets = self.targets(probe, hints, &vendors).await;
            if targets.is_empty() {
                continue;
            }
            let wanted = tools
                .iter()
                .filter(|tool| family.knows(tool))
                .cloned()
                .collect();
            for (toolchain, tool) in self.resolve(&entry.on, wanted).await?.iter() {
                let tool = match main_step(&probe.config, family) {
                    Some(step) => step
                        .program()
                        .rsplit('/')
                        .next()
                        .unwrap_or_default()
                        .trim_matches(['{', '}']),
                    None => tool.as_ref().or(tools.last()).map_or("", String::as_str),
                };
                for target in &targets {
                    for with in self.companions(entry, probe, target.as_ref()).await? {
                        let (probe, toolchain, target) =
                            (probe.clone(), toolchain.clone(), target.clone());
                        cells.push(Cell::new(CellParts {
                            inherited: Default::default(),
                            probe,
                            toolchain,
                            companions: with,
                            tool: tool.into(),
                            target,
                            variant: None,
                        }));
                    }
                }
            }
        }
        Ok(cells)
    }

    /// One item per cell to make: the tools that would do, best first, and the vendors that they compile for.
    /// No vendors means that the command names no target.
    fn tool_choices(
        &self,
        family: &Family,
        probe: &Probe,
        hints: &Hints,
    ) -> Vec<(Vec<String>, Vec<Vendor>)> {
        let (keys, kind) = (&probe.config, probe.kind());
        let all_vendors = || {
            let of = |uses: Vec<Vendor>| (!uses.is_empty()).then_some(uses);
            of(family
                .recipes(&kind)
                .flat_map(|(_, used)| used.vendors.clone())
                .unique()
                .collect())
            .or_else(|| of(family.vendors()))
            .unwrap_or(vec![Vendor::Nvidia, Vendor::Amd, Vendor::Intel])
        };
        if !keys.run.is_empty() {
            let placeholders = [
                "{target}",
                "{triple}",
                "{cpu}",
                "{compute}",
                "{features}",
                "CROSSPROBE_TARGET",
            ];
            let mut words = keys
                .run
                .iter()
                .flat_map(|step| &step.run.0)
                .chain(&keys.flags.0)
                .chain(keys.env.set.values().flatten());
            let targeted = hints.reads_target
                || keys.launch.is_some()
                || words.any(|word| placeholders.iter().any(|name| word.contains(name)));
            let first_known = main_step(keys, family).filter(|step| step.on.is_none());
            let first_known = first_known
                .map(Step::program)
                .filter(|program| family.knows(program));
            return vec![(
                first_known.map(str::to_owned).into_iter().collect(),
                if targeted { all_vendors() } else { Vec::new() },
            )];
        }
        let host = &self.toolchains.families[Spec::HOST];
        let family = if probe.is_script() && family.recipes(&kind).next().is_none() {
            host
        } else {
            family
        };
        let takes = |tool: &&String| family.recipes(&kind).any(|(name, _)| name == *tool);
        let named = if keys.tools.is_empty() {
            &self.file.matrix.tools
        } else {
            &keys.tools
        };
        let mut choices: Vec<_> = named
            .iter()
            .filter(takes)
            .map(|tool| vec![tool.clone()])
            .collect();
        if choices.is_empty() && keys.tools.is_empty() {
            choices.push(
                family
                    .recipes(&kind)
                    .filter(|(_, used)| !used.on_request)
                    .map(|(name, _)| name.clone())
                    .unique()
                    .collect(),
            );
            // `try kernel.hip --on llvm@19` can only mean clang. In a matrix it would be a surprise.
            let only = family
                .recipes(&kind)
                .map(|(name, _)| name.clone())
                .unique()
                .exactly_one()
                .ok();
            if choices[0].is_empty()
                && self.file.path.is_none()
                && ["hip", "cl"].contains(&kind.as_str())
            {
                choices[0].extend(only);
            }
        }
        let with_vendors = |tools: Vec<String>| {
            let uses = family
                .recipes(&kind)
                .filter(|(name, _)| tools.contains(name));
            let vendors = uses
                .flat_map(|(_, used)| used.vendors.clone())
                .unique()
                .collect_vec();
            (
                tools,
                if vendors.is_empty() && hints.reads_target {
                    all_vendors()
                } else {
                    vendors
                },
            )
        };
        choices
            .into_iter()
            .filter(|tools| !tools.is_empty())
            .map(with_vendors)
            .collect()
    }

    async fn targets(
        &self,
        probe: &Probe,
        hints: &Hints,
        vendors: &[Vendor],
    ) -> Vec<Option<Target>> {
        let keys = &probe.config;
        let given = if keys.targets.is_empty() {
            &self.file.matrix.targets
        } else {
            &keys.targets
        };
        if vendors.is_empty() || hints.other_triple && keys.targets.is_empty() {
            return vec![None];
        }
        let targets = match (&hints.target, hints.vendor) {
            _ if !given.is_empty() => given.clone(),
            _ if keys.needs_device() => "native".parse().into_iter().collect(),
            (Some(target), _) => vec![target.clone()],
            (_, Some(vendor)) => vec![vendor.default_target()],
            _ => vendors
                .iter()
                .filter(|vendor| **vendor != Vendor::Intel || vendors.len() == 1)
                .map(|vendor| vendor.default_target())
                .collect(),
        };
        let fits = |vendor: Vendor| {
            vendors.contains(&vendor) && hints.vendor.is_none_or(|own| own == vendor)
        };
        let mut fitting = Vec::new();
        for target in targets {
            match target.vendor() {
                Some(vendor) => fitting.extend(fits(vendor).then_some(target)),
                None if vendors.iter().any(|vendor| fits(*vendor)) => {
                    // Without a GPU it stays `native`, and the cell is unsupported.
                    let gpus = self
                        .toolchains
                        .workers
                        .gpus()
                        .await
                        .iter()
                        .filter(|gpu| fits(gpu.vendor));
                    fitting.push(
                        gpus.filter_map(|gpu| gpu.target.clone())
                            .next()
                            .unwrap_or(target),
                    );
                }
                None => {}
            }
        }
        fitting.into_iter().unique().map(Some).collect()
    }

    /// Every set of companions: one of each family, and one for each step that names its own toolchain.
    async fn companions(
        &mut self,
        entry: &ToolchainEntry,
        probe: &Probe,
        target: Option<&Target>,
    ) -> Result<Vec<Vec<Arc<Toolchain>>>> {
        let uses_driver =
            probe.config.needs_device() && target.and_then(Target::vendor) != Some(Vendor::Amd);
        let given = entry.with.iter().chain(&probe.config.with);
        let given = given
            .filter(|spec| spec.family != entry.on.family && (spec.family != DRIVER || uses_driver))
            .collect_vec();
        let mut groups: Vec<Vec<Request>> = Vec::new();
        for family in given.iter().map(|spec| &spec.family).unique() {
            groups.push(
                given
                    .iter()
                    .filter(|spec| spec.family == *family)
                    .map(|spec| ((*spec).clone(), Vec::new()))
                    .collect(),
            );
        }
        for step in probe.config.run.iter().unique_by(|step| &step.on) {
            let Some(spec) = &step.on else { continue };
            // A bare family stands for the cell's own toolchain or companion of that family.
            if spec.pick != Pick::Any {
                groups.push(vec![(spec.clone(), Vec::new())]);
            }
        }
        let mut sets = vec![Vec::new()];
        for group in groups {
            let mut choices = Vec::new();
            for (spec, tools) in group {
                choices.extend(
                    self.resolve(&spec, tools)
                        .await?
                        .iter()
                        .map(|(toolchain, _)| toolchain.clone()),
                );
            }
            let extended = sets
                .iter()
                .cartesian_product(choices)
                .map(|(set, choice)| set.iter().cloned().chain([choice]).unique().collect());
            sets = extended.take(MAX_CELLS + 1).collect();
        }
        Ok(sets)
    }

    async fn resolve(&mut self, spec: &Spec, tools: Vec<String>) -> Result<Resolved, UserError> {
        let request = (spec.clone(), tools);
        if let Some(known) = self.resolved.get(&request) {
            return Ok(known.clone());
        }
        let found = self
            .toolchains
            .resolve(spec, &request.1, &self.file.root)
            .await;
        let found = found.map_err(|error| error.at(self.file.find(&spec.to_string())))?;
        let resolved: Resolved = Arc::new(
            found
                .into_iter()
                .map(|(toolchain, tool)| (self.intern(toolchain), tool))
                .collect(),
        );
        self.resolved.insert(request, resolved.clone());
        Ok(resolved)
    }

    fn intern(&mut self, mut toolchain: Toolchain) -> Arc<Toolchain> {
        // An installed toolchain and a downloaded one of the same version are two toolchains.
        if self
            .labels
            .get(&toolchain.label)
            .is_some_and(|other| other.origin != toolchain.origin)
        {
            toolchain.label = match &toolchain.origin {
                Origin::System(_) => format!("{}=system", toolchain.label),
                Origin::Folder(folder) => format!("{}={}", toolchain.label, folder.display()),
                _ => format!("{}=store", toolchain.label),
            };
        }
        self.labels
            .entry(toolchain.label.clone())
            .or_insert_with(|| Arc::new(toolchain))
            .clone()
    }

    /// Why the probe makes no cell.
    pub fn why_none(&self, probe: &Probe, hints: &Hints) -> String {
        let (matrix, keys, kind) = (&self.file.matrix, &probe.config, probe.kind());
        let families = &self.toolchains.families;
        let takers = families
            .iter()
            .filter(|(_, family)| family.recipes(&kind).next().is_some())
            .map(|(name, _)| name)
            .collect_vec();
        let targets = if keys.targets.is_empty() {
            &matrix.targets
        } else {
            &keys.targets
        };
        let reason = if hints.has_run_lines && keys.run.is_empty() {
            format!(
                "{}; name a tool or a command to compile it all the same",
                probe.notes.join("; ")
            )
        } else if keys.run.is_empty() && takers.is_empty() {
            format!(
                "no tool takes such a file; probes end in .{}, or have a command",
                KINDS.join(" .")
            )
        } else if matrix.toolchains.is_empty()
            && keys.toolchains.iter().all(|spec| spec.pick == Pick::Any)
        {
            format!(
                "no toolchain is named; name a version of {}",
                takers.iter().join(" or ")
            )
        } else if !keys.toolchains.is_empty() && self.file.path.is_some() {
            format!("it runs only on {}", keys.toolchains.iter().join(", "))
        } else if let Some(step) = keys
            .run
            .first()
            .filter(|step| families.knows(step.program()))
        {
            format!(
                "none of the toolchains has `{}`, or none of the targets suits it",
                step.program()
            )
        } else if !matrix
            .toolchains
            .iter()
            .any(|entry| takers.contains(&&entry.on.family))
        {
            format!("a .{kind} file needs {}", takers.iter().join(" or "))
        } else if !keys.tools.is_empty() && targets.is_empty() {
            format!(
                "{} does not take a .{kind} file for its target on these toolchains",
                keys.tools.join(" or ")
            )
        } else {
            let own = hints
                .vendor
                .map(|vendor| format!(", and its triple is {}'s", vendor.name()))
                .unwrap_or_default();
            format!(
                "these toolchains and tools do not compile a .{kind} file for {}{own}",
                targets
                    .iter()
                    .map(Target::name)
                    .pad_using(1, |_| "its target")
                    .join(", ")
            )
        };
        format!("{} makes no cell: {reason}", probe.name)
    }
}

/// The step that a cell's tool is named for: the first compiler, although others may prepare its input.
fn main_step<'k>(keys: &'k ProbeConfig, family: &Family) -> Option<&'k Step> {
    let rank = |step: &&Step| match step.program() {
        _ if step.on.is_some() => 2,
        program if family.tools.contains_key(program) => 0,
        program if family.knows(program) && program != "split-file" => 1,
        _ => 2,
    };
    keys.run.iter().filter(|step| !step.checks).min_by_key(rank)
}

/// The programs that the probe's steps start, or that its script names.
fn programs(probe: &Probe) -> Vec<&str> {
    let steps = probe
        .config
        .run
        .iter()
        .filter(|step| step.on.is_none())
        .map(|step| step.program());
    steps
        .chain(probe.programs.iter().map(String::as_str))
        .collect()
}
