//! Regular expressions that are written in the source.

/// Compiles a built-in pattern on first use.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new($text).expect("a valid built-in pattern")
        });
        &*PATTERN
    }};
}

pub(crate) use pattern;
