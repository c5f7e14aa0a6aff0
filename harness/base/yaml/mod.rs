//! YAML as people type it.
//!
//! serde-saphyr parses a document into a tree whose scalars keep their text, so `12.10` stays `12.10`.
//! [`read`] then turns that tree into the typed settings.

pub mod read;

use std::fmt;

use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, Visitor};
use serde_saphyr::{Location, Spanned};

use super::UserError;
use super::error::FileSpan;

pub use read::SHORTHANDS;

const MAX_DEPTH: usize = 32;
const MAX_NODES: usize = 2_000_000;

#[derive(Debug)]
enum Value {
    Null,
    Text(String),
    /// A scalar that YAML takes for a number or a boolean. Its text is cut from the source.
    Typed,
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

#[derive(Debug)]
struct Node {
    value: Value,
    at: Location,
}

/// One line of a document, and where it stands in its file: a probe's header is spread over comments.
#[derive(Debug, Clone)]
pub struct SourceLine {
    pub number: usize,
    pub text: String,
    /// The characters before the YAML starts.
    pub margin: usize,
}

#[derive(Debug)]
pub struct Document {
    file: String,
    lines: Vec<SourceLine>,
    root: Node,
}

impl Document {
    pub fn parse(file: &str, text: &str) -> Result<Self, UserError> {
        let line = |(index, text): (usize, &str)| SourceLine {
            number: index + 1,
            text: text.to_owned(),
            margin: 0,
        };
        Self::of_lines(file, text.lines().enumerate().map(line).collect())
    }

    pub fn of_lines(file: &str, lines: Vec<SourceLine>) -> Result<Self, UserError> {
        let source: String = lines
            .iter()
            .flat_map(|line| line.text.trim_end().chars().skip(line.margin).chain(['\n']))
            .collect();
        let root = Node {
            value: Value::Null,
            at: Location::UNKNOWN,
        };
        let mut document = Self {
            file: file.to_owned(),
            lines,
            root,
        };
        let options = serde_saphyr::options! {
            strict_booleans: true,
            with_snippet: false,
            budget: serde_saphyr::budget! {
                enforce_alias_anchor_ratio: false,
                max_depth: MAX_DEPTH,
                max_nodes: MAX_NODES,
                max_events: 2 * MAX_NODES,
            },
        };
        match serde_saphyr::from_str_with_options::<Node>(&source, options) {
            Ok(root) => document.root = root,
            Err(cause) => {
                let place = cause.location().and_then(|at| document.place(at));
                let text = cause.render_with_formatter(&serde_saphyr::UserMessageFormatter);
                // A header's own line numbers are not the file's.
                let text = text.split(" at line ").next().unwrap_or_default();
                let error = UserError::new(format!("{file} is not valid YAML: {text}"));
                return Err(match place.as_ref().map(|place| place.text.as_str()) {
                    _ if cause.budget_breach().is_some() => error.help("docs/limits.md lists the limits"),
                    Some(line) if line.contains(['\u{a0}', '\0', '\r']) => error
                        .help("the line holds an invisible character: a no-break space, a NUL or a lone carriage return"),
                    Some(line) if line.starts_with('\t') => error.help("indent with spaces, not tabs"),
                    Some(line) if line.contains(['*', '{']) || line.matches(": ").count() > 1 => {
                        error.help("quote a value that starts with `*` or `{`, or that holds `: `")
                    }
                    _ => error,
                }
                .at(place));
            }
        }
        document.root.restore(&source);
        Ok(document)
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T, UserError> {
        T::deserialize(&self.root).map_err(|error| {
            let place = error.at.and_then(|at| self.place(at));
            error.error.at(place)
        })
    }

    /// Where a scalar with this text last stands, for mistakes that show only after reading.
    pub fn find(&self, text: &str) -> Option<FileSpan> {
        self.place(self.root.find(text)?.at)
    }

    fn place(&self, at: Location) -> Option<FileSpan> {
        let line = self
            .lines
            .get((at.line() as usize).checked_sub(1)?)
            .or(self.lines.last())?;
        let start = line.margin + (at.column() as usize).saturating_sub(1);
        let columns = start..start + (at.span().len() as usize).max(1);
        Some(FileSpan {
            file: self.file.clone(),
            line: line.number,
            text: line.text.clone(),
            columns,
        })
    }
}

impl Node {
    fn restore(&mut self, source: &str) {
        match &mut self.value {
            Value::Typed => {
                let span = self.at.span();
                let (start, length) = (
                    span.byte_offset().unwrap_or(0),
                    span.byte_len().unwrap_or(0),
                );
                let text = source
                    .get(start as usize..(start + length) as usize)
                    .unwrap_or_default();
                self.value = Value::Text(text.trim().to_owned());
            }
            Value::List(items) => items.iter_mut().for_each(|item| item.restore(source)),
            Value::Map(entries) => entries.iter_mut().for_each(|(key, value)| {
                key.restore(source);
                value.restore(source);
            }),
            Value::Null | Value::Text(_) => {}
        }
    }

    fn find(&self, wanted: &str) -> Option<&Self> {
        match &self.value {
            Value::Text(text) => text.trim().eq_ignore_ascii_case(wanted).then_some(self),
            Value::List(items) => items.iter().rev().find_map(|item| item.find(wanted)),
            Value::Map(entries) => entries
                .iter()
                .rev()
                .find_map(|(key, value)| value.find(wanted).or(key.find(wanted))),
            Value::Null | Value::Typed => None,
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Spanned::<Value>::deserialize(deserializer).map(|node| Self {
            value: node.value,
            at: node.defined,
        })
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

macro_rules! typed {
    ($($method:ident: $type:ty),*) => {
        $(fn $method<E>(self, _: $type) -> Result<Value, E> {
            Ok(Value::Typed)
        })*
    };
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any YAML value")
    }

    typed!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.to_owned()))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Value::List)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Value::Map)
    }
}
