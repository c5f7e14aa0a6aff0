//! `crossprobe schema`

use std::process::ExitCode;

use schemars::schema_for;
use serde_json::{Value, json};

use crate::base::yaml::SHORTHANDS;
use crate::model::{Attempt, FactsLine, ProbeConfig};
use crate::plan::Matrix;
use crate::record::RunFile;
use crate::report::json;

/// Print the JSON Schema of a file, for an editor or a script
#[derive(clap::Args)]
pub struct Args {
    of: SchemaName,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SchemaName {
    Matrix,
    /// A probe's header
    Probe,
    /// A run's run.json
    Run,
    /// A line of a run's journal.jsonl
    Journal,
    /// A line of a run's facts.jsonl
    Facts,
}

pub fn run(args: Args) -> ExitCode {
    json::print(&match args.of {
        SchemaName::Matrix => as_typed(schema_for!(Matrix).to_value()),
        SchemaName::Probe => as_typed(schema_for!(ProbeConfig).to_value()),
        SchemaName::Run => schema_for!(RunFile).to_value(),
        SchemaName::Journal => schema_for!(Attempt).to_value(),
        SchemaName::Facts => schema_for!(FactsLine).to_value(),
    });
    ExitCode::SUCCESS
}

/// Makes the schema of the types say what the YAML reader does: shorthands are allowed, unknown keys are not.
fn as_typed(mut schema: Value) -> Value {
    loosen(&mut schema);
    for (name, key) in SHORTHANDS {
        if let Some(definition) = schema["$defs"].get_mut(name) {
            *definition = json!({ "anyOf": [definition["properties"][key], definition] });
        }
    }
    schema
}

fn loosen(schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else {
        return;
    };
    fields.shift_remove("default");
    for (key, inner) in fields.iter_mut() {
        match (key.as_str(), inner) {
            ("properties" | "$defs" | "patternProperties", Value::Object(named)) => {
                named.values_mut().for_each(loosen)
            }
            ("anyOf" | "oneOf", Value::Array(choices)) => choices.iter_mut().for_each(loosen),
            ("items" | "additionalProperties", inner) => loosen(inner),
            _ => {}
        }
    }
    let types: Vec<_> = fields
        .get("type")
        .into_iter()
        .flat_map(|types| types.as_array().cloned().unwrap_or(vec![types.clone()]))
        .collect();
    let is = |name: &str| types.contains(&json!(name));
    if is("string") && !fields.contains_key("enum") && !fields.contains_key("const") {
        fields.insert(
            "type".to_owned(),
            [&types[..], &[json!("number"), json!("boolean")]]
                .concat()
                .into(),
        );
    } else if is("object") {
        // A key with nothing after it is an empty map.
        fields.insert("type".to_owned(), json!(["object", "null"]));
        if fields.contains_key("properties") {
            fields.insert("patternProperties".to_owned(), json!({ r"^(x-|\.)": true }));
            fields.insert("additionalProperties".to_owned(), json!(false));
        }
    } else if is("array") {
        fields.shift_remove("type");
        let item = fields.shift_remove("items").unwrap_or(json!(true));
        fields.insert(
            "anyOf".to_owned(),
            json!([{ "type": ["array", "null"], "items": item }, item]),
        );
    }
}
