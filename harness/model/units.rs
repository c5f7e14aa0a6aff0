//! Times and sizes, as people write them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use bytesize::{ByteSize, GB, GIB, KIB, MB, MIB};

use crate::base::{UserError, written_as_text};

const MAX_TIMEOUT_SECONDS: u64 = 30 * 24 * 3600;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timeout(pub Duration);

impl FromStr for Timeout {
    type Err = UserError;

    fn from_str(text: &str) -> Result<Self, UserError> {
        if let Some(duration) = parse_duration(text)
            && !duration.is_zero()
            && duration.as_secs() <= MAX_TIMEOUT_SECONDS
        {
            return Ok(Self(duration));
        }
        Err(UserError::new(format!(
            "`{text}` is not a time above zero and up to 30 days, such as 90s or 5m"
        )))
    }
}

/// A bare number is seconds.
fn parse_duration(text: &str) -> Option<Duration> {
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text.trim()).ok(),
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
    type Err = UserError;

    fn from_str(text: &str) -> Result<Self, UserError> {
        let has_unit = text.ends_with(char::is_alphabetic);
        if has_unit && let Ok(ByteSize(bytes @ 1..)) = text.trim().parse() {
            return Ok(Self(bytes));
        }
        Err(UserError::new(format!(
            "`{text}` is not a size with a unit, such as 512MiB or 4GB"
        )))
    }
}

/// Uses the first unit that divides the size, so that the text parses back exactly.
impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [
            ("GiB", GIB),
            ("MiB", MIB),
            ("GB", GB),
            ("MB", MB),
            ("KiB", KIB),
        ];
        for (unit, scale) in units {
            if self.0.is_multiple_of(scale) {
                return write!(f, "{}{unit}", self.0 / scale);
            }
        }
        write!(f, "{}B", self.0)
    }
}

written_as_text!(Size, "A size with a unit, such as 512MiB or 4GB");
