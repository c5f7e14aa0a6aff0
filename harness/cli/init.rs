//! `crossprobe init`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::App;
use crate::base::files::write_atomic;
use crate::base::{paths, quote};
use crate::report::page::Tone;

const FILES: [(&str, &str); 2] = [
    (
        "crossprobe.yaml",
        "# Every probe runs on each toolchain that can compile it, for each target that suits.
toolchains: [llvm@20..21]    # or cuda@12.6..13.2, rocm@6.4..7.2, julia@1.12, llvm@./build, cuda@system
targets: [gfx90a, sm_80]
variants:                    # optional: each cell runs once under each
  local: { env: { CI: null } }
  ci: { env: { CI: \"true\" } }
timeout: 60s
probes:
  - probes/**/*
",
    ),
    (
        "probes/add.ll",
        "; probe: about: An addition compiles to an add instruction.
; probe: expect: pass
; probe: check: { matches: 'add[._]' }

define i32 @probe(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  ret i32 %sum
}
",
    ),
];

/// Write a starter matrix and probe
#[derive(clap::Args)]
pub struct Args {
    /// Where to write them
    #[arg(default_value = ".")]
    folder: PathBuf,
}

pub fn run(app: &App, args: Args) -> Result<ExitCode> {
    let paths = FILES.map(|(name, _)| paths::normalize(&args.folder.join(name)));
    if let Some(taken) = paths.iter().find(|path| path.symlink_metadata().is_ok()) {
        bail!(
            "{} already exists, and nothing was written",
            taken.display()
        );
    }
    paths
        .iter()
        .zip(FILES)
        .try_for_each(|(path, (_, text))| write_atomic(path, text.as_bytes()))?;
    app.print(
        || serde_json::json!({ "matrix": paths[0], "files": paths }),
        |page| {
            page.line(
                Tone::Plain,
                format!("wrote {} and {}", paths[0].display(), paths[1].display()),
            );
            page.line(
                Tone::Plain,
                format!(
                    "run it: crossprobe run {}",
                    quote(&paths[0].to_string_lossy())
                ),
            );
        },
    );
    Ok(ExitCode::SUCCESS)
}
