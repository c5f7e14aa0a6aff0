//! `crossprobe completions`

use std::process::ExitCode;

use clap::CommandFactory;
use serde_json::json;

use super::{App, Cli};
use crate::base::stdout;
use crate::report::json;

/// Print a shell's completion script
#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(app: &App, args: Args) -> ExitCode {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "crossprobe", &mut script);
    if app.json {
        json::print_unmasked(&json!({ "script": String::from_utf8_lossy(&script) }));
    } else {
        stdout::print(|out| out.write_all(&script));
    }
    ExitCode::SUCCESS
}
