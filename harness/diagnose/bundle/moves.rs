//! The absolute paths in a command that lead to something which the bundle has a copy of.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use crate::runner::Transcript;

pub struct Move {
    /// As the user spelled it.
    pub from: String,
    pub to: PathBuf,
}

pub struct Moves(Vec<Move>);

impl Moves {
    pub fn new(mut moves: Vec<Move>) -> Self {
        moves.sort_by_key(|moved| Reverse(moved.from.len()));
        Self(moves)
    }

    /// The text with the copies' absolute paths in place of the originals'.
    pub fn apply(&self, text: &str) -> String {
        self.apply_with(text, &|copy| copy.display().to_string())
    }

    /// Replaces whole paths only, since a folder's copy need not have all that is under it.
    pub fn apply_with(&self, text: &str, spell: &dyn Fn(&Path) -> String) -> String {
        let mut result = String::new();
        let mut rest = text;
        while let Some(start) = rest.find('/') {
            result += &rest[..start];
            rest = &rest[start..];

            let is_whole = |moved: &&Move| {
                let after = rest.strip_prefix(&moved.from);
                after.is_some_and(|after| !after.starts_with(is_path_character))
            };
            if let Some(moved) = self.0.iter().find(is_whole) {
                result += &spell(&moved.to);
                rest = &rest[moved.from.len()..];
            } else {
                let end = rest.find(|c| !is_path_character(c)).unwrap_or(rest.len());
                result += &rest[..end];
                rest = &rest[end..];
            }
        }
        result + rest
    }

    pub fn apply_to_commands(&self, transcript: &mut Transcript) {
        for command in &mut transcript.commands {
            let mut words = vec![&mut command.program];
            words.extend(&mut command.args);
            words.extend(command.env.values_mut().flatten());
            words.extend(&mut command.stdin);
            words.extend(&mut command.stdout);
            words.extend(&mut command.stderr);
            for word in words {
                *word = self.apply(word);
            }
        }
    }
}

fn is_path_character(c: char) -> bool {
    c.is_alphanumeric() || "/._-+".contains(c)
}
