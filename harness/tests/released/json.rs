//! Every `--json` document keeps its released fields, their types and its exit status.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{files_in, fixture, read_fixture, sandbox_from};

/// A file under `released-0.1/json`: shell commands, and what the released binary answered to the last.
struct Scenario {
    script: String,
    status: i32,
    shape: BTreeSet<String>,
}

impl Scenario {
    fn parse(text: &str) -> Self {
        let mut script = String::new();
        let mut status = None;
        let mut shape = BTreeSet::new();

        for line in text.lines() {
            if let Some(command) = line.strip_prefix("$ ") {
                script.push_str(command);
                script.push('\n');
            } else if let Some(number) = line.strip_prefix("exit ") {
                status = Some(number.parse().unwrap());
            } else if !line.is_empty() {
                shape.insert(line.to_owned());
            }
        }

        Self {
            script,
            status: status.unwrap(),
            shape,
        }
    }

    /// Runs the commands in a copy of the project, and lists what is no longer as released.
    fn differences(&self) -> Vec<String> {
        let ran = sandbox_from("released-0.1/project").shell(&self.script);
        let mut differences = Vec::new();

        if ran.status != self.status {
            differences.push(format!("exits with {}, not {}", ran.status, self.status));
        }

        let mut shape = BTreeSet::new();
        match serde_json::from_str(&ran.stdout) {
            Ok(document) => add_shape("", &document, &mut shape),
            Err(error) => differences.push(format!("prints no JSON ({error}): {}", ran.stderr)),
        }
        for line in self.shape.difference(&shape) {
            differences.push(format!("lacks {line}"));
        }
        differences
    }
}

/// Adds a line such as `.cells[].id: string` for the value, and for everything in it.
fn add_shape(path: &str, value: &Value, shape: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "float",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(items) => {
            for item in items {
                add_shape(&format!("{path}[]"), item, shape);
            }
            "array"
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                add_shape(&format!("{path}.{name}"), field, shape);
            }
            "object"
        }
    };
    shape.insert(format!("{path}: {kind}"));
}

/// Runs every scenario in one folder of `released-0.1/json`.
fn check(group: &str) {
    let mut all_differences = Vec::new();

    for file in files_in(&fixture("released-0.1/json").join(group)) {
        let name = file.file_name().unwrap().display();
        let scenario = Scenario::parse(&std::fs::read_to_string(&file).unwrap());
        for difference in scenario.differences() {
            all_differences.push(format!("{group}/{name} {difference}"));
        }
    }

    assert!(all_differences.is_empty(), "{all_differences:#?}");
}

#[test]
fn run_try_and_replay_keep_their_fields() {
    check("running");
}

#[test]
fn show_classify_diff_report_and_history_keep_their_fields() {
    check("reading");
}

#[test]
fn explain_keeps_its_fields() {
    check("explain");
}

#[test]
fn bisect_keeps_its_fields() {
    check("bisect");
}

#[test]
fn reduce_and_bundle_keep_their_fields() {
    check("reducing");
}

#[test]
fn merge_and_ci_keep_their_fields() {
    check("ci");
}

#[test]
fn toolchains_and_doctor_keep_their_fields() {
    check("toolchains");
}

#[test]
fn init_completions_and_errors_keep_their_fields() {
    check("other");
}

#[test]
fn a_lost_field_another_type_or_another_status_is_noticed() {
    let mut scenario = Scenario::parse(&read_fixture("released-0.1/json/other/init.txt"));
    scenario.status = 1;
    scenario.shape.insert(".gone: string".to_owned());
    scenario.shape.insert(".files[]: integer".to_owned());

    let expected = [
        "exits with 0, not 1",
        "lacks .files[]: integer",
        "lacks .gone: string",
    ];
    assert_eq!(scenario.differences(), expected);
}

/// The Markdown report of a small run, with a result that the released binary printed.
fn report_with(saved: &str) -> String {
    let sandbox = sandbox_from("released-0.1/saved");
    sandbox.write("pass.sh", "exit 0\n");
    sandbox.run("try pass.sh --out run").exits(0);

    sandbox
        .run(&format!("report run --with {saved} --out report.html"))
        .exits(0);
    sandbox
        .run(&format!("report run --with {saved} --out report.md"))
        .exits(0);
    sandbox.read("report.md")
}

#[track_caller]
fn assert_one_line_has(report: &str, words: &[&str]) {
    let has_all_words = |line: &str| words.iter().all(|word| line.contains(word));
    assert!(
        report.lines().any(has_all_words),
        "no line has {words:?} in\n{report}"
    );
}

#[test]
fn report_reads_a_released_explanation() {
    let report = report_with("explain.json");

    assert_one_line_has(&report, &["proven"]);
    assert_one_line_has(&report, &["`CI=true` alone turns pass into fatal-error"]);
    assert_one_line_has(&report, &["Cause", "env", "CI"]);
    assert_one_line_has(&report, &["only-on-ci.sh::host"]);
}

#[test]
fn report_reads_a_released_bisection_of_versions() {
    let report = report_with("bisect.json");

    assert_one_line_has(&report, &["add.ll"]);
    assert_one_line_has(&report, &["crash", "llvm@18.1.8", "pass", "llvm@19.1.7"]);
}

#[test]
fn report_reads_each_search_of_a_released_bisection() {
    let report = report_with("bisect-two-targets.json");

    assert_one_line_has(&report, &["add.ll", "sm_70"]);
    assert_one_line_has(&report, &["add.ll", "sm_80"]);
}

#[test]
fn report_reads_a_released_bisection_of_runs() {
    let report = report_with("bisect-runs.json");

    assert_one_line_has(&report, &["pass", "laptop", "fatal-error", "server"]);
}
