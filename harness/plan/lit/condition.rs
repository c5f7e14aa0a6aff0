//! Evaluates lit's conditions, such as `asserts && !system-windows`.

use std::iter::Peekable;
use std::vec;

use crate::base::{UserError, pattern};

/// The most names and operators in one condition. It also limits how deep the parser recurses.
const MAX_TOKENS: usize = 1000;

/// Whether the condition holds. `has` is asked about every feature in it, even where the answer no
/// longer matters.
pub fn holds(condition: &str, has: &mut dyn FnMut(&str) -> bool) -> Result<bool, UserError> {
    let token = pattern!(r"&&|\|\||(?:[-+=._a-zA-Z0-9]|\{\{.+?\}\})+|\S");
    let found = token.find_iter(condition);
    let tokens: Vec<&str> = found.map(|token| token.as_str()).collect();
    if tokens.len() > MAX_TOKENS {
        return Err(UserError::new("a condition is too long"));
    }

    let mut parser = Parser {
        tokens: tokens.into_iter().peekable(),
        has,
    };
    match parser.any_of() {
        Some(value) if parser.tokens.next().is_none() => Ok(value),
        _ => {
            let message = format!("`{}` is not a condition", condition.trim());
            Err(UserError::new(message))
        }
    }
}

/// Each method reads one level of the grammar, and returns `None` for a syntax error.
struct Parser<'a, 'f> {
    tokens: Peekable<vec::IntoIter<&'a str>>,
    has: &'f mut dyn FnMut(&str) -> bool,
}

impl Parser<'_, '_> {
    fn any_of(&mut self) -> Option<bool> {
        let mut value = self.all_of()?;
        while self.tokens.next_if_eq(&"||").is_some() {
            value |= self.all_of()?;
        }
        Some(value)
    }

    fn all_of(&mut self) -> Option<bool> {
        let mut value = self.operand()?;
        while self.tokens.next_if_eq(&"&&").is_some() {
            value &= self.operand()?;
        }
        Some(value)
    }

    fn operand(&mut self) -> Option<bool> {
        match self.tokens.next()? {
            "true" => Some(true),
            "!" => Some(!self.operand()?),
            "(" => {
                let value = self.any_of()?;
                self.tokens.next_if_eq(&")")?;
                Some(value)
            }
            name if pattern!(r"^(?:[-+=._a-zA-Z0-9]|\{\{)").is_match(name) => {
                Some((self.has)(name))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operators_bind_as_in_lit() {
        let value = |condition| holds(condition, &mut |name| name == "yes").ok();
        assert_eq!(value("yes || no && no"), Some(true));
        assert_eq!(value("(yes || no) && no"), Some(false));
        assert_eq!(value("! no-12.0 && !!yes && true"), Some(true));
        assert_eq!(value("target={{(a|b) c}}-aix"), Some(false));

        for mistake in ["", "*", "yes no", "yes &&", "(yes", "yes)", "yes & yes"] {
            assert_eq!(value(mistake), None, "{mistake}");
        }
    }
}
