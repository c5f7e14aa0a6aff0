//! Splits a command of lit's shell into words and operators.

use crate::base::pattern;

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    /// A word, with its quotes and escapes removed.
    Word(String),
    Operator(String),
}

/// The words and operators. A quote that is never closed becomes the operator `'` or `"`.
pub fn split(command: &str) -> Vec<Token> {
    let token = pattern!(concat!(
        // An operator that can be longer than one character,
        r"[12]?>&[12]|&&|\|[|&]?|&>|>&|[12]?>>?",
        // or a word made of plain characters, escapes and quoted text,
        r#"|((?:[^\s|&;<>'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+)"#,
        // or any other character.
        r"|\S"
    ));

    let mut tokens = Vec::new();
    for found in token.captures_iter(command) {
        match found.get(1).and_then(|word| unquote(word.as_str())) {
            Some(word) => tokens.push(Token::Word(word)),
            None => tokens.push(Token::Operator(found[0].to_owned())),
        }
    }
    tokens
}

fn unquote(word: &str) -> Option<String> {
    // The empty quotes keep a word that starts with `#` from being read as a comment.
    shlex::split(&format!("''{word}"))?.pop()
}
