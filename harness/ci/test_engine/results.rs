//! A run in the JSON that Buildkite's Test Engine imports.

use serde_json::{Map, Value, json};

use crate::base::text::plain;
use crate::model::{Cell, Finding, Outcome, Verdict};
use crate::record::{CellResult, Run};
use crate::report::test_case::{self, FailedTest};

const EXPANDED_BYTES: usize = 4 << 10;
const REASON_BYTES: usize = 1000;
const TAG_BYTES: usize = 127;

/// One result per cell, and one per test that failed in it.
pub fn results(run: &Run) -> Vec<Value> {
    let mut results = Vec::new();
    for result in &run.cells {
        results.push(entry(run, result));
        for test in FailedTest::all_of(result) {
            results.push(test_entry(result, &test));
        }
    }
    results
}

fn test_entry(result: &CellResult, test: &FailedTest) -> Value {
    let probe = &result.cell.probe;
    let verdict = test.judged.verdict;
    let outcome = test.judged.finding.outcome;

    let mut entry = json!({
        "scope": plain(&probe.name),
        "name": test.name,
        "file_name": plain(&probe.files[0].path),
        "result": status(Some(verdict)),
        "history": { "start_at": 0.0, "end_at": 0.0, "duration": 0.0 },
        "tags": tags(&result.cell, Some(outcome), Some(verdict)),
    });

    if verdict.is_red() {
        let explanation = test.explanation(EXPANDED_BYTES);
        entry["failure_reason"] = test_case::clip(&test.headline(), REASON_BYTES).into();
        entry["failure_expanded"] = json!([{
            "expanded": explanation.lines().collect::<Vec<_>>(),
            "backtrace": backtrace(test.judged.finding),
        }]);
    }
    entry
}

fn entry(run: &Run, result: &CellResult) -> Value {
    let probe = &result.cell.probe;
    let file = plain(&probe.files[0].path);
    let seconds = result.result().map_or(0.0, |attempt| attempt.seconds);

    let mut entry = json!({
        "scope": plain(&probe.name),
        "name": plain(test_case::name(result)),
        "file_name": file,
        "location": format!("{file}:1"),
        "result": status(result.verdict()),
        "history": { "start_at": 0.0, "end_at": seconds, "duration": seconds },
        "tags": tags(&result.cell, result.outcome(), result.verdict()),
    });

    if result.verdict().is_some_and(Verdict::is_red) {
        let leading = result.leading_finding();
        let headline = test_case::headline(result);
        let explanation = test_case::explanation(run, result, EXPANDED_BYTES);
        entry["failure_reason"] = test_case::clip(&headline, REASON_BYTES).into();
        entry["failure_expanded"] = json!([{
            "expanded": explanation.lines().collect::<Vec<_>>(),
            "backtrace": leading.map(|own| backtrace(own.finding)).unwrap_or_default(),
        }]);
    }
    entry
}

fn status(verdict: Option<Verdict>) -> &'static str {
    match verdict {
        None => "unknown",
        Some(Verdict::Skipped) => "skipped",
        Some(verdict) if verdict.is_red() => "failed",
        Some(_) => "passed",
    }
}

fn tags(cell: &Cell, outcome: Option<Outcome>, verdict: Option<Verdict>) -> Map<String, Value> {
    let values = [
        ("toolchain", Some(cell.column())),
        ("tool", Some(cell.tool.to_string())),
        ("target", cell.target.as_ref().map(ToString::to_string)),
        ("variant", cell.variant_name().cloned()),
        ("outcome", outcome.map(|own| own.to_string())),
        ("verdict", verdict.map(|own| own.to_string())),
    ];

    let mut tags = Map::new();
    for (name, value) in values {
        if let Some(value) = value
            && !value.trim().is_empty()
        {
            let value = test_case::clip(&plain(&value), TAG_BYTES);
            tags.insert(format!("crossprobe.{name}"), value.into());
        }
    }
    tags
}

fn backtrace(finding: &Finding) -> Vec<String> {
    let frames = finding.frames.iter();
    frames.map(|frame| plain(frame).into_owned()).collect()
}
