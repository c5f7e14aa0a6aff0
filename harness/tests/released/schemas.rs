//! Every key and listed value of the released matrix and probe schemas is still in today's.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::read_fixture;
use crate::support::Sandbox;

/// Collects lines such as `probes.known.on` and `require = "device"` from a schema.
///
/// A list adds nothing to a path, since one value may stand for it. A name that the user chooses is `*`.
struct Walk<'a> {
    root: &'a Value,
    /// The references being followed, so that a recursive definition ends.
    open_references: Vec<&'a str>,
    keys: BTreeSet<String>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, path: &str, schema: &'a Value) {
        if let Some(reference) = schema["$ref"].as_str()
            && !self.open_references.contains(&reference)
        {
            let definition = self
                .root
                .pointer(reference.trim_start_matches('#'))
                .unwrap();
            self.open_references.push(reference);
            self.visit(path, definition);
            self.open_references.pop();
        }

        for keyword in ["anyOf", "oneOf", "allOf"] {
            for choice in items(&schema[keyword]) {
                self.visit(path, choice);
            }
        }
        if let Some(item) = schema.get("items") {
            self.visit(path, item);
        }

        if let Some(properties) = schema["properties"].as_object() {
            for (name, property) in properties {
                self.visit_key(path, name, property);
            }
        }
        if schema["additionalProperties"].is_object() {
            self.visit_key(path, "*", &schema["additionalProperties"]);
        }

        for value in items(&schema["enum"]) {
            self.keys.insert(format!("{path} = {value}"));
        }
        if let Some(value) = schema.get("const") {
            self.keys.insert(format!("{path} = {value}"));
        }
    }

    fn visit_key(&mut self, parent: &str, name: &str, schema: &'a Value) {
        let path = if parent.is_empty() {
            name.to_owned()
        } else {
            format!("{parent}.{name}")
        };
        self.visit(&path, schema);
        self.keys.insert(path);
    }
}

fn items(list: &Value) -> &[Value] {
    match list {
        Value::Array(items) => items,
        _ => &[],
    }
}

fn keys_of(schema: &Value) -> BTreeSet<String> {
    let mut walk = Walk {
        root: schema,
        open_references: Vec::new(),
        keys: BTreeSet::new(),
    };
    walk.visit("", schema);
    walk.keys
}

/// `nested_key` is a key that is only reached through references.
fn check(subject: &str, nested_key: &str) {
    let released_text = read_fixture(&format!("released-0.1/schemas/{subject}.json"));
    let released_keys = keys_of(&serde_json::from_str(&released_text).unwrap());
    assert!(released_keys.contains(nested_key), "{released_keys:#?}");

    let schema = Sandbox::with(&[])
        .run(&format!("schema {subject}"))
        .exits(0)
        .json();
    let keys = keys_of(&schema);

    let lost: Vec<_> = released_keys.difference(&keys).collect();
    assert!(lost.is_empty(), "the {subject} schema lost {lost:#?}");
}

#[test]
fn every_released_matrix_key_is_in_the_schema() {
    check("matrix", "families.*.sources.symbols.*.library");
}

#[test]
fn every_released_probe_key_is_in_the_schema() {
    check("probe", "known.outcome = \"verifier-abort\"");
}

/// No schema lists this spelling.
#[test]
fn toolchain_is_still_another_name_for_on() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("kept.sh", "exit 1\n");
    sandbox.write("excluded.sh", "exit 1\n");
    let matrix = json!({
        "toolchains": { "toolchain": "host" },
        "probes": "*.sh",
        "known": { "toolchain": "host" },
        "exclude": { "toolchain": "host", "probe": "excluded.sh" },
    });
    sandbox.write("m.yaml", matrix.to_string());

    let ran = sandbox.run("run m.yaml --store store --json").exits(0);
    assert_eq!(ran.column("probe"), ["kept.sh"]);
    assert_eq!(ran.column("verdict"), ["known"]);
}
