//! A run's failures, grouped by cause. Those that need attention come last, where the eye lands.

use std::cmp::Reverse;

use indexmap::map::Entry;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::{limit, understanding};
use crate::base::text::count;
use crate::compare::overview::Few;
use crate::model::{Attempt, Cell, Finding, Verdict};
use crate::record::{CellResult, RepeatCommand, Run};
use crate::report::page::{Page, Tone, printable};

/// The causes that are shown unless all are asked for: those that need attention, and the others.
const MAX_RED_CAUSES: usize = 30;
const MAX_CALM_CAUSES: usize = 10;
/// What is shown of one cause.
const MAX_PROBES: usize = 4;
const MAX_NAMES: usize = 8;
const MAX_KEY_LINES: usize = 6;

/// The findings that have the same verdict and signature.
#[derive(Clone)]
struct Cause<'r> {
    verdict: Verdict,
    /// The first cell stands for them all.
    first: &'r CellResult,
    result: &'r Attempt,
    finding: Option<&'r Finding>,
    cells: Vec<&'r Cell>,
    tests: IndexSet<&'r str>,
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
        for own in causes_in(recorded) {
            let signature = own.finding.map(|finding| &finding.signature);
            match causes.entry((own.verdict, signature)) {
                Entry::Occupied(entry) => Cause::absorb(entry.into_mut(), own),
                Entry::Vacant(entry) => {
                    entry.insert(own);
                }
            }
        }
    }
    causes
        .into_values()
        .sorted_by_key(|cause| Reverse(cause.verdict))
        .collect()
}

/// One for each of the cell's findings. If it is red for none of them, there is one for that too.
fn causes_in(recorded: &CellResult) -> Vec<Cause<'_>> {
    let (Some(result), Some(verdict)) = (recorded.result(), recorded.verdict()) else {
        return Vec::new();
    };
    let findings = recorded.findings();
    let whole_cell = Cause {
        verdict,
        first: recorded,
        result,
        finding: result.finding.as_deref(),
        cells: vec![&recorded.cell],
        tests: findings
            .iter()
            .filter_map(|own| own.finding.test.as_deref())
            .collect(),
    };
    if findings.len() <= 1 && result.fixed.is_empty() {
        let failed = result.finding.is_some() && verdict != Verdict::Skipped;
        if failed || verdict.is_red() {
            return vec![whole_cell];
        }
        return Vec::new();
    }

    let mut causes = Vec::new();
    for judged in findings
        .iter()
        .filter(|own| own.verdict != Verdict::Skipped)
    {
        causes.push(Cause {
            verdict: judged.verdict,
            result: judged.attempt,
            finding: Some(judged.finding),
            tests: IndexSet::from_iter(judged.finding.test.as_deref()),
            ..whole_cell.clone()
        });
    }
    if verdict == Verdict::Fixed {
        causes.push(Cause {
            finding: None,
            tests: result.fixed.iter().map(String::as_str).collect(),
            ..whole_cell
        });
    } else if verdict.is_red() && !causes.iter().any(|cause| cause.verdict.is_red()) {
        causes.push(whole_cell);
    }
    causes
}

impl<'r> Cause<'r> {
    fn absorb(&mut self, mut other: Self) {
        self.cells.append(&mut other.cells);
        self.tests.append(&mut other.tests);
    }

    fn draw(&self, page: &mut Page, run: &Run) {
        page.wrapped(Tone::of(Some(self.verdict)), 0, self.heading());
        self.draw_probes(page);
        self.draw_tests(page);
        if let Some(remark) = self.remark() {
            page.wrapped(Tone::Plain, 2, remark);
        }
        if let Some(step) = &self.result.step {
            page.line(Tone::Plain, format!("  at step {step}"));
        }
        if let Some(finding) = self.finding {
            self.draw_key_lines(page, run, finding);
            understanding(page, 2, finding);
        }

        let repeat = RepeatCommand::of(run, self.first);
        page.add(Tone::Faint, "  repeat: ");
        page.line(Tone::Plain, repeat.to_string()).end();
    }

    fn heading(&self) -> String {
        let verdict = self.verdict;
        let outcome = self.result.outcome;
        if verdict == Verdict::Fixed {
            format!("fixed: a known failure is gone, and the outcome is {outcome}")
        } else if let Some(finding) = self.finding {
            format!("{verdict} {}: {}", finding.outcome, finding.summary)
        } else if let Some(summary) = &self.result.pass_summary {
            format!("{verdict} pass: {summary}")
        } else {
            format!("{verdict} pass")
        }
    }

    fn remark(&self) -> Option<String> {
        let cell = &self.first.cell;
        match self.verdict {
            Verdict::Flaky => Some(self.rate()),
            Verdict::Unexpected if self.result.findings_dropped => {
                Some("some of its findings may be lost, so it cannot be known".to_owned())
            }
            Verdict::Fixed => Some("drop its `known` entry, or run again with --bless".to_owned()),
            Verdict::Unexpected if cell.probe.config.expect.is_some() => {
                Some(format!("it expects {}", cell.describe_expectation()))
            }
            _ => None,
        }
    }

    fn rate(&self) -> String {
        let mut outcome = self.result.outcome;
        let (mut alike, attempts) = self.first.rate();
        if let Some(finding) = self.finding
            && self.result.part_of(finding).is_some()
        {
            outcome = finding.outcome;
            alike = self
                .first
                .counted()
                .filter(|own| own.shows(finding))
                .count();
        }
        format!("{outcome} in {alike} of {attempts} attempts")
    }

    fn draw_tests(&self, page: &mut Page) {
        let label = match self.verdict {
            Verdict::Fixed if self.finding.is_none() => "gone:",
            _ => "in",
        };
        for test in self.tests.iter().take(MAX_NAMES) {
            page.wrapped(Tone::Plain, 2, format!("{label} {test}"));
        }
        if self.tests.len() > MAX_NAMES {
            let more = count(self.tests.len() - MAX_NAMES, "more test");
            page.line(Tone::Plain, format!("  and {more}"));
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
