//! Tells the user which probes and toolchains make no cell, and why.

use std::collections::HashSet;

use itertools::Itertools;

use super::candidates::covers;
use super::context::ProbeContext;
use super::targets::listed_targets;
use crate::model::probe::KINDS;
use crate::model::{Cell, Pick};
use crate::plan::Matrix;

/// The most probes that get a note of their own. The rest are counted.
const MAX_PROBE_NOTES: usize = 5;

/// The notes of a whole plan. `idle_probes` holds what [`why_no_cell`] said of each such probe.
pub fn for_plan(matrix: &Matrix, cells: &[Cell], idle_probes: Vec<String>) -> Vec<String> {
    let mut notes = Vec::new();

    let used: HashSet<_> = cells.iter().map(|cell| &cell.toolchain).collect();
    for entry in &matrix.toolchains {
        let spec = &entry.on;
        if !used.iter().any(|toolchain| covers(spec, toolchain)) {
            notes.push(format!("{spec} ran nothing: no probe makes a cell on it"));
        }
    }

    let left_out = idle_probes.len().saturating_sub(MAX_PROBE_NOTES);
    notes.extend(idle_probes.into_iter().take(MAX_PROBE_NOTES));
    if left_out > 0 {
        notes.push(format!("{left_out} more probes make no cell"));
    }
    notes
}

/// The note for a probe that makes no cell.
pub fn why_no_cell(context: &ProbeContext) -> String {
    let able_families = families_that_take(context);
    let reason = nothing_to_run(context, &able_families)
        .or_else(|| no_fitting_toolchain(context, &able_families))
        .unwrap_or_else(|| no_fitting_tool_or_target(context));
    format!("{} makes no cell: {reason}", context.probe.name)
}

/// The names of the families that have a tool for this kind of file.
fn families_that_take<'a>(context: &ProbeContext<'a>) -> Vec<&'a str> {
    context
        .families()
        .iter()
        .filter(|(_, family)| context.is_taken_by(family))
        .map(|(name, _)| name.as_str())
        .collect()
}

/// The reason, if no toolchain at all could run the probe.
fn nothing_to_run(context: &ProbeContext, able_families: &[&str]) -> Option<String> {
    if context.has_command() {
        return None;
    }
    if context.hints.has_run_lines {
        let lines_not_run = context.probe.notes.join("; ");
        return Some(format!(
            "{lines_not_run}; name a tool or a command to compile it all the same"
        ));
    }
    if able_families.is_empty() {
        let kinds = KINDS.join(" .");
        return Some(format!(
            "no tool takes such a file; probes end in .{kinds}, or have a command"
        ));
    }
    None
}

/// The reason, if the matrix lacks the toolchain that the probe needs.
fn no_fitting_toolchain(context: &ProbeContext, able_families: &[&str]) -> Option<String> {
    let listed = &context.matrix.toolchains;
    let requested = &context.config().toolchains;
    let families = able_families.join(" or ");

    if listed.is_empty() && requested.iter().all(|spec| spec.pick == Pick::Any) {
        return Some(format!(
            "no toolchain is named; name a version of {families}"
        ));
    }
    if !requested.is_empty() && !context.is_try {
        return Some(format!("it runs only on {}", requested.iter().join(", ")));
    }
    if let Some(program) = context.first_toolchain_program() {
        return Some(format!(
            "none of the toolchains has `{program}`, or none of the targets suits it"
        ));
    }

    let mut listed_families = listed.iter().map(|entry| entry.on.family.as_str());
    if !listed_families.any(|family| able_families.contains(&family)) {
        return Some(format!("a .{} file needs {families}", context.kind));
    }
    None
}

/// The reason when the toolchains are right, so that the fault lies with the tools or the targets.
fn no_fitting_tool_or_target(context: &ProbeContext) -> String {
    let kind = &context.kind;
    let tools = &context.config().tools;
    let targets = listed_targets(context.matrix, context.config());

    if !tools.is_empty() && targets.is_empty() {
        let tools = tools.join(" or ");
        return format!("{tools} does not take a .{kind} file for its target on these toolchains");
    }

    let targets = if targets.is_empty() {
        "its target".to_owned()
    } else {
        targets.iter().join(", ")
    };
    let mut reason =
        format!("these toolchains and tools do not compile a .{kind} file for {targets}");
    if let Some(vendor) = context.hints.vendor {
        reason += &format!(", and its triple is {}'s", vendor.name());
    }
    reason
}
