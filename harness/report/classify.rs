//! What `classify` prints about a log.

use itertools::Itertools;
use serde_json::{Value, json};

use super::page::{Page, Tone};
use super::terminal;
use crate::base::text::count;
use crate::classify::log::{Group, Reading};

const FAILURES_SHOWN: usize = 30;
const LINE_NUMBERS_SHOWN: usize = 10;
const INDENT: usize = 2;

/// The document for `--json`.
pub fn document(reading: &Reading) -> Value {
    let gravest = reading.gravest.as_ref();
    json!({
        "outcome": reading.outcome,
        "signature": gravest.map(|finding| &finding.signature),
        "summary": gravest.map(|finding| &finding.summary),
        "weak": gravest.is_some_and(|finding| finding.weak),
        "findings": reading.groups,
        "omitted": reading.omitted,
    })
}

/// Draws the failures, gravest first, and then the outcome.
pub fn draw(page: &mut Page, reading: &Reading) {
    let gravest_first = reading.groups.iter().sorted_by_key(|group| {
        let is_gravest = Some(&group.finding) == reading.gravest.as_ref();
        (!is_gravest, group.finding.outcome.precedence())
    });
    for group in gravest_first.take(FAILURES_SHOWN) {
        draw_failure(page, group);
    }

    let hidden = reading.groups.len().saturating_sub(FAILURES_SHOWN) + reading.omitted;
    if hidden > 0 {
        let others = count(hidden, "other failure");
        page.line(Tone::Faint, format!("and {others}; --json lists more"));
    }

    let conclusion = match reading.outcome {
        Some(outcome) => format!("outcome: {outcome}"),
        None => "no failure that crossprobe knows; --exit or --signal would settle it".to_owned(),
    };
    page.line(Tone::Strong, conclusion);
}

fn draw_failure(page: &mut Page, group: &Group) {
    let finding = &group.finding;
    let tone = if finding.outcome.is_clean() {
        Tone::Caution
    } else {
        Tone::Bad
    };
    page.wrapped(tone, 0, format!("{}: {}", finding.outcome, finding.summary));

    if !group.lines.is_empty() {
        let numbers = group.lines.iter().take(LINE_NUMBERS_SHOWN).join(", ");
        let mut places = format!("at line {numbers}");
        if group.count > LINE_NUMBERS_SHOWN {
            places += &format!(" ({} times in all)", group.count);
        }
        page.wrapped(Tone::Plain, INDENT, places);
    }

    terminal::understanding(page, INDENT, finding);
    page.end();
}
