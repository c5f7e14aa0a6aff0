//! Changes to a worker's environment variables.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Changes to the inherited environment. A value of `None` unsets a variable.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Env {
    /// Start from almost nothing: written `env: clean`, or with the key `clean: true` among variables.
    pub clean: bool,
    pub set: BTreeMap<String, Option<String>>,
}

const CLEAN: &str = "clean";

impl Env {
    /// These changes, then those of `later`.
    pub fn merged_with(&self, later: &Self) -> Self {
        Self {
            clean: self.clean || later.clean,
            set: self
                .set
                .clone()
                .into_iter()
                .chain(later.set.clone())
                .collect(),
        }
    }
}

impl Serialize for Env {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let set = self
            .set
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_deref()));
        serializer.collect_map(
            self.clean
                .then_some((CLEAN, Some("true")))
                .into_iter()
                .chain(set),
        )
    }
}

impl<'de> Deserialize<'de> for Env {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Form;

        impl<'de> Visitor<'de> for Form {
            type Value = Env;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("`clean`, or variables such as { CI: true, LANG: null }")
            }

            fn visit_unit<E>(self) -> Result<Env, E> {
                Ok(Env::default())
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Env, E> {
                let clean = Env {
                    clean: true,
                    ..Env::default()
                };
                if text == CLEAN {
                    Ok(clean)
                } else {
                    Err(E::invalid_value(de::Unexpected::Str(text), &self))
                }
            }

            fn visit_map<A: de::MapAccess<'de>>(self, entries: A) -> Result<Env, A::Error> {
                let mut set: BTreeMap<String, Option<String>> =
                    Deserialize::deserialize(MapAccessDeserializer::new(entries))?;
                if let Some(name) = set
                    .keys()
                    .find(|name| name.is_empty() || name.contains(['=', '\0', ' ']))
                {
                    return Err(de::Error::custom(format!(
                        "`{name}` is not a variable's name; write NAME: value"
                    )));
                }
                Ok(Env {
                    clean: set
                        .remove(CLEAN)
                        .flatten()
                        .is_some_and(|value| value == "true"),
                    set,
                })
            }
        }

        deserializer.deserialize_any(Form)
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
