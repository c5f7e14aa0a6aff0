//! A run in the JSON that Buildkite's Test Engine imports.

use serde_json::{Map, Value, json};

use crate::base::text::plain;
use crate::model::Verdict;
use crate::record::{CellResult, Run};
use crate::report::test_case;

const EXPANDED_BYTES: usize = 4 << 10;
const REASON_BYTES: usize = 1000;
const TAG_BYTES: usize = 127;

/// One result per cell.
pub fn results(run: &Run) -> Vec<Value> {
    run.cells.iter().map(|result| entry(run, result)).collect()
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
        "tags": tags(result),
    });

    if result.verdict().is_some_and(Verdict::is_red) {
        let headline = test_case::headline(result);
        let explanation = test_case::explanation(run, result, EXPANDED_BYTES);
        entry["failure_reason"] = test_case::clip(&headline, REASON_BYTES).into();
        entry["failure_expanded"] = json!([{
            "expanded": explanation.lines().collect::<Vec<_>>(),
            "backtrace": backtrace(result),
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

fn tags(result: &CellResult) -> Map<String, Value> {
    let cell = &result.cell;
    let values = [
        ("toolchain", Some(cell.column())),
        ("tool", Some(cell.tool.to_string())),
        ("target", cell.target.as_ref().map(ToString::to_string)),
        ("variant", cell.variant_name().cloned()),
        ("outcome", result.outcome().map(|own| own.to_string())),
        ("verdict", result.verdict().map(|own| own.to_string())),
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

fn backtrace(result: &CellResult) -> Vec<String> {
    let Some(finding) = result.result().and_then(|attempt| attempt.finding.as_ref()) else {
        return Vec::new();
    };
    let frames = finding.frames.iter();
    frames.map(|frame| plain(frame).into_owned()).collect()
}
