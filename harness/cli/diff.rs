//! `crossprobe diff`

use std::process::ExitCode;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::{App, answer};
use crate::compare::diff::{self, CellChange, ChangeKind, FactDifference};
use crate::model::Outcome;
use crate::record::CellResult;
use crate::report::terminal;

/// Show what changed between runs, and which facts of their machines differ
#[derive(clap::Args)]
pub struct Args {
    /// Two or more runs; the others are held against the first
    #[arg(required = true, num_args = 2.., value_name = "RUN")]
    runs: Vec<String>,
    /// Every change and every fact, noise included
    #[arg(long)]
    all: bool,
}

#[derive(Serialize)]
struct Document<'a> {
    runs: &'a [String],
    changes: Vec<ChangeRow<'a>>,
    facts: Vec<&'a FactDifference>,
    /// How many facts were left out as noise.
    noise: usize,
    /// The probes whose sources differ.
    sources: &'a [&'a str],
}

/// Lists have one item per run, null where it has no result for the cell.
#[derive(Serialize)]
struct ChangeRow<'a> {
    id: &'a str,
    outcomes: Vec<Option<Outcome>>,
    kind: ChangeKind,
    ids: Vec<Option<&'a str>>,
    signatures: Vec<Option<&'a str>>,
    source_differs: bool,
}

impl<'a> ChangeRow<'a> {
    fn of(change: &CellChange<'a>) -> Self {
        let results = || {
            change
                .cells
                .iter()
                .map(|recorded| recorded.and_then(CellResult::result))
        };
        Self {
            id: change.id,
            outcomes: results().map(|result| Some(result?.outcome)).collect(),
            kind: change.kind,
            ids: change
                .cells
                .iter()
                .map(|recorded| recorded.map(|recorded| recorded.cell.id.as_str()))
                .collect(),
            signatures: results().map(|result| result?.signature()).collect(),
            source_differs: change.source_differs,
        }
    }
}

pub async fn run(app: &App, args: Args) -> Result<ExitCode> {
    let mut opened = Vec::new();
    for name in &args.runs {
        opened.push(app.open_run(name).await?);
    }
    let runs = opened.iter().collect_vec();
    let rows = diff::rows(&runs);
    let (changes, facts) = (diff::changes_in(&rows), diff::facts_in(&runs, &rows));
    let edited = rows
        .iter()
        .filter(|row| diff::source_differs(row))
        .filter_map(|row| row.iter().flatten().next());
    let sources = edited
        .map(|recorded| recorded.cell.probe.name.as_str())
        .unique()
        .collect_vec();
    let document = || {
        let shown = facts
            .iter()
            .filter(|fact| args.all || !fact.noise)
            .collect_vec();
        let changes = changes.iter().map(ChangeRow::of).collect();
        Document {
            runs: &args.runs,
            changes,
            noise: facts.len() - shown.len(),
            facts: shown,
            sources: &sources,
        }
    };
    app.print(document, |page| {
        terminal::diff(page, &runs, &changes, &facts, &sources, args.all)
    });
    Ok(answer(changes.is_empty()))
}
