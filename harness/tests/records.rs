//! Runs on disk: old, damaged, hostile, and in the way.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::{Sandbox, repository};

/// The run of the device matrix on an H100, as format 1 wrote it. It must never be written again.
fn with_fixture() -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    sandbox
        .shell(&format!(
            "cp -r '{}' run",
            repository("harness/tests/fixtures/format-1-h100").display()
        ))
        .exits(0);
    sandbox
}

#[test]
fn a_run_of_format_1_opens_whole() {
    let sandbox = with_fixture();
    let shown = sandbox.run("show run --json").exits(0);
    assert_eq!(
        (&shown.json()["green"], &shown.json()["notes"]),
        (&true.into(), &serde_json::json!([]))
    );
    for outcome in ["pass", "rejected", "device-fault", "wrong-result"] {
        assert!(
            shown.column("outcome").iter().any(|seen| seen == outcome),
            "{outcome}"
        );
    }
    for id in shown.column("id") {
        sandbox.run(&format!("show run --cell '{id}'")).exits(0);
    }
    sandbox.run("show run --facts").says("H100");
    for format in ["html", "markdown", "junit"] {
        sandbox
            .run(&format!("report run --format {format} --out report"))
            .exits(0);
        assert!(sandbox.read("report").contains("device"), "{format}");
    }
}

#[test]
fn a_machine_without_the_gpu_differs_from_the_one_with_it() {
    let sandbox = with_fixture();
    sandbox.shell("CUDA_VISIBLE_DEVICES= crossprobe replay run --cell axpy.cu::cuda@13.0.88::nvcc::sm_90::plain --on cuda@12.9 --yes --out here").exits(1);
    let change = &sandbox
        .run("diff run here --json")
        .exits(1)
        .says("NVIDIA GPUs")
        .json()["changes"][0];
    assert_eq!(
        (&change["kind"], &change["outcomes"]),
        (
            &"regression".into(),
            &serde_json::json!(["pass", "unsupported"])
        )
    );
}

#[test]
fn a_run_under_other_rules_is_classified_again_from_its_output() {
    let sandbox = with_fixture();
    let signatures = sandbox.run("show run --json").column("signature");
    sandbox.shell(r#"sed -i 's/"rules":1/"rules":0/' run/run.json; sed -i 's/"signature":"[^"]*"/"signature":"old"/' run/journal.jsonl"#).exits(0);
    assert_eq!(
        sandbox.run("show run --json").column("signature"),
        signatures
    );
}

#[test]
fn a_run_that_cannot_be_trusted_is_refused_by_name() {
    for (damage, command, refusal) in [
        (
            r#"sed -i 's/"format":1/"format":99/; s/"resolved"/"renamed"/' run/run.json"#,
            "show run",
            "newer format 99",
        ),
        (
            "truncate -s 500 run/run.json",
            "show run",
            "run.json is damaged",
        ),
        ("rm run/run.json", "show run", "not a run"),
        (
            "ln -sf /etc/passwd run/journal.jsonl",
            "show run",
            "leaves its folder",
        ),
        (
            r#"sed -i 's/"output":"[^"]*"/"output":"..\/..\/secret"/' run/journal.jsonl"#,
            "show run --cell assert.cu::cuda@13.0.88::nvcc::sm_90::plain",
            "not the name of a blob",
        ),
        (
            r#"sed -i "s|\"path\":\"[^\"]*\"|\"path\":\"$PWD/written\"|g" run/run.json"#,
            "replay run --yes --cell isa-9.2.ptx::cuda-driver@595",
            "leaves its folder",
        ),
        ("echo junk > run.zip", "show run.zip", "not a whole zip"),
    ] {
        let sandbox = with_fixture();
        sandbox.shell(damage).exits(0);
        sandbox.run(command).exits(2).says(refusal);
        assert!(!sandbox.path("written").exists());
    }
}

#[test]
fn a_zip_opens_unless_it_leaves_its_folder() {
    let sandbox = with_fixture();
    let zip = |extra: &str| {
        let mut zip = zip::ZipWriter::new(std::fs::File::create(sandbox.path("run.zip")).unwrap());
        for name in [
            "run/run.json",
            "run/journal.jsonl",
            "run/facts.jsonl",
            extra,
        ] {
            zip.start_file(name, zip::write::SimpleFileOptions::default())
                .unwrap();
            std::io::Write::write_all(
                &mut zip,
                &std::fs::read(sandbox.path(name)).unwrap_or_default(),
            )
            .unwrap();
        }
        zip.finish().unwrap();
        sandbox.run("diff run run.zip")
    };
    zip("notes.txt").exits(0);
    zip("../escaped").exits(2).says("leaves its folder");
}

#[test]
fn out_overwrites_nothing() {
    let sandbox = with_fixture();
    sandbox
        .write("a.sh", "")
        .write("mine/notes.txt", "mine")
        .write("file", "mine");
    let before = sandbox.read("run/journal.jsonl");
    for out in ["run", "mine", "file", "mine --resume"] {
        sandbox.run(&format!("try a.sh --out {out}")).exits(2);
    }
    sandbox.run("try a.sh --out new --zip new.zip").exits(0);
    sandbox.write("bad.sh", "exit 1");
    for command in [
        "report run --format html --out new.zip",
        "reduce bad.sh --on host --force --out run/journal.jsonl",
        "try a.sh --out other --zip other/run.json",
        "try a.sh --out other --zip other",
    ] {
        sandbox.run(command).exits(2).says("another name");
    }
    assert!(sandbox.run("show new.zip").status == 0 && !sandbox.path("other").exists());
    assert_eq!(
        (sandbox.read("run/journal.jsonl"), sandbox.read("file")),
        (before, "mine".to_owned())
    );
    assert_eq!(sandbox.path("mine").read_dir().unwrap().count(), 1);
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_journal_loses_only_its_damaged_lines(cut in any::<prop::sample::Index>(), spot in any::<prop::sample::Index>(), byte: u8) {
        let sandbox = with_fixture();
        let mut journal = sandbox.read("run/journal.jsonl").into_bytes();
        journal.truncate(cut.index(journal.len()) + 1);
        let whole = journal.iter().filter(|byte| **byte == b'\n').count();
        let spot = spot.index(journal.len());
        journal[spot] = byte;
        let kept = sandbox.write("run/journal.jsonl", journal).run("show run --json").exits(0).column("id").len();
        prop_assert!(kept + 2 >= whole && kept <= whole + 1);
        sandbox.run("show run --all").exits(0);
    }
}
