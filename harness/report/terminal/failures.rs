//! A run's failures, grouped by cause, those that need attention last, where the eye lands.

use indexmap::IndexMap;
use itertools::Itertools;

use super::understanding;
use crate::base::text::count;
use crate::model::{Outcome, Verdict};
use crate::record::RepeatCommand;
use crate::record::{CellResult, Run};
use crate::report::page::{Page, Tone};

/// Causes that are shown unless all are asked for: those that need attention, and the others.
const RED: usize = 30;
const CALM: usize = 10;
const PROBES: usize = 4;
const KEY_LINES: usize = 6;

pub fn list(page: &mut Page, run: &Run, all: bool) {
    let mut causes: IndexMap<_, Vec<&CellResult>> = IndexMap::new();
    for recorded in &run.cells {
        if let (Some(result), Some(verdict)) = (recorded.result(), recorded.verdict())
            && (verdict.is_red() || result.finding.is_some() && verdict != Verdict::Skipped)
        {
            causes
                .entry((verdict, result.signature()))
                .or_default()
                .push(recorded);
        }
    }
    causes.sort_by_key(|(verdict, _), _| std::cmp::Reverse(*verdict));
    let (red, calm): (Vec<_>, Vec<_>) = causes
        .into_iter()
        .partition(|((verdict, _), _)| verdict.is_red());
    if all || calm.len() <= CALM && red.is_empty() {
        calm.iter()
            .for_each(|((verdict, _), cells)| cause(page, run, *verdict, cells));
    } else if !calm.is_empty() {
        page.wrapped(
            Tone::Faint,
            0,
            format!(
                "{} of known or expected failures; `show --all` has them",
                count(calm.len(), "cause")
            ),
        )
        .end();
    }
    let hidden = if all {
        0
    } else {
        red.len().saturating_sub(RED)
    };
    red[hidden..]
        .iter()
        .for_each(|((verdict, _), cells)| cause(page, run, *verdict, cells));
    if hidden > 0 {
        page.wrapped(
            Tone::Bad,
            0,
            format!("and {}; `show --all` has them", count(hidden, "more cause")),
        )
        .end();
    }
}

fn cause(page: &mut Page, run: &Run, verdict: Verdict, cells: &[&CellResult]) {
    let Some((first, result)) = cells
        .first()
        .and_then(|first| Some((first, first.result()?)))
    else {
        return;
    };
    let heading = match (verdict, result.outcome) {
        (Verdict::Fixed, outcome) => {
            format!("fixed: a known failure is gone, and the outcome is {outcome}")
        }
        (_, Outcome::Pass) => format!("{verdict} pass"),
        (_, outcome) => format!("{verdict} {outcome}: {}", result.summary()),
    };
    page.wrapped(Tone::of(Some(verdict)), 0, heading);
    let mut probes: IndexMap<_, Vec<_>> = IndexMap::new();
    cells.iter().for_each(|recorded| {
        probes
            .entry(&recorded.cell.probe.name)
            .or_default()
            .push(&recorded.cell)
    });
    for (probe, cells) in probes.iter().take(PROBES) {
        let columns = cells
            .iter()
            .map(|cell| cell.column())
            .unique()
            .collect_vec();
        let more = if columns.len() > 8 {
            format!(" and {} more", columns.len() - 8)
        } else {
            String::new()
        };
        let targets = cells
            .iter()
            .filter_map(|cell| cell.target.as_ref())
            .unique()
            .map(ToString::to_string);
        let rest = targets
            .chain(
                cells
                    .iter()
                    .filter_map(|cell| cell.variant_name().cloned())
                    .unique()
                    .take(8),
            )
            .join(", ");
        let rest = if rest.is_empty() {
            rest
        } else {
            format!(" ({rest})")
        };
        page.wrapped(
            Tone::Plain,
            2,
            format!(
                "{probe} on {}{more}{rest}",
                columns.iter().take(8).join(", ")
            ),
        );
    }
    if probes.len() > PROBES {
        page.line(
            Tone::Plain,
            format!("  and {}", count(probes.len() - PROBES, "more probe")),
        );
    }
    match (verdict, first.rate()) {
        (Verdict::Flaky, (alike, attempts)) => page.wrapped(
            Tone::Plain,
            2,
            format!("{} in {alike} of {attempts} attempts", result.outcome),
        ),
        (Verdict::Fixed, _) => page.wrapped(
            Tone::Plain,
            2,
            "drop its `known` entry, or run again with --bless",
        ),
        (Verdict::Unexpected, _) if first.cell.probe.config.expect.is_some() => page.wrapped(
            Tone::Plain,
            2,
            format!("it expects {}", first.cell.describe_expectation()),
        ),
        _ => page,
    };
    if let Some(step) = &result.step {
        page.line(Tone::Plain, format!("  at step {step}"));
    }
    if let Some(finding) = &result.finding {
        let output = run
            .output(result)
            .unwrap_or_else(|error| format!("{error:#}"));
        let is_key = |(index, _): &(usize, &str)| finding.key_lines.contains(&(index + 1));
        for (_, line) in output.lines().enumerate().filter(is_key).take(KEY_LINES) {
            page.quoted(
                2,
                &line.replace(&format!("{}/", first.cell.probe.folder().display()), ""),
            );
        }
        understanding(page, 2, finding);
    }
    page.add(Tone::Faint, "  repeat: ")
        .line(
            Tone::Plain,
            RepeatCommand::of(&run.header, &first.cell).to_string(),
        )
        .end();
}
