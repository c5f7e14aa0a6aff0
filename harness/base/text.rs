//! Shortening text, and keeping it from acting on a terminal or a CI log.

use std::borrow::Cow;

/// What starts a line that opens or expands a group in Buildkite's log.
const BUILDKITE_MARKERS: [&str; 4] = ["--- ", "+++ ", "~~~ ", "^^^ "];

/// The text without escape sequences, and with its other control characters made visible. Line
/// breaks and tabs stay.
pub fn plain(text: &str) -> Cow<'_, str> {
    if !text.contains(must_be_escaped) {
        return Cow::Borrowed(text);
    }

    let text = console::strip_ansi_codes(text).replace("\r\n", "\n");
    let mut plain = String::with_capacity(text.len());
    for c in text.chars() {
        if must_be_escaped(c) {
            plain.extend(c.escape_default());
        } else {
            plain.push(c);
        }
    }
    Cow::Owned(plain)
}

pub(super) fn must_be_escaped(c: char) -> bool {
    match c {
        '\n' | '\t' => false,
        // Unicode's own line breaks, and the marks that reorder the text around them.
        '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
        // XML forbids these.
        '\u{fffe}' | '\u{ffff}' => true,
        _ => c.is_control(),
    }
}

/// A line that neither GitHub nor Buildkite takes for a command or a marker.
pub fn inert(line: &str) -> Cow<'_, str> {
    let bare = console::strip_ansi_codes(line);
    let is_github_command = bare.trim_start().starts_with("::");
    let is_buildkite_marker = BUILDKITE_MARKERS
        .iter()
        .any(|marker| bare.starts_with(marker));

    // GitHub reads its older form of command anywhere in a line.
    let mut line = Cow::Borrowed(line);
    if line.contains("##[") {
        line = Cow::Owned(line.replace("##[", r"##\["));
    }
    if is_github_command || is_buildkite_marker {
        line = Cow::Owned(format!("| {line}"));
    }
    line
}

/// `1 cell`, `2 cells`.
pub fn count(number: usize, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

/// Whether the line points at the source line that is quoted above it.
pub fn is_caret(line: &str) -> bool {
    let marks = line.trim_start_matches(['|', ' ']);
    marks.starts_with(['^', '~']) && marks.contains('^') && marks.chars().all(|c| "^~ ".contains(c))
}

/// At most `limit` characters, with an ellipsis where it was cut.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_a_line_can_act() {
        assert_eq!(plain("\x1b[31mred\x1b[0m\rover\x07"), r"red\rover\u{7}");
        assert_eq!(inert("  ::error::x"), "|   ::error::x");
        assert_eq!(inert("a ##[group]b"), r"a ##\[group]b");
        assert_eq!(inert("--- a/file"), "| --- a/file");
        assert_eq!(inert("llvm::Value"), "llvm::Value");
    }
}
