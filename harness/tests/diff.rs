//! `diff`, and the facts and secrets of a run.

use serde_json::json;

use crate::support::Sandbox;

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
    assert_eq!(
        (
            &change["kind"],
            &change["outcomes"],
            &change["source_differs"]
        ),
        (
            &json!("regression"),
            &json!(["pass", "crash"]),
            &json!(true)
        )
    );
    assert_eq!(
        (
            &document["facts"][0]["name"],
            &document["facts"][0]["values"]
        ),
        (&json!("llvm"), &json!(["19.1.7", "18.1.8"]))
    );
    assert_eq!(document["facts"][1]["values"], json!(["sm_70", "sm_75"]));
    assert_eq!(
        sandbox.run("diff bad good --json").json()["changes"][0]["kind"],
        "fix"
    );
    sandbox
        .run("diff good good")
        .exits(0)
        .says("No cell changed");
}

#[test]
fn a_dropped_version_is_not_paired_with_a_new_one() {
    let sandbox = Sandbox::with(&["nvptx-v2i8-add.ll"]);
    sandbox.shell(
        "for r in 17..18 18..19; do crossprobe try *.ll --on llvm@$r --target sm_70 --out $r; done",
    );
    let changes = sandbox.run("diff 17..18 18..19 --json").json()["changes"].clone();
    assert_eq!(
        [&changes[0]["kind"], &changes[1]["kind"], &changes[2]],
        [&json!("added"), &json!("removed"), &json!(null)]
    );
}

#[test]
fn three_runs_name_the_fact_that_separates_them_and_fold_the_noise() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("a.sh", "[ \"$ODD\" != 1 ] || kill -SEGV $$\n");
    sandbox.shell("n=0; for e in 'ODD=0 CI=true' 'ODD=1 CI=true' ODD=1; do n=$((n+1)); env $e GITHUB_RUN_ID=$n EACH=$n crossprobe try a.sh --out $n; done");
    let document = sandbox.run("diff 1 2 3 --json").exits(1).json();
    let facts = document["facts"].as_array().unwrap();
    assert_eq!(
        facts
            .iter()
            .filter(|fact| fact["separates"] == true)
            .map(|fact| &fact["name"])
            .collect::<Vec<_>>(),
        ["ODD"]
    );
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
    assert!(
        llvm["tool"]["llc"].is_string() && llvm["library"]["libLLVM.so.19.1"].is_string(),
        "{llvm:#}"
    );
    assert_eq!(llvm["toolchain"]["llvm assertions"], "off");
    assert_eq!(
        machine["toolchains"]["rocm@6.4.4"]["facts"]["toolchain"]["rocm LLVM version"],
        "19.0.0"
    );
    assert!(
        machine["facts"]["limit"]["stack"].is_string()
            && machine["facts"]["host"]["/bin/sh"].is_string()
    );
}

#[test]
fn secrets_appear_nowhere_and_reach_a_worker_only_by_name() {
    let sandbox = Sandbox::with(&[]);
    // The probe also reads the runner's own environment, as any process of the same user can.
    let runner = "tr '\\0' '\\n' < /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/environ";
    sandbox.write("leak.sh", format!("env; export -p; {runner}\necho \"error: got ${{PASSED_TOKEN:-nothing}} and ${{HELD_TOKEN:-nothing}}\" >&2; exit 1\n"));
    sandbox.write("m.yaml", "probes: leak.sh\nsecrets: PASSED_TOKEN\nrecord: '*_TOKEN'\nenv: { SPELLED_PASSWORD: sentinel-spelled }\n");
    let script = "export PASSED_TOKEN=sentinel-passed HELD_TOKEN=sentinel-held CUDA_MIRROR=https://me:sentinel-url@example.org \
        PEM=$'-----BEGIN PRIVATE KEY-----\\nsentinel-pem\\n-----END PRIVATE KEY-----' INNOCENT=a9f3c1d27be4
        crossprobe run m.yaml --out run -vv; crossprobe show run --cell leak; crossprobe show run --json; crossprobe doctor --json llvm@19
        for format in html markdown junit; do crossprobe report run --format $format --out report.$format; cat report.$format; done
        find run -type f -exec cat {} +";
    let ran = sandbox.shell(script).says("got [secret] and nothing");
    assert_eq!(
        format!("{}{}", ran.stdout, ran.stderr)
            .lines()
            .find(|line| line.contains("sentinel")),
        None
    );
    assert!(
        sandbox.read("run/facts.jsonl").contains("INNOCENT")
            && !sandbox.read("run/facts.jsonl").contains("a9f3c1d27be4")
    );
}
