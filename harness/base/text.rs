//! Shortening text, and keeping it from acting on a terminal or a CI log.

use std::borrow::Cow;

/// The text without escape sequences, and with its other control characters made visible. Lines and tabs stay.
pub fn plain(text: &str) -> Cow<'_, str> {
    let acts = |c: char| {
        c.is_control() && c != '\n' && c != '\t'
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    if !text.contains(acts) {
        return Cow::Borrowed(text);
    }
    let text = console::strip_ansi_codes(text).replace("\r\n", "\n");
    Cow::Owned(
        text.chars()
            .map(|c| {
                if acts(c) {
                    c.escape_default().to_string()
                } else {
                    c.to_string()
                }
            })
            .collect(),
    )
}

/// A line that neither GitHub nor Buildkite takes for a command or a marker.
pub fn inert(line: &str) -> Cow<'_, str> {
    // GitHub trims a line first, and reads its older form of command anywhere in one.
    let bare = console::strip_ansi_codes(line);
    let is_command = bare.trim_start().starts_with("::")
        || ["--- ", "+++ ", "~~~ ", "^^^ "]
            .iter()
            .any(|marker| bare.starts_with(marker));
    let line = if line.contains("##[") {
        Cow::Owned(line.replace("##[", r"##\["))
    } else {
        Cow::Borrowed(line)
    };
    if is_command {
        Cow::Owned(format!("| {line}"))
    } else {
        line
    }
}

/// `1 cell`, `2 cells`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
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
