//! The one grammar that names toolchains: in matrices, in probes and after `--on`.

use std::fmt;
use std::str::FromStr;

use super::{Origin, Toolchain, Version, VersionRange};
use crate::base::{UserError, written_as_text};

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

    /// The versions that it covers, if it names a version or a range.
    pub fn range(&self) -> Option<VersionRange> {
        match self.nvcc_of_release() {
            Some(nvcc) => Some(VersionRange::of(&nvcc)),
            None => self.range_as_written(),
        }
    }

    /// The same, but the name of a release of CUDA is taken for a version.
    pub fn range_as_written(&self) -> Option<VersionRange> {
        match &self.pick {
            Pick::Version(version) => Some(VersionRange::of(version)),
            Pick::Range(range) => Some(range.clone()),
            Pick::Any | Pick::System | Pick::Folder(_) => None,
        }
    }

    /// Whether it describes the toolchain, when it is used as a selector.
    pub fn selects(&self, toolchain: &Toolchain) -> bool {
        if self.family != toolchain.family {
            return false;
        }

        match (&self.pick, &toolchain.version) {
            (Pick::Any, _) => true,
            (Pick::Version(prefix), Some(version)) => {
                version.starts_with(prefix) || self.nvcc_of_release().as_ref() == Some(version)
            }
            (Pick::Range(range), Some(version)) => range.contains(version),
            // A toolchain that could not be resolved is still the one that was asked for.
            (Pick::Version(_) | Pick::Range(_), None) => self.overlaps(&toolchain.spec),
            (Pick::System, _) => {
                matches!(toolchain.origin, Origin::System(_)) || *self == toolchain.spec
            }
            (Pick::Folder(_), _) => *self == toolchain.spec,
        }
    }

    /// Whether both are about versions, and have one in common.
    fn overlaps(&self, other: &Self) -> bool {
        match (self.range(), other.range()) {
            (Some(own), Some(other)) => own.overlaps(&other),
            _ => false,
        }
    }
}

impl FromStr for Spec {
    type Err = UserError;

    fn from_str(text: &str) -> Result<Self, UserError> {
        let text = text.trim();
        let (family, pick) = match text.split_once('@') {
            Some((family, pick)) => (family, Some(pick)),
            None => (text, None),
        };

        let family = family.trim().to_lowercase();
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        if family.is_empty() || !family.chars().all(is_allowed) {
            return Err(UserError::new(format!(
                "`{text}` is not a toolchain; \
                 write one such as llvm@19, cuda@12.6..13.2 or rocm@./folder"
            )));
        }

        let pick = match pick {
            Some(pick) => parse_pick(&family, pick.trim())?,
            None => Pick::Any,
        };
        Ok(Self { family, pick })
    }
}

/// Parses what follows the `@`.
fn parse_pick(family: &str, text: &str) -> Result<Pick, UserError> {
    if family == Spec::HOST {
        return Err(UserError::new("`host` has no versions; write just `host`"));
    }

    let text = without_label(text);
    if text.eq_ignore_ascii_case("system") {
        return Ok(Pick::System);
    }
    if text.contains('/') || text == "." {
        return Ok(Pick::Folder(text.to_owned()));
    }
    if text.contains("..") {
        return Ok(Pick::Range(text.parse()?));
    }

    match text.parse() {
        Ok(version) => Ok(Pick::Version(version)),
        Err(problem) => Err(UserError::new(format!(
            "{problem}; a range is {family}@A..B, and a folder is {family}@./{text}"
        ))),
    }
}

/// A toolchain's label is a spec too: `19.1.7=./build` means `./build`, and `19.1.7=store` means
/// `19.1.7`.
fn without_label(mut text: &str) -> &str {
    while let Some((version, origin)) = text.split_once('=')
        && version.parse::<Version>().is_ok()
    {
        if origin == "store" {
            return version.trim();
        }
        text = origin.trim();
    }
    text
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    fn spec(text: &str) -> Spec {
        text.parse().unwrap()
    }

    #[test]
    fn a_range_includes_both_its_series() {
        let range = spec("LLVM@14..19.1").range().unwrap();
        let versions = ["13.0.1", "14.0.0", "19.1.7", "19.2.0"];
        let inside = versions.map(|text| range.contains(&text.parse().unwrap()));
        assert_eq!(inside, [false, true, true, false]);
    }

    #[test]
    fn a_path_names_a_folder_with_or_without_a_label() {
        let folder = |path: &str| Pick::Folder(path.to_owned());
        assert_eq!(spec("llvm@../build").pick, folder("../build"));
        assert_eq!(spec("llvm@19.1.7=./build").pick, folder("./build"));
        assert_eq!(spec("llvm@7=07=./a").pick, folder("./a"));
    }

    #[test]
    fn a_backwards_range_is_refused_with_the_right_one() {
        let error = "llvm@19..17".parse::<Spec>().unwrap_err();
        assert!(error.to_string().contains("17..19"));
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn a_spec_that_parses_prints_as_one_that_parses_alike(
            text in r"[a-zA-Z-]{0,5}@?(system|[0-9.=/~v ]{0,12}|\PC{0,6})",
        ) {
            if let Ok(parsed) = text.parse::<Spec>() {
                prop_assert_eq!(spec(&parsed.to_string()), parsed);
            }
        }
    }
}
