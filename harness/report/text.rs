//! Keeping a compiler's output and a user's names from acting on a terminal or a CI log.

use std::borrow::Cow;

use crate::plan::Cell;
use crate::record::{Header, Recorded};
use crate::runner::quote;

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
        text.chars().map(|c| if acts(c) { c.escape_default().to_string() } else { c.to_string() }).collect(),
    )
}

/// A line that neither GitHub nor Buildkite takes for a command or a marker.
pub fn inert(line: &str) -> Cow<'_, str> {
    // GitHub trims a line first, and reads its older form of command anywhere in one.
    let bare = console::strip_ansi_codes(line);
    let is_command = bare.trim_start().starts_with("::")
        || ["--- ", "+++ ", "~~~ ", "^^^ "].iter().any(|marker| bare.starts_with(marker));
    let line =
        if line.contains("##[") { Cow::Owned(line.replace("##[", r"##\[")) } else { Cow::Borrowed(line) };
    if is_command { Cow::Owned(format!("| {line}")) } else { line }
}

/// `1 cell`, `2 cells`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A crossprobe command that runs this cell again from its sources.
pub fn repeat_command(header: &Header, cell: &Cell) -> String {
    let words: Vec<String> = match &header.matrix {
        _ if header.replays.is_some() => {
            vec![
                "replay".into(),
                header.replays.clone().unwrap_or_default(),
                "--cell".into(),
                cell.id.clone(),
            ]
        }
        Some(matrix) => vec!["run".into(), matrix.clone(), "--cell".into(), cell.id.clone()],
        None => {
            let file = &cell.probe.files[0].path;
            let file = if file.starts_with(['.', '-']) {
                cell.probe.path().display().to_string()
            } else {
                file.clone()
            };
            let mut words = vec!["try".into(), file, "--on".into(), cell.toolchain.exact_spec()];
            let is_stepped = |spec: &crate::plan::Spec| {
                cell.probe.keys.run.iter().any(|step| step.on.as_ref() == Some(spec))
            };
            words.extend(
                cell.with
                    .iter()
                    .filter(|with| !is_stepped(&with.spec))
                    .flat_map(|with| ["--with".into(), with.exact_spec()]),
            );
            words.extend(cell.target.iter().flat_map(|target| ["--target".into(), target.to_string()]));
            words.extend(
                cell.probe
                    .keys
                    .tools
                    .first()
                    .into_iter()
                    .flat_map(|_| ["--tool".into(), cell.tool.to_string()]),
            );
            words.into_iter().chain(header.arguments.iter().cloned()).collect()
        }
    };
    std::iter::once("crossprobe".to_owned())
        .chain(words.iter().map(|word| quote(word)))
        .collect::<Vec<_>>()
        .join(" ")
}

/// What a cell should have done, in a few words.
pub fn expectation(recorded: &Recorded) -> String {
    let Some(expect) = &recorded.cell.probe.keys.expect else { return "pass".to_owned() };
    let names = expect
        .outcome
        .iter()
        .filter_map(|wanted| serde_json::to_value(wanted).ok()?.as_str().map(str::to_owned));
    let message = expect.message.as_ref().map(|message| format!(" with \"{message}\"")).unwrap_or_default();
    let steps = recorded.cell.probe.keys.run.len();
    let step = expect.step.filter(|_| steps > 1).map(|step| format!(" at step {step}")).unwrap_or_default();
    format!("{}{message}{step}", names.collect::<Vec<_>>().join(" or "))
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
