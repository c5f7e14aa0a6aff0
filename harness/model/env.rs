//! Changes to a worker's environment variables.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Changes to the inherited environment. A value of `None` unsets a variable.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Env {
    /// Start from almost no variables. It is written `env: clean`, or `clean: true` among others.
    pub clean: bool,
    pub set: BTreeMap<String, Option<String>>,
}

const CLEAN: &str = "clean";

impl Env {
    /// These changes, then those of `later`.
    pub fn merged_with(&self, later: &Self) -> Self {
        let mut merged = self.clone();
        merged.clean |= later.clean;
        merged.set.extend(later.set.clone());
        merged
    }
}

impl Serialize for Env {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        if self.clean {
            map.serialize_entry(CLEAN, "true")?;
        }
        for (name, value) in &self.set {
            map.serialize_entry(name, value)?;
        }
        map.end()
    }
}

impl<'de> Deserialize<'de> for Env {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EnvVisitor)
    }
}

struct EnvVisitor;

impl<'de> Visitor<'de> for EnvVisitor {
    type Value = Env;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("`clean`, or variables such as { CI: true, LANG: null }")
    }

    fn visit_unit<E>(self) -> Result<Env, E> {
        Ok(Env::default())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Env, E> {
        if text != CLEAN {
            return Err(E::invalid_value(de::Unexpected::Str(text), &self));
        }
        Ok(Env {
            clean: true,
            ..Env::default()
        })
    }

    fn visit_map<A: de::MapAccess<'de>>(self, entries: A) -> Result<Env, A::Error> {
        let mut set: BTreeMap<String, Option<String>> =
            Deserialize::deserialize(MapAccessDeserializer::new(entries))?;

        for name in set.keys() {
            if name.is_empty() || name.contains(['=', '\0', ' ']) {
                let message = format!("`{name}` is not a variable's name; write NAME: value");
                return Err(de::Error::custom(message));
            }
        }

        let clean = set.remove(CLEAN).flatten().as_deref() == Some("true");
        Ok(Env { clean, set })
    }
}

impl JsonSchema for Env {
    fn schema_name() -> Cow<'static, str> {
        "Env".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [
            { "const": CLEAN },
            { "type": "object", "additionalProperties": { "type": ["string", "null"] } },
        ] })
    }
}
