//! Runs planned cells into a run's folder.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{LAST, Planned, RunRequest, jobs};
use crate::base::digest;
use crate::model::{Attempt, Events, Facts, FactsLine, ProgressEvent, Verdict};
use crate::plan::bless::Blessed;
use crate::record::{Header, Run, Writer};
use crate::runner::reuse::PreviousRun;
use crate::runner::schedule::Schedule;
use crate::runner::{Resources, Runner, consent, facts};

/// Quicker cells are not worth starting early, so their times are not kept.
const SLOW_SECONDS: f64 = 0.1;

/// The other runs that a run refers to. The caller opens them, since they may have to be downloaded.
#[derive(Default)]
pub struct OtherRuns {
    pub baseline: Option<Run>,
    pub reuse: Reuse,
}

/// Where to take the results from that cannot have changed.
#[derive(Default)]
pub enum Reuse {
    #[default]
    Nothing,
    /// The latest run of the same matrix that this store has seen.
    Latest,
    From(Box<Run>),
}

/// What the store remembers of a matrix's latest run.
#[derive(Default, Serialize, Deserialize)]
struct LatestRun {
    folder: Option<PathBuf>,
    /// By cell id. The slowest cells are started first.
    seconds: HashMap<String, f64>,
}

/// Returns the run's folder. A signal leaves the run incomplete. `begun` is a run to add to.
pub async fn record(
    resources: &Resources,
    request: &RunRequest,
    planned: Planned,
    others: OtherRuns,
    begun: Option<Run>,
) -> Result<PathBuf> {
    let Planned {
        header,
        cells,
        toolchains,
    } = planned;
    let Resources {
        store,
        events,
        cancel,
        ..
    } = resources;

    let blessed = match &header.options.known {
        Some(path) => Blessed::read(path)?,
        None => Blessed::default(),
    };
    let facts = facts::of_machine(&toolchains.workers, &header.settings.record).await;
    let note = latest_run_note(&header);
    let latest: LatestRun = store.load(&note).unwrap_or_default();
    let reuse = previous_run(others.reuse, &latest, &facts, events);
    let runner = Runner::new(
        toolchains,
        header.settings.clone(),
        jobs(request.jobs),
        &cells,
    )?;

    let folder = request.folder(store, &header);
    let mut writer = if begun.is_some() {
        Writer::open(&folder)?
    } else {
        let writer = Writer::create(&folder, &header, &cells, Writer::from_disk)?;
        consent::mark_as_own(store, &folder);
        writer
    };
    let machine = begun.as_ref().map_or(0, |run| machine_number(run, &facts));
    writer.facts(&FactsLine {
        machine,
        facts: facts.clone(),
        ..FactsLine::default()
    })?;
    let absolute_folder = std::path::absolute(&folder)?;
    store.save(LAST, &absolute_folder);

    let remaining = begun.as_ref().map_or(cells.len(), Run::unfinished);
    let mut done = HashMap::new();
    for result in begun.into_iter().flat_map(|run| run.cells) {
        done.insert(result.cell.id, result.attempts);
    }

    let seconds = RefCell::new(latest.seconds.clone());
    let finished = |attempt: &Attempt, verdict: Verdict| {
        events.send(ProgressEvent::CellFinished(attempt, verdict));
        if attempt.seconds >= SLOW_SECONDS {
            seconds
                .borrow_mut()
                .insert(attempt.cell.clone(), attempt.seconds);
        }
    };
    let schedule = Schedule {
        runner: &runner,
        cells: &cells,
        options: &header.options,
        blessed: &blessed,
        baseline: others.baseline.as_ref(),
        reuse,
        times: &latest.seconds,
        done,
        machine: (machine, &facts),
        finished: &finished,
    };

    events.send(ProgressEvent::RunStarted { cells: remaining });
    let result = cancel.watching(schedule.run(&mut writer)).await;
    events.send(ProgressEvent::RunFinished);

    let latest = LatestRun {
        folder: Some(absolute_folder),
        seconds: seconds.take(),
    };
    store.save(&note, &latest);
    result.transpose()?;
    Ok(folder)
}

/// Each shard of a matrix has a note of its own.
fn latest_run_note(header: &Header) -> String {
    let parts = header.sharding.iter().flat_map(|sharding| &sharding.parts);
    let key = format!(
        "{} {} {}",
        header.root.display(),
        header.name,
        parts.format(" ")
    );
    format!("latest/{}", digest(key.as_bytes()))
}

/// The run to reuse results from. The user is told when it can offer none.
fn previous_run(
    reuse: Reuse,
    latest: &LatestRun,
    facts: &Facts,
    events: &Events,
) -> Option<PreviousRun> {
    let run = match reuse {
        Reuse::Nothing => return None,
        Reuse::Latest => latest
            .folder
            .as_ref()
            .and_then(|folder| Run::open(folder).ok()),
        Reuse::From(run) => Some(*run),
    };
    let Some(run) = run else {
        events.say("note: nothing is reused, since this store knows no earlier run of the matrix");
        return None;
    };

    let previous = PreviousRun::new(run);
    let differing = previous.obstacles(facts);
    if !differing.is_empty() {
        events.say(format!(
            "note: nothing is reused, since these differ from the earlier run: {}",
            differing.join(", ")
        ));
    }
    Some(previous)
}

/// This machine's number in a run that is resumed: the one that it had, or else the next.
fn machine_number(run: &Run, facts: &Facts) -> usize {
    let fingerprint = facts.fingerprint();
    let known = run.machines.iter().position(|machine| {
        machine.facts.0.is_empty() || machine.facts.fingerprint() == fingerprint
    });
    known.unwrap_or(run.machines.len())
}
