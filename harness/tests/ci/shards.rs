//! `run --shard` and `merge`.

use std::collections::BTreeSet;

use crate::support::{Ran, Sandbox};

/// A matrix `m.yaml` of these scripts.
pub fn scripts(scripts: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("m.yaml", "probes: ['*.sh']\n");
    scripts
        .iter()
        .for_each(|(name, text)| _ = sandbox.write(&format!("{name}.sh"), format!("{text}\n")));
    sandbox
}

fn four_in_two_shards() -> Sandbox {
    let sandbox = scripts(&[("a", "true"), ("b", "true"), ("c", "true"), ("d", "true")]);
    sandbox
        .shell(
            "for k in 1 2; do MARK=$k crossprobe run m.yaml --shard $k/2 --out s$k || exit; done",
        )
        .exits(0);
    sandbox
}

#[test]
fn shards_of_real_compilers_merge_into_the_whole_run() {
    let sandbox = Sandbox::with(&["nvptx-v2i8-add.ll", "amdir-ok-gfx90a.ll"]);
    sandbox.write(
        "m.yaml",
        "toolchains: [llvm@18.1.8, llvm@19.1.7]\ntargets: [sm_70, gfx90a]\nprobes: ['*.ll']\n",
    );
    for shard in 1..=2 {
        let ran = sandbox.run(&format!(
            "run m.yaml --shard {shard}/2 --json --out s{shard} --zip zips/{shard}.zip"
        ));
        assert_eq!(BTreeSet::from_iter(ran.column("toolchain")).len(), 1);
    }
    let whole = sandbox.run("run m.yaml --json --out whole").exits(1);
    let merged = sandbox.run("merge zips --json --out merged").exits(0);
    for field in ["id", "outcome", "verdict", "signature"] {
        assert_eq!(merged.column(field), whole.column(field));
    }
    sandbox
        .run("show merged --cell add.ll::llvm@18.1.8::llc::sm_70")
        .says("Stack dump");
}

#[test]
fn a_missing_shard_keeps_a_run_incomplete_until_it_is_merged_in() {
    let sandbox = four_in_two_shards();
    let partial = sandbox
        .run("merge s1 s1 --out partial --json")
        .exits(1)
        .says("shard 2/2 is missing")
        .json();
    assert_eq!(
        (&partial["complete"], &partial["green"]),
        (&false.into(), &false.into())
    );
    assert!(
        !sandbox
            .run("report partial --format markdown --out a.md")
            .stderr
            .contains("error")
    );
    assert!(sandbox.read("a.md").contains('❌'));
    let whole = sandbox
        .run("merge partial s2 --out whole --json")
        .exits(0)
        .ends(&["pass"; 4]);
    assert!(!whole.stdout.contains("missing"));
    sandbox.run("report partial --format markdown --out partial.md");
    assert!(
        sandbox
            .read("partial.md")
            .lines()
            .next()
            .unwrap()
            .contains("Incomplete")
    );
    let facts = sandbox.read("whole/facts.jsonl");
    assert!(facts.contains(r#""MARK":"1""#) && facts.contains(r#""MARK":"2""#));
    assert_eq!(
        sandbox
            .read("whole/journal.jsonl")
            .matches(r#""machine":1"#)
            .count(),
        2
    );
    sandbox
        .run("merge s1 s2 --out whole")
        .exits(2)
        .says("already holds a run");
    sandbox.write("s2/journal.jsonl", "");
    sandbox
        .run("merge s1 s2 --out cut")
        .exits(1)
        .says("2 not run");
}

#[test]
fn shards_that_do_not_belong_together_are_refused() {
    let sandbox = four_in_two_shards();
    let refused = |name: &str, arguments: &str, reason: &str| {
        sandbox
            .run(&format!("run {arguments} --out {name}"))
            .exits(0);
        sandbox
            .run(&format!("merge s1 {name} --out merged"))
            .exits(2)
            .says(reason);
    };
    refused("thirds", "m.yaml --shard 2/3", "different splits");
    refused(
        "filtered",
        "m.yaml --shard 2/2 --probe a",
        "different plans",
    );
    refused("whole", "m.yaml", "is not");
    sandbox.write("other.yaml", "probes: ['*.sh']\ntimeout: 9s\n");
    refused("other", "other.yaml --shard 2/2", "different matrices");
    sandbox.write(
        "times.json",
        r#"{"milliseconds": {"host\ta.sh": 9000, "host\tb.sh": 1, "host\tc.sh": 1}}"#,
    );
    refused(
        "timed",
        "m.yaml --shard 2/2 --times times.json",
        "same --times",
    );
    sandbox.write("d.sh", "true # edited\n");
    refused("edited", "m.yaml --shard 2/2", "different plans");
    sandbox
        .run("run m.yaml --shard 2/2 --resume --out s1")
        .exits(2)
        .says("holds shard 1/2");
    sandbox
        .run("run m.yaml --shard 0/2")
        .exits(2)
        .says("from 1/2");
}

#[test]
fn an_empty_shard_passes_and_a_whole_in_which_nothing_ran_does_not() {
    let sandbox = scripts(&[("gpu", "# probe: device: true\ntrue")]);
    let hidden = "export CUDA_VISIBLE_DEVICES= ROCR_VISIBLE_DEVICES=";
    sandbox
        .shell(&format!(
            "{hidden}; for k in 1 2; do crossprobe run m.yaml --shard $k/2 --out s$k || exit; done"
        ))
        .exits(0);
    assert_eq!(
        sandbox.run("merge s1 s2 --out all --json").exits(0).json()["green"],
        false
    );
}

#[test]
fn an_earlier_run_s_times_balance_the_shards() {
    let sandbox = scripts(&[
        ("a", "true"),
        ("b", "true"),
        ("c", "true"),
        ("slow", "true"),
    ]);
    sandbox.run("run m.yaml --out earlier").exits(0);
    let timed = |line: &str| {
        let mut attempt: serde_json::Value = serde_json::from_str(line).unwrap();
        attempt["seconds"] = if attempt["cell"].to_string().contains("slow") {
            30
        } else {
            10
        }
        .into();
        format!("{attempt}\n")
    };
    sandbox.write(
        "earlier/journal.jsonl",
        String::from_iter(sandbox.read("earlier/journal.jsonl").lines().map(timed)),
    );
    let probes = |shard| {
        sandbox
            .run(&format!(
                "run m.yaml --shard {shard}/2 --times earlier --dry-run --json"
            ))
            .column("probe")
    };
    assert_eq!(
        (probes(1), probes(2).len()),
        (vec!["slow.sh".to_owned()], 3)
    );
}

#[test]
fn machines_whose_system_toolchains_differ_split_alike() {
    let sandbox = Sandbox::with(&["nvptx-v2i8-add.ll"]);
    let source = sandbox.read("nvptx-v2i8-add.ll");
    ["a", "b", "c"]
        .iter()
        .for_each(|name| _ = sandbox.write(&format!("{name}.ll"), &source));
    sandbox.write(
        "aa-new.ll",
        format!("; probe: toolchains: [llvm@19..]\n{source}"),
    );
    sandbox.write(
        "m.yaml",
        "toolchains: [llvm@system, llvm@19.1.7]\ntargets: [sm_70]\nprobes: ['*.ll']\n",
    );
    let on = |version: &str, arguments: &str| -> Ran {
        sandbox.shell(&format!(
            "PATH=$(crossprobe toolchains path llvm@{version})/bin:$PATH crossprobe {arguments} --json"
        ))
    };
    for shard in 1..=3 {
        let probes = |version| {
            let probes = on(version, &format!("run m.yaml --shard {shard}/3 --dry-run"))
                .exits(0)
                .column("probe");
            Vec::from_iter(probes.into_iter().filter(|probe| probe != "aa-new.ll"))
        };
        assert_eq!(probes("18.1.8"), probes("19.1.7"));
        on(
            if shard == 2 { "18.1.8" } else { "19.1.7" },
            &format!("run m.yaml --shard {shard}/3 --out s{shard}"),
        );
    }
    let merged = sandbox
        .run("merge s1 s2 s3 --out all --json")
        .exits(0)
        .column("probe");
    assert_eq!(merged.iter().filter(|probe| *probe == "a.ll").count(), 2);
}

#[test]
fn merging_against_a_baseline_judges_as_running_against_it_does() {
    let sandbox = scripts(&[
        ("new", "exit ${NEW:-0}"),
        ("old", "exit 1"),
        ("mended", "exit ${MENDED:-1}"),
    ]);
    sandbox.run("run m.yaml --out before").exits(1);
    let now = |arguments: &str| {
        sandbox.shell(&format!(
            "NEW=1 MENDED=0 crossprobe run m.yaml --json {arguments}"
        ))
    };
    now("--shard 1/1 --out s");
    let merged = sandbox
        .run("merge s --baseline before --out merged --json")
        .column("verdict");
    assert_eq!(merged, ["fixed", "unexpected", "known"]);
    assert_eq!(
        merged,
        now("--baseline before --out direct").column("verdict")
    );
}
