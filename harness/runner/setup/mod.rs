//! Set-up: all that a cell needs before its clock starts. Cells that need the same share it.

mod facts;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::{Runner, device};
use crate::model::toolchain::{DRIVER, JIT};
use crate::model::{
    Cell, FactKind, FactsLine, Finding, Origin, Outcome, Pick, Spec, Toolchain, Vendor,
};
use crate::toolchain::environment::host_compiler::HostCompiler;
use crate::toolchain::{Install, Need, Recipe};
use crate::worker::Job;

pub const SANITIZER: &str = "compute-sanitizer";

#[derive(Default)]
pub struct Setup {
    /// Why the cell cannot run, if it cannot.
    pub stop: Option<Finding>,
    /// The cell's own toolchain first, then its companions, then what they need.
    pub installs: Vec<(Arc<Toolchain>, Rc<Install>)>,
    /// How the cell's tool compiles its probe, unless the probe has a command of its own.
    pub recipe: Option<Recipe>,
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

impl Setup {
    /// Equal for cells that share their set-up.
    pub fn key(cell: &Cell) -> String {
        let (probe, keys) = (&cell.probe, &cell.probe.config);
        let steps = keys
            .run
            .iter()
            .map(|step| format!("{} {:?}", step.program(), step.on))
            .join(" ");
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
        let pins = cell
            .toolchains()
            .flat_map(|toolchain| toolchain.pins.values().map(|pin| pin.digest()))
            .join(" ");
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
        wanted
            .into_iter()
            .find_map(|(_, install)| install.program(name))
    }

    fn add(&mut self, toolchain: &Arc<Toolchain>, install: Rc<Install>) {
        if !self
            .installs
            .iter()
            .any(|(other, known)| other == toolchain && known.root == install.root)
        {
            self.installs.push((toolchain.clone(), install));
        }
    }

    fn unsupported(&mut self, reason: String) {
        self.stop
            .get_or_insert_with(|| Finding::stated(Outcome::Unsupported, reason));
    }
}

impl Runner {
    /// Installs and prepares what the cell needs. What fails here makes the cell `broken`.
    pub async fn setup(&self, cell: &Cell) -> Rc<Setup> {
        let prepare = || async {
            let mut setup = Setup::default();
            if let Err(error) = self.prepare(cell, &mut setup).await {
                setup.stop = Some(Finding::stated(
                    Outcome::Broken,
                    self.mask.text(&format!("{error:#}")),
                ));
            }
            Rc::new(setup)
        };
        self.setups.get(Setup::key(cell), prepare).await
    }

    async fn prepare(&self, cell: &Cell, setup: &mut Setup) -> Result<()> {
        let no_driver = cell.toolchains().any(|toolchain| {
            toolchain.family == DRIVER
                && toolchain.version.is_none()
                && toolchain.spec.pick == Pick::System
        });
        if no_driver
            || cell
                .target
                .as_ref()
                .is_some_and(|target| target.vendor().is_none())
        {
            setup.unsupported(format!(
                "{}: this machine has no GPU for it",
                device::NO_DEVICE
            ));
            return Ok(());
        }
        self.install_own(cell, setup).await?;
        if setup.stop.is_some() {
            return Ok(());
        }
        self.install_others(cell, setup).await?;
        self.settle_environment(setup)?;
        let mut describe = setup
            .recipe
            .as_ref()
            .and_then(|used| used.describe.0.split_first())
            .and_then(|(name, args)| Some(Job::new(setup.program(name, None)?, args)));
        if let Some(julia) = setup
            .program("julia", None)
            .filter(|_| cell.probe.kind() == "jl" || &*cell.tool == "julia")
        {
            describe = Some(self.prepare_julia(cell, setup, &julia).await?);
        }
        self.gather_facts(cell, setup, describe).await?;
        let is_off =
            |line: &FactsLine| line.facts.has_assertions(&cell.toolchain.family) == Some(false);
        if cell.probe.config.assertions && setup.facts.iter().any(is_off) {
            setup.unsupported(format!(
                "{} was built without assertions",
                cell.toolchain.label
            ));
        }
        Ok(())
    }

    /// The parts of the cell's own toolchain that hold its tool and the programs that it names.
    async fn install_own(&self, cell: &Cell, setup: &mut Setup) -> Result<()> {
        let (toolchains, toolchain, kind) = (&self.toolchains, &cell.toolchain, cell.probe.kind());
        let family = &toolchains.families[&toolchain.family];
        let is_own_tool = toolchain.origin != Origin::Host && family.knows(&cell.tool);
        if cell.probe.config.run.is_empty() {
            let tools = if is_own_tool {
                family
            } else {
                &toolchains.families[Spec::HOST]
            };
            let fits = |used: &&Recipe| {
                (used.vendors.is_empty()
                    || cell
                        .vendor()
                        .is_none_or(|vendor| used.vendors.contains(&vendor)))
                    && toolchain
                        .version
                        .as_ref()
                        .is_none_or(|version| used.versions.contains(version))
            };
            setup.recipe = tools
                .recipes(&kind)
                .filter(|(name, _)| **name == *cell.tool)
                .map(|(_, used)| used)
                .find(fits)
                .cloned();
            if setup.recipe.is_none() {
                setup.unsupported(format!(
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
            .provide(
                toolchain,
                if is_own_tool {
                    Need::Tool(&cell.tool)
                } else {
                    Need::Main
                },
            )
            .await?;
        setup.tool_file = install
            .as_ref()
            .and_then(|install| install.find(family, &cell.tool));
        let promised = |install: &Rc<Install>| {
            let source = install.source(family).filter(|_| install.pin.is_some());
            source.is_some_and(|source| {
                source.provides.is_empty()
                    || source.provides.iter().any(|tool| **tool == *cell.tool)
            })
        };
        let is_elsewhere = cell
            .probe
            .config
            .run
            .first()
            .is_some_and(|step| step.on.is_some());
        if is_own_tool && setup.tool_file.is_none() && !is_elsewhere {
            if install.as_ref().is_some_and(promised) {
                anyhow::bail!(
                    "the install of {0} has no {1}; `crossprobe toolchains remove {0}` has it installed afresh",
                    toolchain.label,
                    cell.tool
                );
            }
            setup.unsupported(format!("{} has no {}", toolchain.label, cell.tool));
            return Ok(());
        }
        install
            .into_iter()
            .for_each(|install| setup.add(toolchain, install));
        Ok(())
    }

    async fn install_others(&self, cell: &Cell, setup: &mut Setup) -> Result<()> {
        let toolchains = &self.toolchains;
        let sanitizes = cell
            .variant
            .as_ref()
            .is_some_and(|variant| variant.sanitizer.is_some())
            && !toolchains.workers.gpus().await.is_empty();
        let runtime = match cell.vendor() {
            _ if !cell.needs_device() => None,
            Some(Vendor::Amd) => Some(("rocm", "libamdhip64")),
            _ => Some((DRIVER, JIT)),
        };
        let stepped = cell.probe.config.run.iter().map(|step| step.program());
        let named = cell
            .probe
            .programs
            .iter()
            .map(String::as_str)
            .chain(stepped)
            .chain(sanitizes.then_some(SANITIZER));
        let named: Vec<_> = named
            .chain(
                runtime
                    .map(|(_, library)| library)
                    .filter(|library| *library != JIT),
            )
            .unique()
            .collect();
        for toolchain in cell.toolchains() {
            let family = &toolchains.families[&toolchain.family];
            let tools = named
                .iter()
                .filter(|name| family.knows(name))
                .map(|name| Need::Tool(name))
                .collect_vec();
            let companion =
                (*toolchain != cell.toolchain && tools.is_empty()).then_some(Need::Companion);
            for need in tools.into_iter().chain(companion) {
                toolchains
                    .provide(toolchain, need)
                    .await?
                    .into_iter()
                    .for_each(|install| setup.add(toolchain, install));
            }
        }
        if let Some((family, library)) = runtime {
            let mut holders = setup
                .installs
                .iter()
                .filter(|(toolchain, _)| toolchain.family == family);
            setup.runtime = holders
                .find_map(|(_, install)| install.find(&toolchains.families[family], library));
        }
        for spec in setup
            .recipe
            .iter()
            .flat_map(|used| used.needs.clone())
            .collect_vec()
        {
            let (toolchain, install) = toolchains.provide_newest(&spec).await?;
            setup.add(&Arc::new(toolchain), install);
        }

        let has_gcc = cell.toolchains().any(|toolchain| toolchain.family == "gcc");
        let runs_nvcc = &*cell.tool == "nvcc"
            || named.contains(&"nvcc")
            || !cell.probe.config.run.is_empty() && !toolchains.families.knows(&cell.tool);
        if let Some((cuda, install)) = setup
            .installs
            .iter()
            .find(|(_, install)| runs_nvcc && install.program("nvcc").is_some())
            .cloned()
        {
            let description = match cell
                .toolchains()
                .find(|toolchain| has_gcc && toolchain.family == "gcc")
            {
                Some(gcc) => gcc.label.replace('@', " "),
                None => match toolchains
                    .host_compiler(&install)
                    .await
                    .context("nvcc has no host compiler that it accepts")?
                {
                    HostCompiler::Own(version) => version,
                    HostCompiler::Provided(gcc, install) => {
                        setup.add(&gcc, install);
                        gcc.label.replace('@', " ")
                    }
                },
            };
            let mut line = FactsLine {
                toolchain: Some(cuda.label.clone()),
                ..FactsLine::default()
            };
            line.facts.set(FactKind::Tool, "host compiler", description);
            setup.facts.push(line);
        }
        Ok(())
    }

    fn settle_environment(&self, setup: &mut Setup) -> Result<()> {
        for (toolchain, install) in &setup.installs {
            let family = &self.toolchains.families[&toolchain.family];
            // Only a driver has no programs, and the system's libraries are on the loader's path already.
            if family.libraries.is_empty()
                || !family.bin.is_empty()
                || install.root.join("bin").is_dir()
            {
                setup.path.extend(install.bin.iter().cloned());
            }
            if !matches!(toolchain.origin, Origin::System(_)) {
                setup.libraries.extend(
                    family
                        .libraries
                        .iter()
                        .map(|folder| install.root.join(folder))
                        .filter(|folder| folder.is_dir()),
                );
            }
            for (name, value) in &family.env {
                setup.env.entry(name.clone()).or_insert_with(|| {
                    Some(value.replace("{toolchain}", &install.root.to_string_lossy()))
                });
            }
        }
        let symbolizer = setup
            .program("llvm-symbolizer", None)
            .or_else(|| which::which("llvm-symbolizer").ok());
        if let Some(real) = symbolizer.filter(|_| !setup.installs.is_empty()) {
            setup.symbolizer = Some(self.toolchains.workers.caching_symbolizer(&real)?);
        }
        Ok(())
    }
}
