//! One cell as a test case: the words that every CI format is made from.

use itertools::Itertools;

use crate::base::text;
use crate::model::{Outcome, Verdict};
use crate::record::RepeatCommand;
use crate::record::{CellResult, Header, Run};

/// The cell's id without its probe: `llvm@19.1.7::llc::sm_80`.
pub fn name(recorded: &CellResult) -> &str {
    let cell = &recorded.cell;
    cell.id
        .strip_prefix(&cell.probe.name)
        .map_or(&cell.id, |rest| rest.trim_start_matches(':'))
}

/// How the cell ended, in one line.
pub fn headline(recorded: &CellResult) -> String {
    let (Some(result), Some(verdict)) = (recorded.result(), recorded.verdict()) else {
        return "not run: the run is incomplete".to_owned();
    };
    let (outcome, summary, (alike, attempts)) = (result.outcome, result.summary(), recorded.rate());
    let line = match (verdict, outcome) {
        (Verdict::Fixed, _) => {
            format!("fixed: a known failure is gone, and the outcome is {outcome}")
        }
        (Verdict::Flaky, _) => {
            format!("flaky: {outcome} in {alike} of {attempts} attempts: {summary}")
        }
        (Verdict::Unexpected, Outcome::Pass) => {
            format!(
                "unexpected pass: it expects {}",
                recorded.cell.describe_expectation()
            )
        }
        _ => format!("{verdict} {outcome}: {summary}"),
    };
    text::plain(line.trim_end_matches([':', ' '])).replace('\n', " ")
}

/// The headline, the signature, the command that repeats the cell, and its output, in about `limit` bytes.
pub fn explanation(run: &Run, recorded: &CellResult, limit: usize) -> String {
    let output = recorded
        .result()
        .map_or(Ok(String::new()), |result| run.output(result));
    explain(
        &run.header,
        recorded,
        &output.unwrap_or_else(|error| format!("{error:#}")),
        limit,
    )
}

/// The [`explanation`] of a cell that is in no run.
pub fn explain(header: &Header, recorded: &CellResult, output: &str, limit: usize) -> String {
    let mut lines = vec![headline(recorded)];
    let Some(result) = recorded.result() else {
        return lines.concat();
    };
    lines.extend(result.step.iter().map(|step| format!("at step {step}")));
    lines.extend(
        result
            .signature()
            .map(|signature| format!("signature: {signature}")),
    );
    lines.push(format!(
        "repeat: {}",
        RepeatCommand::of(header, &recorded.cell).to_string()
    ));
    let head = text::plain(&lines.join("\n")).into_owned();
    let deciding = result
        .finding
        .as_ref()
        .and_then(|finding| finding.line)
        .unwrap_or(1);
    let output = excerpt(
        &text::plain(output),
        deciding,
        limit.saturating_sub(head.len() + 2),
    );
    format!("{}\n\n{output}", clip(&head, limit))
        .trim_end()
        .to_owned()
}

/// At most `limit` bytes of an output, from just before the line that decided, with a word on what was cut.
fn excerpt(output: &str, deciding: usize, limit: usize) -> String {
    const LINES_BEFORE: usize = 5;
    const LONGEST_BEFORE: usize = 200;
    if output.len() <= limit {
        return output.to_owned();
    }
    let skipped = deciding.saturating_sub(LINES_BEFORE + 1);
    let cut = (skipped > 0).then(|| format!("[{} cut]", text::count(skipped, "line")));
    let kept = output.lines().zip(1..).skip(skipped);
    let kept = kept.map(|(line, number)| {
        clip(
            line,
            if number < deciding {
                LONGEST_BEFORE
            } else {
                limit
            },
        )
    });
    clip(&cut.into_iter().chain(kept).join("\n"), limit)
}

/// At most `limit` bytes of the text. It says so if it was cut.
pub fn clip(text: &str, limit: usize) -> String {
    const CUT: &str = " [cut]";
    match limit.checked_sub(CUT.len()) {
        _ if text.len() <= limit => text.to_owned(),
        Some(room) => format!("{}{CUT}", &text[..text.floor_char_boundary(room)]),
        None => String::new(),
    }
}

/// What makes a run red that none of its cells tells: a shard is missing, or nothing ran.
pub fn silent_failure(run: &Run) -> Option<String> {
    let is_told = run
        .cells
        .iter()
        .any(|recorded| recorded.verdict().is_none_or(Verdict::is_red));
    let cause = if run.is_complete() {
        "nothing ran"
    } else {
        "the run is incomplete"
    };
    let words = std::iter::once(cause.to_owned())
        .chain(run.notes())
        .join("; ");
    (!run.is_green() && !is_told || !run.missing_shards().is_empty())
        .then(|| text::plain(&words).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_output_keeps_the_line_that_decided() {
        let output = format!(
            "{}LLVM ERROR: é\n{}",
            "warning\n".repeat(1000),
            "frame é\n".repeat(1000)
        );
        for limit in 100..140 {
            let kept = excerpt(&output, 1001, limit);
            assert!(kept.len() <= limit && kept.contains("LLVM ERROR"), "{kept}");
            assert!(
                kept.starts_with("[995 lines cut]") && kept.ends_with("[cut]"),
                "{kept}"
            );
        }
    }
}
