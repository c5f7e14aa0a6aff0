//! Set-up: all that a cell needs before its clock starts. Cells that need the same share it.

mod facts;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::Engine;
use crate::outcome::{Finding, Outcome};
use crate::plan::{Cell, Spec, Vendor};
use crate::record::facts::{FactsLine, Kind};
use crate::toolchain::host_compiler::HostCompiler;
use crate::toolchain::{DRIVER, Install, JIT, Need, Origin, Toolchain, Use};
use crate::worker::Job;

pub const SANITIZER: &str = "compute-sanitizer";

#[derive(Default)]
pub struct Outfit {
    /// Why the cell cannot run, if it cannot.
    pub stop: Option<Finding>,
    /// The cell's own toolchain first, then its companions, then what they need.
    pub installs: Vec<(Arc<Toolchain>, Rc<Install>)>,
    /// How the cell's tool compiles its probe, unless the probe has a command of its own.
    pub used: Option<Use>,
    /// The program or library of the cell's tool.
    pub tool_file: Option<PathBuf>,
    /// The CUDA driver or the HIP runtime, for a cell that launches a kernel.
    pub runtime: Option<PathBuf>,
    pub env: BTreeMap<String, Option<String>>,
    /// Folders that go first on `PATH`, and on `LD_LIBRARY_PATH`.
    pub path: Vec<PathBuf>,
    pub libraries: Vec<PathBuf>,
    pub symbolizer: Option<PathBuf>,
    /// The module that compiles Julia kernels.
    pub helper: Option<PathBuf>,
    pub facts: Vec<FactsLine>,
    /// Equal for equal facts.
    pub fingerprint: String,
}

impl Outfit {
    /// Equal for cells that share their set-up.
    pub fn key(cell: &Cell) -> String {
        let (probe, keys) = (&cell.probe, &cell.probe.keys);
        let steps = keys.run.iter().map(|step| format!("{} {:?}", step.program(), step.on)).join(" ");
        let variant = cell.variant.as_deref();
        // Julia's flags and variables decide what is precompiled, and are among its facts.
        let julia = (probe.kind() == "jl").then(|| {
            format!(
                "{:?} {:?} {:?} {variant:?} {:?}",
                keys.project,
                keys.flags,
                keys.env,
                keys.project.as_ref().map(|_| &probe.root)
            )
        });
        let pins =
            cell.toolchains().flat_map(|toolchain| toolchain.pins.values().map(|pin| pin.digest())).join(" ");
        let device = (
            cell.needs_device(),
            variant.is_some_and(|variant| variant.sanitizer.is_some()),
            cell.target.is_some(),
            keys.assertions,
        );
        format!(
            "{} {} {:?} {} {steps} {:?} {device:?} {julia:?} {pins}",
            cell.column(),
            cell.tool,
            cell.vendor(),
            probe.kind(),
            probe.programs
        )
    }

    /// A program of the toolchains that `on` selects, or of any.
    pub fn program(&self, name: &str, on: Option<&Spec>) -> Option<PathBuf> {
        let wanted = self.installs.iter().filter(|(toolchain, _)| {
            on.is_none_or(|spec| spec.selects(toolchain) || *spec == toolchain.spec)
        });
        wanted.into_iter().find_map(|(_, install)| install.program(name))
    }

    fn add(&mut self, toolchain: &Arc<Toolchain>, install: Rc<Install>) {
        if !self.installs.iter().any(|(other, known)| other == toolchain && known.root == install.root) {
            self.installs.push((toolchain.clone(), install));
        }
    }

    fn unsupported(&mut self, reason: String) {
        self.stop.get_or_insert_with(|| Finding::stated(Outcome::Unsupported, reason));
    }
}

impl Engine {
    /// Installs and prepares what the cell needs. What fails here makes the cell `broken`.
    pub async fn outfit(&self, cell: &Cell) -> Rc<Outfit> {
        let prepare = || async {
            let mut outfit = Outfit::default();
            if let Err(error) = self.prepare(cell, &mut outfit).await {
                outfit.stop = Some(Finding::stated(Outcome::Broken, self.mask.text(&format!("{error:#}"))));
            }
            Rc::new(outfit)
        };
        self.outfits.get(Outfit::key(cell), prepare).await
    }

    async fn prepare(&self, cell: &Cell, outfit: &mut Outfit) -> Result<()> {
        let no_driver = cell.toolchains().any(|toolchain| {
            toolchain.family == DRIVER
                && toolchain.version.is_none()
                && toolchain.spec.pick == crate::plan::Pick::System
        });
        if no_driver || cell.target.as_ref().is_some_and(|target| target.vendor().is_none()) {
            outfit.unsupported(format!("{}: this machine has no GPU for it", super::device::NO_DEVICE));
            return Ok(());
        }
        self.install_own(cell, outfit).await?;
        if outfit.stop.is_some() {
            return Ok(());
        }
        self.install_others(cell, outfit).await?;
        self.settle_environment(outfit)?;
        let mut describe = outfit
            .used
            .as_ref()
            .and_then(|used| used.describe.0.split_first())
            .and_then(|(name, args)| Some(Job::new(outfit.program(name, None)?, args)));
        if let Some(julia) =
            outfit.program("julia", None).filter(|_| cell.probe.kind() == "jl" || &*cell.tool == "julia")
        {
            describe = Some(self.prepare_julia(cell, outfit, &julia).await?);
        }
        self.gather_facts(cell, outfit, describe).await?;
        let is_off = |line: &FactsLine| line.facts.has_assertions(&cell.toolchain.family) == Some(false);
        if cell.probe.keys.assertions && outfit.facts.iter().any(is_off) {
            outfit.unsupported(format!("{} was built without assertions", cell.toolchain.label));
        }
        Ok(())
    }

    /// The parts of the cell's own toolchain that hold its tool and the programs that it names.
    async fn install_own(&self, cell: &Cell, outfit: &mut Outfit) -> Result<()> {
        let (toolchains, toolchain, kind) = (&self.toolchains, &cell.toolchain, cell.probe.kind());
        let family = &toolchains.families[&toolchain.family];
        let is_own_tool = toolchain.origin != Origin::Host && family.knows(&cell.tool);
        if cell.probe.keys.run.is_empty() {
            let tools = if is_own_tool { family } else { &toolchains.families[Spec::HOST] };
            let fits = |used: &&Use| {
                (used.vendors.is_empty() || cell.vendor().is_none_or(|vendor| used.vendors.contains(&vendor)))
                    && toolchain.version.as_ref().is_none_or(|version| used.versions.contains(version))
            };
            outfit.used = tools
                .uses(&kind)
                .filter(|(name, _)| **name == *cell.tool)
                .map(|(_, used)| used)
                .find(fits)
                .cloned();
            if outfit.used.is_none() {
                outfit.unsupported(format!(
                    "{} of {} cannot compile a .{kind} file for this target",
                    cell.tool, toolchain.label
                ));
                return Ok(());
            }
        }
        // CUDA's toolkit has no driver: that is a companion's, or the machine's.
        if &*cell.tool == JIT && toolchain.family != DRIVER {
            return Ok(());
        }
        let install = toolchains
            .provide(toolchain, if is_own_tool { Need::Tool(&cell.tool) } else { Need::Main })
            .await?;
        outfit.tool_file = install.as_ref().and_then(|install| install.find(family, &cell.tool));
        let promised = |install: &Rc<Install>| {
            let source = install.source(family).filter(|_| install.pin.is_some());
            source.is_some_and(|source| {
                source.provides.is_empty() || source.provides.iter().any(|tool| **tool == *cell.tool)
            })
        };
        let is_elsewhere = cell.probe.keys.run.first().is_some_and(|step| step.on.is_some());
        if is_own_tool && outfit.tool_file.is_none() && !is_elsewhere {
            if install.as_ref().is_some_and(promised) {
                anyhow::bail!(
                    "the install of {0} has no {1}; `crossprobe toolchains remove {0}` has it installed afresh",
                    toolchain.label,
                    cell.tool
                );
            }
            outfit.unsupported(format!("{} has no {}", toolchain.label, cell.tool));
            return Ok(());
        }
        install.into_iter().for_each(|install| outfit.add(toolchain, install));
        Ok(())
    }

    async fn install_others(&self, cell: &Cell, outfit: &mut Outfit) -> Result<()> {
        let toolchains = &self.toolchains;
        let sanitizes = cell.variant.as_ref().is_some_and(|variant| variant.sanitizer.is_some())
            && !toolchains.workers.gpus().await.is_empty();
        let runtime = match cell.vendor() {
            _ if !cell.needs_device() => None,
            Some(Vendor::Amd) => Some(("rocm", "libamdhip64")),
            _ => Some((DRIVER, JIT)),
        };
        let stepped = cell.probe.keys.run.iter().map(|step| step.program());
        let named = cell
            .probe
            .programs
            .iter()
            .map(String::as_str)
            .chain(stepped)
            .chain(sanitizes.then_some(SANITIZER));
        let named: Vec<_> = named
            .chain(runtime.map(|(_, library)| library).filter(|library| *library != JIT))
            .unique()
            .collect();
        for toolchain in cell.toolchains() {
            let family = &toolchains.families[&toolchain.family];
            let tools =
                named.iter().filter(|name| family.knows(name)).map(|name| Need::Tool(name)).collect_vec();
            let companion = (*toolchain != cell.toolchain && tools.is_empty()).then_some(Need::Companion);
            for need in tools.into_iter().chain(companion) {
                toolchains
                    .provide(toolchain, need)
                    .await?
                    .into_iter()
                    .for_each(|install| outfit.add(toolchain, install));
            }
        }
        if let Some((family, library)) = runtime {
            let mut holders = outfit.installs.iter().filter(|(toolchain, _)| toolchain.family == family);
            outfit.runtime =
                holders.find_map(|(_, install)| install.find(&toolchains.families[family], library));
        }
        for spec in outfit.used.iter().flat_map(|used| used.needs.clone()).collect_vec() {
            let (toolchain, install) = toolchains.provide_newest(&spec).await?;
            outfit.add(&Arc::new(toolchain), install);
        }

        let has_gcc = cell.toolchains().any(|toolchain| toolchain.family == "gcc");
        let runs_nvcc = &*cell.tool == "nvcc"
            || named.contains(&"nvcc")
            || !cell.probe.keys.run.is_empty() && !toolchains.families.knows(&cell.tool);
        if let Some((cuda, install)) = outfit
            .installs
            .iter()
            .find(|(_, install)| runs_nvcc && install.program("nvcc").is_some())
            .cloned()
        {
            let description = match cell.toolchains().find(|toolchain| has_gcc && toolchain.family == "gcc") {
                Some(gcc) => gcc.label.replace('@', " "),
                None => match toolchains
                    .host_compiler(&install)
                    .await
                    .context("nvcc has no host compiler that it accepts")?
                {
                    HostCompiler::Own(version) => version,
                    HostCompiler::Provided(gcc, install) => {
                        outfit.add(&gcc, install);
                        gcc.label.replace('@', " ")
                    }
                },
            };
            let mut line = FactsLine { toolchain: Some(cuda.label.clone()), ..FactsLine::default() };
            line.facts.set(Kind::Tool, "host compiler", description);
            outfit.facts.push(line);
        }
        Ok(())
    }

    fn settle_environment(&self, outfit: &mut Outfit) -> Result<()> {
        for (toolchain, install) in &outfit.installs {
            let family = &self.toolchains.families[&toolchain.family];
            // Only a driver has no programs, and the system's libraries are on the loader's path already.
            if family.libraries.is_empty() || !family.bin.is_empty() || install.root.join("bin").is_dir() {
                outfit.path.extend(install.bin.iter().cloned());
            }
            if !matches!(toolchain.origin, Origin::System(_)) {
                outfit.libraries.extend(
                    family
                        .libraries
                        .iter()
                        .map(|folder| install.root.join(folder))
                        .filter(|folder| folder.is_dir()),
                );
            }
            for (name, value) in &family.env {
                outfit
                    .env
                    .entry(name.clone())
                    .or_insert_with(|| Some(value.replace("{toolchain}", &install.root.to_string_lossy())));
            }
        }
        let symbolizer =
            outfit.program("llvm-symbolizer", None).or_else(|| which::which("llvm-symbolizer").ok());
        if let Some(real) = symbolizer.filter(|_| !outfit.installs.is_empty()) {
            outfit.symbolizer = Some(self.toolchains.workers.caching_symbolizer(&real)?);
        }
        Ok(())
    }
}
