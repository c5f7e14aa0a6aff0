//! Each folder of the source imports only the folders that come before it.

use regex::Regex;
use walkdir::WalkDir;

use crate::support::repository;

/// From the bottom up, as `docs/architecture.md` lists them.
const LAYERS: [&str; 13] = [
    "base",
    "model",
    "classify",
    "worker",
    "toolchain",
    "plan",
    "record",
    "runner",
    "compare",
    "diagnose",
    "report",
    "ci",
    "cli",
];

/// The folders that are not part of the library.
const OUTSIDE: [&str; 2] = ["tests", "bench"];

/// The other layers that a source file names. `depth` is its module's distance from the crate's root.
fn imported_layers(source: &str, depth: usize) -> Vec<String> {
    let up_to_the_root = "super::".repeat(depth);
    let path = Regex::new(&format!(r"(?:crate::|{up_to_the_root})(\w+|\{{)")).unwrap();
    path.captures_iter(source)
        .map(|found| found[1].to_owned())
        .collect()
}

#[test]
fn folders_import_one_way() {
    let root = repository("harness");
    let mut violations = Vec::new();

    for (index, layer) in LAYERS.iter().enumerate() {
        let allowed = &LAYERS[..=index];
        for entry in WalkDir::new(root.join(layer)) {
            let entry = entry.unwrap();
            if entry.path().extension().is_none_or(|ending| ending != "rs") {
                continue;
            }

            let source = std::fs::read_to_string(entry.path()).unwrap();
            let depth = entry.depth() + usize::from(entry.file_name() != "mod.rs");
            for imported in imported_layers(&source, depth) {
                // `crate::{a, b}` would hide its layers from this test, so it is refused too.
                let is_layer = LAYERS.contains(&imported.as_str()) || imported == "{";
                if is_layer && !allowed.contains(&imported.as_str()) {
                    violations.push(format!("{} imports {imported}", entry.path().display()));
                }
            }
        }
    }

    assert!(violations.is_empty(), "{violations:#?}");
}

#[test]
fn every_folder_is_a_layer() {
    for entry in repository("harness").read_dir().unwrap() {
        let entry = entry.unwrap();
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() && !OUTSIDE.contains(&name.as_str()) {
            assert!(
                LAYERS.contains(&name.as_str()),
                "{name} has no place among the layers"
            );
        }
    }
}
