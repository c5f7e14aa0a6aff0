//! Strips what CI systems, test runners and issue trackers put around a compiler's lines.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::base::pattern;

/// A line of a log, after [`clean`].
pub(super) struct Line {
    /// Counted from 1. The parts of a line that carriage returns divide share its number.
    pub number: usize,
    pub text: String,
}

static PREFIXES: LazyLock<Regex> = LazyLock::new(|| {
    let prefixes = [
        // Indentation.
        r"[ \t\u{a0}\u{feff}]+",
        // A date and time. `gh run view --log` puts the job and the step before them.
        r"(?:[^\t]+\t[^\t]+\t\u{feff}?)?\[?[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:.,]{8,}(?:Z| UTC|[+-][0-9:]{4,5})?\]?",
        // A time alone.
        r"\[?[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?\]?(?: |$)",
        // Julia's workers and its logger.
        r"From worker [0-9]+:",
        r"[│┌└]",
        // GitHub Actions.
        r"##\[(?:error|warning)\]",
        // Markdown quotes, lit, pytest, docker build and `srun --label`.
        r">(?: |$)",
        r"# \|",
        r"E {3}",
        r"#[0-9]+ [0-9]+\.[0-9]+ ",
        r"[0-9]{1,4}: ",
    ];
    Regex::new(&format!("^(?:{})+", prefixes.join("|"))).expect("a valid built-in pattern")
});

/// The line as the compiler wrote it, without its indentation.
pub fn clean(raw: &str) -> String {
    let plain = if raw.contains(['\x1b', '\0']) {
        // NULs, colours, Buildkite's timestamps and terminal hyperlinks.
        pattern!(r"\x00|\x1b(?:\[[0-9;?]*[ -/]*[@-~]|[_\]][^\x07\x1b]*(?:\x07|\x1b\\)|\([A-Z])")
            .replace_all(raw, "")
    } else {
        Cow::Borrowed(raw)
    };

    let start = PREFIXES.find(&plain).map_or(0, |prefix| prefix.end());
    plain[start..].trim_end().to_owned()
}
