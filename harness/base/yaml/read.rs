//! Turns a YAML tree into typed settings.
//!
//! A single value may stand for a list, an unknown key is an error, and every error has a location.

use std::str::FromStr;
use std::{fmt, slice};

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, Visitor};
use serde_saphyr::Location;

use super::tree::{Node, Value};
use crate::base::UserError;

/// The types that may be written as just the value of their main key, each with that key.
/// `expect: pass` is short for `expect: { outcome: pass }`.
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

impl From<UserError> for Error {
    fn from(error: UserError) -> Self {
        Self { error, at: None }
    }
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        UserError::new(message.to_string()).into()
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        UserError::unknown("value", name, known.iter().copied()).into()
    }

    fn missing_field(name: &'static str) -> Self {
        Self::custom(format!("the key `{name}` is missing"))
    }
}

impl Node {
    fn error(&self, error: UserError) -> Error {
        Error {
            error,
            at: Some(self.at),
        }
    }

    /// Places an error at this node, unless a node inside it already has.
    fn locate<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        result.map_err(|failure| match failure.at {
            Some(_) => failure,
            None => self.error(failure.error),
        })
    }

    fn type_error(&self, expected: &str) -> Error {
        let found = match &self.value {
            Value::Text(text) => format!("`{}`", text.replace('\u{a0}', "<no-break space>")),
            Value::List(_) => "a list".to_owned(),
            Value::Map(_) => "keys and values".to_owned(),
            Value::Null | Value::Typed => "nothing".to_owned(),
        };

        let mut error = UserError::new(format!("expected {expected}, found {found}"));
        if matches!(self.value, Value::Map(_)) {
            error = error.help("quote a value that starts with `{` or that holds `: `");
        }
        self.error(error)
    }

    fn text(&self, expected: &str) -> Result<&str, Error> {
        match &self.value {
            Value::Text(text) => Ok(text),
            _ => Err(self.type_error(expected)),
        }
    }

    fn number<T: FromStr>(&self, expected: &str) -> Result<T, Error> {
        let text = self.text(expected)?;
        text.parse().map_err(|_| self.type_error(expected))
    }

    /// Explains an error in `a, b`, which YAML reads as one value, if it looks meant as a list.
    fn suggest_brackets(&self, mut failure: Error) -> Error {
        if let Value::Text(text) = &self.value
            && text.contains(',')
            && !text.contains(['|', '\'', '"', '{'])
        {
            failure.error = UserError::new(format!("`{text}` is one value"))
                .help(format!("write a list in brackets: [{text}]"));
        }
        failure
    }
}

/// Defines the methods that read a number, each with the words for what it expects.
macro_rules! numbers {
    ($($method:ident => $visit:ident, $expected:literal;)*) => {
        $(fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(self.number($expected)?)
        })*
    };
}

impl<'de> Deserializer<'de> for &'de Node {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let result = match &self.value {
            Value::Null | Value::Typed => visitor.visit_unit(),
            Value::Text(text) => visitor.visit_str(text),
            Value::List(items) => visitor.visit_seq(Items(items.iter())),
            Value::Map(entries) => visitor.visit_map(Entries::new(entries)),
        };
        self.locate(result)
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
        let expected = "true or false";
        match self.text(expected)?.to_lowercase().as_str() {
            "true" | "yes" => visitor.visit_bool(true),
            "false" | "no" => visitor.visit_bool(false),
            _ => Err(self.type_error(expected)),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(self.text("a single value")?)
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
        let items: &[Node] = match &self.value {
            Value::Null => &[],
            Value::List(items) => items,
            _ => slice::from_ref(self),
        };
        let result = visitor.visit_seq(Items(items.iter()));
        result.map_err(|failure| self.suggest_brackets(failure))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let entries = match &self.value {
            Value::Null => Entries::new(&[]),
            Value::Map(entries) => Entries::new(entries),
            _ => return Err(self.type_error("keys and values")),
        };
        self.locate(visitor.visit_map(entries))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if matches!(self.value, Value::Text(_) | Value::List(_))
            && let Some(key) = shorthand_key(name)
        {
            let shorthand = Shorthand {
                key: Some(key),
                value: self,
            };
            return self.locate(visitor.visit_map(shorthand));
        }

        if let Value::Map(entries) = &self.value {
            check_keys(entries, fields)?;
        }
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let text = self.text("a single value")?;
        let name = text.to_lowercase().replace('_', "-");
        self.locate(visitor.visit_enum(StrDeserializer::new(&name)))
    }

    serde::forward_to_deserialize_any! {
        char str bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

fn shorthand_key(type_name: &str) -> Option<&'static str> {
    let (_, key) = SHORTHANDS
        .into_iter()
        .find(|(name, _)| *name == type_name)?;
    Some(key)
}

fn check_keys(entries: &[(Node, Node)], known: &[&str]) -> Result<(), Error> {
    for (key, _) in entries {
        let name = key.text("a key")?;
        if !known.contains(&name) && !is_extension(name) {
            return Err(key.error(UserError::unknown("key", name, known.iter().copied())));
        }
    }
    Ok(())
}

/// Whether the key is only there to hold anchors. Compose and GitLab files name such keys this way.
fn is_extension(key: &str) -> bool {
    key.starts_with("x-") || key.starts_with('.')
}

/// Hands the items of a list to serde.
struct Items<'de>(slice::Iter<'de, Node>);

impl<'de> de::SeqAccess<'de> for Items<'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some(item) = self.0.next() else {
            return Ok(None);
        };
        item.locate(seed.deserialize(item)).map(Some)
    }
}

/// Hands the entries of a map to serde.
struct Entries<'de> {
    rest: slice::Iter<'de, (Node, Node)>,
    /// The value of the key that was read last.
    value: Option<&'de Node>,
}

impl<'de> Entries<'de> {
    fn new(entries: &'de [(Node, Node)]) -> Self {
        Self {
            rest: entries.iter(),
            value: None,
        }
    }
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
        key.locate(seed.deserialize(key)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let Some(value) = self.value.take() else {
            return Err(de::Error::custom("a value without a key"));
        };
        value.locate(seed.deserialize(value))
    }
}

/// Hands a value to serde as a map with one entry.
struct Shorthand<'de> {
    /// None once it has been read.
    key: Option<&'static str>,
    value: &'de Node,
}

impl<'de> de::MapAccess<'de> for Shorthand<'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some(key) = self.key.take() else {
            return Ok(None);
        };
        seed.deserialize(StrDeserializer::new(key)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.value)
    }
}
