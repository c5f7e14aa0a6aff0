//! `crossprobe show`

use std::process::ExitCode;

use anyhow::Result;

use super::App;
use crate::record::RepeatCommand;
use crate::record::{CellResult, Run};
use crate::report::json::{self, CellJson, Detail, Document};
use crate::report::page::{Page, Tone};
use crate::report::terminal;
use crate::runner::run::LAST;

/// Show a run's grid, or one cell with its output and a command that repeats it
#[derive(clap::Args)]
pub struct Args {
    /// A run's folder, zip or address
    #[arg(default_value = LAST)]
    run: String,
    /// A cell's id, or any part that only one has
    #[arg(long, value_name = "ID")]
    cell: Option<String>,
    /// Every row and every cause, however many
    #[arg(long, conflicts_with = "cell")]
    all: bool,
    /// The facts of the run's machines and toolchains
    #[arg(long, conflicts_with_all = ["cell", "all"])]
    facts: bool,
}

pub async fn run(app: &App, args: Args) -> Result<ExitCode> {
    let run = app.open_run(&args.run).await?;
    match &args.cell {
        Some(id) => cell(app, &run, run.cell(id)?)?,
        None if args.facts => facts(app, &run),
        None => app.print(
            || Document::of(&run),
            |page| terminal::run(page, &run, args.all),
        ),
    }
    Ok(ExitCode::SUCCESS)
}

fn cell(app: &App, run: &Run, recorded: &CellResult) -> Result<()> {
    if !app.json {
        let mut page = Page::default();
        terminal::cell(&mut page, run, recorded)?;
        page.print();
        return Ok(());
    }
    let (mut document, mut row) = (Document::of(run), CellJson::of(recorded));
    if let Some(result) = recorded.result() {
        let repeat = RepeatCommand::of(&run.header, &recorded.cell).to_string();
        row.detail = Some(Detail {
            finding: result.finding.as_deref(),
            output: run.output(result)?,
            repeat,
            command: &result.command,
        });
    }
    document.cells = vec![row];
    json::print(&document);
    Ok(())
}

fn facts(app: &App, run: &Run) {
    let document = || {
        let machines = run
            .machines
            .iter()
            .map(|machine| serde_json::json!({ "facts": machine.facts, "toolchains": machine.toolchains }));
        serde_json::json!({ "machines": machines.collect::<Vec<_>>() })
    };
    app.print(document, |page| {
        for (number, machine) in run.machines.iter().enumerate() {
            let toolchains = machine
                .toolchains
                .iter()
                .map(|(label, line)| (label.clone(), &line.facts));
            for (title, facts) in
                std::iter::once((format!("machine {}", number + 1), &machine.facts))
                    .chain(toolchains)
            {
                page.line(Tone::Strong, title);
                terminal::facts(page, facts.iter());
            }
        }
    });
}
