//! Proving by experiment which differences make a cell end as it did on another machine.

pub mod factors;
pub mod search;

use serde::Serialize;

use crate::compare::diff;
use crate::model::FactKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Proven,
    NotReproduced,
    Flaky,
    SameHere,
}

/// What was found for cells that differ in the same way.
#[derive(Debug, Serialize)]
pub struct Explanation {
    pub cells: Vec<String>,
    pub status: Status,
    /// Needed together, and enough together.
    pub causes: Vec<Cause>,
    /// Differences that were not ruled out, likeliest first.
    pub suspects: Vec<Suspect>,
    /// Distinct sets of differences that were tried, the control included.
    pub experiments: usize,
    /// Differences that were carried over, and changed nothing.
    pub ruled_out: Vec<Cause>,
    pub answer: String,
    /// A command that gives the recorded outcome here.
    pub command: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cause {
    pub kind: FactKind,
    pub name: String,
    /// The fact's value on the other machine, and on this one.
    pub there: Option<String>,
    pub here: Option<String>,
    /// The libraries that it makes the tool load instead of this machine's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub libraries: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Suspect {
    #[serde(flatten)]
    pub fact: Cause,
    /// Why it was not ruled out.
    pub reason: String,
}

impl Cause {
    pub fn new(kind: FactKind, name: &str, there: Option<&str>, here: Option<&str>) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            there: there.map(str::to_owned),
            here: here.map(str::to_owned),
            libraries: Vec::new(),
        }
    }

    /// The other machine's side of it, in a few words.
    pub fn phrase(&self) -> String {
        let (name, here) = (&self.name, self.here.as_deref().unwrap_or("none"));
        let loaded = if self.libraries.is_empty() {
            String::new()
        } else {
            format!(", which loads another {},", self.libraries.join(" and "))
        };
        match (self.kind, &self.there) {
            (FactKind::Env, Some(value)) => format!("`{name}={value}`{loaded}"),
            (FactKind::Env, None) => format!("unsetting `{name}`"),
            (FactKind::Limit, Some(value)) => {
                format!("the limit `{name}` at {value} (here {here})")
            }
            (FactKind::Toolchain | FactKind::Target, Some(value)) => {
                format!("`{value}` (here {here})")
            }
            (FactKind::Library, _) => format!("the other machine's `{name}`"),
            (_, value) => format!(
                "{name} `{}` (here {here})",
                value.as_deref().unwrap_or("none")
            ),
        }
    }

    pub fn likelihood(&self) -> u8 {
        diff::likelihood(
            self.kind,
            &self.name,
            &[self.there.as_deref(), self.here.as_deref()],
        )
    }
}
