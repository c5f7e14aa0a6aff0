//! This process's environment variables.

/// This process's variables. Bytes that are not UTF-8 are replaced.
pub fn variables() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os().map(|(name, value)| {
        (
            name.to_string_lossy().into_owned(),
            value.to_string_lossy().into_owned(),
        )
    })
}

/// One variable, unless it is blank: CI services write an empty value for one that is not set.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    match value.trim() {
        "" => None,
        trimmed => Some(trimmed.to_owned()),
    }
}
