//! Two or more runs side by side.

use itertools::Itertools;

use crate::base::quote;
use crate::base::text::count;
use crate::compare::diff::{CellChange, ChangeKind, FactDifference};
use crate::model::FactKind;
use crate::record::{CellResult, Run};
use crate::report::page::{Page, Tone};

/// Changes of one kind, and facts, that are shown unless all are asked for.
const CHANGES: usize = 20;
const FACTS: usize = 25;

pub fn diff(
    page: &mut Page,
    runs: &[&Run],
    changes: &[CellChange],
    facts: &[FactDifference],
    sources: &[&str],
    all: bool,
) {
    let describe = |(index, run): (usize, &&Run)| {
        let host = run
            .machines
            .iter()
            .filter_map(|machine| machine.facts.get(FactKind::Host, "host name"))
            .unique()
            .join(", ");
        let unfinished = (run.unfinished() > 0).then_some("incomplete");
        let state: String = unfinished
            .into_iter()
            .chain(run.damage.iter().map(String::as_str))
            .flat_map(|said| [", ", said])
            .collect();
        vec![
            (Tone::Strong, letter(index)),
            (Tone::Plain, run.name.clone()),
            (
                Tone::Faint,
                format!("{host}, {}{state}", run.header.started),
            ),
        ]
    };
    page.table(0, &runs.iter().enumerate().map(describe).collect_vec())
        .end();
    for (kind, group) in &changes.iter().chunk_by(|change| change.kind) {
        section(
            page,
            kind,
            &group.collect_vec(),
            if all { usize::MAX } else { CHANGES },
        );
    }
    if changes.is_empty() {
        page.line(Tone::Good, "No cell changed.").end();
    }
    if !sources.is_empty() {
        let named = sources.iter().take(CHANGES).join(", ");
        page.wrapped(
            Tone::Caution,
            0,
            format!(
                "The source of {} differs: {named}",
                count(sources.len(), "probe")
            ),
        )
        .end();
    }

    let (separating, others): (Vec<_>, Vec<_>) = facts
        .iter()
        .filter(|fact| all || !fact.noise)
        .partition(|fact| fact.separates);
    let shown = if all {
        others.len()
    } else {
        others.len().min(FACTS)
    };
    fact_table(
        page,
        "Facts that separate the failing runs from the others",
        &separating,
        all,
    );
    fact_table(
        page,
        "Facts that differ, likeliest cause first",
        &others[..shown],
        all,
    );
    let (unlikely, noise) = (
        others.len() - shown,
        facts.len() - separating.len() - others.len(),
    );
    if unlikely + noise > 0 {
        let folded = format!(
            "{} folded away as noise or unlikely; --all shows them",
            count(unlikely + noise, "more fact")
        );
        page.wrapped(Tone::Faint, 0, folded);
    } else if facts.is_empty() {
        page.line(Tone::Plain, "No fact differs.");
    }
    if let (Some(last), true) = (
        runs.last(),
        changes.iter().any(|change| change.kind < ChangeKind::Added),
    ) {
        page.line(
            Tone::Faint,
            format!(
                "To prove a cause, on the other machine: crossprobe explain {}",
                quote(&last.name)
            ),
        );
    }
}

fn letter(index: usize) -> String {
    u8::try_from(index)
        .ok()
        .filter(|index| *index < 26)
        .map_or(format!("#{}", index + 1), |index| {
            char::from(b'A' + index).into()
        })
}

fn section(page: &mut Page, kind: ChangeKind, changes: &[&CellChange], limit: usize) {
    let (tone, title) = match kind {
        ChangeKind::Regression => (Tone::Bad, "Regressions"),
        ChangeKind::Fix => (Tone::Good, "Fixes"),
        ChangeKind::Changed => (Tone::Caution, "Failures that changed"),
        ChangeKind::Signature => (Tone::Caution, "Changed signatures"),
        ChangeKind::Added => (Tone::Strong, "Not in A"),
        ChangeKind::Removed => (Tone::Strong, "Missing from a later run"),
    };
    page.line(tone, format!("{title} ({})", changes.len()));
    for change in changes.iter().take(limit) {
        page.add(Tone::Plain, format!("  {}", change.id)).line(
            Tone::Caution,
            if change.source_differs {
                "  (its source differs)"
            } else {
                ""
            },
        );
        for (index, recorded) in change.cells.iter().enumerate() {
            let (Some(recorded), Some(result)) = (recorded, recorded.and_then(CellResult::result))
            else {
                continue;
            };
            let own = recorded
                .cell
                .id
                .split("::")
                .skip(1)
                .filter(|part| !change.id.split("::").any(|other| other == *part))
                .join(" ");
            let place = if own.is_empty() {
                own
            } else {
                format!(" on {own}")
            };
            let summary = result
                .finding
                .as_ref()
                .map(|finding| format!(": {}", finding.summary))
                .unwrap_or_default();
            let signature = result
                .signature()
                .filter(|_| kind == ChangeKind::Signature)
                .map(|signature| format!(" [{signature}]"));
            page.wrapped(
                Tone::Faint,
                4,
                format!(
                    "{} {}{place}{summary}{}",
                    letter(index),
                    result.outcome,
                    signature.unwrap_or_default()
                ),
            );
        }
    }
    if changes.len() > limit {
        page.line(
            Tone::Faint,
            format!("  and {} more; --all shows them", changes.len() - limit),
        );
    }
    page.end();
}

fn fact_table(page: &mut Page, title: &str, facts: &[&FactDifference], whole: bool) {
    let Some(first) = facts.first() else { return };
    let names = facts.iter().map(|fact| fact.name.len()).max().unwrap_or(0);
    let room = if whole {
        usize::MAX
    } else {
        (page.width.saturating_sub(names + 15) / first.values.len())
            .saturating_sub(2)
            .max(12)
    };
    let heading = ["", ""]
        .map(str::to_owned)
        .into_iter()
        .chain((0..first.values.len()).map(letter))
        .map(|text| (Tone::Strong, text));
    let row = |fact: &&FactDifference| {
        let absent = if fact.kind == FactKind::Env {
            "(unset)"
        } else {
            "(none)"
        };
        let values = distinguishing(fact).into_iter().map(|value| match value {
            Some(value) => (
                Tone::Plain,
                console::truncate_str(&value, room, "...").into_owned(),
            ),
            None => (Tone::Faint, absent.to_owned()),
        });
        [
            (Tone::Faint, fact.kind.to_string()),
            (Tone::Plain, fact.name.clone()),
        ]
        .into_iter()
        .chain(values)
        .collect()
    };
    page.line(Tone::Strong, title)
        .table(
            2,
            &std::iter::once(heading.collect())
                .chain(facts.iter().map(row))
                .collect_vec(),
        )
        .end();
}

/// The values or, for long lists such as `PATH` and a processor's features, the items that not all of them have.
fn distinguishing(fact: &FactDifference) -> Vec<Option<String>> {
    let separator = if fact.name.ends_with("PATH") {
        ":"
    } else {
        " "
    };
    let lists = fact
        .values
        .iter()
        .map(|value| {
            value
                .as_ref()
                .map(|value| value.split(separator).collect_vec())
        })
        .collect_vec();
    let is_common = |item: &&str| {
        lists
            .iter()
            .all(|list| list.as_ref().is_some_and(|list| list.contains(item)))
    };
    let own = |list: &Vec<&str>| list.iter().filter(|item| !is_common(item)).join(separator);
    let is_long = lists
        .iter()
        .all(|list| list.as_ref().is_some_and(|list| list.len() > 4))
        && fact.values.iter().flatten().any(|value| value.len() > 60);
    if !is_long || lists.iter().flatten().all(|list| own(list).is_empty()) {
        return fact.values.clone();
    }
    lists
        .iter()
        .map(|list| {
            list.as_ref().map(|list| {
                format!("also: {}", own(list))
                    .trim_end_matches("also: ")
                    .to_owned()
            })
        })
        .collect()
}
