//! `crossprobe replay`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::App;
use super::execute;
use super::recorded::{self, Axes};
use super::try_files::ProbeArgs;
use crate::base::UserError;
use crate::model::{Limit, ProbeConfig, Resource, Words};
use crate::record::{Run, RunOptions};
use crate::runner::run::Planned;

/// Run a recorded cell again, here, from the run alone and with the recorded build of its toolchain
#[derive(clap::Args)]
pub struct Args {
    /// A run's folder, zip or address
    run: String,
    /// A cell's id, or any part that only one has [default: the run's only cell]
    #[arg(long, value_name = "ID", default_value = "", hide_default_value = true)]
    cell: String,
    #[command(flatten)]
    axes: Axes,
    /// Set a variable for the worker, or unset it if it has no `=`
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// Set a limit, such as stack=256KiB
    #[arg(long, value_name = "NAME=VALUE", value_parser = limit)]
    limit: Vec<(Resource, Limit)>,
    /// Add a flag for the tool
    #[arg(long, allow_hyphen_values = true)]
    flag: Vec<String>,
    #[command(flatten)]
    recorded: recorded::Args,
    /// A new folder for the new run
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Run it this often, and give its rate
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    repeat: u32,
}

fn limit(text: &str) -> Result<(Resource, Limit), String> {
    let (name, value) = text
        .split_once('=')
        .ok_or("write NAME=VALUE, such as stack=256KiB")?;
    let unknown =
        || UserError::unknown("limit", name, Resource::ALL.map(|(_, name, ..)| name)).to_string();
    Ok((
        Resource::ALL
            .iter()
            .find(|(_, known, ..)| *known == name)
            .ok_or_else(unknown)?
            .0,
        value.parse::<Limit>().map_err(|error| error.to_string())?,
    ))
}

pub async fn run(app: &App, args: Args) -> Result<ExitCode> {
    let run = app.open_run(&args.run).await?;
    let before = run.cell(&args.cell)?;
    args.recorded.confirm(app, &run, &[&before.cell], &[])?;
    let toolchains = app
        .resources
        .toolchains(&run.header.settings.families, None)?;
    let sources = toolchains.workers.folders.scratch()?;
    let cell = args
        .recorded
        .exactly(app, &run, before, &toolchains, &sources.0)
        .await?;
    let cell = args.axes.applied(cell, &toolchains).await?;
    args.axes.check_used(std::slice::from_ref(&cell))?;
    let given = ProbeArgs {
        env: args.env,
        flags: vec![Words(args.flag)],
        ..ProbeArgs::default()
    };
    let given = ProbeConfig {
        limits: args.limit.into_iter().collect(),
        ..given.keys()
    };
    given.validate()?;
    let cell = cell.with(&[crate::model::Change::config(given)]);

    let mut header = run.header.again();
    header.options = RunOptions {
        repeat: args.repeat,
        ..RunOptions::default()
    };
    header.root = cell.probe.root.to_path_buf();
    header.replays = Some(run.name.clone());
    let running = crate::runner::run::RunRequest {
        out: args.out,
        ..crate::runner::run::RunRequest::default()
    };
    let folder = crate::runner::run::record(
        &app.resources,
        &running,
        Planned {
            header,
            cells: vec![cell],
            toolchains,
        },
        Default::default(),
        None,
    )
    .await?;
    let again = Run::open(&folder)?;
    if let (Some(then), Some(now)) = (before.result(), again.cells[0].result()) {
        app.say(if then.signature() == now.signature() {
            format!("it ended as it was recorded: {}", now.outcome)
        } else {
            format!(
                "it was recorded as {} and ended here as {}; `crossprobe explain` can find out why",
                then.signature().unwrap_or("pass"),
                now.signature().unwrap_or("pass")
            )
        });
    }
    execute::conclude(app, &running, &folder)
}
