//! `crossprobe replay`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::{Context, execute, recorded};
use crate::record::Options;

/// Run a recorded cell again, here, from the run alone and with the recorded build of its toolchain
#[derive(clap::Args)]
pub struct Args {
    /// A run's folder, zip or address
    run: String,
    /// A cell's id, or any part that only one has [default: the run's only cell]
    #[arg(long, value_name = "ID", default_value = "", hide_default_value = true)]
    cell: String,
    #[command(flatten)]
    recorded: recorded::Args,
    /// A new folder for the new run
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Run it this often, and give its rate
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    repeat: u32,
}

pub async fn run(context: &Context, args: Args) -> Result<ExitCode> {
    let run = context.open_run(&args.run).await?;
    let before = run.cell(&args.cell)?;
    args.recorded.confirm(context, &run, &[&before.cell], &[])?;
    let toolchains = context.toolchains(&run.header.settings.families, None)?;
    let sources = toolchains.workers.scratch()?;
    let cell = args.recorded.exactly(context, &run, before, &toolchains, &sources.0).await?;

    let mut header = run.header.again();
    header.options = Options { repeat: args.repeat, ..Options::default() };
    header.root = cell.probe.root.to_path_buf();
    header.replays = Some(run.name.clone());
    let running = execute::Args { out: args.out, ..execute::Args::default() };
    let folder =
        running.record(context, execute::Planned { header, cells: vec![cell], toolchains }, None).await?;
    let again = crate::record::Run::open(&folder)?;
    if let (Some(then), Some(now)) = (before.result(), again.cells[0].result()) {
        context.progress.say(if then.signature() == now.signature() {
            format!("it ended as it was recorded: {}", now.outcome)
        } else {
            format!(
                "it was recorded as {} and ended here as {}; `crossprobe explain` can find out why",
                then.signature().unwrap_or("pass"),
                now.signature().unwrap_or("pass")
            )
        });
    }
    running.conclude(context, &folder)
}
