//! A file of known failures that the released binary blessed still excuses the same cells, and no others.

use super::sandbox_from;
use crate::support::{Ran, Sandbox};

/// Each cell as `id: verdict`, sorted.
fn verdicts(ran: &Ran) -> Vec<String> {
    let mut lines = Vec::new();
    for (id, verdict) in std::iter::zip(ran.column("id"), ran.column("verdict")) {
        lines.push(format!("{id}: {verdict}"));
    }
    lines.sort();
    lines
}

/// Runs `m.yaml`. Its flaky probe fails if the sandbox has no file `marker`.
fn run_matrix(sandbox: &Sandbox, filter: &str) -> Ran {
    let mut command = sandbox.command(&format!("run m.yaml {filter} --out run --json"));
    command.env("MARKER", sandbox.path("marker"));
    Ran::of(&mut command)
}

#[test]
fn each_blessed_failure_still_has_its_signature_and_is_known() {
    let sandbox = sandbox_from("format-1-known");

    let ran = run_matrix(&sandbox, "").exits(0);

    let expected = [
        "crash.ll::llvm@18.1.8::llc::sm_70: known",
        "crash.ll::llvm@19.1.7::llc::sm_70: expected",
        "fatal-error.ll::llvm@18.1.8::llc::gfx90a: known",
        "flaky.sh::host::sh: known",
        "odd name.sh::host::sh: known",
        "silent.sh::host::sh: known",
        "verifier-abort.ll::llvm@19.1.7::opt: known",
    ];
    assert_eq!(verdicts(&ran), expected);
}

#[test]
fn another_signature_is_unexpected_and_a_pass_is_a_fix_unless_the_entry_is_flaky() {
    let sandbox = sandbox_from("format-1-known");
    sandbox.write("odd name.sh", "echo 'error: something else' >&2\nexit 1\n");
    sandbox.write("silent.sh", "exit 0\n");
    sandbox.write("marker", "");

    let ran = run_matrix(&sandbox, "--on host").exits(1);

    let expected = [
        "flaky.sh::host::sh: expected",
        "odd name.sh::host::sh: unexpected",
        "silent.sh::host::sh: fixed",
    ];
    assert_eq!(verdicts(&ran), expected);
}

#[test]
fn an_entry_selects_by_toolchain_companion_tool_target_and_variant() {
    let sandbox = sandbox_from("format-1-known");

    let ran = sandbox.run("run axes.yaml --out run --json").exits(1);

    let mut cells = verdicts(&ran);
    assert_eq!(cells.len(), 32);
    cells.retain(|cell| !cell.ends_with(": unexpected"));
    assert_eq!(
        cells,
        ["rejected.ll::llvm@19.1.7+rocm@6.4.4=./rocm-b::opt::gfx90a:xnack+::ci: known"]
    );
}

#[test]
fn blessing_other_cells_keeps_every_released_entry() {
    let sandbox = sandbox_from("format-1-known");
    let released = sandbox.read("m.known.yaml");
    sandbox.write("new.sh", "exit 1\n");

    run_matrix(&sandbox, "--probe new.sh --bless").exits(0);

    let rewritten = sandbox.read("m.known.yaml");
    assert!(rewritten.contains("new.sh"), "{rewritten}");
    for entry in released.lines().filter(|line| !line.starts_with('#')) {
        assert!(rewritten.contains(entry), "no {entry:?} in\n{rewritten}");
    }
}
