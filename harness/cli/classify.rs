//! `crossprobe classify`

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use itertools::Itertools;

use super::App;
use crate::base::secrets::{self};
use crate::base::text::count;
use crate::classify::{Log, Rules};
use crate::model::{Outcome, ProcessStatus, signal};
use crate::report::page::Tone;
use crate::report::terminal;

/// The rest of a longer line is skipped: what decides is at its start.
const LONGEST_LINE: u64 = 64 << 10;
const SHOWN: usize = 30;

/// Read a saved log, or a whole CI job's, and say what failed in it
#[derive(clap::Args)]
pub struct Args {
    /// The log; `-` or nothing for stdin
    log: Option<PathBuf>,
    /// The status that the process exited with
    #[arg(long, value_name = "N", conflicts_with = "signal")]
    exit: Option<u8>,
    /// The signal that it died of, by number or name
    #[arg(long, value_name = "N", value_parser = |text: &str| signal::parse(text).ok_or("not a signal"))]
    signal: Option<i32>,
    /// The tool that ran; it signs a crash that printed nothing
    #[arg(long, default_value = "", hide_default_value = true)]
    tool: String,
    /// Use this matrix's own rules too
    #[arg(long, value_name = "FILE")]
    matrix: Option<PathBuf>,
}

pub fn run(app: &App, args: Args) -> Result<ExitCode> {
    let own = args
        .matrix
        .as_deref()
        .map(|name| app.resources.matrix(name))
        .transpose()?;
    let rules = Rules::with(&own.map(|file| file.matrix.rules).unwrap_or_default())?;
    let status = args
        .signal
        .map(ProcessStatus::Signal)
        .or(args.exit.map(|code| ProcessStatus::Exit(code.into())));
    let bytes: Box<dyn Read> = match args.log.as_ref().filter(|path| path.as_os_str() != "-") {
        Some(path) => Box::new(fs_err::File::open(path)?),
        None => Box::new(std::io::stdin()),
    };
    let mut reader =
        BufReader::with_capacity(1 << 16, encoding_rs_io::DecodeReaderBytes::new(bytes));
    let (mut log, mut line, mask) = (
        Log::new(&rules, status, &args.tool),
        Vec::new(),
        crate::base::secrets::mask(),
    );
    while reader
        .by_ref()
        .take(LONGEST_LINE)
        .read_until(b'\n', &mut line)
        .context("cannot read the log")?
        > 0
    {
        if !line.ends_with(b"\n") {
            reader.skip_until(b'\n')?;
        }
        log.push(&String::from_utf8_lossy(&line));
        line.clear();
    }
    let mut reading = log.finish();
    for finding in reading
        .groups
        .iter_mut()
        .map(|group| &mut group.finding)
        .chain(&mut reading.gravest)
    {
        *finding = secrets::masked(finding, &mask);
    }

    let gravest = reading.gravest.as_ref();
    let outcome = gravest
        .map(|finding| finding.outcome)
        .or((status == Some(ProcessStatus::Exit(0))).then_some(Outcome::Pass));
    let document = || {
        serde_json::json!({
            "outcome": outcome,
            "signature": gravest.map(|finding| &finding.signature),
            "summary": gravest.map(|finding| &finding.summary),
            "weak": gravest.is_some_and(|finding| finding.weak),
            "findings": reading.groups,
            "omitted": reading.omitted,
        })
    };
    app.print(document, |page| {
        let gravest_first = reading.groups.iter().sorted_by_key(|group| {
            (
                Some(&group.finding) != gravest,
                group.finding.outcome.precedence(),
            )
        });
        for group in gravest_first.take(SHOWN) {
            let finding = &group.finding;
            page.wrapped(
                if finding.outcome.is_clean() {
                    Tone::Caution
                } else {
                    Tone::Bad
                },
                0,
                format!("{}: {}", finding.outcome, finding.summary),
            );
            if !group.lines.is_empty() {
                let more = if group.count > 10 {
                    format!(" ({} times in all)", group.count)
                } else {
                    String::new()
                };
                page.wrapped(
                    Tone::Plain,
                    2,
                    format!("at line {}{more}", group.lines.iter().take(10).join(", ")),
                );
            }
            terminal::understanding(page, 2, finding);
            page.end();
        }
        let hidden = reading.groups.len().saturating_sub(SHOWN) + reading.omitted;
        if hidden > 0 {
            page.line(
                Tone::Faint,
                format!("and {}; --json lists more", count(hidden, "other failure")),
            );
        }
        page.line(
            Tone::Strong,
            outcome.map_or(
                "no failure that crossprobe knows; --exit or --signal would settle it".to_owned(),
                |outcome| format!("outcome: {outcome}"),
            ),
        );
    });
    Ok(ExitCode::SUCCESS)
}
