//! What GitHub is told of a run: errors on the probes' files, and the step's outputs.

use std::path::{Path, PathBuf};

use super::failures::{grouped, title};
use super::outbox::Log;
use crate::base::environment::variable;
use crate::base::paths;
use crate::base::text::count;
use crate::model::Verdict;
use crate::record::{CellResult, Run};
use crate::report::test_case;

/// A step shows ten errors, and one of them is the runner's own, on the exit status.
const MAX_ERRORS: usize = 9;
const MAX_MESSAGE: usize = 4000;
const MAX_TITLE: usize = 250;

/// Shows an error that concerns no probe.
pub fn general_error(log: &Log, message: &str) {
    let message = test_case::clip(message, MAX_MESSAGE);
    log.github_error(&[("title", "crossprobe".to_owned())], &message);
}

/// Puts an error on each failing probe's file, as many as GitHub shows.
pub fn annotate(log: &Log, run: &Run) {
    let mut room = MAX_ERRORS;
    if let Some(message) = failure_of_whole_run(run) {
        general_error(log, &message);
        room -= 1;
    }

    // If they do not all fit, the last error says so.
    let groups = grouped(run);
    let shown = if groups.len() > room {
        room - 1
    } else {
        groups.len()
    };
    for cells in &groups[..shown] {
        probe_error(log, run, cells);
    }

    if shown < groups.len() {
        let more = count(groups.len() - shown, "more failure");
        let message =
            format!("{more} cut, since GitHub shows only ten; the step's summary has the rest");
        general_error(log, &message);
    }
}

fn failure_of_whole_run(run: &Run) -> Option<String> {
    if run.is_complete() {
        return test_case::silent_failure(run);
    }

    let mut reasons = Vec::new();
    for shard in run.missing_shards() {
        reasons.push(format!("{shard} is missing"));
    }
    if run.unfinished() > 0 {
        let cells = count(run.unfinished(), "cell");
        reasons.push(format!("{cells} did not finish"));
    }
    Some(format!("the run is incomplete: {}", reasons.join("; ")))
}

fn probe_error(log: &Log, run: &Run, cells: &[&CellResult]) {
    let first = cells[0];
    let mut properties = Vec::new();
    if let Some(file) = file_of(run, first) {
        let line = line_of(run, first, &file).unwrap_or(1);
        properties.push(("file", file.display().to_string()));
        properties.push(("line", line.to_string()));
    }
    properties.push(("title", test_case::clip(&title(cells), MAX_TITLE)));

    let message = test_case::explanation(run, first, MAX_MESSAGE);
    log.github_error(&properties, &message);
}

/// The probe's path in the repository.
fn file_of(run: &Run, result: &CellResult) -> Option<PathBuf> {
    let here = std::env::current_dir().ok()?;
    let workspace = variable("GITHUB_WORKSPACE").map_or_else(|| here.clone(), PathBuf::from);

    // The shard may have had its checkout somewhere else, so the matrix is looked for here too.
    let root_here = match &run.header.matrix {
        Some(matrix) => here.join(Path::new(matrix).with_file_name("")),
        None => here,
    };

    let probe = &result.cell.probe;
    for root in [&*probe.root, &root_here] {
        let path = paths::normalize(&root.join(&probe.files[0].path));
        if path.is_file()
            && let Ok(relative) = path.strip_prefix(&workspace)
        {
            return Some(relative.to_owned());
        }
    }
    None
}

/// The line of the probe that the compiler's deciding line names, as `a.ll:12:3` or `a.cu(12)`.
fn line_of(run: &Run, result: &CellResult, file: &Path) -> Option<usize> {
    let attempt = result.result()?;
    let output = run.output(attempt).ok()?;
    let deciding_index = attempt.finding.as_ref()?.line?.checked_sub(1)?;
    let deciding_line = output.lines().nth(deciding_index)?;

    let name = file.file_name()?.to_str()?;
    let mut after_each_mention = deciding_line.split(name).skip(1);
    after_each_mention.find_map(leading_line_number)
}

fn leading_line_number(text: &str) -> Option<usize> {
    let text = text.strip_prefix([':', '('])?;
    let digits = text.split(|c: char| !c.is_ascii_digit()).next()?;
    digits.parse().ok()
}

/// What later steps may want to know of a run.
pub fn outputs(run: &Run, baseline: Option<&Run>) -> Vec<(&'static str, String)> {
    let cells_that_are = |verdict| {
        let verdicts = run.cells.iter().filter_map(CellResult::verdict);
        verdicts.filter(|own| *own == verdict).count().to_string()
    };
    let baseline_name = baseline.map(|baseline| baseline.name.clone());

    vec![
        ("green", run.is_green().to_string()),
        ("complete", run.is_complete().to_string()),
        ("cells", run.cells.len().to_string()),
        ("unexpected", cells_that_are(Verdict::Unexpected)),
        ("flaky", cells_that_are(Verdict::Flaky)),
        ("fixed", cells_that_are(Verdict::Fixed)),
        ("known", cells_that_are(Verdict::Known)),
        ("skipped", cells_that_are(Verdict::Skipped)),
        ("run", run.name.clone()),
        ("baseline", baseline_name.unwrap_or_default()),
    ]
}
