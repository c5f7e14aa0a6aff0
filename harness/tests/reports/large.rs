//! 50,000 cells, multiplied from one real one.

use serde_json::{Value, json};

use super::browser::Browser;
use super::{night, nightly};
use crate::support::Sandbox;

const PROBES: usize = 2500;
const VERSIONS: usize = 20;

/// Text that does not compress, as addresses and hashes do not.
fn noise(seed: usize, bytes: usize) -> String {
    let mut noise = vec![0; bytes / 2];
    blake3::Hasher::new()
        .update(&seed.to_le_bytes())
        .finalize_xof()
        .fill(&mut noise);
    hex::encode(noise)
}

/// Every cell fails, each with a signature and an output of its own.
fn multiply(sandbox: &Sandbox) {
    let mut header: Value = serde_json::from_str(&sandbox.read("run/run.json")).unwrap();
    let journal = sandbox.read("run/journal.jsonl");
    let mut attempt: Value = serde_json::from_str(
        journal
            .lines()
            .find(|line| line.contains("ONE is on"))
            .unwrap(),
    )
    .unwrap();
    let tables = &mut header["resolved"];
    let copies = |row: &Value, number, change: &dyn Fn(&mut Value, usize)| {
        let copy = |index| {
            let mut copy = row.clone();
            change(&mut copy, index);
            copy
        };
        (0..number).map(copy).collect::<Value>()
    };
    tables["probes"] = copies(&tables["probes"][1], PROBES, &|probe, index| {
        probe["name"] = format!("probes/p{index}.sh").into()
    });
    tables["toolchains"] = copies(&tables["toolchains"][0], VERSIONS, &|toolchain, index| {
        (toolchain["label"], toolchain["version"]) = (
            format!("host@{index}.0").into(),
            format!("{index}.0").into(),
        );
    });
    let tool = tables["cells"][0][2].as_str().unwrap().to_owned();
    tables["cells"] = (0..PROBES * VERSIONS)
        .map(|cell| json!([cell / VERSIONS, [cell % VERSIONS], tool, null, null]))
        .collect();
    let line = |cell: usize| {
        let output = format!("{}\nLLVM ERROR: {}\n", noise(cell, 600), noise(!cell, 100));
        let digest = blake3::hash(output.as_bytes()).to_hex()[..32].to_owned();
        std::fs::write(sandbox.path("run/blobs").join(&digest), output).unwrap();
        attempt["cell"] = format!(
            "probes/p{}.sh::host@{}.0::{tool}",
            cell / VERSIONS,
            cell % VERSIONS
        )
        .into();
        attempt["finding"]["signature"] = format!("fatal-error-{}", &digest[..10]).into();
        attempt["finding"]["summary"] = noise(!cell, 100).into();
        attempt["output"] = digest.into();
        format!("{attempt}\n")
    };
    sandbox.write(
        "run/journal.jsonl",
        (0..PROBES * VERSIONS).map(line).collect::<String>(),
    );
    sandbox.write("run/run.json", header.to_string());
}

#[test]
fn fifty_thousand_distinct_failures_stay_under_ten_megabytes_and_can_all_be_found() {
    let sandbox = nightly();
    night(&sandbox, "run", &["ONE"]);
    multiply(&sandbox);
    sandbox.run("report run --out r.html").exits(0);
    let page = sandbox.read("r.html");
    assert!(page.len() < 10_000_000, "{}", page.len());
    assert!(page.contains("50000 new failures"));

    let Some(browser) = Browser::start() else {
        return;
    };
    browser.open(&sandbox.path("r.html"), "");
    browser.click(".mark");
    browser.wait_for("dialog[open]");
    assert_eq!(browser.texts("[aria-label=Output] > *")[0], noise(0, 600));
    browser.open(&sandbox.path("r.html"), "q=p2499.sh");
    assert_eq!(browser.texts(".mark").len(), VERSIONS);
    browser.click(".mark");
    browser.wait_for("dialog[open]");
    let command = &browser.texts("dialog .command pre")[0];
    sandbox
        .shell(command)
        .exits(0)
        .says(&noise(2499 * VERSIONS, 600));

    browser.open(&sandbox.path("r.html"), "");
    let header = "document.querySelector('thead').getBoundingClientRect().top";
    let before = browser.value(header);
    assert_eq!(
        browser.value(
            "(document.querySelector('.scroll').scrollTop = 200, document.querySelector('.scroll').scrollTop)"
        ),
        200
    );
    assert_eq!(browser.value(header), before);
}
