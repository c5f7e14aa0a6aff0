//! What a reduction came to.

use serde::Serialize;

use super::bug_report::Bundled;
use crate::base::text::count;
use crate::model::Outcome;
use crate::report::page::{Page, Tone};

/// Why a reduction ended.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Finished,
    OutOfTime,
    Interrupted,
}

#[derive(Serialize)]
pub struct Reduced {
    pub signature: String,
    pub bytes_before: usize,
    pub bytes_after: usize,
    pub lines_before: usize,
    pub lines_after: usize,
    pub outcome: Outcome,
    pub summary: String,
    pub cell: String,
    pub out: String,
    pub passes_on: Vec<String>,
    pub dropped_flags: Vec<String>,
    pub reducers: Vec<String>,
    pub tests: usize,
    pub seconds: f64,
    pub ending: Ending,
    /// The result was run once more, and failed as the input did.
    pub verified: bool,
    /// A command that runs the result.
    pub repeat: String,
    pub warnings: Vec<String>,
    pub bundle: Option<Bundled>,
}

impl Reduced {
    pub fn draw(&self, page: &mut Page) {
        let before = format!(
            "{} ({} bytes)",
            count(self.lines_before, "line"),
            self.bytes_before
        );
        let after = format!(
            "{} ({} bytes)",
            count(self.lines_after, "line"),
            self.bytes_after
        );
        page.line(
            Tone::Strong,
            format!("{}: {after}, from {before}", self.out),
        );
        page.wrapped(
            Tone::Plain,
            2,
            format!("{}: {}", self.outcome, self.summary),
        );
        let checked = if self.verified {
            ", checked once more"
        } else {
            ""
        };
        page.line(
            Tone::Plain,
            format!("  signature: {}{checked}", self.signature),
        );
        for (what, items) in [
            ("still passes on", &self.passes_on),
            ("does not need", &self.dropped_flags),
        ] {
            if !items.is_empty() {
                page.wrapped(Tone::Plain, 2, format!("{what}: {}", items.join(", ")));
            }
        }
        let by = self.reducers.join(", ");
        page.wrapped(
            Tone::Faint,
            2,
            format!(
                "{} in {:.0} s, by {by}",
                count(self.tests, "test"),
                self.seconds
            ),
        );
        page.add(Tone::Faint, "  repeat: ")
            .line(Tone::Plain, &self.repeat);
        let early = match self.ending {
            Ending::Finished => None,
            Ending::OutOfTime => Some("the time budget ran out; reduce the result again to go on"),
            Ending::Interrupted => Some("interrupted; this is the best result so far"),
        };
        for warning in self.warnings.iter().map(String::as_str).chain(early) {
            page.wrapped(Tone::Caution, 0, format!("warning: {warning}"));
        }
        if let Some(bundle) = &self.bundle {
            bundle.draw(page.end());
        }
    }
}
