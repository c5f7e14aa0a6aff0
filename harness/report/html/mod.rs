//! The HTML report: one file that works offline.
//!
//! The first screen is written here, from `reports/report.html`, so that it shows even where scripts are
//! blocked. The other views are drawn by `reports/script/` from the data that the file carries.

mod blocks;
mod details;
mod index;

use anyhow::Result;
use minijinja::{Environment, UndefinedBehavior, Value as Template};
use serde_json::{Value, json};

use super::saved::Saved;
use crate::base::text;
use crate::compare::overview::Overview;
use crate::model::Outcome;
use crate::record::Run;
use blocks::Blocks;

/// The file stays under 10 MB: output is left out first, then the details of the cells that matter least.
const SIZE: usize = 9_500_000;
/// What the details get even when many large runs fill the file by themselves.
const LEAST_FOR_DETAILS: usize = 1_000_000;

macro_rules! asset {
    ($($path:literal),+) => { concat!($(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/reports/", $path))),+) };
}

const PAGE: &str = asset!("report.html");
const STYLE: &str = asset!("style/theme.css", "style/summary.css", "style/views.css");
const SCRIPT: &str = asset!(
    "script/core.js",
    "script/data.js",
    "script/filters.js",
    "script/grid.js",
    "script/signatures.js",
    "script/machines.js",
    "script/history.js",
    "script/cost.js",
    "script/cell.js",
    "script/main.js"
);

/// `saved` holds what `explain --json` and `bisect --json` printed.
pub fn render(runs: &[Run], baseline: Option<&Run>, saved: &[Value]) -> Result<String> {
    let overview = Overview::of(runs, baseline);
    let symbols: serde_json::Map<_, _> = Outcome::BY_PRECEDENCE
        .map(|outcome| (outcome.name().to_owned(), symbol(outcome).into()))
        .into_iter()
        .collect();
    let content = json!({
        "screen": overview.screen(),
        "saved": Saved::of(saved)?,
        "labels": overview.labels,
        "symbols": symbols,
        "version": env!("CARGO_PKG_VERSION"),
    });
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.add_template("report.html", PAGE)?;
    templates.add_global("style", Template::from_safe_string(STYLE.to_owned()));
    let mut page = templates
        .get_template("report.html")?
        .render(for_template(&content))?;

    let order = details::order(&overview);
    let mut blocks = Blocks::default();
    blocks.add("index", &index::of(&overview, &order, &symbols), usize::MAX)?;
    let room = SIZE
        .saturating_sub(page.len() + SCRIPT.len() + blocks.text.len())
        .max(LEAST_FOR_DETAILS);
    details::write(&overview, &order, &mut blocks, room)?;
    page.extend([
        &blocks.text,
        "<script>\n'use strict';\n",
        SCRIPT,
        "</script>\n</body>\n</html>\n",
    ]);
    Ok(page)
}

/// Outcomes differ in shape as well as in colour.
fn symbol(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Pass => "✓",
        Outcome::Rejected => "⊘",
        Outcome::VerifierAbort => "◆",
        Outcome::FatalError => "▲",
        Outcome::Crash => "✕",
        Outcome::Timeout => "◔",
        Outcome::OutOfMemory => "■",
        Outcome::DeviceFault => "↯",
        Outcome::WrongResult => "≠",
        Outcome::Unsupported => "–",
        Outcome::Broken => "⊠",
    }
}

fn for_template(value: &Value) -> Template {
    match value {
        Value::Null => Template::from(()),
        Value::Bool(truth) => Template::from(*truth),
        Value::Number(number) => Template::from(number.as_u64()),
        Value::String(words) => Template::from(&*text::plain(words)),
        Value::Array(items) => Template::from(items.iter().map(for_template).collect::<Vec<_>>()),
        Value::Object(fields) => {
            let fields = fields
                .iter()
                .map(|(name, value)| (name.clone(), for_template(value)));
            Template::from(fields.collect::<std::collections::BTreeMap<_, _>>())
        }
    }
}
