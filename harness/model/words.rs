//! A command or a list of flags.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::SeqAccessDeserializer;
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

/// A command or flags: one string that is split as a shell would split it, or a list of the words.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Words(pub Vec<String>);

impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Form;

        impl<'de> Visitor<'de> for Form {
            type Value = Vec<String>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("words, in one string (quoted if it starts with `{`) or in a list")
            }

            fn visit_unit<E>(self) -> Result<Self::Value, E> {
                Ok(Vec::new())
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
                let words = shlex::split(text).ok_or_else(|| E::custom("a quote is not closed"))?;
                let operators = ["|", "||", "&&", ";", "<", ">", ">>", "2>", "2>&1"];
                let bare = |word: &&String| {
                    operators.contains(&word.as_str()) && text.contains(&format!(" {word}"))
                };
                match words.iter().find(bare) {
                    Some(operator) => Err(E::custom(format!(
                        "commands run without a shell, so `{operator}` would be an ordinary word; \
                         write a list of steps, or sh -c '...'"
                    ))),
                    None => Ok(words),
                }
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, words: A) -> Result<Self::Value, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(words))
            }
        }

        deserializer.deserialize_any(Form).map(Self)
    }
}

impl JsonSchema for Words {
    fn schema_name() -> Cow<'static, str> {
        "Words".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "array", "items": { "type": "string" } })
    }
}
