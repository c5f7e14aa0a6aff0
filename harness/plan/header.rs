//! The `probe:` comment lines of a source file.

use super::Keys;
use super::mistake::{Mistake, Place};
use super::yaml::{Document, Line};
use crate::outcome::line::pattern;

/// The lines of the header. Comments start with `;`, `//` or `#`, whatever the language.
pub fn lines(file: impl Fn() -> String, source: &str) -> Result<Vec<Line>, Mistake> {
    let mut lines = Vec::<Line>::new();
    let says_probe = source.as_bytes().windows(5).any(|word| word.eq_ignore_ascii_case(b"probe"));
    for (text, number) in source.lines().zip(1..).take_while(|_| says_probe) {
        let comment = text.trim_start();
        let body = comment.trim_start_matches([';', '/', '#']);
        if body.len() == comment.len() {
            continue;
        }
        let above = lines.last().filter(|above| above.number + 1 == number);
        if let Some(yaml) = body.trim_start().strip_prefix("probe:") {
            let yaml = yaml.strip_prefix([' ', '\t']).unwrap_or(yaml);
            let margin = text[..text.len() - yaml.len()].chars().count();
            lines.push(Line { number, text: text.to_owned(), margin });
        } else if is_meant_for_header(body, above.is_some()) {
            let place = Place { file: file(), line: number, text: text.to_owned(), columns: 0..text.len() };
            let mistake = Mistake::new("this looks like a line of a probe's header, but would be ignored");
            return Err(mistake
                .help("start each one with `;`, `//` or `#`, and then exactly `probe:`")
                .at(Some(place)));
        }
    }
    Ok(lines)
}

/// A near miss: a key after a misspelt `probe:`, or indented YAML right below the header.
fn is_meant_for_header(comment: &str, follows_header: bool) -> bool {
    let misspelt = pattern!(r"^\*?[ \t]*(?i-u:probe)[ \t]*:[ \t]*([a-z]+):").captures(comment);
    let is_key = |key: &str| schemars::schema_for!(Keys).as_value()["properties"].get(key).is_some();
    misspelt.is_some_and(|found| is_key(&found[1]))
        || follows_header && pattern!(r"^ {3,}(?:- |[a-z]+:(?: |$))").is_match(comment)
}

/// The keys, and the document in which later mistakes can be placed.
pub fn read(file: &str, lines: Vec<Line>) -> Result<(Keys, Document), Mistake> {
    let document = Document::of_lines(file, lines)?;
    let keys: Keys = document.read()?;
    if let Some(text) = &keys.file {
        let mistake = Mistake::new(
            "a probe's header holds keys such as `expect: pass`, with a space after the colon; `file` is for a matrix",
        );
        return Err(mistake.at(document.find(text)));
    }
    keys.validate().map_err(|(mistake, text)| mistake.at(document.find(&text)))?;
    Ok((keys, document))
}
