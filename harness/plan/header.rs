//! The `probe:` comment lines of a source file.

use crate::base::error::FileSpan;
use crate::base::yaml::{Document, SourceLine};
use crate::base::{UserError, pattern};
use crate::model::ProbeConfig;

/// The lines of the header. Comments start with `;`, `//` or `#`, whatever the language.
pub fn lines(file: impl Fn() -> String, source: &str) -> Result<Vec<SourceLine>, UserError> {
    let mut lines = Vec::<SourceLine>::new();
    let says_probe = source
        .as_bytes()
        .windows(5)
        .any(|word| word.eq_ignore_ascii_case(b"probe"));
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
            lines.push(SourceLine {
                number,
                text: text.to_owned(),
                margin,
            });
        } else if is_meant_for_header(body, above.is_some()) {
            let place = FileSpan {
                file: file(),
                line: number,
                text: text.to_owned(),
                columns: 0..text.len(),
            };
            let error =
                UserError::new("this looks like a line of a probe's header, but would be ignored");
            return Err(error
                .help("start each one with `;`, `//` or `#`, and then exactly `probe:`")
                .at(Some(place)));
        }
    }
    Ok(lines)
}

/// A near miss: a key after a misspelt `probe:`, or indented YAML right below the header.
fn is_meant_for_header(comment: &str, follows_header: bool) -> bool {
    let misspelt = pattern!(r"^\*?[ \t]*(?i-u:probe)[ \t]*:[ \t]*([a-z]+):").captures(comment);
    let is_key = |key: &str| {
        schemars::schema_for!(ProbeConfig).as_value()["properties"]
            .get(key)
            .is_some()
    };
    misspelt.is_some_and(|found| is_key(&found[1]))
        || follows_header && pattern!(r"^ {3,}(?:- |[a-z]+:(?: |$))").is_match(comment)
}

/// The keys, and the document in which later mistakes can be placed.
pub fn read(file: &str, lines: Vec<SourceLine>) -> Result<(ProbeConfig, Document), UserError> {
    let document = Document::of_lines(file, lines)?;
    let keys: ProbeConfig = document.read()?;
    if let Some(text) = &keys.file {
        let error = UserError::new(
            "a probe's header holds keys such as `expect: pass`, with a space after the colon; `file` is for a matrix",
        );
        return Err(error.at(document.find(text)));
    }
    keys.validate()
        .map_err(|error| error.locate(|text| document.find(text)))?;
    Ok((keys, document))
}
