//! `crossprobe schema`

use std::process::ExitCode;

use schemars::schema_for;

use crate::model::{Attempt, FactsLine, ProbeConfig};
use crate::plan::{Matrix, schema};
use crate::record::RunFile;
use crate::report::json;

/// Print the JSON Schema of a file, for an editor or a script
#[derive(clap::Args)]
pub struct Args {
    of: SchemaName,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SchemaName {
    Matrix,
    /// A probe's header
    Probe,
    /// A run's run.json
    Run,
    /// A line of a run's journal.jsonl
    Journal,
    /// A line of a run's facts.jsonl
    Facts,
}

pub fn run(args: Args) -> ExitCode {
    let schema = match args.of {
        SchemaName::Matrix => schema::of_yaml::<Matrix>(),
        SchemaName::Probe => schema::of_yaml::<ProbeConfig>(),
        SchemaName::Run => schema_for!(RunFile).to_value(),
        SchemaName::Journal => schema_for!(Attempt).to_value(),
        SchemaName::Facts => schema_for!(FactsLine).to_value(),
    };
    json::print_unmasked(&schema);
    ExitCode::SUCCESS
}
