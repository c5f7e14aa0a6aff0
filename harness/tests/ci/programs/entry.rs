//! `crossprobe::test`. This binary becomes a user's test binary when it is given a matrix.

use std::process::Command;

use crate::support::{Ran, Sandbox};

pub const MATRIX: &str = "CROSSPROBE_TEST_MATRIX";
const CRASH: &str = "nvptx-v2i8-add.ll::llvm@18.1.8::llc::sm_70";

fn project() -> Sandbox {
    let sandbox = Sandbox::with(&["nvptx-v2i8-add.ll"]);
    sandbox.write("gpu.sh", "# probe: device: true\ntrue\n");
    sandbox.write(
        "m.yaml",
        "toolchains: [llvm@18.1.8, llvm@19.1.7]\ntargets: [sm_70]\nprobes: ['*.ll', gpu.sh]\n",
    );
    sandbox
}

fn tests(sandbox: &Sandbox, arguments: &str) -> Command {
    let mut command = sandbox.program(std::env::current_exe().unwrap().to_str().unwrap());
    command
        .args(arguments.split_whitespace())
        .env(MATRIX, "m.yaml");
    command
        .env("CUDA_VISIBLE_DEVICES", "")
        .env("ROCR_VISIBLE_DEVICES", "");
    command
}

pub fn listing_follows_the_protocol_of_nextest_and_installs_nothing() {
    let sandbox = project();

    let list = |more: &str| {
        let mut command = tests(&sandbox, &format!("--list --format terse {more}"));
        Ran::of(command.env("CROSSPROBE_STORE", sandbox.path("store")))
            .exits(0)
            .stdout
    };
    let gpu = "gpu.sh::host::sh: test\n";
    assert_eq!(
        list(""),
        format!(
            "{CRASH}: test\n{}: test\n{gpu}",
            CRASH.replace("18.1.8", "19.1.7")
        )
    );
    assert_eq!(list("--ignored"), gpu);

    let installs = std::fs::read_dir(sandbox.path("store/installs"));
    assert_eq!(installs.map_or(0, Iterator::count), 0);
}

pub fn each_cell_passes_or_fails_by_its_verdict() {
    let sandbox = project();
    let run = |arguments: &str| Ran::of(tests(&sandbox, arguments).env("NEXTEST", "1"));
    run("")
        .exits(101)
        .says("1 passed; 1 failed; 1 ignored")
        .says("unexpected crash")
        .says("repeat: crossprobe run m.yaml");
    run("llvm@19").exits(0).says("1 passed");
    run(&format!("{CRASH} --nocapture --exact"))
        .exits(101)
        .says("0 passed; 1 failed");
    run("gone.ll::llvm@19.1.7::llc --nocapture --exact")
        .exits(101)
        .says("has lost this cell");

    sandbox.run("run m.yaml --bless --out run").exits(0);
    run("").exits(0).says("2 passed");
}

pub fn call_is_a_filter_and_library_cells_still_run() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("call.ll", "define void @f() {\n  ret void\n}\n");
    sandbox.write("other.sh", "exit 1\n");
    sandbox.write(
        "m.yaml",
        "toolchains: [llvm@19.1.7]\ntargets: [sm_70]\n\
         probes: [{ file: call.ll, tools: [libllvm] }, other.sh]\n",
    );

    for arguments in ["call", "call --nocapture", "call --skip device"] {
        Ran::of(&mut tests(&sandbox, arguments))
            .exits(0)
            .says("call.ll::llvm@19.1.7::libllvm")
            .says("1 passed; 0 failed");
    }
    Ran::of(&mut tests(&sandbox, "call libllvm --library /nowhere.so"))
        .exits(1)
        .says("crossprobe: broken");
}
