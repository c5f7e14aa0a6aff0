//! Recording a run's failures as known.

use anyhow::{Context, Result};

use crate::base::files::write_atomic;
use crate::base::paths;
use crate::base::text::count;
use crate::model::{Events, Outcome, Verdict};
use crate::plan::bless::Blessed;
use crate::record::{CellResult, Run};

/// Writes the run's failures to its file of known ones. Returns whether it would now be green.
pub fn bless(run: &Run, events: &Events) -> Result<bool> {
    let path = run.header.options.known.as_deref();
    let mut blessed = Blessed::read(path.context("the run names no file of known failures")?)?;

    let mut still_red = 0;
    for result in &run.cells {
        if !bless_cell(&mut blessed, run, result)? {
            still_red += 1;
        }
    }
    write_atomic(&blessed.path, blessed.render()?.as_bytes())?;

    let entries = count(blessed.len(), "known failure");
    events.say(format!(
        "{} now holds {entries}",
        paths::display(&blessed.path)
    ));
    if still_red > 0 {
        events.say(format!(
            "{} cannot be blessed: mend the broken toolchain, or the probe's own `expect` or \
             `known`",
            count(still_red, "cell")
        ));
    }

    let mut outcomes = run.cells.iter().filter_map(CellResult::outcome);
    let something_ran = run.lone_shard().is_some() || outcomes.any(Outcome::is_tested);
    Ok(still_red == 0 && run.is_complete() && something_ran)
}

/// Updates one cell's entries. Returns false if the cell stays red.
fn bless_cell(blessed: &mut Blessed, run: &Run, result: &CellResult) -> Result<bool> {
    let cell = &result.cell;
    let Some(attempt) = result.result() else {
        return Ok(true);
    };

    // A cell that did not really run says nothing about the bug that was blessed for it.
    let did_not_run = attempt.outcome == Outcome::Broken
        || attempt.no_device
        || attempt.verdict == Verdict::Skipped;
    if did_not_run {
        return Ok(!attempt.verdict.is_red());
    }

    let mut entries = blessed.of(cell).iter();
    let is_blessed_as_flaky = entries.any(|known| known.flaky && known.applies_to(cell));
    if is_blessed_as_flaky && !attempt.verdict.is_red() {
        return Ok(true);
    }

    blessed.forget(cell);
    let output = run.output(attempt)?;
    let expectations = cell.expectations(&[], false);
    let unblessed = expectations.judge(&attempt.observation(&output)).verdict;
    match &attempt.finding {
        Some(finding) if matches!(unblessed, Verdict::Unexpected | Verdict::Skipped) => {
            let is_flaky = result.verdict() == Some(Verdict::Flaky);
            blessed.add(cell, finding, is_flaky);
            Ok(true)
        }
        _ => Ok(!unblessed.is_red()),
    }
}
