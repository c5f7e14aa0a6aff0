//! A run in the JSON that Buildkite's Test Engine imports.

use serde_json::{Value, json};

use crate::base::text::plain;
use crate::model::Verdict;
use crate::record::{CellResult, Run};
use crate::report::test_case;

const EXPANDED_BYTES: usize = 4 << 10;
const REASON_BYTES: usize = 1000;
const TAG_BYTES: usize = 127;

/// One result per cell.
pub fn results(run: &Run) -> Vec<Value> {
    run.cells
        .iter()
        .map(|recorded| result(run, recorded))
        .collect()
}

fn result(run: &Run, recorded: &CellResult) -> Value {
    let (cell, attempt) = (&recorded.cell, recorded.result());
    let seconds = attempt.map_or(0.0, |attempt| attempt.seconds);
    let tags = [
        ("toolchain", Some(cell.column())),
        ("tool", Some(cell.tool.to_string())),
        ("target", cell.target.as_ref().map(ToString::to_string)),
        ("variant", cell.variant_name().cloned()),
        (
            "outcome",
            recorded.outcome().map(|outcome| outcome.to_string()),
        ),
        (
            "verdict",
            recorded.verdict().map(|verdict| verdict.to_string()),
        ),
    ];
    let tag = |(name, value): (&str, Option<String>)| {
        let value = value.filter(|value| !value.trim().is_empty())?;
        Some((
            format!("crossprobe.{name}"),
            test_case::clip(&plain(&value), TAG_BYTES).into(),
        ))
    };
    let mut result = json!({
        "scope": plain(&cell.probe.name),
        "name": plain(test_case::name(recorded)),
        "file_name": plain(&cell.probe.files[0].path),
        "location": format!("{}:1", plain(&cell.probe.files[0].path)),
        "result": match recorded.verdict() {
            None => "unknown",
            Some(Verdict::Skipped) => "skipped",
            Some(verdict) if verdict.is_red() => "failed",
            Some(_) => "passed",
        },
        "history": { "start_at": 0.0, "end_at": seconds, "duration": seconds },
        "tags": tags.into_iter().filter_map(tag).collect::<serde_json::Map<_, _>>(),
    });
    if recorded.verdict().is_some_and(Verdict::is_red) {
        let explanation = test_case::explanation(run, recorded, EXPANDED_BYTES);
        let frames = attempt
            .iter()
            .flat_map(|attempt| &attempt.finding)
            .flat_map(|finding| &finding.frames);
        result["failure_reason"] =
            test_case::clip(&test_case::headline(recorded), REASON_BYTES).into();
        result["failure_expanded"] = json!([{
            "expanded": explanation.lines().collect::<Vec<_>>(),
            "backtrace": frames.map(|frame| plain(frame)).collect::<Vec<_>>(),
        }]);
    }
    result
}
