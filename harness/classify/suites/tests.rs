//! Logs of runs that need a GPU or many packages. `tests/suites.rs` runs the runners themselves.

use itertools::Itertools;

use crate::classify::{Rules, classify, findings};
use crate::model::{Finding, Outcome, ProcessStatus};

const FAILED: ProcessStatus = ProcessStatus::Exit(1);

fn failures(log: &str) -> Vec<Finding> {
    findings(&Rules::default(), log, FAILED, "").list
}

fn names(failures: &[Finding]) -> Vec<&str> {
    let tests = failures.iter().map(|finding| finding.test.as_deref());
    tests.map(|test| test.unwrap_or("no test")).collect()
}

fn signature_of(log: &str) -> String {
    let finding = classify(&Rules::default(), log, FAILED, "");
    finding.unwrap().signature
}

#[test]
fn julias_assertions_are_signed_by_test_and_expression() {
    let log = include_str!("fixtures/julia-tests-failed.log");
    let found = failures(log);
    assert_eq!(names(&found), ["uses fma", "arithmetic"]);
    assert_eq!(found[1].outcome, Outcome::Rejected);
    assert_eq!(
        found[1].summary,
        "Test Failed: 1 + 1 == 3 (Evaluated: 2 == 3)"
    );

    let moved = log.replace("/src/", "/ci/").replace(".jl:", ".jl:1");
    assert_eq!(signature_of(&moved), found[0].signature);
    let renamed = log.replace("uses fma", "uses mad");
    assert_ne!(signature_of(&renamed), found[0].signature);
}

#[test]
fn an_abort_in_a_test_set_has_the_signature_that_it_has_outside() {
    let log = include_str!("fixtures/julia-testset-verifier.log");
    let found = failures(log);
    assert_eq!(names(&found), ["any all predicates"]);
    assert_eq!(found[0].outcome, Outcome::VerifierAbort);

    let complaint = log.lines().take(3).join("\n");
    let bare = format!("{complaint}\nLLVM ERROR: Broken module found, compilation aborted!\n");
    assert_eq!(found[0].signature, signature_of(&bare));
}

#[test]
fn only_tests_make_further_findings() {
    assert_eq!(failures("a.c:1:1: error: a\na.c:2:1: error: b\n").len(), 1);

    let log = include_str!("fixtures/julia-tests-failed.log");
    let passed = findings(&Rules::default(), log, ProcessStatus::Exit(0), "");
    assert_eq!(passed.list, []);
}

#[test]
fn tests_beyond_the_limit_are_counted() {
    let report = |number| format!("set {number}: Test Failed at a.jl:1\n  Expression: false\n");
    let log: String = (0..1005).map(report).collect();
    let found = findings(&Rules::default(), &log, FAILED, "");
    assert_eq!((found.list.len(), found.omitted), (1000, 5));
}
