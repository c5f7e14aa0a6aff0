//! Dotted version numbers, and ranges of them.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use itertools::Itertools;

use crate::base::{UserError, written_as_text};

/// A version, or the start of one. Its text is kept, since `595.45.04` is not spelled `595.45.4`.
#[derive(Clone, Debug)]
pub struct Version {
    parts: Vec<u32>,
    text: String,
}

impl Version {
    pub fn parts(&self) -> &[u32] {
        &self.parts
    }

    pub fn starts_with(&self, prefix: &Self) -> bool {
        self.parts.starts_with(&prefix.parts)
    }

    /// The first `count` numbers.
    pub fn truncated(&self, count: usize) -> Self {
        Self {
            parts: self.parts.iter().copied().take(count).collect(),
            text: self.text.split('.').take(count).join("."),
        }
    }

    /// The same, with the last number one higher.
    pub fn next(&self) -> Self {
        let mut parts = self.parts.clone();
        if let Some(last) = parts.last_mut() {
            *last = last.saturating_add(1);
        }
        Self {
            text: parts.iter().join("."),
            parts,
        }
    }
}

impl FromStr for Version {
    type Err = UserError;

    fn from_str(text: &str) -> Result<Self, UserError> {
        let numbers = text.trim().trim_start_matches(['v', 'V']);
        let Some(parts) = numbers.split('.').map(parse_part).collect() else {
            return Err(UserError::new(format!(
                "`{text}` is not a version such as 19, 12.9 or 19.1.7"
            )));
        };
        Ok(Self {
            parts,
            text: numbers.to_owned(),
        })
    }
}

fn parse_part(text: &str) -> Option<u32> {
    // Rust's own parser accepts a sign.
    if text.starts_with('+') {
        return None;
    }
    text.parse().ok()
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.parts == other.parts
    }
}

impl Eq for Version {}

impl Hash for Version {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.parts.hash(state);
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.parts.cmp(&other.parts)
    }
}

written_as_text!(Version, "A version, such as 19.1.7");

/// Both ends are included, and an end such as `22` includes every `22.x.y`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct VersionRange {
    pub from: Option<Version>,
    pub to: Option<Version>,
}

impl VersionRange {
    /// Every version that starts with `prefix`.
    pub fn of(prefix: &Version) -> Self {
        Self {
            from: Some(prefix.clone()),
            to: Some(prefix.clone()),
        }
    }

    pub fn contains(&self, version: &Version) -> bool {
        self.from.as_ref().is_none_or(|from| version >= from) && self.reaches(version)
    }

    /// Whether the version is not past the end of the range.
    fn reaches(&self, version: &Version) -> bool {
        self.to
            .as_ref()
            .is_none_or(|to| version <= to || version.starts_with(to))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.reaches_start_of(other) && other.reaches_start_of(self)
    }

    fn reaches_start_of(&self, other: &Self) -> bool {
        other.from.as_ref().is_none_or(|from| self.reaches(from))
    }
}

impl FromStr for VersionRange {
    type Err = UserError;

    fn from_str(text: &str) -> Result<Self, UserError> {
        let Some((from, to)) = text.split_once("..") else {
            return Ok(Self::of(&text.parse()?));
        };

        let range = Self {
            from: parse_bound(from)?,
            to: parse_bound(to.trim_start_matches('='))?,
        };
        if !range.reaches_start_of(&range) {
            return Err(UserError::new(format!(
                "the range `{text}` runs backwards; write {to}..{from}"
            )));
        }
        Ok(range)
    }
}

/// An end that is left out is open.
fn parse_bound(text: &str) -> Result<Option<Version>, UserError> {
    if text.trim().is_empty() {
        return Ok(None);
    }
    text.parse().map(Some)
}

impl fmt::Display for VersionRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(from) = &self.from {
            write!(f, "{from}")?;
        }
        f.write_str("..")?;
        if let Some(to) = &self.to {
            write!(f, "{to}")?;
        }
        Ok(())
    }
}

written_as_text!(
    VersionRange,
    "A version or a range, such as 12.8.. or 14..22"
);
