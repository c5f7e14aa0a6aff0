//! A regular expression from a matrix or a header.

use std::fmt;
use std::str::FromStr;

use regex::{Regex, RegexBuilder};

use crate::base::{UserError, written_as_text};

/// A regular expression that is checked when it is read.
#[derive(Clone, Debug)]
pub struct Pattern(pub Regex);

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl FromStr for Pattern {
    type Err = UserError;

    fn from_str(text: &str) -> Result<Self, UserError> {
        match RegexBuilder::new(text).multi_line(true).build() {
            Ok(regex) => Ok(Self(regex)),
            Err(error) => Err(UserError::new(error.to_string())),
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

written_as_text!(Pattern, "A regular expression");
