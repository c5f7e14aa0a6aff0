//! The answers of `explain`.

use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use super::WithCases;
use crate::diagnose::CaseReport;
use crate::diagnose::explain::{Explanation, Status, Suspect};
use crate::report::page::{Page, Tone};

const MAX_CELLS: usize = 5;
const MAX_FACTS: usize = 12;
const MAX_VALUE_WIDTH: usize = 40;

fn explanations(cases: &[CaseReport]) -> Vec<&Explanation> {
    cases
        .iter()
        .filter_map(|case| case.explanation.as_ref())
        .collect()
}

pub fn document(cases: &[CaseReport]) -> impl Serialize {
    let document = json!({ "explanations": explanations(cases) });
    WithCases { document, cases }
}

pub fn draw(page: &mut Page, cases: &[CaseReport]) {
    for explanation in explanations(cases) {
        let status = explanation.status;
        let tone = match status {
            Status::Proven => Tone::Good,
            Status::NotReproduced | Status::Flaky => Tone::Caution,
            Status::SameHere | Status::Unknown => Tone::Faint,
        };
        page.wrapped(tone, 0, format!("{status}: {}", explanation.answer));

        // Beside real answers, the cells that need none are not worth listing.
        if status != Status::SameHere || cases.len() == 1 {
            for cell in explanation.cells.iter().take(MAX_CELLS) {
                page.line(Tone::Plain, format!("  {cell}"));
            }
            draw_rest(page, explanation.cells.len(), MAX_CELLS);
        }
        if let Some(command) = &explanation.command {
            page.add(Tone::Faint, "  reproduce it here: ");
            page.line(Tone::Plain, command);
        }
        if status == Status::NotReproduced {
            draw_ruled_out(page, explanation);
            draw_suspects(page, &explanation.suspects);
        }
        page.end();
    }
}

fn draw_ruled_out(page: &mut Page, explanation: &Explanation) {
    let ruled_out = &explanation.ruled_out;
    if ruled_out.is_empty() {
        return;
    }
    let mut names = ruled_out
        .iter()
        .take(MAX_FACTS)
        .map(|cause| &cause.name)
        .join(", ");
    if ruled_out.len() > MAX_FACTS {
        names += ", ...";
    }
    page.wrapped(Tone::Plain, 2, format!("ruled out: {names}"));
}

fn draw_suspects(page: &mut Page, suspects: &[Suspect]) {
    if suspects.is_empty() {
        let advice = "No recorded fact is left: look for a file that the probe reads, or repeat it \
                      there with --repeat.";
        page.wrapped(Tone::Plain, 2, advice);
        return;
    }

    page.line(Tone::Strong, "  suspects, likeliest first:");
    for Suspect { fact, reason } in suspects.iter().take(MAX_FACTS) {
        let there = short_value(fact.there.as_deref());
        let here = short_value(fact.here.as_deref());
        page.wrapped(
            Tone::Plain,
            4,
            format!("{} {}: {there} there, {here} here", fact.kind, fact.name),
        );
        page.wrapped(Tone::Faint, 6, reason);
    }
    draw_rest(page, suspects.len(), MAX_FACTS);
}

fn short_value(value: Option<&str>) -> String {
    console::truncate_str(value.unwrap_or("none"), MAX_VALUE_WIDTH, "...").into_owned()
}

fn draw_rest(page: &mut Page, total: usize, shown: usize) {
    if total > shown {
        page.line(
            Tone::Faint,
            format!("  and {} more; --json lists them", total - shown),
        );
    }
}
