//! The one grammar that names toolchains: in matrices, in probes and after `--on`.

use std::fmt;
use std::str::FromStr;

use super::{Origin, Toolchain, Version, VersionRange};
use crate::base::written_as_text;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spec {
    pub family: String,
    pub pick: Pick,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Pick {
    /// The family alone: `host`, or a selector such as `on: llvm`.
    Any,
    /// The newest version that starts with this one.
    Version(Version),
    /// The newest of each series.
    Range(VersionRange),
    System,
    Folder(String),
}

impl Spec {
    pub const HOST: &str = "host";

    pub fn host() -> Self {
        Self {
            family: Self::HOST.to_owned(),
            pick: Pick::Any,
        }
    }

    pub fn exactly(family: &str, version: &Version) -> Self {
        Self {
            family: family.to_owned(),
            pick: Pick::Version(version.clone()),
        }
    }

    /// The versions that it speaks of, if it is about versions.
    pub fn range(&self) -> Option<VersionRange> {
        match &self.pick {
            Pick::Version(version) => Some(VersionRange::of(version)),
            Pick::Range(range) => Some(range.clone()),
            Pick::Any | Pick::System | Pick::Folder(_) => None,
        }
    }

    /// Whether it describes the toolchain, when it is used as a selector.
    pub fn selects(&self, toolchain: &Toolchain) -> bool {
        self.family == toolchain.family
            && match (&self.pick, self.range(), &toolchain.version) {
                (Pick::Any, ..) => true,
                (_, Some(range), Some(version)) => range.contains(version),
                // A toolchain that could not be resolved is still the one that was asked for.
                (_, Some(range), None) => toolchain
                    .spec
                    .range()
                    .is_some_and(|asked| asked.overlaps(&range)),
                (Pick::System, ..) if matches!(toolchain.origin, Origin::System(_)) => true,
                _ => *self == toolchain.spec,
            }
    }
}

impl FromStr for Spec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (family, pick) = text
            .split_once('@')
            .map_or((text, None), |(family, pick)| (family, Some(pick.trim())));
        let family = family.trim().to_lowercase();
        if family.is_empty()
            || !family
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        {
            return Err(format!(
                "`{text}` is not a toolchain; write one such as llvm@19, cuda@12.6..13.2 or rocm@./folder"
            ));
        }
        // The label of a folder's toolchain, `19.1.7=./build`, names that folder.
        let unlabelled = std::iter::successors(pick, |pick| {
            let (version, place) = pick
                .split_once('=')
                .filter(|(version, _)| version.parse::<Version>().is_ok())?;
            Some(if place == "store" {
                version.trim()
            } else {
                place.trim()
            })
        });
        let pick = match unlabelled.last() {
            None => Pick::Any,
            Some(_) if family == Self::HOST => {
                return Err("`host` has no versions; write just `host`".to_owned());
            }
            Some(pick) if pick.eq_ignore_ascii_case("system") => Pick::System,
            Some(pick) if pick.contains('/') || pick == "." => Pick::Folder(pick.to_owned()),
            Some(pick) if pick.contains("..") => Pick::Range(pick.parse()?),
            Some(pick) => Pick::Version(pick.parse().map_err(|problem| {
                format!("{problem}; a range is {family}@A..B, and a folder is {family}@./{pick}")
            })?),
        };
        Ok(Self { family, pick })
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.family)?;
        match &self.pick {
            Pick::Any => Ok(()),
            Pick::Version(version) => write!(f, "@{version}"),
            Pick::Range(range) => write!(f, "@{range}"),
            Pick::System => f.write_str("@system"),
            Pick::Folder(folder) => write!(f, "@{folder}"),
        }
    }
}

written_as_text!(
    Spec,
    "A toolchain: llvm@19, cuda@12.6..13.2, rocm@system, llvm@./build or host"
);
