//! Flakes, baselines, blessing, and telling a broken toolchain from a bug.

use crate::support::Sandbox;

const CRASH: &str = "kill -SEGV $$\n";

#[test]
fn a_crash_is_never_retried_into_a_pass() {
    let sandbox = Sandbox::with(&[]);
    let marker = sandbox.path("marker").display().to_string();
    sandbox.write(
        "a.sh",
        format!("rm {marker} 2>/dev/null || {{ touch {marker}; {CRASH} }}\n"),
    );
    let retried = sandbox
        .run("try a.sh --retries 3 --json")
        .exits(1)
        .ends(&["crash"]);
    assert_eq!(
        [retried.column("verdict"), retried.column("attempts")],
        [["flaky"], ["2"]]
    );
    assert_eq!(
        sandbox
            .run("try a.sh --repeat 4 --json")
            .exits(1)
            .column("rate"),
        ["0.5"]
    );
    sandbox.run("try a.sh --repeat 4").says("crash~ 2/4");
}

#[test]
fn against_a_baseline_only_changes_fail() {
    let sandbox = Sandbox::with(&[]);
    let rejected = "echo 'error: no' >&2; exit 1\n";
    sandbox
        .write("a.sh", CRASH)
        .write("b.sh", rejected)
        .write("c.sh", "")
        .write("d.sh", CRASH)
        .write("m.yaml", "probes: '*.sh'\n");
    sandbox.run("run m.yaml --out base").exits(1);
    sandbox.run("run m.yaml --baseline base").exits(0);
    sandbox.write(
        "b.sh",
        "echo 'LLVM ERROR: Broken module found, compilation aborted!' >&2; exit 1\n",
    );
    sandbox
        .write("c.sh", "echo 'crossprobe: unsupported: not here'; exit 1\n")
        .write("d.sh", "");
    assert_eq!(
        sandbox
            .run("run m.yaml --baseline base --json")
            .exits(1)
            .column("verdict"),
        ["known", "unexpected", "unexpected", "fixed"]
    );
}

#[test]
fn a_blessed_failure_is_known_until_it_changes_or_goes() {
    let sandbox = Sandbox::with(&[]);
    let fails = |message: &str| format!("echo 'LLVM ERROR: {message}' >&2; exit 1\n");
    sandbox
        .write("a.sh", fails("\"one\": {thing}"))
        .write("b.sh", CRASH)
        .write("m.yaml", "probes: '*.sh'\n");
    sandbox.run("run m.yaml --bless").exits(0);
    assert_eq!(sandbox.read("m.known.yaml").lines().count(), 5);
    assert_eq!(
        sandbox.run("run m.yaml --json").exits(0).column("verdict"),
        ["known", "known"]
    );
    sandbox.write("a.sh", fails("another")).write("b.sh", "");
    assert_eq!(
        sandbox.run("run m.yaml --json").exits(1).column("verdict"),
        ["unexpected", "fixed"]
    );
    sandbox.run("run m.yaml --bless --probe b.sh").exits(0);
    assert!(
        sandbox.read("m.known.yaml").contains("a.sh")
            && !sandbox.read("m.known.yaml").contains("b.sh")
    );
}

#[test]
fn a_toolchain_that_fails_a_known_good_probe_is_broken_whatever_is_expected() {
    let sandbox = Sandbox::with(&["hip-ok.hip", "amdir-ok-gfx90a.ll"]);
    let ran = sandbox
        .run("try hip-ok.hip --on rocm@6.1.0 --on rocm@6.3.3 --expect clean --json")
        .exits(1)
        .ends(&["broken", "pass"]);
    ran.says("fails a known-good probe");
    // A real llc, away from its library.
    sandbox
        .shell("mkdir -p torn/bin; cp $(crossprobe toolchains path llvm@19)/bin/llc torn/bin")
        .exits(0);
    sandbox
        .run("try amdir-ok-gfx90a.ll --on llvm@./torn --json")
        .exits(1)
        .ends(&["broken"]);
    sandbox
        .run("doctor llvm@./torn llvm@19")
        .exits(1)
        .says("broken: ")
        .says(" ok");
}

#[test]
fn a_crash_has_one_signature_and_all_its_frames_with_or_without_a_symbolizer() {
    let sandbox = Sandbox::with(&["nvptx-v2i8-add.ll"]);
    sandbox.write("m.yaml", "toolchains: llvm@18\ntargets: sm_70\nprobes: '*.ll'\nvariants: { a: , b: , bare: { env: { LLVM_DISABLE_SYMBOLIZATION: 1 } } }\n");
    let signatures = sandbox
        .run("run m.yaml --out run --json")
        .column("signature");
    assert_eq!(signatures, [&*signatures[0]; 3]);
    let frames = |text: &str| {
        text.lines()
            .filter(|line| line.trim().starts_with('#'))
            .map(|line| line.split_whitespace().skip(2).collect::<String>())
            .collect::<Vec<_>>()
    };
    let by_hand = sandbox.shell("$(crossprobe toolchains path llvm@18)/bin/llc -mtriple=nvptx64 -mcpu=sm_70 *.ll -o /dev/null 2> log; exit").exits(139);
    assert!(by_hand.stdout.is_empty() && frames(&sandbox.read("log")).len() > 10);
    for cell in ["70::a", "70::b"] {
        let shown = sandbox.run(&format!(
            "show run --json --cell nvptx-v2i8-add.ll::llvm@18.1.8::llc::sm_{cell}"
        ));
        assert_eq!(
            frames(&shown.column("output")[0]),
            frames(&sandbox.read("log"))
        );
    }
    assert_eq!(
        sandbox
            .shell("crossprobe classify --json < log")
            .exits(0)
            .json()["signature"],
        signatures[0]
    );
}

#[test]
fn a_matrix_rule_names_a_failure_in_runs_and_in_logs() {
    let sandbox = Sandbox::with(&[]);
    sandbox
        .write("a.sh", "echo 'mycc: gave up' >&2; exit 3\n")
        .write("log", "ok\nmycc: gave up\n");
    sandbox.write(
        "m.yaml",
        "probes: a.sh\nrules: { pattern: 'gave up', outcome: fatal-error }\n",
    );
    sandbox.run("run m.yaml --json").ends(&["fatal-error"]);
    assert_eq!(
        sandbox
            .run("classify log --matrix m.yaml --json")
            .exits(0)
            .json()["findings"][0]["line"],
        2
    );
    assert_eq!(
        sandbox.run("classify log --exit 3 --json").exits(0).json()["outcome"],
        "rejected"
    );
    assert!(sandbox.run("classify log --json").exits(0).json()["outcome"].is_null());
}

#[test]
fn a_compilers_output_cannot_act_in_a_log() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write(
        "::error::x.sh",
        r"printf '::error::a\nerror: ##[group]b \033[2Jc\r::warning::d\n--- e\n' >&2; exit 1",
    );
    let ran = sandbox.shell("export CI=true; crossprobe try *.sh --out run -v 2>&1; crossprobe show run --cell x.sh; crossprobe show run --json");
    let acts = |line: &&str| {
        line.trim_start().starts_with("::")
            || line.starts_with("--- ")
            || line.contains("##[")
            || line.contains(['\x1b', '\r'])
    };
    assert_eq!(ran.says("[group]b").stdout.split('\n').find(acts), None);
}
