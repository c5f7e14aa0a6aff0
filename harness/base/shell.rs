//! Quoting for a POSIX shell.

/// The word, quoted if need be so that a POSIX shell reads it back unchanged.
pub fn quote(word: &str) -> String {
    let is_safe = |c: char| c.is_alphanumeric() || "_-+=@%:,./".contains(c);
    if !word.is_empty() && word.chars().all(is_safe) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
