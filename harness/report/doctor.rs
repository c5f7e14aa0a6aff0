//! What `crossprobe doctor` prints.

use std::cmp::Reverse;

use itertools::Itertools;
use serde_json::{Value, json};

use super::page::{Page, Tone};
use super::terminal;
use crate::model::facts::variables;
use crate::model::{FactKind, Origin, Outcome};
use crate::runner::doctor::{Checkup, ToolHealth};

pub fn document(checkup: &Checkup) -> Value {
    let facts = checkup.facts.iter();
    let facts =
        facts.map(|(kind, name, value)| json!({ "kind": kind, "name": name, "value": value }));
    json!({
        "store": checkup.store,
        "facts": facts.collect_vec(),
        "gpus": checkup.gpus,
        "toolchains": checkup.tools.iter().map(tool_document).collect_vec(),
    })
}

fn tool_document(health: &ToolHealth) -> Value {
    json!({
        "toolchain": health.toolchain.label,
        "tool": health.tool,
        "origin": origin(health),
        "outcome": health.outcome,
        "summary": health.summary,
    })
}

pub fn draw(page: &mut Page, checkup: &Checkup) {
    let facts = checkup
        .facts
        .iter()
        .filter(|(kind, name, _)| *kind != FactKind::Env || variables::steers(name))
        .sorted_by_key(|(kind, ..)| Reverse(*kind));
    page.line(Tone::Strong, "this machine");
    terminal::facts(page, facts);

    page.add(Tone::Strong, "usable GPUs: ");
    page.line(Tone::Plain, gpu_list(checkup));
    page.add(Tone::Strong, "store: ");
    page.line(Tone::Plain, checkup.store.to_string_lossy());
    page.end();

    let heading = if checkup.tools.is_empty() {
        "no toolchains yet; they are installed when a cell needs one"
    } else {
        "toolchains"
    };
    page.line(Tone::Strong, heading);
    page.table(2, &checkup.tools.iter().map(tool_row).collect_vec());
}

fn gpu_list(checkup: &Checkup) -> String {
    if checkup.gpus.is_empty() {
        return "none".to_owned();
    }
    let gpus = checkup.gpus.iter();
    gpus.map(|gpu| format!("{} ({})", gpu.name, gpu.target.iter().join("")))
        .join(", ")
}

fn tool_row(health: &ToolHealth) -> Vec<(Tone, String)> {
    let tone = match health.outcome {
        Outcome::Pass => Tone::Good,
        Outcome::Broken => Tone::Bad,
        _ => Tone::Faint,
    };
    let state = match &health.summary {
        Some(summary) => format!("{}: {summary}", health.outcome),
        None => "ok".to_owned(),
    };
    vec![
        (Tone::Plain, health.toolchain.label.clone()),
        (Tone::Plain, health.tool.clone()),
        (Tone::Faint, origin(health)),
        (tone, state),
    ]
}

fn origin(health: &ToolHealth) -> String {
    match &health.toolchain.origin {
        Origin::Folder(path) | Origin::System(path) => path.display().to_string(),
        _ => "store".to_owned(),
    }
}
