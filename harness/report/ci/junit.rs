//! JUnit XML: one suite per run and toolchain, and one test case per cell.

use std::time::Duration;

use anyhow::Result;
use indexmap::IndexMap;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::case;
use crate::outcome::{Outcome, Verdict};
use crate::record::{Recorded, Run};
use crate::report::text::plain;

/// The bytes of output that one case may hold, and that all of them may.
const CASE_OUTPUT: usize = 32 << 10;
const ALL_OUTPUT: usize = 8 << 20;

/// The report holds a failure or an error exactly when some run is not green.
pub fn render(runs: &[Run]) -> Result<String> {
    let cells = runs.iter().flat_map(|run| &run.cells);
    let red = cells.filter(|recorded| recorded.verdict().is_some_and(Verdict::is_red)).count();
    let room = (ALL_OUTPUT / red.max(1)).clamp(512, CASE_OUTPUT);
    let mut report = Report::new("crossprobe");
    for run in runs {
        let mut columns: IndexMap<String, Vec<TestCase>> = IndexMap::new();
        for recorded in &run.cells {
            columns.entry(recorded.cell.column()).or_default().push(test_case(run, recorded, room));
        }
        columns.extend(case::silent_failure(run).map(|reason| ("run".to_owned(), vec![whole_run(&reason)])));
        for (column, cases) in columns {
            let title = if runs.len() > 1 { &run.name } else { &run.header.name };
            let mut suite = TestSuite::new(&*plain(&format!("{title} {column}")));
            suite.set_time(sum(cases.iter().filter_map(|case| case.time))).add_test_cases(cases);
            report.add_test_suite(suite);
        }
    }
    report.set_time(sum(report.test_suites.iter().filter_map(|suite| suite.time)));
    Ok(report.to_string()?)
}

fn sum(times: impl Iterator<Item = Duration>) -> Duration {
    times.fold(Duration::ZERO, Duration::saturating_add)
}

fn test_case(run: &Run, recorded: &Recorded, room: usize) -> TestCase {
    let mut status = match (recorded.verdict(), recorded.outcome()) {
        (None, _) | (_, Some(Outcome::Broken)) => TestCaseStatus::non_success(NonSuccessKind::Error),
        (Some(Verdict::Skipped), _) => TestCaseStatus::skipped(),
        (Some(Verdict::Expected | Verdict::Known), _) => TestCaseStatus::success(),
        _ => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    status
        .set_message(case::headline(recorded))
        .set_type(recorded.outcome().map_or("not-run", Outcome::name));
    if recorded.verdict().is_some_and(Verdict::is_red) {
        // quick-junit would drop the tabs.
        status.set_description(case::explanation(run, recorded, room).replace('\t', " "));
    }
    let mut test = TestCase::new(&*plain(case::name(recorded)), status);
    test.set_classname(&*plain(&recorded.cell.probe.name));
    test.time = recorded.result().and_then(|result| Duration::try_from_secs_f64(result.seconds).ok());
    if recorded.verdict() == Some(Verdict::Known) {
        test.set_system_out(case::headline(recorded));
    }
    test
}

fn whole_run(reason: &str) -> TestCase {
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
    status.set_message(reason);
    let mut test = TestCase::new("the run as a whole", status);
    test.set_classname("crossprobe");
    test
}
