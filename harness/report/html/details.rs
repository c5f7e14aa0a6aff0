//! What the page shows of one cell, in chunks that it unpacks only when a cell is opened.

use std::collections::HashMap;

use anyhow::Result;
use indexmap::IndexSet;
use itertools::Itertools;
use serde::Serialize;

use super::blocks::Blocks;
use crate::base::{files, text};
use crate::compare::overview::{Overview, clip};
use crate::model::FailedStep;
use crate::model::{Attempt, Finding, Outcome, ProbeFile, signal};
use crate::record::RepeatCommand;
use crate::record::{CellResult, Run, blobs};

/// A chunk ends at this many cells, or at this many bytes of output and source.
const CHUNK_CELLS: usize = 400;
const CHUNK_BYTES: usize = 256 << 10;
const SOURCE_BYTES: usize = 128 << 10;
const SOURCE_FILES: usize = 8;

/// Every cell, as its run's index and its own, those that a reader is likeliest to open first.
pub fn order(overview: &Overview) -> Vec<(usize, usize)> {
    let mut keyed = Vec::new();
    for (number, run) in overview.runs.iter().enumerate() {
        let comparison = overview
            .comparisons
            .iter()
            .find(|comparison| comparison.index == number);
        let mut seen = std::collections::HashSet::new();
        for (index, recorded) in run.cells.iter().enumerate() {
            let news = comparison.and_then(|comparison| comparison.categories[index]);
            let signature = recorded
                .result()
                .filter(|result| result.outcome.is_tested())
                .and_then(Attempt::signature);
            let repeats = !seen.insert((news, signature));
            keyed.push((
                (
                    news.is_none() && signature.is_none(),
                    news.is_none(),
                    repeats,
                    news,
                ),
                (number, index),
            ));
        }
    }
    keyed
        .into_iter()
        .sorted_by_key(|(key, (number, _))| (*key, std::cmp::Reverse(*number)))
        .map(|(_, place)| place)
        .collect()
}

/// Adds chunks until `room` is spent, and then the list of where each one ends in `order`.
pub fn write(
    overview: &Overview,
    order: &[(usize, usize)],
    blocks: &mut Blocks,
    room: usize,
) -> Result<()> {
    let (start, mut ends) = (blocks.text.len(), Vec::new());
    let (mut done, mut whole) = (0, true);
    while done < order.len() {
        whole &= blocks.text.len() - start < room * 2 / 3;
        let mut chunk = Chunk {
            whole,
            ..Chunk::default()
        };
        for (run, index) in order[done..]
            .iter()
            .take(CHUNK_CELLS)
            .map(|(run, index)| (overview.runs[*run], *index))
        {
            chunk.add(run, &run.cells[index]);
            if chunk.bytes > CHUNK_BYTES {
                break;
            }
        }
        if blocks.add(&format!("chunk-{}", ends.len()), &chunk, start + room)? {
            done += chunk.cells.len();
            ends.push(done);
        } else if !std::mem::take(&mut whole) {
            break;
        }
    }
    blocks.add("chunks", &ends, usize::MAX).map(drop)
}

#[derive(Default, Serialize)]
struct Chunk<'r> {
    cells: Vec<Detail<'r>>,
    /// Outputs and sources, each once.
    texts: IndexSet<String>,
    /// Whether outputs are whole, or cut to their key lines.
    whole: bool,
    #[serde(skip)]
    bytes: usize,
    #[serde(skip)]
    sources: HashMap<&'r str, usize>,
}

#[derive(Serialize)]
struct Detail<'r> {
    about: Option<&'r str>,
    expects: String,
    repeat: String,
    /// Each file's path, and its place in `texts`.
    sources: Vec<(&'r str, usize)>,
    #[serde(flatten)]
    ending: Option<Ending<'r>>,
}

#[derive(Serialize)]
struct Ending<'r> {
    finding: Option<&'r Finding>,
    status: Option<String>,
    step: Option<&'r FailedStep>,
    cpu: f64,
    notes: &'r [String],
    reused: bool,
    command: &'r str,
    attempts: Vec<Outcome>,
    /// Stretches of the output: the number of the first line, and the place in `texts`.
    output: Vec<(usize, usize)>,
}

impl<'r> Chunk<'r> {
    fn add(&mut self, run: &'r Run, recorded: &'r CellResult) {
        let probe = &recorded.cell.probe;
        let ending = recorded.result().map(|result| Ending {
            finding: result.finding.as_deref(),
            status: result
                .signal
                .map(signal::name)
                .or(result.exit.map(|code| format!("exit {code}"))),
            step: result.step.as_ref(),
            cpu: result.cpu_seconds,
            notes: &result.notes,
            reused: result.reused,
            command: &result.command,
            attempts: recorded.counted().map(|attempt| attempt.outcome).collect(),
            output: self.output(run, result),
        });
        let detail = Detail {
            about: probe.config.about.as_deref(),
            expects: recorded.cell.describe_expectation(),
            repeat: RepeatCommand::of(&run.header, &recorded.cell).to_string(),
            sources: probe
                .files
                .iter()
                .take(SOURCE_FILES)
                .map(|file| (file.path.as_str(), self.source(run, file)))
                .collect(),
            ending,
        };
        self.cells.push(detail);
    }

    fn keep(&mut self, text: String) -> usize {
        let length = text.len();
        let (place, is_new) = self.texts.insert_full(text);
        self.bytes += if is_new { length } else { 0 };
        place
    }

    fn output(&mut self, run: &Run, result: &Attempt) -> Vec<(usize, usize)> {
        let output = run
            .output(result)
            .unwrap_or_else(|error| format!("({error:#})"));
        // Line by line, so that an escape sequence cannot swallow a line end and shift the key lines.
        let lines = output.lines().map(text::plain);
        if self.whole {
            let all = lines.collect_vec().join("\n");
            return if all.is_empty() {
                Vec::new()
            } else {
                vec![(1, self.keep(all))]
            };
        }
        let is_key = |number: &usize| {
            result
                .finding
                .as_ref()
                .is_some_and(|finding| finding.key_lines.contains(number))
        };
        (1..)
            .zip(lines)
            .filter(|(number, _)| is_key(number))
            .map(|(number, line)| (number, self.keep(clip(&line, 400))))
            .collect()
    }

    fn source(&mut self, run: &Run, file: &'r ProbeFile) -> usize {
        if let Some(place) = self.sources.get(file.digest.as_str()) {
            return *place;
        }
        let text = match blobs::read(&run.folder, &file.digest) {
            Ok(bytes) => match files::decode(&bytes) {
                source if source.contains('\0') => {
                    format!("(a binary file of {} bytes)", bytes.len())
                }
                source => clip(
                    &source,
                    if self.whole {
                        SOURCE_BYTES
                    } else {
                        SOURCE_BYTES / 64
                    },
                ),
            },
            Err(error) => format!("({error:#})"),
        };
        let place = self.keep(text);
        self.sources.insert(&file.digest, place);
        place
    }
}
