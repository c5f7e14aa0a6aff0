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

/// What a CI system or a launcher puts before every line, whichever program wrote it.
const STAMPS: [&str; 5] = [
    // A date and time. `gh run view --log` puts the job and the step before them.
    r"(?:[^\t]+\t[^\t]+\t)?\u{feff}?\[?[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:.,]{8,}(?:Z| UTC|[+-][0-9:]{4,5})?\]? ?",
    // A time alone.
    r"\[?[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?\]?(?: |$)",
    // Julia's workers.
    r" *From worker [0-9]+:\t?",
    // GitHub Actions.
    r"##\[(?:error|warning)\]",
    // docker build.
    r"#[0-9]+ [0-9]+\.[0-9]+ ",
];

/// What programs put before the lines that they quote. A test runner's layout may depend on these.
const MARGINS: [&str; 6] = [
    // Indentation.
    r"[ \t\u{a0}\u{feff}]+",
    // Julia's logger.
    r"[│┌└]",
    // Markdown quotes, lit, pytest, and ctest or `srun --label`.
    r">(?: |$)",
    r"# \|",
    r"E {3}",
    r"[0-9]{1,4}: ",
];

static STAMP: LazyLock<Regex> = LazyLock::new(|| any_run_of(&STAMPS));
static PREFIXES: LazyLock<Regex> = LazyLock::new(|| any_run_of(&[&STAMPS[..], &MARGINS].concat()));

fn any_run_of(prefixes: &[&str]) -> Regex {
    Regex::new(&format!("^(?:{})+", prefixes.join("|"))).expect("a valid built-in pattern")
}

/// The line as the compiler wrote it, without its indentation.
pub fn clean(raw: &str) -> String {
    without_prefixes(&without_escapes(raw)).to_owned()
}

/// The line without NULs, colours, Buildkite's timestamps and terminal hyperlinks.
pub(super) fn without_escapes(raw: &str) -> Cow<'_, str> {
    if !raw.contains(['\x1b', '\0']) {
        return Cow::Borrowed(raw);
    }
    pattern!(r"\x00|\x1b(?:\[[0-9;?]*[ -/]*[@-~]|[_\]][^\x07\x1b]*(?:\x07|\x1b\\)|\([A-Z])")
        .replace_all(raw, "")
}

/// The line as a test runner wrote it, with its indentation.
pub(super) fn without_stamps(plain: &str) -> &str {
    let start = STAMP.find(plain).map_or(0, |stamp| stamp.end());
    plain[start..].trim_end()
}

pub(super) fn without_prefixes(plain: &str) -> &str {
    let start = PREFIXES.find(plain).map_or(0, |prefix| prefix.end());
    plain[start..].trim_end()
}
