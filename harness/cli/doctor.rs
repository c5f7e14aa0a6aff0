//! `crossprobe doctor`

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use futures::future::join_all;
use itertools::Itertools;
use serde_json::json;

use super::{App, answer};
use crate::model::facts::variables;
use crate::model::{FactKind, Origin, Outcome, Pick, Spec, Toolchain};
use crate::report::page::Tone;
use crate::report::terminal;
use crate::runner::Runner;
use crate::toolchain::{Install, Need};

/// Show this machine's facts, and try each of its toolchains on a known-good probe
#[derive(clap::Args)]
pub struct Args {
    /// Only these, installed if need be [default: all that are in the store or on the machine]
    specs: Vec<Spec>,
}

pub async fn run(app: &App, args: Args) -> Result<ExitCode> {
    let runner = Runner::new(
        app.resources.toolchains(&Default::default(), None)?,
        Default::default(),
        crate::runner::run::jobs(None),
        &[],
    )?;
    let facts = crate::runner::facts::of_machine(&runner.toolchains.workers, &[]).await;
    let subjects = subjects(&runner, &args.specs).await?;
    let results = join_all(
        subjects
            .iter()
            .map(|(toolchain, tool)| runner.examine(toolchain, tool)),
    )
    .await;
    let mut rows = Vec::new();
    for ((toolchain, tool), result) in subjects.iter().zip(results) {
        let failure = result?;
        let outcome = failure.as_ref().map_or(Outcome::Pass, |failure| {
            if failure.outcome == Outcome::Unsupported {
                failure.outcome
            } else {
                Outcome::Broken
            }
        });
        let place = match &toolchain.origin {
            Origin::Folder(path) | Origin::System(path) => path.display().to_string(),
            _ => "store".to_owned(),
        };
        rows.push((
            &toolchain.label,
            tool,
            place,
            outcome,
            failure.map(|failure| failure.summary),
        ));
    }
    let gpus = runner.toolchains.workers.gpus().await;

    let document = || {
        let facts = facts
            .iter()
            .map(|(kind, name, value)| json!({ "kind": kind, "name": name, "value": value }));
        let rows = rows.iter().map(|(label, tool, place, outcome, summary)| json!({ "toolchain": label, "tool": tool, "origin": place, "outcome": outcome, "summary": summary }));
        json!({ "store": app.resources.store.root, "facts": facts.collect_vec(), "gpus": gpus, "toolchains": rows.collect_vec() })
    };
    app.print(document, |page| {
        page.line(Tone::Strong, "this machine");
        terminal::facts(
            page,
            facts
                .iter()
                .filter(|(kind, name, _)| *kind != FactKind::Env || variables::steers(name))
                .sorted_by_key(|(kind, ..)| std::cmp::Reverse(*kind)),
        );
        let usable = gpus
            .iter()
            .map(|gpu| format!("{} ({})", gpu.name, gpu.target.iter().join("")))
            .pad_using(1, |_| "none".to_owned());
        page.add(Tone::Strong, "usable GPUs: ")
            .line(Tone::Plain, usable.collect_vec().join(", "));
        page.add(Tone::Strong, "store: ")
            .line(Tone::Plain, app.resources.store.root.to_string_lossy())
            .end();
        page.line(
            Tone::Strong,
            if rows.is_empty() {
                "no toolchains yet; they are installed when a cell needs one"
            } else {
                "toolchains"
            },
        );
        let row = |(label, tool, place, outcome, summary): &(
            &String,
            &String,
            String,
            Outcome,
            Option<String>,
        )| {
            let tone = [(Outcome::Pass, Tone::Good), (Outcome::Broken, Tone::Bad)]
                .iter()
                .find(|(of, _)| of == outcome)
                .map_or(Tone::Faint, |(_, tone)| *tone);
            let health = summary
                .as_ref()
                .map_or("ok".to_owned(), |summary| format!("{outcome}: {summary}"));
            vec![
                (Tone::Plain, (*label).clone()),
                (Tone::Plain, (*tool).clone()),
                (Tone::Faint, place.clone()),
                (tone, health),
            ]
        };
        page.table(2, &rows.iter().map(row).collect_vec());
    });
    Ok(answer(
        rows.iter()
            .all(|(_, _, _, outcome, _)| *outcome != Outcome::Broken),
    ))
}

/// Each toolchain with each of its tools that is there and has a known-good probe.
async fn subjects(runner: &Runner, specs: &[Spec]) -> Result<Vec<(Arc<Toolchain>, String)>> {
    let (toolchains, here) = (&runner.toolchains, std::env::current_dir()?);
    let mut found = Vec::new();
    for spec in specs {
        for (toolchain, _) in toolchains.resolve(spec, &[], &here).await? {
            let install = toolchains.provide(&toolchain, Need::Main).await?;
            found.extend(install.map(|install| (toolchain, install.root.clone())));
        }
    }
    if specs.is_empty() {
        let stored = toolchains.store.installs().into_iter();
        found.extend(stored.map(|(manifest, folder)| {
            (
                Toolchain::stored(&manifest.family, &manifest.version),
                folder,
            )
        }));
        for (family, _) in toolchains
            .families
            .iter()
            .filter(|(_, family)| !family.tools.is_empty())
        {
            let others = toolchains
                .others(family)
                .await
                .into_iter()
                .map(|(_, folder)| Pick::Folder(folder.display().to_string()));
            for pick in std::iter::once(Pick::System).chain(others) {
                for (toolchain, _) in toolchains
                    .resolve(
                        &Spec {
                            family: family.clone(),
                            pick,
                        },
                        &[],
                        &here,
                    )
                    .await?
                {
                    if let Origin::Folder(folder) | Origin::System(folder) =
                        toolchain.origin.clone()
                    {
                        found.push((
                            Toolchain {
                                label: format!(
                                    "{}={}",
                                    toolchain.label.split('=').next().unwrap_or_default(),
                                    folder.display()
                                ),
                                ..toolchain
                            },
                            folder,
                        ));
                    }
                }
            }
        }
    }
    let tools = |(toolchain, folder): (Toolchain, std::path::PathBuf)| {
        let family = &toolchains.families[&toolchain.family];
        let (install, toolchain) = (Install::of_folder(family, &folder), Arc::new(toolchain));
        let promised = |tool: &str| install.source(family).map(|source| source.provides(tool));
        let present = family.tools.iter().filter(|(tool, uses)| {
            uses.iter()
                .any(|used| !used.good.is_empty() && used.needs.is_empty())
                && promised(tool).unwrap_or_else(|| install.find(family, tool).is_some())
        });
        present
            .map(|(tool, _)| (toolchain.clone(), tool.clone()))
            .collect_vec()
    };
    Ok(found
        .into_iter()
        .unique_by(|(_, folder)| folder.canonicalize().unwrap_or(folder.clone()))
        .flat_map(tools)
        .collect())
}
