//! The JSON that `--json` prints. Its field names are a promise to scripts.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use crate::model::FailedStep;
use crate::model::{Cell, FactKind, Finding, Outcome, Verdict};
use crate::record::{CellResult, Run};

/// Prints one document. A reader that has gone away is no error.
pub fn print(document: &impl Serialize) {
    let mut out = io::BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let _ = serde_json::to_writer_pretty(Inert(&mut out), document).map(|()| out.write_all(b"\n"));
}

/// Escapes the `##[` that GitHub would obey anywhere in a log line. In JSON it can only be inside a string.
struct Inert<W>(W);

impl<W: Write> Write for Inert<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let end = if bytes.len() < 3 {
            None
        } else {
            bytes.windows(3).position(|window| window == b"##[")
        };
        match end {
            Some(at) => self
                .0
                .write_all(&[&bytes[..at + 2], br"\u005b"].concat())
                .map(|()| at + 3),
            None => self.0.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// A cell, and its result if it has one.
#[derive(Serialize)]
pub struct CellJson<'a> {
    id: &'a str,
    probe: &'a str,
    toolchain: &'a str,
    with: Vec<&'a str>,
    tool: &'a str,
    target: Option<&'a str>,
    variant: Option<&'a String>,
    outcome: Option<Outcome>,
    verdict: Option<Verdict>,
    signature: Option<&'a str>,
    exit: Option<i32>,
    signal: Option<i32>,
    seconds: Option<f64>,
    #[serde(flatten)]
    more: Option<More<'a>>,
    #[serde(flatten)]
    pub detail: Option<Detail<'a>>,
}

#[derive(Serialize)]
struct More<'a> {
    summary: Option<&'a str>,
    weak: bool,
    step: Option<&'a FailedStep>,
    cpu_seconds: f64,
    peak_memory: u64,
    attempts: usize,
    /// The share of the attempts that ended with this outcome.
    rate: f64,
    reused: bool,
    notes: &'a [String],
}

/// What `show --cell` adds.
#[derive(Serialize)]
pub struct Detail<'a> {
    pub finding: Option<&'a Finding>,
    pub output: String,
    /// A crossprobe command that repeats the cell.
    pub repeat: String,
    /// What ran, as a shell command for an empty folder.
    pub command: &'a str,
}

impl<'a> CellJson<'a> {
    pub fn planned(cell: &'a Cell) -> Self {
        Self {
            id: &cell.id,
            probe: &cell.probe.name,
            toolchain: &cell.toolchain.label,
            with: cell
                .companions
                .iter()
                .map(|companion| companion.label.as_str())
                .collect(),
            tool: &cell.tool,
            target: cell.target.as_ref().map(|target| target.name()),
            variant: cell.variant_name(),
            outcome: None,
            verdict: None,
            signature: None,
            exit: None,
            signal: None,
            seconds: None,
            more: None,
            detail: None,
        }
    }

    pub fn of(recorded: &'a CellResult) -> Self {
        let Some(result) = recorded.result() else {
            return Self::planned(&recorded.cell);
        };
        let (alike, attempts) = recorded.rate();
        let more = More {
            summary: result
                .finding
                .as_ref()
                .map(|finding| finding.summary.as_str()),
            weak: result.finding.as_ref().is_some_and(|finding| finding.weak),
            step: result.step.as_ref(),
            cpu_seconds: result.cpu_seconds,
            peak_memory: result.peak_memory,
            attempts,
            rate: alike as f64 / attempts as f64,
            reused: result.reused,
            notes: &result.notes,
        };
        Self {
            outcome: Some(result.outcome),
            verdict: recorded.verdict(),
            signature: result.signature(),
            exit: result.exit,
            signal: result.signal,
            seconds: Some(result.seconds),
            more: Some(more),
            ..Self::planned(&recorded.cell)
        }
    }
}

#[derive(Serialize)]
pub struct Document<'a> {
    run: &'a str,
    name: &'a str,
    started: &'a str,
    complete: bool,
    green: bool,
    containment: Option<&'a str>,
    verdicts: BTreeMap<Verdict, usize>,
    notes: Vec<String>,
    /// The finished cells.
    pub cells: Vec<CellJson<'a>>,
    /// The ids of the others.
    unfinished: Vec<&'a str>,
}

impl<'a> Document<'a> {
    pub fn of(run: &'a Run) -> Self {
        let mut verdicts = BTreeMap::new();
        run.cells
            .iter()
            .filter_map(CellResult::verdict)
            .for_each(|verdict| *verdicts.entry(verdict).or_default() += 1);
        let (finished, unfinished): (Vec<_>, Vec<_>) = run
            .cells
            .iter()
            .partition(|recorded| recorded.verdict().is_some());
        Self {
            run: &run.name,
            name: &run.header.name,
            started: &run.header.started,
            complete: run.is_complete(),
            green: run.is_green(),
            containment: run
                .machines
                .first()
                .and_then(|machine| machine.facts.get(FactKind::Host, "containment")),
            verdicts,
            notes: run.notes(),
            cells: finished.into_iter().map(CellJson::of).collect(),
            unfinished: unfinished
                .into_iter()
                .map(|recorded| recorded.cell.id.as_str())
                .collect(),
        }
    }
}
