//! `git bisect run` on a real repository, whose "build" picks one of two real compilers.

use super::{ADD, FAILED_ASSERTION, fake_llvm};
use crate::support::Sandbox;

const STEP: &str = "bisect nvptx-v2i8-add.ll --git --on llvm@./build";

/// Makes seven commits, and starts to bisect them. Each one's `make.sh` links `build` to an LLVM.
const HISTORY: &str = r#"set -e
    git init -q . && git config user.name test && git config user.email test@example.invalid
    commit() { printf '# %s\n%s\n' "$1" "$2" >make.sh; git add make.sh; git commit -qm "$1"; }
    good="ln -sfn '$(crossprobe toolchains path llvm@17.0.6)' build"
    bad="ln -sfn '$(crossprobe toolchains path llvm@18.1.8)' build"
    commit first "$good"; git tag first
    commit unbuildable 'echo "error: no rule"; exit 2'
    commit unrelated 'ln -sfn unrelated build'
    commit unbuildable-too 'exit 1'
    commit innocent "$good"
    commit culprit "$bad"
    commit last "$bad"
    git bisect start HEAD first"#;

/// A sandbox with the run `night`, which holds the crash.
fn sandbox_with_crash() -> Sandbox {
    let sandbox = Sandbox::with(&[ADD]);
    sandbox
        .run(&format!(
            "try {ADD} --on llvm@18.1.8 --target sm_70 --out night"
        ))
        .exits(1);
    sandbox
}

#[test]
fn git_finds_the_commit_past_a_failed_build_and_an_unrelated_failure() {
    let sandbox = sandbox_with_crash();
    fake_llvm(
        &sandbox,
        "unrelated",
        "",
        "echo 'LLVM ERROR: something else'; exit 1",
    );
    sandbox.shell(HISTORY).exits(0);

    sandbox
        .shell(&format!(
            "git bisect run crossprobe {STEP} --build 'sh make.sh' --like night"
        ))
        .exits(0)
        .says("skip: ");
    let first_bad = sandbox.shell("git log -1 --format=%s refs/bisect/bad");
    assert_eq!(first_bad.stdout, "culprit\n");

    for (commits_back, status, says) in [
        (6, 0, "good: pass"),
        (5, 125, "error: no rule"),
        (4, 125, "another failure"),
        (1, 1, "bad: crash"),
    ] {
        let checkout = format!(
            "git checkout -q master~{commits_back} 2>/dev/null || \
             git checkout -q main~{commits_back}"
        );
        sandbox.shell(&checkout).exits(0);
        sandbox
            .run(&format!("{STEP} --build 'sh make.sh' --like night"))
            .exits(status)
            .says(says);
    }

    sandbox
        .run(&format!("{STEP} --like night --fix"))
        .exits(0)
        .says("unfixed");
    sandbox.run(&format!("{STEP} --target sm_70")).exits(1);
    sandbox
        .run("bisect night --git --on llvm@./build --yes")
        .exits(1);
}

#[test]
fn a_mistake_stops_git_and_never_reads_as_bad() {
    let sandbox = sandbox_with_crash();
    for arguments in [
        format!("{STEP} --no-such-flag"),
        format!("{STEP} --build false --like no-such-run"),
        format!("{STEP} --build true"),
        "bisect missing.ll --git --on llvm@./build --build false".to_owned(),
        format!("bisect {ADD} --git --on lvm@./build --build false"),
        format!("bisect {ADD} --git --on llvm@17..18"),
        format!("bisect {ADD} --cell x --git --on llvm@./build --build false"),
    ] {
        sandbox.run(&arguments).exits(255);
    }
}

#[test]
fn the_build_that_showed_the_failure_is_bad_under_the_recorded_command() {
    let sandbox = Sandbox::with(&["verifier-pass-breaks-module.ll"]);
    let step = "bisect verifier*.ll --git --on llvm@./build";
    let record = "crossprobe try verifier*.ll --on llvm@20 --out like \
        -- opt -passes=tsan -S {file} -o {out}";
    sandbox
        .shell(&format!(
            "ln -s $(crossprobe toolchains path llvm@20) build; {record}"
        ))
        .exits(1);
    sandbox
        .shell(&format!("crossprobe {step} --like like"))
        .exits(1)
        .says("bad: verifier-abort");
    sandbox
        .shell(&format!("crossprobe {step} --flags=-no-such-option"))
        .exits(125);
}

#[test]
fn a_build_without_assertions_cannot_clear_a_failed_one() {
    let sandbox = Sandbox::with(&[ADD]);
    fake_llvm(&sandbox, "debug", " with assertions", FAILED_ASSERTION);
    sandbox
        .run(&format!(
            "try {ADD} --on llvm@./debug --target sm_70 --out night"
        ))
        .exits(1);

    fake_llvm(&sandbox, "build", "", "");
    sandbox
        .run(&format!("{STEP} --like night"))
        .exits(125)
        .says("no assertions");

    fake_llvm(&sandbox, "build", " with assertions", "");
    sandbox.run(&format!("{STEP} --like night")).exits(0);
}
