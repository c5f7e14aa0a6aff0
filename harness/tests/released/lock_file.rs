//! A lock file that the released binary wrote still decides the specs, the versions and the builds.

use serde_json::Value;

use super::{copy_fixture, read_fixture, sandbox_from};
use crate::support::Sandbox;

const OFFLINE: &str = "--store store --offline --json";

/// The locked matrix, with stubs of its installs in a store that has no notes on versions or builds.
fn locked_with_installs() -> Sandbox {
    let sandbox = sandbox_from("format-1-lock");
    copy_fixture("format-1-store", &sandbox);
    std::fs::remove_dir_all(sandbox.path("store/index")).unwrap();
    std::fs::remove_dir_all(sandbox.path("store/solved")).unwrap();
    sandbox
}

#[test]
fn it_resolves_ranges_and_series_with_an_empty_store() {
    let sandbox = sandbox_from("format-1-lock");

    let planned = sandbox
        .run(&format!("run m.yaml --dry-run {OFFLINE}"))
        .exits(0);
    assert_eq!(
        planned.column("toolchain"),
        ["llvm@18.1.8", "llvm@19.1.7", "rocm@6.4.4"]
    );

    // The lock file also keeps the versions that it does not pin.
    let listed = sandbox.run(&format!(
        "toolchains list llvm@18..19 --matrix m.yaml {OFFLINE}"
    ));
    listed.exits(0).says("llvm@18.1.4").says("llvm@19.1.2");
}

#[test]
fn it_refuses_a_spec_that_it_does_not_cover() {
    let sandbox = sandbox_from("format-1-lock");
    let matrix = sandbox.read("m.yaml").replace("llvm@18..19", "llvm@20");
    sandbox.write("m.yaml", matrix);

    sandbox
        .run(&format!("run m.yaml --dry-run {OFFLINE}"))
        .exits(2)
        .says("lock file")
        .says("llvm@20");
}

#[test]
fn its_pins_choose_the_installs() {
    let sandbox = locked_with_installs();

    let path = format!("toolchains path rocm@6.4 --matrix m.yaml {OFFLINE}");
    sandbox.run(&path).exits(0).says("rocm-6.4.4-llvm-baa30063");

    // Nothing else says which build it is.
    std::fs::remove_file(sandbox.path("m.lock")).unwrap();
    sandbox.run(&path).exits(2).says("--offline");
}

#[test]
fn a_run_records_every_field_of_every_pinned_package() {
    let sandbox = locked_with_installs();
    // The stubs hold no compiler, so the cells run a program of the machine.
    let matrix = sandbox
        .read("m.yaml")
        .replace("empty.ll", "{ file: empty.ll, run: 'true {file}' }");
    sandbox.write("m.yaml", matrix);

    sandbox
        .run(&format!("run m.yaml --out run {OFFLINE}"))
        .exits(0)
        .ends(&["pass", "pass", "pass"]);
    let facts = sandbox.run("show run --facts --json").exits(0).json();
    let toolchains = &facts["machines"][0]["toolchains"];

    let lock: Value = serde_json::from_str(&read_fixture("format-1-lock/m.lock")).unwrap();
    for (key, packages) in lock["pins"].as_object().unwrap() {
        let (toolchain, source) = key.split_once('/').unwrap();
        let recorded = &toolchains[toolchain]["pins"][source];

        for (index, package) in packages.as_array().unwrap().iter().enumerate() {
            for (field, value) in package.as_object().unwrap() {
                assert_eq!(
                    &recorded[index][field], value,
                    "{field} of package {index} of {key}"
                );
            }
        }
    }
}
