//! Tests from LLVM's suite and tracker, which have `RUN:` lines and no header.

use crate::support::Sandbox;

/// Debian's LLVM has FileCheck, `not` and `split-file`; downloaded ones do not.
const WITH_FILECHECK: &str = "llvm@/usr/lib/llvm-15";
const FINE: &str = "define i32 @f(i32 %x) {\n  ret i32 %x\n}\n";
const INVALID: &str = "define i32 @f(i32 %x) {\n  ret i32 %y\n}\n";

#[test]
fn a_reproducer_with_run_lines_works_as_it_is() {
    let sandbox = Sandbox::with(&["nvptx-v2i8-add.ll", "verifier-clean-llc.ll"]);
    let crashes = "; RUN: not --crash llc -mtriple=nvptx64 \\\n; RUN:   -mcpu=sm_70 < %s 2>&1 | FileCheck %s\n; RUN: %lli %s\n";
    sandbox.write(
        "a.ll",
        format!("{crashes}{}", sandbox.read("nvptx-v2i8-add.ll")),
    );
    sandbox.write(
        "b.ll",
        format!(
            "; RUN: not llc %s -o /dev/null 2>&1 | FileCheck %s\n{}",
            sandbox.read("verifier-clean-llc.ll")
        ),
    );
    sandbox.write(
        "c.ll",
        format!(
            "; RUN: not llc -mtriple=nvptx64 -mcpu=sm_70 %s -o -\n{}",
            sandbox.read("nvptx-v2i8-add.ll")
        ),
    );
    sandbox.write(
        "d.ll",
        "; RUN: opt -S < %s | grep nothing-like-it\ndefine void @f() { ret void }\n",
    );
    let ran = sandbox
        .run("try a.ll b.ll c.ll d.ll --on llvm@18 --json")
        .ends(&["crash", "rejected", "crash", "wrong-result"]);
    assert_eq!(
        ran.says("line 3 was not run")
            .says("its checks were not run")
            .column("verdict"),
        ["expected", "expected", "unexpected", "unexpected"]
    );
}

#[test]
fn an_expected_failure_must_come_from_the_command_after_not() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("a.ll", format!("; RUN: opt -S %s | not llc\n{INVALID}"));
    sandbox.write(
        "b.ll",
        format!("; RUN: sed s/%y/%z/ %s | not llc\n{INVALID}"),
    );
    let ran = sandbox
        .run("try a.ll b.ll --on llvm@18 --json")
        .ends(&["rejected", "rejected"]);
    assert_eq!(ran.column("verdict"), ["unexpected", "expected"]);
    assert_eq!(ran.column("tool"), ["opt", "llc"]);
}

#[test]
fn a_test_that_needs_assertions_is_skipped_without_them() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write(
        "a.ll",
        format!("; REQUIRES: asserts\n; RUN: llc -debug-only=isel < %s\n{FINE}"),
    );
    sandbox
        .run("try a.ll --on llvm@18 --json")
        .ends(&["unsupported"])
        .says("built without assertions");
}

#[test]
fn filecheck_judges_where_the_toolchain_has_it() {
    let sandbox = Sandbox::with(&[]);
    if !sandbox.has("FileCheck-15") {
        return;
    }
    let selects = "declare float @llvm.sin.f32(float)\ndefine float @f(float %x) {\n  \
        %y = call float @llvm.sin.f32(float %x)\n  ret float %y\n}\n";
    let crash = "not --crash llc -march=nvptx64 < %s 2>&1 | FileCheck %s";
    let cases: [(&[&str], String, &[&str]); 9] = [
        (
            &["opt -S < %s | FileCheck %s"],
            format!("; CHECK: ret i32 %x\n{FINE}"),
            &["pass expected"],
        ),
        (
            &["opt -S < %s | FileCheck %s"],
            format!("; CHECK: ret i64\n{FINE}"),
            &["wrong-result unexpected"],
        ),
        (
            &["opt -S < %s | not FileCheck %s"],
            format!("; CHECK: ret i32\n{FINE}"),
            &["wrong-result unexpected"],
        ),
        // The two streams reach the check in the order in which they were written.
        (
            &["opt -S -mattr=+none -mtriple=nvptx64 < %s 2>&1 | FileCheck %s"],
            format!("; CHECK: not a recognized feature\n; CHECK: define i32\n{FINE}"),
            &["pass expected"],
        ),
        (
            &["not llc < %s 2>%t.err | count 0", "FileCheck %s < %t.err"],
            format!("; CHECK: use of undefined value\n{INVALID}"),
            &["rejected expected"],
        ),
        // A rejection that nobody expected is not passed off as a failed check.
        (
            &["llc < %s 2>&1 | FileCheck %s"],
            format!("; CHECK: none\n{INVALID}"),
            &["rejected unexpected"],
        ),
        (
            &[crash],
            format!("; CHECK: Cannot select\n{selects}"),
            &["fatal-error expected"],
        ),
        (
            &[crash],
            format!("; CHECK: another message\n{selects}"),
            &["fatal-error unexpected"],
        ),
        (
            &[
                "split-file %s %t",
                "not llvm-as %t/b.ll",
                "llvm-as %t/a.ll -o %t.bc",
                "llvm-dis < %t.bc | FileCheck %s",
            ],
            format!("; CHECK: ret i32 %x\n;--- a.ll\n{FINE};--- b.ll\n{INVALID}"),
            &["rejected expected", "pass expected", "pass expected"],
        ),
    ];
    for (commands, body, wanted) in cases {
        let source = commands
            .iter()
            .map(|command| format!("; RUN: {command}\n"))
            .collect::<String>()
            + &body;
        sandbox.write("é t.ll", &source);
        let ran = sandbox.run(&format!("try 'é t.ll' --on {WITH_FILECHECK} --json"));
        let ends = ran.column("outcome").into_iter().zip(ran.column("verdict"));
        let ends: Vec<_> = ends
            .map(|(outcome, verdict)| format!("{outcome} {verdict}"))
            .collect();
        assert_eq!(ends, wanted, "{source}{}", ran.stdout);
        assert!(!ran.stdout.contains("not run"), "{}", ran.stdout);
    }
}

#[test]
fn a_file_is_only_run_as_its_lines_say_and_its_folder_is_left_alone() {
    let sandbox = Sandbox::with(&[]);
    sandbox
        .write("a.ll", format!("; RUN: llc -march=nvptx64 %s\n{FINE}"))
        .write("a.s", "mine");
    let ran = sandbox
        .run("try a.ll --on llvm@18,cuda@12.9 --json")
        .ends(&["pass"]);
    assert_eq!(
        (ran.column("toolchain"), sandbox.read("a.s")),
        (vec!["llvm@18.1.8".to_owned()], "mine".to_owned())
    );
    sandbox.write("b.ll", format!("; RUN: %lli %s\n{FINE}"));
    sandbox
        .run("try b.ll --on llvm@18")
        .exits(2)
        .says("line 1 was not run");
    sandbox.run("try b.ll --on llvm@18 --tool llc").exits(0);
    sandbox.write(
        "c.ll",
        format!("; XFAIL: *\n; RUN: llc < %s\n; RUN: llc -no-such-option < %s\n{FINE}"),
    );
    assert_eq!(
        sandbox
            .run("try c.ll --on llvm@18 --json")
            .column("verdict"),
        ["expected", "known"]
    );
}

#[test]
fn a_hunt_shows_the_failure_that_a_check_reads_and_names_the_checks_not_run() {
    let sandbox = Sandbox::with(&["nvptx-v2i8-add.ll"]);
    let line = "; RUN: llc -mtriple=nvptx64 -mcpu=sm_70 < %s 2>&1 | FileCheck %s\n; CHECK: nothing like it\n";
    sandbox.write(
        "a.ll",
        format!("{line}{}", sandbox.read("nvptx-v2i8-add.ll")),
    );
    sandbox
        .run("bundle a.ll --on llvm@18 --out bug")
        .says("failed in the same way");
    sandbox
        .shell("LLVM_ROOT=$(crossprobe toolchains path llvm@18) sh bug/reproduce.sh")
        .says("LowerReturn");
    sandbox
        .run("bisect a.ll --on llvm@17.0.6..18.1.4")
        .says("its checks were not run");
    if sandbox.has("FileCheck-15") {
        sandbox
            .run(&format!("bundle a.ll --on {WITH_FILECHECK} --out miss"))
            .says("failed in the same way");
    }
}
