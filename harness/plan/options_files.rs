//! Files that hold more of a command's words, as in `@file` and nvcc's `--options-file file`.

use std::path::{Path, PathBuf};

use super::mentions::{self, Bases};
use crate::base::{files, paths};

const OPTIONS: [&str; 3] = ["--options-file", "-optf", "--config"];

#[derive(Default)]
pub struct OptionsFiles {
    pub paths: Vec<PathBuf>,
    /// The words in all of them.
    pub words: Vec<String>,
}

impl OptionsFiles {
    /// Reads the files that the words name, and any that those name in turn.
    pub fn named_by(words: &[String], bases: &Bases) -> Self {
        let mut found = Self::default();
        let mut pending = names_in(words);
        while let Some(name) = pending.pop() {
            let Some(path) = locate(&name, bases).filter(|path| !found.paths.contains(path)) else {
                continue;
            };
            let Ok(bytes) = files::read_bytes(&path, files::MAX_SOURCE) else {
                continue;
            };

            let text = files::decode(&bytes);
            let unquoted = || text.split_whitespace().map(str::to_owned).collect();
            let inner = shlex::split(&text).unwrap_or_else(unquoted);
            pending.extend(names_in(&inner));
            found.words.extend(inner);
            found.paths.push(path);
        }
        found
    }
}

fn names_in(words: &[String]) -> Vec<String> {
    let mut names = Vec::new();
    let mut previous = "";
    for word in words {
        let (option, value) = word.split_once('=').unwrap_or_default();
        if OPTIONS.contains(&previous) {
            names.extend(word.split(',').map(str::to_owned));
        } else if OPTIONS.contains(&option) {
            names.extend(value.split(',').map(str::to_owned));
        } else if let Some(name) = word.strip_prefix('@') {
            names.push(name.to_owned());
        }

        // The word may be a whole command for a shell, or a variable's flags.
        if word.contains(' ') {
            let inner: Vec<_> = word.split(' ').map(str::to_owned).collect();
            names.extend(names_in(&inner));
        }
        previous = word;
    }
    names
}

fn locate(name: &str, bases: &Bases) -> Option<PathBuf> {
    let path = if Path::new(name).is_absolute() {
        PathBuf::from(name)
    } else {
        mentions::locate(name, bases)?
    };
    Some(paths::normalize(&path)).filter(|path| path.is_file())
}
