//! The answers of `explain`.

use itertools::Itertools;

use crate::diagnose::explain::{Explanation, Status};
use crate::report::page::{Page, Tone};

const CELLS: usize = 5;
const FACTS: usize = 12;

pub fn explanations(page: &mut Page, explanations: &[Explanation]) {
    for explanation in explanations {
        let (tone, status) = match explanation.status {
            Status::Proven => (Tone::Good, "proven"),
            Status::NotReproduced => (Tone::Caution, "not-reproduced"),
            Status::Flaky => (Tone::Caution, "flaky"),
            Status::SameHere => (Tone::Faint, "same-here"),
        };
        page.wrapped(tone, 0, format!("{status}: {}", explanation.answer));
        let cells = if explanation.status == Status::SameHere && explanations.len() > 1 {
            &[]
        } else {
            &explanation.cells[..]
        };
        for cell in cells.iter().take(CELLS) {
            page.line(Tone::Plain, format!("  {cell}"));
        }
        more(page, cells.len(), CELLS);
        if let Some(command) = &explanation.command {
            page.add(Tone::Faint, "  reproduce it here: ")
                .line(Tone::Plain, command);
        }
        if explanation.status == Status::NotReproduced {
            unproven(page, explanation);
        }
        page.end();
    }
}

fn unproven(page: &mut Page, explanation: &Explanation) {
    if !explanation.ruled_out.is_empty() {
        let names = explanation
            .ruled_out
            .iter()
            .take(FACTS)
            .map(|cause| &cause.name)
            .join(", ");
        let rest = if explanation.ruled_out.len() > FACTS {
            ", ..."
        } else {
            ""
        };
        page.wrapped(Tone::Plain, 2, format!("ruled out: {names}{rest}"));
    }
    if explanation.suspects.is_empty() {
        page.wrapped(Tone::Plain, 2, "No recorded fact is left: look for a file that the probe reads, or repeat it there with --repeat.");
        return;
    }
    page.line(Tone::Strong, "  suspects, likeliest first:");
    for suspect in explanation.suspects.iter().take(FACTS) {
        let fact = &suspect.fact;
        let [there, here] = [&fact.there, &fact.here].map(|value| {
            console::truncate_str(value.as_deref().unwrap_or("none"), 40, "...").into_owned()
        });
        page.wrapped(
            Tone::Plain,
            4,
            format!("{} {}: {there} there, {here} here", fact.kind, fact.name),
        )
        .wrapped(Tone::Faint, 6, &suspect.reason);
    }
    more(page, explanation.suspects.len(), FACTS);
}

fn more(page: &mut Page, count: usize, shown: usize) {
    if count > shown {
        page.line(
            Tone::Faint,
            format!("  and {} more; --json lists them", count - shown),
        );
    }
}
