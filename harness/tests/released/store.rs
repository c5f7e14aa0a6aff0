//! A store that the released binary filled is used as it is, so nothing is downloaded again.
//!
//! The installs are stubs: each has its released name and manifest, and no compiler.

use super::{read_fixture, sandbox_from};
use crate::support::Sandbox;

/// The folder that `toolchains path` finds in the sandbox's store, without the network.
#[track_caller]
fn found_folder(sandbox: &Sandbox, arguments: &str) -> String {
    let ran = sandbox.run(&format!(
        "toolchains path {arguments} --store store --offline --json"
    ));
    let document = ran.exits(0).json();
    let path = document["path"].as_str().unwrap();

    let (_store, folder) = path.rsplit_once("/store/installs/").unwrap();
    folder.to_owned()
}

/// The name of each install, and the arguments of `toolchains path` that ask for it.
fn released_installs() -> Vec<(String, String)> {
    let mut installs = Vec::new();
    for line in read_fixture("format-1-store/paths.txt").lines() {
        let (folder, arguments) = line.split_once(": ").unwrap();
        installs.push((folder.to_owned(), arguments.to_owned()));
    }
    installs
}

#[test]
fn the_install_of_every_source_is_found_under_its_released_name() {
    let sandbox = sandbox_from("format-1-store");

    for (folder, arguments) in released_installs() {
        assert_eq!(found_folder(&sandbox, &arguments), folder);
    }
}

#[test]
fn every_install_is_listed() {
    let sandbox = sandbox_from("format-1-store");
    let document = sandbox
        .run("toolchains list --store store --offline --json")
        .exits(0)
        .json();
    let rows = document["toolchains"].as_array().unwrap();

    for (folder, arguments) in released_installs() {
        let row = rows
            .iter()
            .find(|row| row["path"].as_str().unwrap().ends_with(&folder));
        let spec = arguments.split(' ').next().unwrap();
        assert_eq!(row.expect(&folder)["toolchain"], spec);
    }
}

#[test]
fn a_series_is_resolved_by_the_stored_lists_of_versions() {
    let sandbox = sandbox_from("format-1-store");
    assert_eq!(
        found_folder(&sandbox, "llvm@19"),
        "llvm-19.1.7-tools-a7aa21bb"
    );
    assert_eq!(
        found_folder(&sandbox, "rocm@6.4"),
        "rocm-6.4.4-llvm-baa30063"
    );

    // These are not installed, so only the lists know of them.
    sandbox
        .run("toolchains list llvm@17 --store store --offline --json")
        .exits(0)
        .says("llvm@17.0.6");
    sandbox
        .run("toolchains list rocm@7.1 --store store --offline --json")
        .exits(0)
        .says("rocm@7.1.1");
}

#[test]
fn an_install_under_another_name_is_not_found() {
    let sandbox = sandbox_from("format-1-store");
    let released = sandbox.path("store/installs/llvm-19.1.7-tools-a7aa21bb");
    let renamed = sandbox.path("store/installs/llvm-19.1.7-tools-00000000");
    std::fs::rename(released, renamed).unwrap();

    sandbox
        .run("toolchains path llvm@19.1.7 --store store --offline")
        .exits(2)
        .says("--offline");
}
