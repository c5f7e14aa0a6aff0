//! `crossprobe report`

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result, bail};
use serde_json::{Value, json};

use super::App;
use crate::base::files::{self, write_atomic};
use crate::record::{HEADER, Run, archive};
use crate::report::page::Tone;
use crate::report::saved::Saved;
use crate::report::{html, junit, markdown};
use crate::runner::run::LAST;

/// GitHub refuses a longer comment.
const COMMENT: usize = 65_536;

/// Write a report of one run, of several machines or of several nights
#[derive(clap::Args)]
pub struct Args {
    /// Runs: folders, zips or addresses. A .json file is taken as by --with
    #[arg(value_name = "RUN", default_value = LAST)]
    runs: Vec<String>,
    /// [default: by the ending of FILE, else html]
    #[arg(long)]
    format: Option<Format>,
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    out: PathBuf,
    /// The run to compare with [default: the same machine's run before, if it is given]
    #[arg(long, value_name = "RUN")]
    baseline: Option<String>,
    /// What `explain --json` or `bisect --json` printed
    #[arg(long, value_name = "SAVED.json")]
    with: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    /// One page that works offline
    Html,
    /// The first screen, for a pull request or an issue
    #[value(alias = "md")]
    Markdown,
    /// One test case for each cell
    Junit,
}

pub async fn run(app: &App, args: Args) -> Result<ExitCode> {
    let format = args.format.unwrap_or(
        match args.out.extension().and_then(|ending| ending.to_str()) {
            Some("md" | "markdown") => Format::Markdown,
            Some("xml") => Format::Junit,
            _ => Format::Html,
        },
    );
    let (files, names): (Vec<_>, Vec<_>) =
        args.runs.iter().partition(|name| is_saved(Path::new(name)));
    let files: Vec<_> = files
        .into_iter()
        .map(PathBuf::from)
        .chain(args.with)
        .collect();
    if names.is_empty() {
        bail!(
            "name a run too: {} can only be a saved result of explain or bisect",
            args.runs[0]
        );
    }
    if format == Format::Junit && (args.baseline.is_some() || !files.is_empty()) {
        app.say(
            "note: JUnit holds the verdicts as they were recorded, with no baseline and no saved result",
        );
    }
    let saved = files
        .iter()
        .map(|file| read_saved(file))
        .collect::<Result<Vec<_>>>()?;
    let runs = app
        .open_distinct_runs(&names.into_iter().cloned().collect::<Vec<_>>())
        .await?;
    let baseline = match &args.baseline {
        Some(name) => Some(app.open_run(name).await.context("the baseline")?),
        None => None,
    };
    let target = destination(&args.out, runs.iter().chain(&baseline), files)?;
    let report = match format {
        Format::Html => html::render(&runs, baseline.as_ref(), &saved)?,
        Format::Markdown => {
            let tail = markdown::saved(&Saved::of(&saved)?);
            markdown::render(
                &runs,
                baseline.as_ref(),
                COMMENT - tail.len().min(COMMENT / 2),
            )? + &tail
        }
        Format::Junit => junit::render(&runs)?,
    };
    // A pipe or a device cannot be replaced as a file is, and may be the standard output.
    if target.exists() && !target.is_file()
        || ["/dev/stdout", "/dev/fd"]
            .iter()
            .any(|stream| args.out.starts_with(stream))
    {
        fs_err::OpenOptions::new()
            .append(true)
            .open(&args.out)?
            .write_all(report.as_bytes())?;
        return Ok(ExitCode::SUCCESS);
    }
    write_atomic(&target, report.as_bytes())?;
    app.print(
        || json!({ "out": args.out.to_string_lossy(), "format": format, "bytes": report.len() }),
        |page| {
            let size = bytesize::ByteSize(report.len() as u64);
            page.line(
                Tone::Plain,
                format!("wrote {} ({size})", args.out.display()),
            );
        },
    );
    Ok(ExitCode::SUCCESS)
}

fn is_saved(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "json")
        && !path.ends_with(HEADER)
        && path.is_file()
}

fn read_saved(path: &Path) -> Result<Value> {
    let read = || {
        let document =
            serde_json::from_str(&files::read_settings(path)?).context("it is not JSON")?;
        Saved::of(std::slice::from_ref(&document))?;
        anyhow::Ok(document)
    };
    read().with_context(|| format!("cannot use the saved result {}", path.display()))
}

/// Where `out` really is, unless a run's own file or something that the report is made from lies there.
fn destination<'r>(
    out: &Path,
    runs: impl Iterator<Item = &'r Run>,
    mut inputs: Vec<PathBuf>,
) -> Result<PathBuf> {
    let target = archive::check_not_of_a_run(out)?;
    if target.is_dir() {
        bail!("{} is a folder; give --out a file's name", out.display());
    }
    for run in runs {
        inputs.extend(
            [Some(&run.name), run.header.matrix.as_ref()]
                .into_iter()
                .flatten()
                .map(PathBuf::from),
        );
        inputs.extend(
            run.cells
                .chunk_by(|one, other| one.cell.probe.name == other.cell.probe.name)
                .map(|cells| cells[0].cell.probe.path()),
        );
    }
    if target.exists()
        && inputs
            .iter()
            .any(|input| input.canonicalize().is_ok_and(|input| input == target))
    {
        bail!(
            "{} is something that the report is made from; give --out another name",
            out.display()
        );
    }
    Ok(target)
}
