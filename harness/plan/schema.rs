//! JSON Schemas of the YAML that people write.
//!
//! The schema that is derived from a type describes its JSON. The YAML reader accepts more
//! (shorthands, one value for a list, a number for text) and less (no unknown keys), so an editor
//! needs the schema adjusted to match.

use schemars::{JsonSchema, schema_for};
use serde_json::{Map, Value, json};

use crate::base::yaml::SHORTHANDS;

type Keywords = Map<String, Value>;

/// The schema of what the YAML reader accepts for `T`.
pub fn of_yaml<T: JsonSchema>() -> Value {
    let mut schema = schema_for!(T).to_value();
    adjust(&mut schema);

    for (type_name, key) in SHORTHANDS {
        if let Some(definition) = schema["$defs"].get_mut(type_name) {
            let shorthand = &definition["properties"][key];
            *definition = json!({ "anyOf": [shorthand, definition] });
        }
    }
    schema
}

/// Adjusts a schema and all those inside it.
fn adjust(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    keywords.shift_remove("default");

    for (keyword, value) in keywords.iter_mut() {
        for inner in subschemas(keyword, value) {
            adjust(inner);
        }
    }

    let types = match keywords.get("type") {
        Some(Value::Array(types)) => types.clone(),
        Some(single) => vec![single.clone()],
        None => Vec::new(),
    };
    let has_type = |name: &str| types.iter().any(|listed| listed == name);
    let has_fixed_values = keywords.contains_key("enum") || keywords.contains_key("const");

    if has_type("string") && !has_fixed_values {
        allow_any_scalar(keywords, types);
    } else if has_type("object") {
        adjust_object(keywords);
    } else if has_type("array") {
        allow_single_item(keywords);
    }
}

/// The schemas in the value of a keyword.
fn subschemas<'v>(keyword: &str, value: &'v mut Value) -> Vec<&'v mut Value> {
    match (keyword, value) {
        ("properties" | "$defs" | "patternProperties", Value::Object(named)) => {
            named.values_mut().collect()
        }
        ("anyOf" | "oneOf", Value::Array(choices)) => choices.iter_mut().collect(),
        ("items" | "additionalProperties", schema) => vec![schema],
        _ => Vec::new(),
    }
}

/// Where text is expected, a number or a boolean is read as the text that was typed.
fn allow_any_scalar(keywords: &mut Keywords, mut types: Vec<Value>) {
    types.push(json!("number"));
    types.push(json!("boolean"));
    keywords.insert("type".to_owned(), Value::Array(types));
}

fn adjust_object(keywords: &mut Keywords) {
    // A key with nothing after it is an empty map.
    keywords.insert("type".to_owned(), json!(["object", "null"]));

    // Unknown keys are refused, except for those that only hold anchors.
    if keywords.contains_key("properties") {
        keywords.insert("patternProperties".to_owned(), json!({ r"^(x-|\.)": true }));
        keywords.insert("additionalProperties".to_owned(), json!(false));
    }
}

fn allow_single_item(keywords: &mut Keywords) {
    keywords.shift_remove("type");
    let item = keywords.shift_remove("items").unwrap_or(json!(true));

    let list = json!({ "type": ["array", "null"], "items": item });
    keywords.insert("anyOf".to_owned(), json!([list, item]));
}
