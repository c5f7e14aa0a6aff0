//! The relative paths in a command, which must work although it runs in a scratch folder.
//!
//! A name that exists beside the matrix or the probe is linked into the working folder, so a word is never
//! changed on a guess. Only `.` and paths that start with `..` cannot be linked, and are made absolute.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::base::paths;

/// Splits `-Iinclude` and `--project=.` into the option and its value.
fn split_option(word: &str) -> (&str, &str) {
    let joined = ["-I", "-L", "-isystem", "-iquote", "@"]
        .iter()
        .find(|option| word.starts_with(**option));
    word.split_at(
        joined
            .map(|option| option.len())
            .or_else(|| word.find('=').map(|at| at + 1))
            .unwrap_or(0),
    )
}

/// The texts in the words that could be paths. One that a command writes is left out wherever it stands: a link
/// of that name would have the user's own file overwritten.
fn candidates(words: &[String]) -> impl Iterator<Item = &str> {
    // A word can itself be a shell script, or a list such as a search path.
    let pieces = || words.iter().flat_map(|word| word.split_whitespace());
    let outputs = ["-o", ">", "2>", "--output", "-output"];
    let following = pieces()
        .tuple_windows()
        .chain(words.iter().map(String::as_str).tuple_windows())
        .filter(|(before, _)| outputs.contains(before))
        .map(|(_, path)| path);
    let joined = pieces().filter_map(|piece| {
        ["-o=", "--output=", ">"]
            .iter()
            .find_map(|start| piece.strip_prefix(start))
    });
    let written = following
        .chain(joined)
        .map(|path| path.trim_start_matches("./").trim_end_matches(';'))
        .collect_vec();
    words
        .iter()
        .flat_map(|word| {
            let parts = word.split(|c: char| c.is_whitespace() || ",:;'\"<|()".contains(c));
            std::iter::once(word.as_str())
                .chain(parts)
                .map(|part| split_option(part).1)
                .dedup()
        })
        .filter(move |path| {
            !["", "{file}", "{out}"].contains(path)
                && !written.contains(&path.trim_start_matches("./"))
        })
}

/// The files and folders that the words name, looked for in each of `bases`. The first is `{root}`.
pub fn paths(words: &[String], bases: &[&Path; 2]) -> Vec<PathBuf> {
    let placed = |text: &str| match text.split_once('}') {
        Some(("{root", rest)) => Some(bases[0].join(rest.trim_start_matches('/'))),
        Some(("{dir", rest)) => Some(bases[1].join(rest.trim_start_matches('/'))),
        _ if text.starts_with('/') => None,
        _ => bases
            .iter()
            .map(|base| base.join(text))
            .find(|path| path.exists()),
    };
    candidates(words)
        .filter_map(placed)
        .filter(|path| path.exists())
        .map(|path| paths::normalize(&path))
        .collect()
}

/// The links that make the words' relative paths work: each a name, and what it points to.
pub fn links(words: &[String], bases: &[&Path; 2]) -> Vec<(String, PathBuf)> {
    let link = |text: &str| {
        let first = text
            .trim_start_matches("./")
            .split('/')
            .next()
            .filter(|first| !["", ".", ".."].contains(first))?;
        let base = bases
            .iter()
            .find(|base| base.join(text).exists())
            .or(bases.iter().find(|base| base.join(first).exists()))?;
        Some((first.to_owned(), base.join(first)))
    };
    candidates(words).filter_map(link).collect()
}

/// The word with `.`, or a path that starts with `..`, made absolute.
pub fn anchor(word: &str, bases: &[&Path; 2]) -> String {
    let (option, value) = split_option(word);
    let upward = [".", "./", ".."].contains(&value) || value.starts_with("../");
    match bases
        .iter()
        .map(|base| base.join(value))
        .find(|path| upward && path.exists())
    {
        Some(path) => format!("{option}{}", paths::normalize(&path).display()),
        None => word.to_owned(),
    }
}

/// The absolute paths in the words, the system's own apart.
pub fn absolute(words: &[String]) -> impl Iterator<Item = PathBuf> {
    let is_own = |text: &&str| {
        text.len() > 1
            && text.starts_with('/')
            && !["/dev/", "/proc/", "/sys/"]
                .iter()
                .any(|system| text.starts_with(system))
    };
    candidates(words).filter(is_own).map(PathBuf::from)
}
