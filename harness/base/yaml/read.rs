//! Turns a YAML tree into typed settings: a single value may stand for a list, an unknown key is a
//! error, and every mistake knows its place.

use std::fmt;

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, Visitor};
use serde_saphyr::Location;

use super::{Node, Value};
use crate::base::UserError;

/// Settings that may be written as just the value of their main key: `expect: pass`.
pub const SHORTHANDS: [(&str, &str); 6] = [
    ("ProbeConfig", "file"),
    ("Expect", "outcome"),
    ("Step", "run"),
    ("Check", "contains"),
    ("ToolchainEntry", "on"),
    ("Launch", "kernel"),
];

#[derive(Debug)]
pub struct Error {
    pub error: UserError,
    pub at: Option<Location>,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl std::error::Error for Error {}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self {
            error: UserError::new(message.to_string()),
            at: None,
        }
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        Self {
            error: UserError::unknown("value", name, known.iter().copied()),
            at: None,
        }
    }

    fn missing_field(name: &'static str) -> Self {
        Self::custom(format!("the key `{name}` is missing"))
    }
}

impl Node {
    fn located<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        result.map_err(|error| Error {
            at: error.at.or(Some(self.at)),
            ..error
        })
    }

    fn wrong<T>(&self, expected: &str) -> Result<T, Error> {
        let error = match &self.value {
            Value::Text(text) => UserError::new(format!(
                "expected {expected}, found `{}`",
                text.replace('\u{a0}', "<no-break space>")
            )),
            Value::List(_) => UserError::new(format!("expected {expected}, found a list")),
            Value::Map(_) => UserError::new(format!("expected {expected}, found keys and values"))
                .help("quote a value that starts with `{` or that holds `: `"),
            Value::Null | Value::Typed => {
                UserError::new(format!("expected {expected}, found nothing"))
            }
        };
        Err(Error {
            error,
            at: Some(self.at),
        })
    }

    fn parsed<T: std::str::FromStr>(&self, expected: &str) -> Result<T, Error> {
        match &self.value {
            Value::Text(text) => text.parse().or_else(|_| self.wrong(expected)),
            _ => self.wrong(expected),
        }
    }
}

macro_rules! numbers {
    ($($method:ident => $visit:ident, $expected:literal;)*) => {
        $(fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(self.parsed($expected)?)
        })*
    };
}

impl<'de> Deserializer<'de> for &'de Node {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.located(match &self.value {
            Value::Null | Value::Typed => visitor.visit_unit(),
            Value::Text(text) => visitor.visit_str(text),
            Value::List(items) => visitor.visit_seq(Items(items.iter())),
            Value::Map(entries) => visitor.visit_map(Entries {
                rest: entries.iter(),
                value: None,
            }),
        })
    }

    numbers! {
        deserialize_u8 => visit_u8, "a whole number up to 255";
        deserialize_u16 => visit_u16, "a whole number up to 65535";
        deserialize_u32 => visit_u32, "a whole number";
        deserialize_u64 => visit_u64, "a whole number";
        deserialize_i8 => visit_i8, "a whole number";
        deserialize_i16 => visit_i16, "a whole number";
        deserialize_i32 => visit_i32, "a whole number";
        deserialize_i64 => visit_i64, "a whole number";
        deserialize_f32 => visit_f32, "a number";
        deserialize_f64 => visit_f64, "a number";
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self
            .parsed::<String>("true or false")?
            .to_lowercase()
            .as_str()
        {
            "true" | "yes" => visitor.visit_bool(true),
            "false" | "no" => visitor.visit_bool(false),
            _ => self.wrong("true or false"),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_string(self.parsed("a single value")?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if matches!(self.value, Value::Null) {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let list = visitor.visit_seq(Items(match &self.value {
            Value::Null => [].iter(),
            Value::List(items) => items.iter(),
            _ => std::slice::from_ref(self).iter(),
        }));
        list.map_err(|error| match &self.value {
            Value::Text(text) if text.contains(',') && !text.contains(['|', '\'', '"', '{']) => {
                Error {
                    error: UserError::new(format!("`{text}` is one value"))
                        .help(format!("write a list in brackets: [{text}]")),
                    ..error
                }
            }
            _ => error,
        })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let rest = match &self.value {
            Value::Null => [].iter(),
            Value::Map(entries) => entries.iter(),
            _ => return self.wrong("keys and values"),
        };
        self.located(visitor.visit_map(Entries { rest, value: None }))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match (&self.value, SHORTHANDS.iter().find(|(of, _)| *of == name)) {
            (Value::Text(_) | Value::List(_), Some((_, key))) => {
                return self.located(visitor.visit_map(Shorthand {
                    key: Some(key),
                    value: self,
                }));
            }
            (Value::Map(entries), _) => {
                for (key, _) in entries {
                    let text: String = key.parsed("a key")?;
                    if !fields.contains(&text.as_str()) && !is_extension(&text) {
                        let error = UserError::unknown("key", &text, fields.iter().copied());
                        return Err(Error {
                            error,
                            at: Some(key.at),
                        });
                    }
                }
            }
            _ => {}
        }
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let name = self
            .parsed::<String>("a single value")?
            .to_lowercase()
            .replace('_', "-");
        self.located(visitor.visit_enum(StrDeserializer::new(&name)))
    }

    serde::forward_to_deserialize_any! {
        char str bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

/// Keys that only hold anchors, named as Compose and GitLab files name them.
fn is_extension(key: &str) -> bool {
    key.starts_with("x-") || key.starts_with('.')
}

struct Items<'de>(std::slice::Iter<'de, Node>);

impl<'de> de::SeqAccess<'de> for Items<'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.0
            .next()
            .map(|item| item.located(seed.deserialize(item)))
            .transpose()
    }
}

struct Entries<'de> {
    rest: std::slice::Iter<'de, (Node, Node)>,
    value: Option<&'de Node>,
}

impl<'de> de::MapAccess<'de> for Entries<'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some((key, value)) = self.rest.next() else {
            return Ok(None);
        };
        self.value = Some(value);
        key.located(seed.deserialize(key)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let value = self
            .value
            .take()
            .ok_or_else(|| de::Error::custom("a value without a key"))?;
        value.located(seed.deserialize(value))
    }
}

struct Shorthand<'de> {
    key: Option<&'static str>,
    value: &'de Node,
}

impl<'de> de::MapAccess<'de> for Shorthand<'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.key
            .take()
            .map(|key| seed.deserialize(StrDeserializer::new(key)))
            .transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.value)
    }
}
