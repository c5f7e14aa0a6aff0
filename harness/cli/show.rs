//! `crossprobe show`

use std::process::ExitCode;

use anyhow::Result;

use super::App;
use crate::report::json::{self, Document};
use crate::report::page::Page;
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
    if let Some(id) = &args.cell {
        let recorded = run.cell(id)?;
        if app.json {
            json::print(&Document::of_cell(&run, recorded)?);
        } else {
            let mut page = Page::default();
            terminal::cell(&mut page, &run, recorded)?;
            page.print();
        }
    } else if args.facts {
        app.print(|| json::facts(&run), |page| terminal::run_facts(page, &run));
    } else {
        app.print(
            || Document::of(&run),
            |page| terminal::run(page, &run, args.all),
        );
    }
    Ok(ExitCode::SUCCESS)
}
