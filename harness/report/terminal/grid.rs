//! Probes against versions: one table per family, as many columns as the window holds.

use std::collections::HashMap;

use console::measure_text_width;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use crate::base::text::{self, count};
use crate::model::{Outcome, Verdict};
use crate::record::{CellResult, Run};
use crate::report::page::{Page, Tone};

/// Rows of one table that are shown unless all are asked for.
const ROWS: usize = 50;
const GAP: usize = 2;

fn abbreviation(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Pass => "pass",
        Outcome::Rejected => "rej",
        Outcome::VerifierAbort => "VERIF",
        Outcome::FatalError => "FATAL",
        Outcome::Crash => "CRASH",
        Outcome::Timeout => "TIME",
        Outcome::OutOfMemory => "OOM",
        Outcome::DeviceFault => "FAULT",
        Outcome::WrongResult => "WRONG",
        Outcome::Unsupported => "n/a",
        Outcome::Broken => "BROKE",
    }
}

fn mark(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Unexpected => "!",
        Verdict::Flaky => "~",
        Verdict::Fixed => "+",
        Verdict::Known => "*",
        Verdict::Expected | Verdict::Skipped => "",
    }
}

fn entry(recorded: &CellResult, short: bool) -> String {
    let (Some(outcome), Some(verdict)) = (recorded.outcome(), recorded.verdict()) else {
        return "?".to_owned();
    };
    let rate = match recorded.rate() {
        (alike, attempts @ 2..) => format!(" {alike}/{attempts}"),
        _ => String::new(),
    };
    format!(
        "{}{}{rate}",
        if short {
            abbreviation(outcome)
        } else {
            outcome.name()
        },
        mark(verdict)
    )
}

/// The legend's entries for what the tables used.
type Legend = IndexSet<String>;

/// A row's cells, by column.
type GridRow<'r> = HashMap<usize, &'r CellResult>;

pub fn draw(page: &mut Page, run: &Run, all: bool) {
    let mut families: IndexMap<&str, Vec<&CellResult>> = IndexMap::new();
    run.cells.iter().for_each(|recorded| {
        families
            .entry(&recorded.cell.toolchain.family)
            .or_default()
            .push(recorded)
    });
    let mut legend = Legend::new();
    for (family, cells) in families {
        table(page, family, &cells, all, &mut legend);
    }
    if !legend.is_empty() {
        page.wrapped(Tone::Faint, 0, legend.iter().sorted().join("; "))
            .end();
    }
}

fn table(page: &mut Page, family: &str, cells: &[&CellResult], all: bool, legend: &mut Legend) {
    let by_version = cells
        .iter()
        .unique_by(|recorded| (&recorded.cell.toolchain, &recorded.cell.companions))
        .sorted_by_key(|recorded| &recorded.cell.toolchain.version);
    let columns: IndexMap<_, _> = by_version
        .map(|recorded| {
            (
                (&recorded.cell.toolchain, &recorded.cell.companions),
                recorded.cell.column(),
            )
        })
        .collect();
    let headings = columns
        .values()
        .map(|column| {
            column
                .strip_prefix(&format!("{family}@"))
                .unwrap_or(if column == family { "" } else { column })
        })
        .collect_vec();
    // An axis with one value goes into the title, not into every row.
    let one_tool = cells
        .iter()
        .map(|recorded| &*recorded.cell.tool)
        .all_equal_value()
        .ok();
    let one_target = cells
        .iter()
        .map(|recorded| &recorded.cell.target)
        .all_equal_value()
        .ok();
    let title = [
        Some(family),
        one_tool.filter(|tool| *tool != family),
        one_target.and_then(|target| Some(target.as_ref()?.name())),
    ]
    .into_iter()
    .flatten()
    .join(" ");

    let mut rows: IndexMap<_, GridRow> = IndexMap::new();
    for recorded in cells {
        let cell = &recorded.cell;
        let target = cell
            .target
            .as_ref()
            .filter(|_| one_target.is_none())
            .map(|target| target.name());
        let name = [
            Some(cell.probe.name.as_str()),
            Some(&*cell.tool).filter(|_| one_tool.is_none()),
            target,
            cell.variant_name().map(String::as_str),
        ];
        rows.entry(name).or_default().insert(
            columns
                .get_index_of(&(&cell.toolchain, &cell.companions))
                .unwrap_or(0),
            recorded,
        );
    }
    let total = rows.len();
    if !all && total > ROWS {
        let urgency = |row: &GridRow| {
            row.values()
                .map(|recorded| recorded.verdict().unwrap_or(Verdict::Expected))
                .min()
        };
        rows.retain(|_, row| urgency(row) < Some(Verdict::Expected));
        rows.sort_by_cached_key(|_, row| urgency(row));
        rows.truncate(ROWS);
    }
    let shared = shared_folder(rows.keys().filter_map(|name| name[0]));
    let rows = rows
        .iter()
        .map(|(name, row)| {
            (
                text::plain(&name.iter().flatten().join(" ")[shared..]).into_owned(),
                row,
            )
        })
        .collect_vec();

    let widths = |short| {
        let widest = |column| {
            rows.iter()
                .filter_map(|(_, row)| Some(entry(row.get(&column)?, short).len()))
                .max()
                .unwrap_or(0)
        };
        headings
            .iter()
            .enumerate()
            .map(|(column, heading)| {
                widest(column)
                    .max(measure_text_width(heading))
                    .min(page.width / 2)
                    + GAP
            })
            .collect_vec()
    };
    let names = rows
        .iter()
        .map(|(name, _)| name)
        .chain([&title])
        .map(|name| measure_text_width(name))
        .max()
        .unwrap_or(0);
    let short = names + widths(false).iter().sum::<usize>() > page.width;
    let widths = widths(short);
    let names = names.min(
        page.width
            .saturating_sub(widths.iter().sum())
            .max(page.width * 2 / 5),
    );

    let mut start = 0;
    while start < headings.len() && !rows.is_empty() {
        let fits = |end: &usize| names + widths[start..*end].iter().sum::<usize>() <= page.width;
        let end = (start + 2..=headings.len())
            .take_while(fits)
            .last()
            .unwrap_or(start + 1);
        let heading = (start..end).map(|column| {
            (
                Tone::Strong,
                keep_end(headings[column], widths[column] - GAP),
            )
        });
        let mut lines = vec![
            std::iter::once((Tone::Strong, keep_end(&title, names)))
                .chain(heading)
                .collect_vec(),
        ];
        for (name, row) in rows
            .iter()
            .filter(|(_, row)| (start..end).any(|column| row.contains_key(&column)))
        {
            let cell = |column| {
                row.get(&column)
                    .map_or((Tone::Plain, String::new()), |recorded| {
                        (Tone::of(recorded.verdict()), entry(recorded, short))
                    })
            };
            lines.push(
                std::iter::once((Tone::Plain, keep_end(name, names)))
                    .chain((start..end).map(cell))
                    .collect(),
            );
        }
        page.table(0, &lines).end();
        start = end;
    }
    if rows.len() < total {
        page.wrapped(
            Tone::Faint,
            0,
            format!(
                "{title}: {} not shown; `show --all` has them",
                count(total - rows.len(), "row")
            ),
        )
        .end();
    }
    for recorded in rows.iter().flat_map(|(_, row)| row.values()) {
        let outcome = recorded
            .outcome()
            .filter(|outcome| short && *outcome != Outcome::Pass);
        legend.extend(outcome.map(|outcome| format!("{} {outcome}", abbreviation(outcome))));
        legend.extend(match recorded.verdict() {
            None => Some("? not run".to_owned()),
            Some(verdict) => {
                (!mark(verdict).is_empty()).then(|| format!("{} {verdict}", mark(verdict)))
            }
        });
    }
}

/// The length of the folder that several different names all start with.
fn shared_folder<'n>(names: impl Iterator<Item = &'n str>) -> usize {
    let names = names.unique().collect_vec();
    let Some(first) = names.first().filter(|_| names.len() > 1) else {
        return 0;
    };
    let ends = first.match_indices('/').map(|(at, _)| at + 1);
    ends.filter(|end| names.iter().all(|name| name.starts_with(&first[..*end])))
        .max()
        .unwrap_or(0)
}

/// Cuts a name at its start: its end tells it from its neighbours.
fn keep_end(name: &str, width: usize) -> String {
    if measure_text_width(name) <= width {
        return name.to_owned();
    }
    let start = name
        .char_indices()
        .map(|(at, _)| at)
        .find(|at| measure_text_width(&name[*at..]) + 2 <= width);
    format!("..{}", &name[start.unwrap_or(name.len())..])
}
