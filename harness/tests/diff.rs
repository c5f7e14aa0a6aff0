//! `diff`, and the facts and secrets of a run.

use serde_json::json;

use crate::support::{Ran, Sandbox};

#[test]
fn cells_pair_across_versions_targets_and_folders() {
    let sandbox = Sandbox::with(&["nvptx-v2i8-add.ll"]);
    sandbox
        .shell("mkdir a b; cp *.ll a; cp *.ll b; echo '; edited' >> b/nvptx-v2i8-add.ll")
        .exits(0);
    sandbox
        .run("try a/nvptx-v2i8-add.ll --on llvm@19 --target sm_70 --out good")
        .exits(0);
    sandbox
        .run("try b/nvptx-v2i8-add.ll --on llvm@18 --target sm_75 --out bad")
        .exits(1);

    let document = sandbox.run("diff good bad --json").exits(1).json();
    let change = &document["changes"][0];
    assert_eq!(change["kind"], "regression");
    assert_eq!(change["outcomes"], json!(["pass", "crash"]));
    assert_eq!(change["source_differs"], true);
    let facts = &document["facts"];
    assert_eq!(facts[0]["name"], "llvm");
    assert_eq!(facts[0]["values"], json!(["19.1.7", "18.1.8"]));
    assert_eq!(facts[1]["values"], json!(["sm_70", "sm_75"]));

    let reversed = sandbox.run("diff bad good --json").json();
    assert_eq!(reversed["changes"][0]["kind"], "fix");

    sandbox
        .run("diff good good")
        .exits(0)
        .says("No cell changed");
}

#[test]
fn a_dropped_version_is_not_paired_with_a_new_one() {
    let sandbox = Sandbox::with(&["nvptx-v2i8-add.ll"]);
    for range in ["17..18", "18..19"] {
        sandbox.run(&format!(
            "try nvptx-v2i8-add.ll --on llvm@{range} --target sm_70 --out {range}"
        ));
    }

    let changes = sandbox.run("diff 17..18 18..19 --json").json()["changes"].take();
    assert_eq!(changes[0]["kind"], "added");
    assert_eq!(changes[1]["kind"], "removed");
    assert_eq!(changes[2], json!(null));
}

#[test]
fn three_runs_name_the_fact_that_separates_them_and_fold_the_noise() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("a.sh", "[ \"$ODD\" != 1 ] || kill -SEGV $$\n");
    for (variables, run) in [("ODD=0 CI=true", 1), ("ODD=1 CI=true", 2), ("ODD=1", 3)] {
        sandbox.shell(&format!(
            "{variables} GITHUB_RUN_ID={run} EACH={run} crossprobe try a.sh --out {run}"
        ));
    }

    let document = sandbox.run("diff 1 2 3 --json").exits(1).json();
    let facts = document["facts"].as_array().unwrap();
    let separating = facts.iter().filter(|fact| fact["separates"] == true);
    let names: Vec<_> = separating.map(|fact| &fact["name"]).collect();
    assert_eq!(names, ["ODD"]);
    assert!(facts.iter().all(|fact| fact["name"] != "GITHUB_RUN_ID"));
}

#[test]
fn a_run_records_its_toolchains_as_they_were_loaded() {
    let sandbox = Sandbox::with(&["amdir-ok-gfx90a.ll"]);
    sandbox
        .run("try amdir-ok-gfx90a.ll --on llvm@19.1.7 --on rocm@6.4.4 --out run")
        .exits(0);

    let machine = &sandbox.run("show run --facts --json").json()["machines"][0];
    let llvm = &machine["toolchains"]["llvm@19.1.7"]["facts"];
    assert!(llvm["tool"]["llc"].is_string(), "{llvm:#}");
    assert!(llvm["library"]["libLLVM.so.19.1"].is_string(), "{llvm:#}");
    assert_eq!(llvm["toolchain"]["llvm assertions"], "off");

    let rocm = &machine["toolchains"]["rocm@6.4.4"]["facts"];
    assert_eq!(rocm["toolchain"]["rocm LLVM version"], "19.0.0");

    assert!(machine["facts"]["limit"]["stack"].is_string());
    assert!(machine["facts"]["host"]["/bin/sh"].is_string());
}

#[test]
fn secrets_appear_nowhere_and_reach_a_worker_only_by_name() {
    let sandbox = Sandbox::with(&[]);
    // The probe also reads the runner's own environment, as any process of the same user can.
    let probe = r#"
        env
        export -p
        tr '\0' '\n' < /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/environ
        echo "error: got ${PASSED_TOKEN:-nothing} and ${HELD_TOKEN:-nothing}" >&2
        exit 1
    "#;
    let matrix = "probes: leak.sh\n\
        secrets: PASSED_TOKEN\n\
        record: '*_TOKEN'\n\
        env: { SPELLED_PASSWORD: sentinel-spelled }\n";
    sandbox.write("leak.sh", probe).write("m.yaml", matrix);

    let script = r"
        export PASSED_TOKEN=sentinel-passed HELD_TOKEN=sentinel-held INNOCENT=a9f3c1d27be4
        export CUDA_MIRROR=https://me:sentinel-url@example.org
        export PEM=$'-----BEGIN PRIVATE KEY-----\nsentinel-pem\n-----END PRIVATE KEY-----'
        crossprobe run m.yaml --out run -vv
        crossprobe show run --cell leak
        crossprobe show run --json
        crossprobe doctor --json llvm@19
        for format in html markdown junit; do
            crossprobe report run --format $format --out report.$format
            cat report.$format
        done
        find run -type f -exec cat {} +
    ";
    let ran = sandbox.shell(script).says("got [secret] and nothing");
    let printed = format!("{}{}", ran.stdout, ran.stderr);
    assert_eq!(printed.lines().find(|line| line.contains("sentinel")), None);

    let facts = sandbox.read("run/facts.jsonl");
    assert!(facts.contains("INNOCENT"));
    assert!(!facts.contains("a9f3c1d27be4"));
}

#[test]
fn a_secret_that_a_run_holds_is_masked_when_it_is_printed() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write(
        "a.sh",
        "echo 'LLVM ERROR: open \"sesame\" now with 482913' >&2; exit 1\n",
    );
    // The values are not secrets while the run is made, so it records them.
    sandbox.run("try a.sh --out run").exits(1).says("sesame");
    let with_secrets = |arguments: &str| {
        let secrets = [
            ("A_TOKEN", "open \"sesame\" now"),
            ("B_TOKEN", "482913"),
            ("C_TOKEN", "host"),
        ];
        Ran::of(
            sandbox
                .command(arguments)
                .envs(secrets)
                .env("COLUMNS", "30"),
        )
    };

    for arguments in ["show run", "show run --cell a.sh", "history run"] {
        let shown = with_secrets(arguments).says("[secret]").says("a.sh").stdout;
        assert!(!shown.contains("sesame"), "{shown}");
        assert!(!shown.contains("482913"), "{shown}");
    }
    with_secrets("show run --cell 482913")
        .exits(2)
        .says("[secret]");

    let cell = with_secrets("show run --cell a.sh --json").json()["cells"][0].take();
    assert_eq!(cell["output"], "LLVM ERROR: [secret] with [secret]\n");
    assert_eq!(cell["toolchain"], "host");
}
