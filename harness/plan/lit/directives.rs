//! What a test says to lit: its commands, with lit's substitutions made, and its conditions.

use anyhow::{Result, bail};
use indexmap::IndexMap;
use regex::Captures;

use crate::base::pattern;

const MAX_COMMANDS: usize = 2000;
/// The longest that definitions may make a command.
const MAX_COMMAND: usize = 1 << 20;

#[derive(Default)]
pub struct Directives {
    /// Each `RUN:` line with its number, joined with the lines that continue it.
    pub commands: Vec<(usize, String)>,
    pub always_fails: bool,
    pub needs_assertions: bool,
    /// Conditions on features that only lit's configuration knows.
    pub not_evaluated: Vec<String>,
}

/// A line that starts with comment marks, as its keyword and the rest.
fn directive(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let body = line.trim_start_matches([';', '/', '#', '*', ' ', '\t']);
    let (keyword, text) = body.split_once(':').unwrap_or((body, ""));
    (body.len() < line.len()).then_some((keyword, text.trim_end_matches("*/").trim()))
}

pub fn read(source: &str) -> Result<Directives> {
    let (mut found, mut defined) = (Directives::default(), IndexMap::new());
    let lines = source
        .lines()
        .zip(1..)
        .filter_map(|(line, number)| Some((number, directive(line)?)));
    let keywords = [
        "RUN",
        "DEFINE",
        "REDEFINE",
        "REQUIRES",
        "UNSUPPORTED",
        "XFAIL",
    ];
    let mut lines = lines
        .take_while(|(_, (keyword, _))| *keyword != "END.")
        .filter(|(_, (keyword, _))| keywords.contains(keyword))
        .peekable();
    while let Some((number, (keyword, text))) = lines.next() {
        let mut text = text.to_owned();
        while text.ends_with('\\')
            && let Some((_, (_, more))) = lines.next_if(|(_, (next, _))| *next == keyword)
        {
            text.pop();
            text.extend([" ", more]);
        }
        match keyword {
            "RUN" if found.commands.len() == MAX_COMMANDS => {
                bail!("it has more than {MAX_COMMANDS} RUN lines, which is the limit")
            }
            "RUN" => found.commands.push((number, substitute(text, &defined)?)),
            "DEFINE" | "REDEFINE" => defined.extend(
                text.split_once('=')
                    .map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned())),
            ),
            "XFAIL" if text == "*" => found.always_fails = true,
            _ => {
                for condition in text.split(',').map(str::trim) {
                    match (keyword, condition) {
                        ("REQUIRES", "asserts") => found.needs_assertions = true,
                        // A toolchain without the target makes the cell `unsupported` by itself.
                        ("REQUIRES", _) if condition.ends_with("-registered-target") => {}
                        _ => found.not_evaluated.push(format!("{keyword}: {condition}")),
                    }
                }
            }
        }
    }
    Ok(found)
}

/// Replaces what lit would replace. What is not known stays, as it does in lit.
fn substitute(mut command: String, defined: &IndexMap<String, String>) -> Result<String> {
    let own = pattern!(r"%(?:%|/?t|(?:clang_cc1|clangxx|clang|llc_dwarf|/?[sSp])(?-u:\b))");
    // A definition may use the earlier ones.
    for (name, value) in defined
        .iter()
        .rev()
        .filter(|(name, _)| name.starts_with("%{"))
    {
        if command.len() + command.matches(name).count() * value.len() > MAX_COMMAND {
            bail!(
                "its definitions make a RUN line longer than {MAX_COMMAND} bytes, which is the limit"
            );
        }
        command = command.replace(name, value);
    }
    let value = |found: &Captures| match found[0][1..].trim_start_matches('/') {
        "%" => "%",
        "t" => "{out}",
        "s" => "{file}",
        "clang_cc1" => "clang -cc1 -nostdsysteminc",
        "clangxx" => "clang++",
        "clang" => "clang",
        "llc_dwarf" => "llc",
        _ => "{dir}",
    };
    Ok(own.replace_all(&command, value).into_owned())
}
