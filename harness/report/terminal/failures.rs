//! A run's failures, grouped by cause. Those that need attention come last, where the eye lands.

use std::cmp::Reverse;

use indexmap::IndexMap;
use itertools::Itertools;

use super::{limit, understanding};
use crate::base::text::count;
use crate::compare::overview::Few;
use crate::model::{Attempt, Cell, Finding, Outcome, Verdict};
use crate::record::{CellResult, RepeatCommand, Run};
use crate::report::page::{Page, Tone, printable};

/// The causes that are shown unless all are asked for: those that need attention, and the others.
const MAX_RED_CAUSES: usize = 30;
const MAX_CALM_CAUSES: usize = 10;
/// What is shown of one cause.
const MAX_PROBES: usize = 4;
const MAX_NAMES: usize = 8;
const MAX_KEY_LINES: usize = 6;

/// The cells that have the same verdict and signature.
struct Cause<'r> {
    verdict: Verdict,
    /// The first cell stands for them all.
    first: &'r CellResult,
    result: &'r Attempt,
    cells: Vec<&'r Cell>,
}

pub fn list(page: &mut Page, run: &Run, all: bool) {
    let (red, calm): (Vec<_>, Vec<_>) = causes(run)
        .into_iter()
        .partition(|cause| cause.verdict.is_red());

    if all || (red.is_empty() && calm.len() <= MAX_CALM_CAUSES) {
        for cause in &calm {
            cause.draw(page, run);
        }
    } else if !calm.is_empty() {
        let causes = count(calm.len(), "cause");
        let line = format!("{causes} of known or expected failures; `show --all` has them");
        page.wrapped(Tone::Faint, 0, line).end();
    }

    let hidden = red.len().saturating_sub(limit(all, MAX_RED_CAUSES));
    for cause in &red[hidden..] {
        cause.draw(page, run);
    }
    if hidden > 0 {
        let line = format!("and {}; `show --all` has them", count(hidden, "more cause"));
        page.wrapped(Tone::Bad, 0, line).end();
    }
}

/// The run's causes, the gravest last.
fn causes(run: &Run) -> Vec<Cause<'_>> {
    let mut causes = IndexMap::new();
    for recorded in &run.cells {
        let (Some(result), Some(verdict)) = (recorded.result(), recorded.verdict()) else {
            continue;
        };
        let failed = result.finding.is_some() && verdict != Verdict::Skipped;
        if failed || verdict.is_red() {
            let new = Cause {
                verdict,
                first: recorded,
                result,
                cells: Vec::new(),
            };
            let cause = causes.entry((verdict, result.signature())).or_insert(new);
            cause.cells.push(&recorded.cell);
        }
    }
    causes
        .into_values()
        .sorted_by_key(|cause| Reverse(cause.verdict))
        .collect()
}

impl Cause<'_> {
    fn draw(&self, page: &mut Page, run: &Run) {
        page.wrapped(Tone::of(Some(self.verdict)), 0, self.heading());
        self.draw_probes(page);
        if let Some(remark) = self.remark() {
            page.wrapped(Tone::Plain, 2, remark);
        }
        if let Some(step) = &self.result.step {
            page.line(Tone::Plain, format!("  at step {step}"));
        }
        if let Some(finding) = &self.result.finding {
            self.draw_key_lines(page, run, finding);
            understanding(page, 2, finding);
        }

        let repeat = RepeatCommand::of(&run.header, &self.first.cell);
        page.add(Tone::Faint, "  repeat: ");
        page.line(Tone::Plain, repeat.to_string()).end();
    }

    fn heading(&self) -> String {
        let verdict = self.verdict;
        let outcome = self.result.outcome;
        if verdict == Verdict::Fixed {
            format!("fixed: a known failure is gone, and the outcome is {outcome}")
        } else if outcome == Outcome::Pass && self.result.summary().is_empty() {
            format!("{verdict} pass")
        } else {
            format!("{verdict} {outcome}: {}", self.result.summary())
        }
    }

    fn remark(&self) -> Option<String> {
        let cell = &self.first.cell;
        match self.verdict {
            Verdict::Flaky => {
                let outcome = self.result.outcome;
                let (alike, attempts) = self.first.rate();
                Some(format!("{outcome} in {alike} of {attempts} attempts"))
            }
            Verdict::Fixed => Some("drop its `known` entry, or run again with --bless".to_owned()),
            Verdict::Unexpected if cell.probe.config.expect.is_some() => {
                Some(format!("it expects {}", cell.describe_expectation()))
            }
            _ => None,
        }
    }

    fn draw_probes(&self, page: &mut Page) {
        let mut probes: IndexMap<_, Vec<&Cell>> = IndexMap::new();
        for cell in &self.cells {
            probes.entry(&cell.probe.name).or_default().push(cell);
        }

        for (probe, cells) in probes.iter().take(MAX_PROBES) {
            page.wrapped(Tone::Plain, 2, format!("{probe} on {}", places(cells)));
        }
        if probes.len() > MAX_PROBES {
            let more = count(probes.len() - MAX_PROBES, "more probe");
            page.line(Tone::Plain, format!("  and {more}"));
        }
    }

    fn draw_key_lines(&self, page: &mut Page, run: &Run, finding: &Finding) {
        let output = run
            .output(self.result)
            .unwrap_or_else(|error| format!("{error:#}"));
        let folder = format!("{}/", self.first.cell.probe.folder().display());

        let numbered = output.lines().zip(1..);
        let key_lines = numbered.filter(|(_, number)| finding.key_lines.contains(number));
        for (line, _) in key_lines.take(MAX_KEY_LINES) {
            page.quoted(2, &printable(line).replace(&folder, ""));
        }
    }
}

/// The cells' toolchains, and in brackets their targets and variants.
fn places(cells: &[&Cell]) -> String {
    let columns = cells.iter().map(|cell| cell.column()).unique();
    let toolchains = Few::first(MAX_NAMES, columns).join(str::to_owned);

    let targets = cells
        .iter()
        .filter_map(|cell| cell.target.as_ref())
        .unique();
    let variants = cells.iter().filter_map(|cell| cell.variant_name()).unique();
    let mut others = targets.map(ToString::to_string).collect_vec();
    others.extend(variants.take(MAX_NAMES).cloned());

    if others.is_empty() {
        toolchains
    } else {
        format!("{toolchains} ({})", others.join(", "))
    }
}
