//! Runs, cells and findings, as the terminal shows them.

mod diff;
mod explain;
mod failures;
mod grid;
pub mod history;

use anyhow::Result;
use bytesize::ByteSize;
use itertools::Itertools;

use super::page::{Page, Tone};
use crate::base::quote;
use crate::base::text::{self, count};
use crate::model::{FactKind, Finding, Verdict, signal};
use crate::record::RepeatCommand;
use crate::record::{CellResult, Run};

pub use diff::diff;
pub use explain::explanations;

/// The grid, the failures by cause, and the totals. `all` lifts the limits that keep a large run readable.
pub fn run(page: &mut Page, run: &Run, all: bool) {
    grid::draw(page, run, all);
    failures::list(page, run, all);
    let own = run
        .cells
        .iter()
        .filter_map(|recorded| Some((recorded, recorded.result()?)));
    let own = own
        .flat_map(|(recorded, result)| {
            result
                .notes
                .iter()
                .map(|note| format!("{}: {note}", recorded.cell.probe.name))
        })
        .unique();
    let notes = run
        .notes()
        .into_iter()
        .chain(own.take(if all { usize::MAX } else { 20 }))
        .collect_vec();
    for note in &notes {
        page.wrapped(Tone::Caution, 0, format!("note: {note}"));
    }
    if !notes.is_empty() {
        page.end();
    }
    totals(page, run);
}

fn totals(page: &mut Page, run: &Run) {
    let verdicts = run.cells.iter().filter_map(CellResult::verdict).counts();
    let parts = verdicts
        .iter()
        .sorted()
        .map(|(verdict, number)| format!("{number} {verdict}"));
    let unfinished = Some(run.unfinished())
        .filter(|number| *number > 0)
        .map(|number| format!("{number} not run"));
    let reused = Some(
        run.cells
            .iter()
            .filter(|recorded| recorded.result().is_some_and(|result| result.reused))
            .count(),
    );
    let reused = reused
        .filter(|number| *number > 0)
        .map(|number| format!(" ({number} reused)"))
        .unwrap_or_default();
    let (tone, word) = match (run.is_complete(), run.is_green()) {
        (false, _) => (Tone::Bad, "INCOMPLETE"),
        (_, true) => (Tone::Good, "OK"),
        _ if verdicts.keys().all(|verdict| *verdict == Verdict::Skipped) => {
            (Tone::Bad, "NOTHING RAN")
        }
        _ => (Tone::Bad, "FAILED"),
    };
    page.wrapped(
        tone,
        0,
        format!(
            "{word}: {}{reused}: {}",
            count(run.cells.len(), "cell"),
            parts.chain(unfinished).join(", ")
        ),
    );
    if run.unfinished() > 0 && run.temporary.is_empty() {
        page.line(
            Tone::Plain,
            format!(
                "finish it: crossprobe run --resume --out {}",
                quote(&run.name)
            ),
        );
    } else {
        page.line(Tone::Faint, format!("run: {}", run.name));
    }
}

/// What is understood of a failure, beyond its summary.
pub fn understanding(page: &mut Page, indent: usize, finding: &Finding) {
    for detail in &finding.details {
        page.wrapped(Tone::Plain, indent, detail);
    }
    if let Some(stage) = &finding.stage {
        page.wrapped(Tone::Plain, indent, format!("stage: {stage}"));
    }
    if !finding.frames.is_empty() {
        page.wrapped(
            Tone::Plain,
            indent,
            format!("frames: {}", finding.frames.iter().take(3).join(" < ")),
        );
    }
    let weak = if finding.weak {
        " (weak: the output says too little to tell it from another)"
    } else {
        ""
    };
    page.wrapped(
        Tone::Faint,
        indent,
        format!("signature: {}{weak}", finding.signature),
    );
}

/// One cell with its whole output.
pub fn cell(page: &mut Page, run: &Run, recorded: &CellResult) -> Result<()> {
    let cell = &recorded.cell;
    page.line(Tone::Strong, &cell.id);
    if let Some(about) = &cell.probe.config.about {
        page.wrapped(Tone::Faint, 2, about);
    }
    let (Some(result), Some(verdict)) = (recorded.result(), recorded.verdict()) else {
        page.line(Tone::Bad, "  it did not finish");
        return Ok(());
    };
    page.add(
        Tone::of(Some(verdict)),
        format!("  {} ({verdict})", result.outcome),
    )
    .line(
        Tone::Plain,
        format!("; it expects {}", recorded.cell.describe_expectation()),
    );
    if let Some(finding) = &result.finding {
        page.wrapped(Tone::Plain, 2, &finding.summary);
        understanding(page, 2, finding);
    }
    let status = result
        .signal
        .map(signal::name)
        .or(result.exit.map(|code| format!("exit {code}")));
    let step = result.step.as_ref().map(|step| format!("at step {step}"));
    let (alike, attempts) = recorded.rate();
    let rate = (attempts > 1).then(|| format!("{alike} of {attempts} attempts"));
    let cost = format!(
        "{:.2} s, {:.2} s of CPU, {} at peak",
        result.seconds,
        result.cpu_seconds,
        ByteSize(result.peak_memory)
    );
    page.wrapped(
        Tone::Plain,
        2,
        status
            .into_iter()
            .chain(step)
            .chain(rate)
            .chain([cost])
            .join(", "),
    );
    for note in &result.notes {
        page.wrapped(Tone::Caution, 2, format!("note: {note}"));
    }
    page.end();
    let output = run.output(result)?;
    for (index, line) in text::plain(&output).lines().enumerate() {
        let is_key = result
            .finding
            .as_ref()
            .is_some_and(|finding| finding.key_lines.contains(&(index + 1)));
        page.add(Tone::Faint, if is_key { "> | " } else { "  | " })
            .line(if is_key { Tone::Strong } else { Tone::Plain }, line);
    }
    if !output.is_empty() {
        page.end();
    }
    page.line(Tone::Strong, "repeat it:").line(
        Tone::Plain,
        format!("  {}", RepeatCommand::of(&run.header, cell).to_string()),
    );
    if !result.command.is_empty() {
        page.line(Tone::Strong, "or by hand, in an empty folder:")
            .line(Tone::Plain, format!("  {}", result.command));
    }
    Ok(())
}

/// Facts, one to a line, cut to the window.
pub fn facts<'f>(page: &mut Page, facts: impl Iterator<Item = (FactKind, &'f str, &'f str)>) {
    let room = page.width / 2;
    let row = |(kind, name, value): (_, &str, &str)| {
        vec![
            (Tone::Faint, format!("{kind}")),
            (Tone::Plain, name.to_owned()),
            (
                Tone::Plain,
                console::truncate_str(value, room, "...").into_owned(),
            ),
        ]
    };
    page.table(2, &facts.map(row).collect_vec()).end();
}
