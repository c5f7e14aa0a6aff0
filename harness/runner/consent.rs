//! A run is somebody's data. Nothing in it is executed, resolved or installed until the user agrees.

use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;

use crate::base::{digest, quote};
use crate::model::{Cell, FactKind, Origin, Step};
use crate::record::{HEADER, Run};
use crate::toolchain::Store;

/// Shows the user what would be run, and fails unless they agree.
pub type Confirm<'a> = &'a dyn Fn(&str) -> Result<()>;

/// What running these cells would do. `more` are further lines about what will be done with them.
///
/// The command lines in a run's journal could say anything, so this is written from what is really used.
pub fn describe(run: &Run, cells: &[&Cell], more: &[String]) -> String {
    let mut lines = cells
        .iter()
        .map(|cell| describe_cell(cell))
        .unique()
        .collect_vec();

    let settings = &run.header.settings;
    for (name, family) in &settings.families {
        let definition = serde_json::to_string(family).unwrap_or_default();
        lines.push(format!("with its own family {name}: {definition}"));
    }
    for name in &settings.secrets {
        lines.push(format!("with your secret variable {name}"));
    }
    lines.extend_from_slice(more);

    format!(
        "This would run, from {}:\n  {}",
        run.name,
        lines.join("\n  ")
    )
}

fn describe_cell(cell: &Cell) -> String {
    let config = cell.effective_config();

    let mut words = Vec::new();
    for (name, value) in &config.env.set {
        if let Some(value) = value {
            words.push(format!("{name}={}", quote(value)));
        }
    }
    if config.run.is_empty() {
        words.push(format!("{} {}", cell.tool, cell.probe.name));
    } else {
        words.push(config.run.iter().map(describe_step).join(" && "));
    }
    words.extend(config.flags.0.iter().map(|flag| quote(flag)));

    let mut toolchains = cell.toolchains().map(|toolchain| match &toolchain.origin {
        Origin::Folder(folder) | Origin::System(folder) => {
            format!("{} in {}", toolchain.label, folder.display())
        }
        _ => toolchain.label.clone(),
    });

    let runs_own_files = !config.run.is_empty() && cell.probe.files.len() > 1;
    let mut context = format!("{} on {}", cell.probe.name, toolchains.join(", "));
    if cell.probe.is_program() || config.device || runs_own_files {
        context += "; its files are a program, and run as you";
    }
    format!("{}  ({context})", words.join(" "))
}

fn describe_step(step: &Step) -> String {
    let mut words = step.run.0.iter().map(|word| quote(word)).collect_vec();
    if let Some(file) = &step.stdout {
        words.push(format!("> {}", quote(file)));
    }
    if let Some(file) = &step.stderr {
        words.push(format!("2> {}", quote(file)));
    }
    words.join(" ")
}

/// Notes in the store that this user made the run in this folder.
pub fn mark_as_own(store: &Store, folder: &std::path::Path) {
    if let Some(note) = note_for(folder) {
        store.save(note, &true);
    }
}

/// Whether this user made the run on this machine, so that it needs no question.
///
/// A run can claim any host name, so the store must know it too.
pub fn is_own(store: &Store, run: &Run) -> bool {
    let system = rustix::system::uname();
    let this_host = system.nodename().to_string_lossy();
    let mut hosts = run
        .machines
        .iter()
        .filter_map(|machine| machine.facts.get(FactKind::Host, "host name"));
    if hosts.any(|host| host != this_host) {
        return false;
    }

    let is_marked = note_for(&run.folder).is_some_and(|note| store.path(note).exists());
    is_marked || is_unmarked_own_run(store, run)
}

/// The note is named for the run's header, so a copy of the run is recognised and an edited one is not.
fn note_for(folder: &std::path::Path) -> Option<String> {
    let header = std::fs::read(folder.join(HEADER)).ok()?;
    Some(format!("own-runs/{}", digest(&header)))
}

/// Version 0.1.0 marked no runs. It kept them in `runs/`, and noted each matrix's latest in `recent/`.
fn is_unmarked_own_run(store: &Store, run: &Run) -> bool {
    let Ok(folder) = std::path::absolute(&run.folder) else {
        return false;
    };
    if folder.parent() == Some(&store.path("runs")) {
        return true;
    }

    let notes = std::fs::read_dir(store.path("recent"))
        .into_iter()
        .flatten();
    notes.flatten().any(|note| {
        let latest: Option<(PathBuf, serde::de::IgnoredAny)> = store.load(note.path());
        latest.is_some_and(|(latest, _)| latest == folder)
    })
}
