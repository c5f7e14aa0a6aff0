//! The small values of matrices and headers: durations, sizes, limits, words and variables.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::written_as_text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span(pub Duration);

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let duration = seconds.or_else(|| humantime::parse_duration(text.trim()).ok());
        let sensible =
            duration.filter(|duration| !duration.is_zero() && duration.as_secs() <= 30 * 24 * 3600);
        sensible
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not a time above zero and up to 30 days, such as 90s or 5m"))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

written_as_text!(Span, "A time, such as 90s or 5m; a bare number is seconds");

/// An amount of memory. A bare number is refused: tools disagree on its unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let size = text.trim().parse::<ByteSize>().ok().filter(|_| text.ends_with(char::is_alphabetic));
        let size = size.filter(|size| size.0 > 0).map(|size| Self(size.0));
        size.ok_or_else(|| format!("`{text}` is not a size with a unit, such as 512MiB or 4GB"))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units =
            [("GiB", 1 << 30), ("MiB", 1 << 20), ("GB", 1_000_000_000), ("MB", 1_000_000), ("KiB", 1 << 10)];
        let (unit, scale) =
            units.into_iter().find(|(_, scale)| self.0.is_multiple_of(*scale)).unwrap_or(("B", 1));
        write!(f, "{}{unit}", self.0 / scale)
    }
}

written_as_text!(Size, "A size with a unit, such as 512MiB or 4GB");

/// A resource that `ulimit` limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Resource {
    Stack,
    AddressSpace,
    Data,
    FileSize,
    LockedMemory,
    OpenFiles,
    Processes,
    CpuTime,
}

impl Resource {
    /// Each resource with its name, its `ulimit` flag in bash, and the size of that flag's unit.
    pub const ALL: [(Self, &str, char, u64); 8] = [
        (Self::Stack, "stack", 's', 1024),
        (Self::AddressSpace, "address-space", 'v', 1024),
        (Self::Data, "data", 'd', 1024),
        (Self::FileSize, "file-size", 'f', 1024),
        (Self::LockedMemory, "locked-memory", 'l', 1024),
        (Self::OpenFiles, "open-files", 'n', 1),
        (Self::Processes, "processes", 'u', 1),
        (Self::CpuTime, "cpu-time", 't', 1),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub fn is_size(self) -> bool {
        Self::ALL[self as usize].3 > 1
    }

    /// The shell command that sets it.
    pub fn ulimit(self, limit: Limit) -> String {
        let (_, _, flag, unit) = Self::ALL[self as usize];
        let value = limit.amount().map_or("unlimited".to_owned(), |amount| (amount / unit).to_string());
        format!("ulimit -S -{flag} {value}")
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Unlimited,
    Size(Size),
    Count(u64),
}

impl Limit {
    pub fn of(resource: Resource, amount: Option<u64>) -> Self {
        match amount {
            None => Self::Unlimited,
            Some(bytes @ 1..) if resource.is_size() => Self::Size(Size(bytes)),
            Some(count) => Self::Count(count),
        }
    }

    pub fn amount(self) -> Option<u64> {
        match self {
            Self::Unlimited => None,
            Self::Size(Size(amount)) | Self::Count(amount) => Some(amount),
        }
    }
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "unlimited" {
            Ok(Self::Unlimited)
        } else {
            text.parse().map(Self::Count).or(text.parse().map(Self::Size))
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unlimited => f.write_str("unlimited"),
            Self::Size(size) => size.fmt(f),
            Self::Count(count) => count.fmt(f),
        }
    }
}

written_as_text!(Limit, "A size with a unit, a count, or unlimited");

pub type Limits = BTreeMap<Resource, Limit>;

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
                let bare =
                    |word: &&String| operators.contains(&word.as_str()) && text.contains(&format!(" {word}"));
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
    pub fn then(&self, later: &Self) -> Self {
        Self {
            clean: self.clean || later.clean,
            set: self.set.clone().into_iter().chain(later.set.clone()).collect(),
        }
    }
}

impl Serialize for Env {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let set = self.set.iter().map(|(name, value)| (name.as_str(), value.as_deref()));
        serializer.collect_map(self.clean.then_some((CLEAN, Some("true"))).into_iter().chain(set))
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
                let clean = Env { clean: true, ..Env::default() };
                if text == CLEAN {
                    Ok(clean)
                } else {
                    Err(E::invalid_value(de::Unexpected::Str(text), &self))
                }
            }

            fn visit_map<A: de::MapAccess<'de>>(self, entries: A) -> Result<Env, A::Error> {
                let mut set: BTreeMap<String, Option<String>> =
                    Deserialize::deserialize(MapAccessDeserializer::new(entries))?;
                if let Some(name) = set.keys().find(|name| name.is_empty() || name.contains(['=', '\0', ' ']))
                {
                    return Err(de::Error::custom(format!(
                        "`{name}` is not a variable's name; write NAME: value"
                    )));
                }
                Ok(Env { clean: set.remove(CLEAN).flatten().is_some_and(|value| value == "true"), set })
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

/// A regular expression that is checked when it is read.
#[derive(Clone, Debug)]
pub struct Pattern(pub regex::Regex);

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        regex::RegexBuilder::new(text).multi_line(true).build().map(Self).map_err(|error| error.to_string())
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

written_as_text!(Pattern, "A regular expression");
