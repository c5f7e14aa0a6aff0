//! `crossprobe doctor`

use std::process::ExitCode;

use anyhow::Result;

use super::{App, answer};
use crate::model::Spec;
use crate::report::doctor::{document, draw};
use crate::runner::run::jobs;
use crate::runner::{Runner, doctor};

/// Show this machine's facts, and try each of its toolchains on a known-good probe
#[derive(clap::Args)]
pub struct Args {
    /// Only these, installed if need be [default: all that are in the store or on the machine]
    specs: Vec<Spec>,
}

pub async fn run(app: &App, args: Args) -> Result<ExitCode> {
    let toolchains = app.resources.toolchains(&Default::default(), None)?;
    let runner = Runner::new(toolchains, Default::default(), jobs(None), &[])?;
    let checkup = doctor::examine(&runner, &args.specs).await?;

    app.print(|| document(&checkup), |page| draw(page, &checkup));
    Ok(answer(checkup.is_healthy()))
}
