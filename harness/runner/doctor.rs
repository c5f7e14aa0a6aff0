//! Examines this machine: its facts, its GPUs, and each of its tools on a known-good probe.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use futures::future::join_all;
use itertools::Itertools;

use super::{Runner, facts};
use crate::model::{Facts, Origin, Outcome, Pick, Spec, Toolchain};
use crate::toolchain::{Family, Install, Need, Toolchains};
use crate::worker::gpu::Gpu;

pub struct Checkup {
    pub store: PathBuf,
    pub facts: Facts,
    pub gpus: Vec<Gpu>,
    pub tools: Vec<ToolHealth>,
}

pub struct ToolHealth {
    pub toolchain: Arc<Toolchain>,
    pub tool: String,
    /// `Pass`, `Unsupported` or `Broken`.
    pub outcome: Outcome,
    /// What is wrong, if anything is.
    pub summary: Option<String>,
}

impl Checkup {
    pub fn is_healthy(&self) -> bool {
        self.tools.iter().all(|it| it.outcome != Outcome::Broken)
    }
}

/// A toolchain and the folder that it lies in.
struct Located {
    toolchain: Toolchain,
    folder: PathBuf,
}

/// Examines these toolchains or, given none, all that are in the store or on the machine.
pub async fn examine(runner: &Runner, specs: &[Spec]) -> Result<Checkup> {
    let toolchains = &runner.toolchains;
    let facts = facts::of_machine(&toolchains.workers, &[]).await;
    let here = std::env::current_dir()?;
    let found = if specs.is_empty() {
        all_present(toolchains, &here).await?
    } else {
        install(toolchains, specs, &here).await?
    };

    let real_folder = |it: &Located| it.folder.canonicalize().unwrap_or(it.folder.clone());
    let mut examinations = Vec::new();
    for Located { toolchain, folder } in found.into_iter().unique_by(real_folder) {
        let toolchain = Arc::new(toolchain);
        for tool in testable_tools(&toolchains.families[&toolchain.family], &folder) {
            examinations.push(examine_tool(runner, toolchain.clone(), tool));
        }
    }
    let tools = join_all(examinations).await.into_iter().try_collect()?;

    Ok(Checkup {
        store: toolchains.store.root.clone(),
        facts,
        gpus: toolchains.workers.gpus().await.to_vec(),
        tools,
    })
}

async fn examine_tool(
    runner: &Runner,
    toolchain: Arc<Toolchain>,
    tool: String,
) -> Result<ToolHealth> {
    let failure = runner.examine(&toolchain, &tool).await?;
    let outcome = match failure.as_ref().map(|failure| failure.outcome) {
        None => Outcome::Pass,
        Some(Outcome::Unsupported) => Outcome::Unsupported,
        Some(_) => Outcome::Broken,
    };
    Ok(ToolHealth {
        toolchain,
        tool,
        outcome,
        summary: failure.map(|failure| failure.summary),
    })
}

async fn install(toolchains: &Toolchains, specs: &[Spec], here: &Path) -> Result<Vec<Located>> {
    let mut found = Vec::new();
    for spec in specs {
        for (toolchain, _) in toolchains.resolve(spec, &[], here).await? {
            if let Some(install) = toolchains.provide(&toolchain, Need::Main).await? {
                let folder = install.root.clone();
                found.push(Located { toolchain, folder });
            }
        }
    }
    Ok(found)
}

async fn all_present(toolchains: &Toolchains, here: &Path) -> Result<Vec<Located>> {
    let mut found = Vec::new();
    for (manifest, folder) in toolchains.store.installs() {
        let toolchain = Toolchain::stored(&manifest.family, &manifest.version);
        found.push(Located { toolchain, folder });
    }

    for (name, family) in toolchains.families.iter() {
        if family.tools.is_empty() {
            continue;
        }
        let mut picks = vec![Pick::System];
        for (_, folder) in toolchains.others(name).await {
            picks.push(Pick::Folder(folder.display().to_string()));
        }

        for pick in picks {
            let family = name.clone();
            let resolved = toolchains
                .resolve(&Spec { family, pick }, &[], here)
                .await?;
            found.extend(resolved.into_iter().filter_map(|(it, _)| on_machine(it)));
        }
    }
    Ok(found)
}

/// The toolchain with its folder in its label, since the store may have the same version.
fn on_machine(mut toolchain: Toolchain) -> Option<Located> {
    let (Origin::Folder(folder) | Origin::System(folder)) = toolchain.origin.clone() else {
        return None;
    };
    let name = toolchain.label.split('=').next().unwrap_or_default();
    toolchain.label = format!("{name}={}", folder.display());
    Some(Located { toolchain, folder })
}

/// The tools that the folder has, or should have, and for which there is a known-good probe.
fn testable_tools(family: &Family, folder: &Path) -> Vec<String> {
    let install = Install::of_folder(family, folder);
    let mut tools = Vec::new();
    for (tool, recipes) in &family.tools {
        let has_probe = recipes
            .iter()
            .any(|it| !it.good.is_empty() && it.needs.is_empty());
        let is_present = match install.source(family) {
            Some(source) => source.provides(tool),
            None => install.find(family, tool).is_some(),
        };
        if has_probe && is_present {
            tools.push(tool.clone());
        }
    }
    tools
}
