//! Markdown, for a pull request, an issue, an annotation or a step summary.

mod escape;
mod screen;

use super::saved::Saved;
use crate::base::text::count;
use crate::compare::overview::Few;

pub use escape::{code, fenced, inline};
pub use screen::render;

/// The verdicts of `explain` and the boundaries of `bisect`, to follow the first screen.
pub fn saved(saved: &Saved) -> String {
    let mut text = String::new();
    for explanation in &saved.explanations {
        text += &format!("### Explained: {}\n\n", inline(&explanation.status));
        text.extend(
            explanation
                .answer
                .iter()
                .map(|answer| fenced(answer) + "\n"),
        );
        for (role, facts) in [
            ("Cause", &explanation.causes),
            ("Suspect", &explanation.suspects),
        ] {
            text.extend(
                facts
                    .iter()
                    .map(|fact| format!("- {role}: {} {}\n", inline(&fact.kind), code(&fact.name))),
            );
        }
        text += &format!("- Cells: {}\n\n", Few::of(&explanation.cells).join(code));
    }
    for bisection in &saved.bisections {
        text += &format!(
            "### Bisected {}\n\n",
            bisection
                .cell
                .as_deref()
                .or(bisection.probe.as_deref())
                .map(code)
                .unwrap_or_default()
        );
        for boundary in &bisection.boundaries {
            let untested = boundary.untested.filter(|number| *number > 0);
            let untested = untested
                .map(|number| format!(", with {} untested between", count(number, "version")));
            let (before, after) = (code(&boundary.before), code(&boundary.after));
            text += &format!(
                "- **{}** on {before}, **{}** on {after}{}\n",
                boundary.from,
                boundary.to,
                untested.unwrap_or_default()
            );
        }
        text.extend(
            bisection
                .warnings
                .iter()
                .map(|warning| format!("- Warning: {}\n", inline(warning))),
        );
        text += if bisection.boundaries.is_empty() {
            "No boundary was found.\n\n"
        } else {
            "\n"
        };
    }
    text
}
