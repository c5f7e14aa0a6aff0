//! The `probe:` comment lines of a source file.

use super::Keys;
use super::mistake::Mistake;
use super::yaml::{Document, Line};

/// The lines of the header. Comments start with `;`, `//` or `#`, whatever the language.
pub fn lines(source: &str) -> Vec<Line> {
    let line = |(index, text): (usize, &str)| {
        let comment = text.trim_start();
        let body = comment.trim_start_matches([';', '/', '#']);
        let yaml = body.trim_start().strip_prefix("probe:").filter(|_| body.len() < comment.len())?;
        let yaml = yaml.strip_prefix([' ', '\t']).unwrap_or(yaml);
        let margin = text[..text.len() - yaml.len()].chars().count();
        Some(Line { number: index + 1, text: text.to_owned(), margin })
    };
    if source.contains("probe:") { source.lines().enumerate().filter_map(line).collect() } else { Vec::new() }
}

/// The keys, and the document in which later mistakes can be placed.
pub fn read(file: &str, lines: Vec<Line>) -> Result<(Keys, Document), Mistake> {
    let document = Document::of_lines(file, lines)?;
    let keys: Keys = document.read()?;
    if let Some(text) = &keys.file {
        let mistake =
            Mistake::new("a probe's header holds keys such as `expect: pass`; `file` is for a matrix");
        return Err(mistake.at(document.find(text)));
    }
    keys.validate().map_err(|(mistake, text)| mistake.at(document.find(&text)))?;
    Ok((keys, document))
}
