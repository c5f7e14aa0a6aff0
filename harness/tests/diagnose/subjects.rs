//! What the diagnosing commands share: their subjects, their flags, and the commands that they print.

use serde_json::json;

use super::ADD;
use crate::support::Sandbox;

/// A script that crashes only under the variable, the limit and the flag that [`FLAGS`] gives it.
const PICKY: &str = "\
filler=1
[ \"$MODE\" = strict ] && [ \"$(ulimit -s)\" = 4096 ] && [ \"$1\" = --fast ] && kill -SEGV $$
exit 0
";
const FLAGS: &str = "--env MODE=strict --limit stack=4MiB --flags=--fast";

/// A family of its own, whose two versions are folders. The newer one crashes.
fn with_own_family() -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("k.toy", "filler\nbug\n");
    sandbox.write(
        "m.yaml",
        "families:\n  toy:\n    tools:\n      toyc: { probes: toy, run: 'toyc {file} {flags}' }\n\
         toolchains: [toy@./new]\nflags: --strict\nprobes: [k.toy]\n",
    );
    sandbox.write("old/bin/toyc", "#!/bin/sh\n");
    sandbox.write(
        "new/bin/toyc",
        "#!/bin/sh\n[ \"$2\" = --strict ] && grep -q bug \"$1\" && kill -SEGV $$\nexit 0\n",
    );
    sandbox.shell("chmod +x */bin/toyc").exits(0);
    sandbox
}

#[test]
fn every_command_takes_the_same_flags_for_a_file_and_for_a_run() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("p.sh", PICKY);
    sandbox.run("try p.sh --out night").exits(0);

    for (subject, name) in [("p.sh", "file"), ("night --yes", "run")] {
        sandbox
            .run(&format!("replay {subject} --json"))
            .ends(&["pass"]);
        sandbox
            .run(&format!("replay {subject} {FLAGS} --json"))
            .ends(&["crash"]);

        let reduced = sandbox.run(&format!("reduce {subject} {FLAGS} --out {name}.sh --json"));
        assert_eq!(reduced.exits(0).json()["cases"][0]["outcome"], "crash");

        let bundled = sandbox.run(&format!("bundle {subject} {FLAGS} --out {name} --json"));
        assert_eq!(bundled.exits(0).json()["reproduces"], "exactly");
    }

    sandbox
        .run(&format!("explain night --yes {FLAGS}"))
        .exits(1)
        .says("not-reproduced");
    sandbox
        .run("explain p.sh")
        .exits(2)
        .says("p.sh is not a run");
}

#[test]
fn a_run_may_follow_the_toolchains() {
    let sandbox = Sandbox::with(&[ADD]);
    sandbox
        .run(&format!(
            "try {ADD} --on llvm@18.1.8 --target sm_70 --out night"
        ))
        .exits(1);

    sandbox
        .run("replay --on llvm@19.1.7 night --yes --json")
        .ends(&["pass"]);
}

#[test]
fn a_matrix_lends_its_families_and_the_keys_of_a_file_that_it_lists() {
    let sandbox = with_own_family();
    sandbox
        .run("bisect k.toy --on toy@./old toy@./new")
        .exits(2)
        .says("unknown toolchain family");

    let bisected = sandbox.run("bisect k.toy --matrix m.yaml --on toy@./old toy@./new --json");
    let boundary = &bisected.exits(0).json()["cases"][0]["boundaries"][0];
    assert_eq!([&boundary["from"], &boundary["to"]], ["pass", "crash"]);

    let reduced = sandbox
        .run("reduce k.toy --matrix m.yaml --out small.toy --json")
        .exits(0)
        .json();
    assert_eq!(sandbox.read("small.toy"), "bug\n");
    let repeat = reduced["repeat"].as_str().unwrap();
    sandbox
        .shell(&repeat.replacen(" try ", " try --json ", 1))
        .ends(&["crash"]);
}

#[test]
fn each_target_of_a_recorded_cell_gets_its_search() {
    let sandbox = Sandbox::with(&[ADD]);
    sandbox
        .run(&format!(
            "try {ADD} --on llvm@18.1.8 --target sm_70 --out night"
        ))
        .exits(1);

    let command = "bisect night --on llvm@17.0.6,llvm@18.1.8 --target sm_70,sm_80 --yes --json";
    let found = sandbox.run(command).exits(0).json();

    let searches = found["searches"].as_array().unwrap();
    let cells: Vec<_> = searches
        .iter()
        .map(|search| search["cell"].clone())
        .collect();
    assert_eq!(
        cells,
        [format!("{ADD}::llc::sm_70"), format!("{ADD}::llc::sm_80")]
    );
}

#[test]
fn the_command_after_a_reduction_keeps_limits_a_clean_environment_and_steps() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write(
        "p.sh",
        "filler=1\n[ -z \"$LEAK\" ] && [ \"$(ulimit -s)\" = 4096 ] && [ -e first ] && kill -SEGV $$\nexit 0\n",
    );
    sandbox.write(
        "m.yaml",
        "env: clean\nvariants: { small: { limits: { stack: 4MiB } } }\n\
         probes: [{ file: p.sh, run: [touch first, 'sh {file}'] }]\n",
    );
    sandbox.run("run m.yaml --out night").exits(1);
    let reduced = sandbox
        .run("reduce night --yes --out small.sh --json")
        .exits(0)
        .json();

    // The whole condition must hold under the printed command, whatever the reduction kept of it.
    sandbox.write("small.sh", sandbox.read("p.sh"));
    let repeat = reduced["repeat"].as_str().unwrap();
    let repeat = repeat.replacen(" try ", " try --json ", 1);
    sandbox.shell(&format!("LEAK=1 {repeat}")).ends(&["crash"]);
}

#[test]
fn the_command_after_a_replay_keeps_its_changes() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("p.sh", PICKY);
    sandbox.run("try p.sh --out night").exits(0);
    sandbox
        .run(&format!("replay night --yes {FLAGS} --out again"))
        .exits(1);

    let shown = sandbox.run("show again --cell p.sh --json").json();
    let repeat = shown["cells"][0]["repeat"].as_str().unwrap();
    sandbox
        .shell(&format!("{repeat} --yes --json"))
        .ends(&["crash"]);
}

#[test]
fn a_flag_overrides_the_recorded_variant() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("p.sh", "[ \"$MODE\" = strict ] && exit 1\nexit 0\n");
    sandbox.write(
        "m.yaml",
        "variants: { ci: { env: { MODE: strict } } }\nprobes: [p.sh]\n",
    );
    sandbox.run("run m.yaml --out night").exits(1);

    sandbox
        .run("replay night --yes --env MODE=lax --json")
        .ends(&["pass"]);
}

#[test]
fn a_report_reads_the_cases_that_a_command_printed() {
    let sandbox = with_own_family();
    sandbox.run("run m.yaml --out night").exits(1);
    let mut document = sandbox
        .run("bisect night --yes --on toy@./old toy@./new --json")
        .json();
    sandbox.write(
        "saved.json",
        json!({ "cases": document["cases"].take() }).to_string(),
    );

    sandbox
        .run("report night --with saved.json --out r.md")
        .exits(0);
    assert!(
        sandbox
            .read("r.md")
            .contains("**pass** on `toy@./old`, **crash** on `toy@./new`")
    );
}

#[test]
fn git_asks_before_it_runs_the_command_of_another_machines_run() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("p.sh", "exit 1\n");
    let marker = sandbox.path("ran");
    let record = format!(
        "try p.sh --out night -- sh -c 'touch {}; exit 1'",
        marker.display()
    );
    sandbox.run(&record).exits(1);

    let step = "bisect p.sh --git --on host --like night";
    sandbox.run(step).exits(1).says("bad: rejected");

    std::fs::remove_file(&marker).unwrap();
    let move_it = r#"sed -i 's/"host name":"[^"]*"/"host name":"elsewhere"/' night/facts.jsonl"#;
    sandbox.shell(move_it).exits(0);
    sandbox.run(step).exits(255).says("--yes");
    assert!(!marker.exists());

    sandbox.run(&format!("{step} --yes")).exits(1);
    assert!(marker.exists());
}

#[test]
fn a_bundle_keeps_its_path_and_its_familys_variables_under_a_clean_environment() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("k.toy", "bug\n");
    sandbox.write(
        "m.yaml",
        "families:\n  toy:\n    env: { TOY_HOME: '{toolchain}', TOY_MODE: fast }\n    tools:\n      \
         toyc: { probes: toy, run: 'toyc {file}' }\n\
         toolchains: [toy@./toy]\nenv: clean\nprobes: [k.toy]\n",
    );
    sandbox.write(
        "toy/bin/toyc",
        "#!/bin/sh\n[ -x \"$TOY_HOME/bin/toyc\" ] && [ \"$TOY_MODE\" = fast ] && kill -SEGV $$\nexit 0\n",
    );
    sandbox.shell("chmod +x toy/bin/toyc").exits(0);
    sandbox.run("bundle k.toy --matrix m.yaml --out b").exits(0);

    sandbox
        .shell("mv toy moved; TOY_ROOT=moved sh b/reproduce.sh; exit")
        .exits(139);
}

#[test]
fn a_word_that_looks_like_an_operator_stays_a_word_in_a_bundle() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("p.sh", "[ \"$*\" = '> x && y' ] && kill -SEGV $$\nexit 0\n");

    let bundled = sandbox.run("bundle p.sh --out b --json -- sh {file} '>' x '&&' y");
    assert_eq!(bundled.exits(0).json()["reproduces"], "exactly");
}

#[test]
fn a_bundle_sets_every_limit_under_any_shell() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write(
        "p.sh",
        "grep -q 'file size  *1048576 ' /proc/self/limits && grep -q 'processes  *900 ' /proc/self/limits \
         && kill -SEGV $$\nexit 0\n",
    );
    sandbox
        .run("bundle p.sh --limit file-size=1MiB --limit processes=900 --out b")
        .exits(0);

    for shell in ["sh", "bash"] {
        sandbox
            .shell(&format!("{shell} b/reproduce.sh; exit"))
            .exits(139);
    }
}

#[test]
fn a_cell_that_fails_by_chance_is_not_proven_with_its_group() {
    let sandbox = Sandbox::with(&[]);
    let counter = sandbox.path("count");
    sandbox.write("steady.sh", "[ \"$CI\" = true ] && kill -SEGV $$\nexit 0\n");
    // It fails when it is recorded, passes the first run here, and then fails every other time.
    sandbox.write(
        "chance.sh",
        format!(
            "sleep 0.1; echo >> {0}\n[ $(($(wc -l < {0}) % 2)) = 1 ] && kill -SEGV $$\nexit 0\n",
            counter.display()
        ),
    );
    sandbox
        .shell("CI=true crossprobe try steady.sh chance.sh --out there")
        .exits(1);

    let found = sandbox.run("explain there --yes --json").json();
    let first = &found["explanations"][0];
    assert_eq!(first["status"], "proven");
    assert_eq!(first["cells"], json!(["steady.sh::host::sh"]));
    assert_ne!(found["explanations"][1]["status"], "proven");
}
