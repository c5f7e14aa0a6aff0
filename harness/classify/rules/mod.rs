//! Finds the rule that a line matches. The built-in rules are in `table.rs`.

mod rule;
mod table;

use std::sync::OnceLock;

use regex::bytes::{Captures, Regex, RegexBuilder, RegexSet, RegexSetBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(super) use self::rule::{Continuation, DeathSign, Role, Rule, Signing, UserText};
use super::line;
use crate::model::{Outcome, signal};

/// Raised whenever a change to the rules or the signatures could name an old failure differently.
/// A run that was recorded under another version is classified again when it is opened.
pub const VERSION: u32 = 3;

/// A rule that a matrix adds. It is tried before the built-in ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CustomRule {
    /// A regular expression, searched for in each line. The group `message`, or else the whole line,
    /// is the summary and is signed.
    pub pattern: String,
    pub outcome: Outcome,
}

/// What a rule took from a line.
pub(super) struct Hit {
    pub rule: Rule,
    pub message: Option<String>,
    pub stage: Option<String>,
    pub signal: Option<i32>,
}

/// A matrix's own rules, then the built-in ones.
///
/// Patterns are compiled on first use, because most cells print nothing.
pub struct Rules {
    matchers: Vec<Matcher>,
    /// All the patterns at once, in the same order.
    set: OnceLock<RegexSet>,
}

impl Default for Rules {
    fn default() -> Self {
        Self::with(&[]).expect("only a custom rule can be invalid")
    }
}

impl Rules {
    pub fn with(custom: &[CustomRule]) -> Result<Self, regex::Error> {
        let mut matchers = Vec::new();
        for rule in custom {
            matchers.push(Matcher::custom(rule)?);
        }
        for rule in table::BUILT_IN {
            matchers.push(Matcher::built_in(*rule));
        }

        Ok(Self {
            matchers,
            set: OnceLock::new(),
        })
    }

    #[cfg(test)]
    pub(super) fn iter(&self) -> impl Iterator<Item = &Rule> {
        self.matchers.iter().map(|matcher| &matcher.rule)
    }

    /// The outcome that a raw line of output stands for, if any.
    pub fn outcome_of_line(&self, raw: &str) -> Option<Outcome> {
        let matcher = self.first_match(&line::clean(raw))?;
        Some(matcher.rule.outcome)
    }

    /// Applies the first rule that matches a cleaned line.
    pub(super) fn hit(&self, line: &str) -> Option<Hit> {
        self.first_match(line)?.hit(line)
    }

    fn first_match(&self, line: &str) -> Option<&Matcher> {
        let set = self.set.get_or_init(|| self.compile_set());

        // Most lines match nothing, and asking that is much cheaper than asking which rules match.
        if !set.is_match(line.as_bytes()) {
            return None;
        }
        let index = set.matches(line.as_bytes()).iter().next()?;
        Some(&self.matchers[index])
    }

    fn compile_set(&self) -> RegexSet {
        RegexSetBuilder::new(self.matchers.iter().map(|matcher| &matcher.pattern))
            .unicode(false)
            .size_limit(usize::MAX)
            .build()
            .expect("each pattern is valid on its own")
    }
}

/// A rule with its regular expression.
struct Matcher {
    rule: Rule,
    /// To be compiled with Unicode off.
    pattern: String,
    regex: OnceLock<Regex>,
    /// Without a `message` group, the whole line is the message.
    line_is_message: bool,
}

impl Matcher {
    fn built_in(rule: Rule) -> Self {
        Self {
            rule,
            pattern: table::expand(rule.pattern),
            regex: OnceLock::new(),
            line_is_message: false,
        }
    }

    fn custom(custom: &CustomRule) -> Result<Self, regex::Error> {
        Ok(Self {
            rule: Rule::new("custom", Role::Last, custom.outcome, ""),
            pattern: format!("(?u:{})", custom.pattern),
            regex: OnceLock::from(Regex::new(&custom.pattern)?),
            line_is_message: true,
        })
    }

    fn hit(&self, line: &str) -> Option<Hit> {
        let regex = self.regex.get_or_init(|| self.compile());
        let captures = regex.captures(line.as_bytes())?;

        let mut message = group(&captures, "message");
        if message.is_none() && self.line_is_message {
            message = Some(line.to_owned());
        }

        Some(Hit {
            rule: self.rule,
            message,
            stage: group(&captures, "stage"),
            signal: group(&captures, "signal").and_then(|text| signal::parse(&text)),
        })
    }

    fn compile(&self) -> Regex {
        RegexBuilder::new(&self.pattern)
            .unicode(false)
            .build()
            .expect("a valid built-in pattern")
    }
}

/// The text of the group `name`, or of `name2` or `name3` in another alternative of the pattern.
fn group(captures: &Captures, name: &str) -> Option<String> {
    let found = ["", "2", "3"]
        .iter()
        .find_map(|suffix| captures.name(&format!("{name}{suffix}")))?;
    Some(String::from_utf8_lossy(found.as_bytes()).into_owned())
}
