//! Runs, cells and findings, as the terminal shows them.

mod cell;
mod diff;
mod failures;
mod grid;
pub mod history;

use itertools::Itertools;

use super::page::{Page, Tone, truncate};
use crate::base::quote;
use crate::base::text::count;
use crate::model::{FactKind, Verdict};
use crate::record::{CellResult, Run};

pub use cell::{cell, understanding};
pub use diff::diff;

const MAX_CELL_NOTES: usize = 20;

/// How many items of a list are shown: `usual`, unless the user has asked for all.
fn limit(all: bool, usual: usize) -> usize {
    if all { usize::MAX } else { usual }
}

/// ` 2/5` for a cell of which two attempts in five ended alike, and nothing for a single attempt.
fn rate_suffix(recorded: &CellResult) -> String {
    let (alike, attempts) = recorded.rate();
    if attempts > 1 {
        format!(" {alike}/{attempts}")
    } else {
        String::new()
    }
}

/// The grid, the failures by cause, and the totals. `all` lifts the limits that keep a large run
/// readable.
pub fn run(page: &mut Page, run: &Run, all: bool) {
    grid::draw(page, run, all);
    failures::list(page, run, all);
    notes(page, run, all);
    totals(page, run);

    if run.unfinished() > 0 && run.temporary.is_empty() {
        let command = format!("crossprobe run --resume --out {}", quote(&run.name));
        page.line(Tone::Plain, format!("finish it: {command}"));
    } else {
        page.line(Tone::Faint, format!("run: {}", run.name));
    }
}

fn notes(page: &mut Page, run: &Run, all: bool) {
    let of_cells = run.cells.iter().flat_map(cell_notes).unique();
    let mut notes = run.notes();
    notes.extend(of_cells.take(limit(all, MAX_CELL_NOTES)));

    for note in &notes {
        page.wrapped(Tone::Caution, 0, format!("note: {note}"));
    }
    if !notes.is_empty() {
        page.end();
    }
}

fn cell_notes(recorded: &CellResult) -> Vec<String> {
    let Some(result) = recorded.result() else {
        return Vec::new();
    };
    let probe = &recorded.cell.probe.name;
    result
        .notes
        .iter()
        .map(|note| format!("{probe}: {note}"))
        .collect()
}

fn totals(page: &mut Page, run: &Run) {
    let verdicts = run.cells.iter().filter_map(CellResult::verdict).counts();
    let (tone, state) = if !run.is_complete() {
        (Tone::Bad, "INCOMPLETE")
    } else if run.is_green() {
        (Tone::Good, "OK")
    } else if verdicts.keys().all(|verdict| *verdict == Verdict::Skipped) {
        (Tone::Bad, "NOTHING RAN")
    } else {
        (Tone::Bad, "FAILED")
    };

    let mut cells = count(run.cells.len(), "cell");
    let results = run.cells.iter().filter_map(CellResult::result);
    let reused = results.filter(|result| result.reused).count();
    if reused > 0 {
        cells += &format!(" ({reused} reused)");
    }

    let mut parts = Vec::new();
    for (verdict, number) in verdicts.iter().sorted() {
        parts.push(format!("{number} {verdict}"));
    }
    if run.unfinished() > 0 {
        parts.push(format!("{} not run", run.unfinished()));
    }
    page.wrapped(tone, 0, format!("{state}: {cells}: {}", parts.join(", ")));
}

/// The facts of a run's machines and of their toolchains.
pub fn run_facts(page: &mut Page, run: &Run) {
    for (machine, number) in run.machines.iter().zip(1..) {
        page.line(Tone::Strong, format!("machine {number}"));
        facts(page, machine.facts.iter());
        for (label, toolchain) in &machine.toolchains {
            page.line(Tone::Strong, label);
            facts(page, toolchain.facts.iter());
        }
    }
}

/// Facts, one to a line, cut to the window.
pub fn facts<'f>(page: &mut Page, facts: impl Iterator<Item = (FactKind, &'f str, &'f str)>) {
    let mut rows = Vec::new();
    for (kind, name, value) in facts {
        rows.push(vec![
            (Tone::Faint, kind.to_string()),
            (Tone::Plain, name.to_owned()),
            (Tone::Plain, truncate(value, page.width / 2)),
        ]);
    }
    page.table(2, &rows).end();
}
