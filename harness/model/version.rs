//! Dotted version numbers, and ranges of them.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use itertools::Itertools;

use crate::base::written_as_text;

/// A version, or the start of one. The text is kept, since `595.45.04` is not spelled `595.45.4`.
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
        parts
            .iter_mut()
            .rev()
            .take(1)
            .for_each(|last| *last = last.saturating_add(1));
        Self {
            text: parts.iter().join("."),
            parts,
        }
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.trim().trim_start_matches(['v', 'V']);
        let parts: Option<Vec<_>> = digits
            .split('.')
            .map(|part| part.parse().ok().filter(|_| !part.starts_with('+')))
            .collect();
        let parts =
            parts.ok_or_else(|| format!("`{text}` is not a version such as 19, 12.9 or 19.1.7"))?;
        Ok(Self {
            parts,
            text: digits.to_owned(),
        })
    }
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

    fn reaches(&self, version: &Version) -> bool {
        self.to
            .as_ref()
            .is_none_or(|to| version <= to || version.starts_with(to))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        other.from.as_ref().is_none_or(|from| self.reaches(from))
            && self.from.as_ref().is_none_or(|from| other.reaches(from))
    }
}

impl FromStr for VersionRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((from, to)) = text.split_once("..") else {
            return Ok(Self::of(&text.parse()?));
        };
        let end = |text: &str| (!text.trim().is_empty()).then(|| text.parse()).transpose();
        let range = Self {
            from: end(from)?,
            to: end(to.trim_start_matches('='))?,
        };
        match &range.from {
            Some(start) if !range.reaches(start) => Err(format!(
                "the range `{text}` runs backwards; write {to}..{from}"
            )),
            _ => Ok(range),
        }
    }
}

impl fmt::Display for VersionRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = |end: &Option<Version>| end.as_ref().map(Version::to_string).unwrap_or_default();
        write!(f, "{}..{}", end(&self.from), end(&self.to))
    }
}

written_as_text!(
    VersionRange,
    "A version or a range, such as 12.8.. or 14..22"
);
