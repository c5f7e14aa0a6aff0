//! Runs on disk: old, damaged, hostile, and in the way.

use std::fs::File;
use std::io::Write;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::support::{Ran, Sandbox, repository};

/// Holds `run`: the device matrix on an H100, as format 1 wrote it. Never write that again.
fn with_fixture() -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    let fixture = repository("harness/tests/fixtures/format-1-h100");
    let copy = format!("cp -r '{}' run", fixture.display());
    sandbox.shell(&copy).exits(0);
    sandbox
}

/// Changes a file of the run that holds one JSON value.
fn edit_json(sandbox: &Sandbox, name: &str, edit: impl FnOnce(&mut Value)) {
    let mut value = serde_json::from_str(&sandbox.read(name)).unwrap();
    edit(&mut value);
    sandbox.write(name, format!("{value}\n"));
}

#[test]
fn a_run_of_format_1_opens_whole() {
    let sandbox = with_fixture();
    let shown = sandbox.run("show run --json").exits(0);
    assert_eq!(shown.json()["green"], true);
    assert_eq!(shown.json()["notes"], json!([]));

    let outcomes = shown.column("outcome");
    for outcome in ["pass", "rejected", "device-fault", "wrong-result"] {
        assert!(outcomes.iter().any(|seen| seen == outcome), "{outcome}");
    }
    for id in shown.column("id") {
        sandbox.run(&format!("show run --cell '{id}'")).exits(0);
    }
    sandbox.run("show run --facts").says("H100");

    for format in ["html", "markdown", "junit"] {
        let report = format!("report run --format {format} --out report");
        sandbox.run(&report).exits(0);
        assert!(sandbox.read("report").contains("device"), "{format}");
    }
}

#[test]
fn a_machine_without_the_gpu_differs_from_the_one_with_it() {
    let sandbox = with_fixture();
    let replay = "CUDA_VISIBLE_DEVICES= crossprobe replay run --on cuda@12.9 --yes --out here \
                  --cell axpy.cu::cuda@13.0.88::nvcc::sm_90::plain";
    sandbox.shell(replay).exits(1);

    let diff = sandbox.run("diff run here --json").exits(1);
    let change = &diff.says("NVIDIA GPUs").json()["changes"][0];
    assert_eq!(change["kind"], "regression");
    assert_eq!(change["outcomes"], json!(["pass", "unsupported"]));
}

#[test]
fn a_run_under_other_rules_is_classified_again_from_its_output() {
    let sandbox = with_fixture();
    let before = sandbox.run("show run --json");

    let age_rules = r#"sed -i 's/"rules":[0-9]\+/"rules":0/' run/run.json"#;
    let rename = r#"sed -i 's/"signature":"[^"]*"/"signature":"old"/' run/journal.jsonl"#;
    sandbox.shell(age_rules).exits(0);
    sandbox.shell(rename).exits(0);

    let after = sandbox.run("show run --json");
    assert_eq!(after.column("signature"), before.column("signature"));
    assert_eq!(after.column("verdict"), before.column("verdict"));
}

/// Shows a run of a script that crashes, as if older rules had given it this outcome and verdict.
fn show_crash_recorded_as(header: &str, outcome: &str, verdict: &str) -> Ran {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("a.sh", format!("{header}\nkill -SEGV $$\n"));
    sandbox.run("try a.sh --out run --json").ends(&["crash"]);

    edit_json(&sandbox, "run/run.json", |file| {
        file["run"]["rules"] = json!(0);
    });
    edit_json(&sandbox, "run/journal.jsonl", |attempt| {
        attempt["outcome"] = json!(outcome);
        attempt["finding"]["outcome"] = json!(outcome);
        attempt["finding"]["signature"] = json!("old");
        attempt["verdict"] = json!(verdict);
        attempt["final"] = json!(verdict);
    });
    sandbox.run("show run --json").ends(&["crash"])
}

#[test]
fn a_new_outcome_gets_a_new_verdict_and_a_new_signature_does_not() {
    let expects_rejection = "# probe: expect: rejected";
    let expects_crash = "# probe: expect: crash";
    let knows_any_failure = "# probe: known: { about: a bug }";
    let knows_old_signature = "# probe: known: { signature: old }";
    // A `known` verdict with no entry in the probe comes from a blessed failure or a baseline.
    let declares_nothing = "";

    for (header, old_outcome, old_verdict, verdict) in [
        (expects_rejection, "rejected", "expected", "unexpected"),
        (expects_crash, "rejected", "unexpected", "expected"),
        (knows_any_failure, "rejected", "known", "known"),
        (knows_old_signature, "crash", "known", "known"),
        (declares_nothing, "crash", "known", "known"),
        (declares_nothing, "rejected", "known", "unexpected"),
        (declares_nothing, "unsupported", "skipped", "unexpected"),
    ] {
        let shown = show_crash_recorded_as(header, old_outcome, old_verdict);
        assert_eq!(shown.column("verdict"), [verdict], "{header} {old_outcome}");
        assert_eq!(shown.json()["green"], verdict != "unexpected");
    }
}

#[test]
fn a_failure_that_now_reads_as_a_pass_stays_red_since_its_checks_never_ran() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("a.sh", "exit 1\n");
    sandbox.run("try a.sh --out run").exits(1);

    edit_json(&sandbox, "run/run.json", |file| {
        file["run"]["rules"] = json!(0);
    });
    edit_json(&sandbox, "run/journal.jsonl", |attempt| {
        attempt["exit"] = json!(0);
    });
    let shown = sandbox.run("show run --json").ends(&["pass"]);
    assert_eq!(shown.column("verdict"), ["unexpected"]);
}

/// Holds `run`, whose one script holds and prints the value of a secret variable.
fn with_masked_run(secret: &str) -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("a.sh", format!("echo printed {secret}; exit 1\n"));
    let script = format!("MY_TOKEN={secret} crossprobe try a.sh --out run");
    sandbox.shell(&script).exits(1);
    sandbox
}

fn append_to_blob(sandbox: &Sandbox, start: &str) {
    let script = format!("echo more >> $(grep -l '^{start}' run/blobs/*)");
    sandbox.shell(&script).exits(0);
}

/// Release 0.1 did not record the digests of masked sources.
fn make_like_release(sandbox: &Sandbox) {
    edit_json(sandbox, "run/run.json", |file| {
        let fields = file.as_object_mut().unwrap();
        fields.remove("masked_sources").unwrap();
    });
}

#[test]
fn a_masked_source_is_checked_like_any_blob() {
    let sandbox = with_masked_run("made-up-1234");
    sandbox.shell("grep -r made-up-1234 run").exits(1);
    sandbox.run("merge run --out merged").exits(0);
    sandbox.run("merge merged --out merged-twice").exits(0);

    append_to_blob(&sandbox, "echo");
    let merge = sandbox.run("merge run --out damaged");
    merge.exits(2).says("has changed");
}

#[test]
fn a_masked_source_of_the_release_opens_and_its_output_is_checked() {
    let sandbox = with_masked_run("made-up-1234");
    make_like_release(&sandbox);
    sandbox.run("merge run --out merged").exits(0);
    sandbox.run("show run --cell a.sh").says("printed [secret]");

    append_to_blob(&sandbox, "printed");
    let shown = sandbox.run("show run --cell a.sh");
    shown.exits(2).says("has changed");
}

#[test]
fn a_secret_that_is_the_word_secret_is_masked_once() {
    let sandbox = with_masked_run("secret");
    sandbox.run("show run --cell a.sh").says("printed [secret]");

    let mask_twice_like_release = r"sed -i 's/^printed .secret./printed [[secret]]/' run/blobs/*";
    sandbox.shell(mask_twice_like_release).exits(0);
    sandbox.run("show run --cell a.sh").exits(0);
}

#[test]
fn a_run_that_cannot_be_trusted_is_refused_by_name() {
    // A command that damages the run, one that reads it, and what the refusal says.
    let cases = [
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
    ];
    for (damage, command, refusal) in cases {
        let sandbox = with_fixture();
        sandbox.shell(damage).exits(0);

        sandbox.run(command).exits(2).says(refusal);
        assert!(!sandbox.path("written").exists());
    }
}

/// Writes `run.zip`, with the run's JSON files and one more entry.
fn zip_run_with(sandbox: &Sandbox, extra_entry: &str) {
    let own_entries = ["run/run.json", "run/journal.jsonl", "run/facts.jsonl"];
    let mut zip = ZipWriter::new(File::create(sandbox.path("run.zip")).unwrap());
    for name in own_entries {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(sandbox.read(name).as_bytes()).unwrap();
    }
    zip.start_file(extra_entry, SimpleFileOptions::default())
        .unwrap();
    zip.finish().unwrap();
}

#[test]
fn a_zip_opens_unless_it_leaves_its_folder() {
    let sandbox = with_fixture();
    zip_run_with(&sandbox, "notes.txt");
    sandbox.run("diff run run.zip").exits(0);

    zip_run_with(&sandbox, "../escaped");
    let diff = sandbox.run("diff run run.zip");
    diff.exits(2).says("leaves its folder");
}

#[test]
fn out_overwrites_nothing() {
    let sandbox = with_fixture();
    sandbox.write("a.sh", "");
    sandbox.write("bad.sh", "exit 1");
    sandbox.write("mine/notes.txt", "mine");
    sandbox.write("file", "mine");
    let journal = sandbox.read("run/journal.jsonl");

    for out in ["run", "mine", "file", "mine --resume"] {
        sandbox.run(&format!("try a.sh --out {out}")).exits(2);
    }
    sandbox.run("try a.sh --out new --zip new.zip").exits(0);
    for command in [
        "report run --format html --out new.zip",
        "reduce bad.sh --on host --force --out run/journal.jsonl",
        "try a.sh --out other --zip other/run.json",
        "try a.sh --out other --zip other",
    ] {
        sandbox.run(command).exits(2).says("another name");
    }

    sandbox.run("show new.zip").exits(0);
    assert!(!sandbox.path("other").exists());
    assert_eq!(sandbox.read("run/journal.jsonl"), journal);
    assert_eq!(sandbox.read("file"), "mine");
    assert_eq!(sandbox.path("mine").read_dir().unwrap().count(), 1);
}

proptest! {
    #![proptest_config(Config {
        cases: 24,
        rng_seed: RngSeed::Fixed(2026),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_damaged_journal_loses_only_its_damaged_lines(cut: Index, spot: Index, byte: u8) {
        let sandbox = with_fixture();
        let mut journal = sandbox.read("run/journal.jsonl").into_bytes();
        journal.truncate(cut.index(journal.len()) + 1);
        let whole_lines = journal.iter().filter(|byte| **byte == b'\n').count();
        let spot = spot.index(journal.len());
        journal[spot] = byte;
        sandbox.write("run/journal.jsonl", journal);

        let kept = sandbox.run("show run --json").exits(0).column("id").len();
        prop_assert!(kept + 2 >= whole_lines && kept <= whole_lines + 1);
        sandbox.run("show run --all").exits(0);
    }
}
