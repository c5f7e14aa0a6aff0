//! Chooses among the branches of `%if CONDITION %{ ... %} %else %{ ... %}`.

use super::condition;
use crate::base::{UserError, pattern};

/// How many `%if`s may lie inside one another.
const MAX_DEPTH: usize = 100;

/// The command with each `%if` replaced by the branch that applies. `has` is asked about the
/// features of every branch, taken or not.
pub fn choose(command: &str, has: &mut dyn FnMut(&str) -> bool) -> Result<String, UserError> {
    Reader { rest: command, has }.block(0)
}

struct Reader<'a, 'f> {
    rest: &'a str,
    has: &'f mut dyn FnMut(&str) -> bool,
}

impl Reader<'_, '_> {
    /// Reads up to the `%}` that closes a branch or, outside all branches, to the end.
    fn block(&mut self, depth: usize) -> Result<String, UserError> {
        let mut text = String::new();
        while let Some(mark) = pattern!(r"%%|%if |%\}").find(self.rest) {
            text.push_str(&self.rest[..mark.start()]);
            self.rest = &self.rest[mark.end()..];

            match mark.as_str() {
                "%if " => text.push_str(&self.chosen_branch(depth + 1)?),
                "%}" if depth > 0 => return Ok(text),
                other => text.push_str(other),
            }
        }

        if depth > 0 {
            return Err(UserError::new("its `%if` lacks a `%}`"));
        }
        Ok(text + self.rest)
    }

    /// Reads all that belongs to an `%if`, from its condition on.
    fn chosen_branch(&mut self, depth: usize) -> Result<String, UserError> {
        if depth > MAX_DEPTH {
            return Err(UserError::new("its `%if`s are nested too deeply"));
        }
        let Some((condition, rest)) = self.rest.split_once("%{") else {
            return Err(UserError::new("its `%if` lacks a `%{`"));
        };
        let holds = condition::holds(condition, self.has)?;

        self.rest = rest;
        let if_true = self.block(depth)?;
        let mut if_false = String::new();
        if let Some(mark) = pattern!(r"^\s*%else\s*%\{").find(self.rest) {
            self.rest = &self.rest[mark.end()..];
            if_false = self.block(depth)?;
        }

        Ok(if holds { if_true } else { if_false })
    }
}
