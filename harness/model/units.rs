//! Times and sizes, as people write them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;

use crate::base::written_as_text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timeout(pub Duration);

impl FromStr for Timeout {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let seconds = text
            .parse()
            .ok()
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let duration = seconds.or_else(|| humantime::parse_duration(text.trim()).ok());
        let sensible =
            duration.filter(|duration| !duration.is_zero() && duration.as_secs() <= 30 * 24 * 3600);
        sensible.map(Self).ok_or_else(|| {
            format!("`{text}` is not a time above zero and up to 30 days, such as 90s or 5m")
        })
    }
}

impl fmt::Display for Timeout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

written_as_text!(
    Timeout,
    "A time, such as 90s or 5m; a bare number is seconds"
);

/// An amount of memory. A bare number is refused: tools disagree on its unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let size = text
            .trim()
            .parse::<ByteSize>()
            .ok()
            .filter(|_| text.ends_with(char::is_alphabetic));
        let size = size.filter(|size| size.0 > 0).map(|size| Self(size.0));
        size.ok_or_else(|| format!("`{text}` is not a size with a unit, such as 512MiB or 4GB"))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [
            ("GiB", 1 << 30),
            ("MiB", 1 << 20),
            ("GB", 1_000_000_000),
            ("MB", 1_000_000),
            ("KiB", 1 << 10),
        ];
        let (unit, scale) = units
            .into_iter()
            .find(|(_, scale)| self.0.is_multiple_of(*scale))
            .unwrap_or(("B", 1));
        write!(f, "{}{unit}", self.0 / scale)
    }
}

written_as_text!(Size, "A size with a unit, such as 512MiB or 4GB");
