//! JUnit XML: one suite per run and toolchain, and one test case per cell.

use std::time::Duration;

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::test_case;
use crate::base::text::{count, plain};
use crate::model::{Outcome, Verdict};
use crate::record::{CellResult, Run};

/// The bytes of output that one case may hold, and that all of them may.
const CASE_OUTPUT: usize = 32 << 10;
const ALL_OUTPUT: usize = 8 << 20;

/// The report holds a failure or an error exactly when some run is not green.
pub fn render(runs: &[Run]) -> Result<String> {
    render_within(runs, usize::MAX)
}

/// At most `limit` test cases of each run. The calmest cells are cut first, and a case says so.
pub fn render_within(runs: &[Run], limit: usize) -> Result<String> {
    let cells = runs.iter().flat_map(|run| &run.cells);
    let red = cells
        .filter(|recorded| recorded.verdict().is_some_and(Verdict::is_red))
        .count();
    let room = (ALL_OUTPUT / red.max(1)).clamp(512, CASE_OUTPUT);
    let mut report = Report::new("crossprobe");
    for run in runs {
        let mut columns: IndexMap<String, Vec<TestCase>> = IndexMap::new();
        let kept = kept(run, limit);
        let cut = Some(run.cells.len() - kept.len()).filter(|cut| *cut > 0);
        for recorded in kept {
            columns
                .entry(recorded.cell.column())
                .or_default()
                .push(test_case(run, recorded, room));
        }
        let failure = test_case::silent_failure(run).map(|reason| {
            about_run(
                "the run as a whole",
                TestCaseStatus::non_success(NonSuccessKind::Error),
                &reason,
            )
        });
        let cut = cut.map(|cut| {
            let reason = format!(
                "{} cut, to stay within {limit} test cases",
                count(cut, "cell")
            );
            about_run("cells that were cut", TestCaseStatus::skipped(), &reason)
        });
        failure
            .into_iter()
            .chain(cut)
            .for_each(|case| columns.entry("run".to_owned()).or_default().push(case));
        for (column, cases) in columns {
            let title = if runs.len() > 1 {
                &run.name
            } else {
                &run.header.name
            };
            let mut suite = TestSuite::new(&*plain(&format!("{title} {column}")));
            suite
                .set_time(sum(cases.iter().filter_map(|case| case.time)))
                .add_test_cases(cases);
            report.add_test_suite(suite);
        }
    }
    report.set_time(sum(report
        .test_suites
        .iter()
        .filter_map(|suite| suite.time)));
    Ok(report.to_string()?)
}

fn sum(times: impl Iterator<Item = Duration>) -> Duration {
    times.fold(Duration::ZERO, Duration::saturating_add)
}

fn test_case(run: &Run, recorded: &CellResult, room: usize) -> TestCase {
    let mut status = match (recorded.verdict(), recorded.outcome()) {
        (None, _) | (_, Some(Outcome::Broken)) => {
            TestCaseStatus::non_success(NonSuccessKind::Error)
        }
        (Some(Verdict::Skipped), _) => TestCaseStatus::skipped(),
        (Some(Verdict::Expected | Verdict::Known), _) => TestCaseStatus::success(),
        _ => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    status
        .set_message(test_case::headline(recorded))
        .set_type(recorded.outcome().map_or("not-run", Outcome::name));
    if recorded.verdict().is_some_and(Verdict::is_red) {
        // quick-junit would drop the tabs.
        status.set_description(test_case::explanation(run, recorded, room).replace('\t', " "));
    }
    let mut test = TestCase::new(&*plain(test_case::name(recorded)), status);
    test.set_classname(&*plain(&recorded.cell.probe.name));
    test.time = recorded
        .result()
        .and_then(|result| Duration::try_from_secs_f64(result.seconds).ok());
    if recorded.verdict() == Some(Verdict::Known) {
        test.set_system_out(test_case::headline(recorded));
    }
    test
}

fn about_run(name: &str, mut status: TestCaseStatus, reason: &str) -> TestCase {
    status.set_message(reason);
    let mut test = TestCase::new(name, status);
    test.set_classname("crossprobe");
    test
}

/// The cells that fit, in their own order. Two cases may be needed to speak of the run itself.
fn kept(run: &Run, limit: usize) -> Vec<&CellResult> {
    let gravest = run.cells.iter().enumerate().sorted_by_key(|(_, recorded)| {
        (
            !recorded.verdict().is_some_and(Verdict::is_red),
            recorded.verdict(),
        )
    });
    gravest
        .take(limit.saturating_sub(2))
        .sorted_by_key(|(at, _)| *at)
        .map(|(_, recorded)| recorded)
        .collect()
}
