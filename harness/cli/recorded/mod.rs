//! Bringing another run's cells to this machine. A run is somebody's data, so the user is asked first.

mod axes;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use itertools::Itertools;

use super::App;
use crate::base::{UserError, digest, files, glob, paths, quote};
use crate::model::CellParts;
use crate::model::{Cell, Origin, Pick, Probe, Spec, Step, Toolchain, probe};
use crate::record::{CellResult, Run, Writer};
use crate::runner;
use crate::toolchain::Toolchains;
use axes::tool_choices;

pub use axes::Axes;

#[derive(clap::Args, Clone, Default)]
#[group(id = "recorded")]
pub struct Args {
    /// A checkout to stand for the run's {root}, for a probe that uses one
    #[arg(long, value_name = "DIR")]
    pub root: Option<PathBuf>,
    /// Run what the run holds without asking
    #[arg(long, short)]
    pub yes: bool,
}

impl Args {
    /// Shows what would run and asks. Call it before anything of the run is executed, resolved or installed.
    /// `more` are further lines about what will be done.
    pub fn confirm(&self, app: &App, run: &Run, cells: &[&Cell], more: &[String]) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        // The recorded command line could say anything; these lines come from what is really used.
        let settings = &run.header.settings;
        let families = settings.families.iter().map(|(name, family)| {
            format!(
                "with its own family {name}: {}",
                serde_json::to_string(family).unwrap_or_default()
            )
        });
        let secrets = settings
            .secrets
            .iter()
            .map(|name| format!("with your secret variable {name}"));
        let lines = cells
            .iter()
            .map(|cell| describe(cell))
            .unique()
            .chain(families)
            .chain(secrets)
            .chain(more.iter().cloned());
        app.say(format!(
            "This would run, from {}:\n  {}",
            run.name,
            lines.format("\n  ")
        ));
        if !std::io::stdin().is_terminal() {
            return Err(
                UserError::new("nothing was run: there is no terminal to ask on")
                    .help("add --yes to run it")
                    .into(),
            );
        }
        app.say("Go on? [y/N]");
        let reply = std::io::stdin()
            .lines()
            .next()
            .transpose()?
            .unwrap_or_default();
        if !["y", "yes"].contains(&reply.trim().to_lowercase().as_str()) {
            bail!("nothing was run");
        }
        Ok(())
    }

    /// The probe as it lies here: in the checkout, or written from the run's own copy under `folder`.
    pub fn probe(&self, app: &App, run: &Run, probe: &Probe, folder: &Path) -> Result<Arc<Probe>> {
        let laid_out = run.lay_out(probe, &folder.join(&digest(probe.name.as_bytes())[..8]))?;
        let is_intact = |probe: &Probe| {
            probe
                .files
                .iter()
                .all(|file| Writer::from_disk(probe, file).is_ok())
        };
        let Some(root) = &self.root else {
            return match missing_from(&laid_out) {
                None if is_intact(&laid_out) => Ok(Arc::new(laid_out)),
                _ if is_intact(probe) => Ok(Arc::new(probe.clone())),
                None => {
                    app.say(format!(
                        "warning: a secret's value is masked in the run's copy of {}, which may then end \
                         differently; name a checkout with --root DIR",
                        probe.name
                    ));
                    Ok(Arc::new(rehashed(laid_out)?))
                }
                Some(what) => {
                    let error = UserError::new(format!(
                        "{} uses {what}, which the run does not hold",
                        probe.name
                    ));
                    Err(error.help("name a checkout with --root DIR").into())
                }
            };
        };
        let in_checkout = Probe {
            root: paths::normalize(&std::path::absolute(root)?).into(),
            ..probe.clone()
        };
        if !root.is_dir() {
            bail!("--root {} is not a folder", root.display());
        }
        if !in_checkout.path().exists() {
            // Only the probe itself is missing, as one that `try` was given from elsewhere is.
            let mut own = rehashed(laid_out.clone())?.files.swap_remove(0);
            own.path = paths::relative(&laid_out.path(), &in_checkout.root);
            return Ok(Arc::new(Probe {
                files: vec![own],
                ..in_checkout
            }));
        }
        if !is_intact(&in_checkout) {
            app.say(format!(
                "note: {} in {} is not as the run recorded it; the checkout's is used",
                probe.name,
                root.display()
            ));
        }
        Ok(Arc::new(rehashed(in_checkout)?))
    }

    /// The cell with its probe here, and with the very builds that it ran on, as far as they can be had.
    pub async fn exactly(
        &self,
        app: &App,
        run: &Run,
        recorded: &CellResult,
        toolchains: &Toolchains,
        folder: &Path,
    ) -> Result<Cell> {
        let mut all = Vec::new();
        for toolchain in recorded.cell.toolchains() {
            all.push(Arc::new(
                stand_in(app, run, recorded, toolchain, toolchains).await,
            ));
        }
        let probe = self.probe(app, run, &recorded.cell.probe, folder)?;
        Ok(Cell::new(CellParts {
            probe,
            toolchain: all.remove(0),
            companions: all,
            ..recorded.cell.parts()
        }))
    }

    /// The cell on what its specs, as they were written, mean on this machine. `axes` replaces some of them later.
    pub async fn resolve_here(
        &self,
        app: &App,
        run: &Run,
        recorded: &CellResult,
        cell: Cell,
        toolchains: &Toolchains,
        axes: &Axes,
    ) -> Result<Cell> {
        let mut cell = cell.parts();
        let base = self
            .root
            .clone()
            .map_or_else(std::env::current_dir, std::path::absolute)?;
        let mut all = Vec::new();
        for (place, toolchain) in recorded.cell.toolchains().enumerate() {
            if axes.on.iter().any(|spec| spec.family == toolchain.family) {
                all.push(toolchain.clone());
                continue;
            }
            let tools = if place == 0 {
                tool_choices(&cell, toolchains, &toolchain.family)
            } else {
                Vec::new()
            };
            let family = &toolchains.families[&toolchain.family];
            let series = |toolchain: &Toolchain| {
                toolchain
                    .version
                    .as_ref()
                    .map(|version| family.series_of(version))
            };
            let is_it = |(here, _): &(Toolchain, _)| {
                !matches!(here.origin, Origin::Missing(_))
                    && (!matches!(toolchain.spec.pick, Pick::Range(_))
                        || series(here) == series(toolchain))
            };
            match toolchains
                .resolve(&toolchain.spec, &tools, &base)
                .await
                .unwrap_or_default()
                .into_iter()
                .find(is_it)
            {
                Some((here, tool)) => {
                    cell.tool = tool.map_or(cell.tool, Into::into);
                    all.push(Arc::new(here));
                }
                None => all.push(Arc::new(
                    stand_in(app, run, recorded, toolchain, toolchains).await,
                )),
            }
        }
        Ok(Cell::new(CellParts {
            toolchain: all.remove(0),
            companions: all,
            ..cell
        }))
    }
}

async fn stand_in(
    app: &App,
    run: &Run,
    recorded: &CellResult,
    toolchain: &Toolchain,
    toolchains: &Toolchains,
) -> Toolchain {
    let here = same_build(run, recorded, toolchain, toolchains).await;
    if here.origin != toolchain.origin {
        app.say(format!(
            "note: {} is not on this machine as it was recorded; {} stands in for it",
            toolchain.exact_spec(),
            here.exact_spec()
        ));
    }
    here
}

/// The recorded toolchain: by its pins, in its folder if this machine has that, or else its version from the store.
pub async fn same_build(
    run: &Run,
    recorded: &CellResult,
    toolchain: &Toolchain,
    toolchains: &Toolchains,
) -> Toolchain {
    let machine = recorded
        .result()
        .and_then(|result| run.machines.get(result.machine));
    let pins = machine
        .and_then(|machine| machine.toolchains.get(&toolchain.label))
        .map(|line| line.pins.clone())
        .unwrap_or_default();
    let stored = |version| Toolchain::stored(&toolchain.family, version);
    match (&toolchain.origin, &toolchain.version) {
        (Origin::Folder(folder) | Origin::System(folder), Some(version)) => {
            let spec = Spec {
                family: toolchain.family.clone(),
                pick: Pick::Folder(folder.display().to_string()),
            };
            let here = toolchains
                .resolve(&spec, &[], Path::new("/"))
                .await
                .ok()
                .and_then(|mut found| found.pop());
            if here.is_some_and(|(here, _)| here.version == toolchain.version) {
                toolchain.clone()
            } else {
                stored(version)
            }
        }
        (Origin::Missing(_), Some(version)) => stored(version),
        _ => Toolchain {
            pins,
            ..toolchain.clone()
        },
    }
}

fn describe(cell: &Cell) -> String {
    let keys = &cell.probe.config;
    let step = |step: &Step| {
        let files = [(">", &step.stdout), ("2>", &step.stderr)].into_iter();
        let written = files
            .filter_map(|(operator, file)| Some(format!("{operator} {}", quote(file.as_ref()?))));
        step.run
            .0
            .iter()
            .map(|word| quote(word))
            .chain(written)
            .join(" ")
    };
    let command = if keys.run.is_empty() {
        format!("{} {}", cell.tool, cell.probe.name)
    } else {
        keys.run.iter().map(step).join(" && ")
    };
    let flags = runner::flags(cell).map(|flag| quote(flag)).join(" ");
    let env = runner::own_environment(cell).set.into_iter();
    let env: String = env
        .filter_map(|(name, value)| Some(format!("{name}={} ", quote(&value?))))
        .collect();
    let places = cell.toolchains().map(|toolchain| match &toolchain.origin {
        Origin::Folder(folder) | Origin::System(folder) => {
            format!("{} in {}", toolchain.label, folder.display())
        }
        _ => toolchain.label.clone(),
    });
    let is_code = cell.probe.is_script()
        || cell.probe.kind() == "jl"
        || keys.device
        || !keys.run.is_empty() && cell.probe.files.len() > 1;
    let warning = if is_code {
        "; its files are a program, and run as you"
    } else {
        ""
    };
    format!("{env}{command} {flags}").trim_end().to_owned()
        + &format!(
            "  ({} on {}{warning})",
            cell.probe.name,
            places.format(", ")
        )
}

/// The probe with the digests of its files as they lie: a recorded one may have had a secret masked.
fn rehashed(mut probe: Probe) -> Result<Probe> {
    let root = probe.root.clone();
    for file in &mut probe.files {
        let bytes = files::read_bytes(&paths::normalize(&root.join(&file.path)), files::MAX_SOURCE);
        file.digest = digest(&bytes.context("is --root the folder of the run's matrix?")?);
    }
    Ok(probe)
}

/// Something of the checkout that the probe names, and that is not among its recorded files.
fn missing_from(probe: &Probe) -> Option<String> {
    let words = probe::typed_words(&probe.config);
    let rooted = words
        .iter()
        .flat_map(|word| word.split("{root}").skip(1))
        .map(|rest| {
            rest.split([' ', ':', ';', ',', '"', '\''])
                .next()
                .unwrap_or_default()
        });
    let lacking = rooted
        .filter(|rest| !rest.contains('{'))
        .find(|rest| !probe.root.join(rest.trim_start_matches('/')).exists());
    let project = probe.config.project.as_ref().filter(|project| {
        let files = glob::paths(&probe.root.join(project), "*.toml").unwrap_or_default();
        // A package's own code, and a dependency that is developed in a folder, are not recorded.
        files
            .iter()
            .filter_map(|path| std::fs::read_to_string(path).ok())
            .any(|text| text.starts_with("name =") || text.contains("path ="))
    });
    lacking
        .map(|rest| format!("{{root}}{rest}"))
        .or(project.map(|project| format!("the project {project}")))
}
