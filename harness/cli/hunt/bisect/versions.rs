//! Runs the search over an axis, and keeps what it has seen so that an interrupted one goes on.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Axis, Effort};
use crate::base::digest;
use crate::base::text::count;
use crate::cli::App;
use crate::cli::hunt::subject::line_name;
use crate::diagnose::bisect::Sample;
use crate::model::facts::{is_noise, variables};
use crate::model::{Attempt, Cell, FactKind, Origin, Outcome};
use crate::report::hunt::bisect::Bisected;
use crate::runner::{Runner, Setup, UNCHECKED};

/// After this long, too much that a probe depends on may have changed for a search to be resumed.
const RESUMABLE: Duration = Duration::from_secs(24 * 3600);

/// A version's attempts, and the build that they were made on.
#[derive(Clone, Serialize, Deserialize)]
struct Seen {
    sample: Sample,
    fingerprint: String,
    assertions: Option<bool>,
    when: SystemTime,
}

pub async fn bisect(app: &App, runner: &Runner, axis: &Axis, effort: &Effort) -> Result<Bisected> {
    let note = progress_note(axis);
    let mut saved: BTreeMap<String, Seen> = app
        .resources
        .store
        .load(&note)
        .filter(|_| !effort.fresh)
        .unwrap_or_default();
    let mut history = Vec::new();
    for (cell, obstacle) in axis.cells.iter().zip(&axis.obstacles) {
        let sample = match saved.get(&cell.id) {
            Some(seen) if still_holds(runner, cell, seen).await => seen.sample.clone(),
            _ => Sample::default(),
        };
        history.push(Sample {
            obstacle: obstacle.clone(),
            ..sample
        });
    }
    let resumed = history
        .iter()
        .filter(|sample| !sample.ends.is_empty())
        .count();
    if resumed > 0 {
        app.say(format!(
            "resuming, with {} already tested; --fresh starts over",
            count(resumed, "version")
        ));
    }

    let search = effort.search(axis.series.clone());
    let (mut repeated, mut notes) = (None, BTreeMap::<String, BTreeSet<&str>>::new());
    while let Some(index) = search.next(&history) {
        let (cell, label) = (&axis.cells[index], &axis.stations[index].toolchain);
        let is_first = history[index].ends.is_empty();
        if !is_first && repeated.replace(index) != Some(index) {
            app.say(format!("{label}: repeating it, to be sure"));
        }
        let attempt = runner.attempt(cell).await?.attempt;
        add(&mut history[index], &attempt);
        for note in &attempt.notes {
            let is_unchecked = note.starts_with(UNCHECKED);
            notes
                .entry(if is_unchecked {
                    format!("{UNCHECKED}, so a pass says less")
                } else {
                    note.clone()
                })
                .or_default()
                .insert(label);
        }
        let (setup, sample) = (runner.setup(cell).await, history[index].clone());
        let said = sample
            .obstacle
            .as_ref()
            .map_or(attempt.outcome.to_string(), |why| {
                format!("untested: {why}")
            });
        let (fingerprint, assertions) =
            (setup.fingerprint.clone(), assertions(&setup, &axis.family));
        saved.insert(
            cell.id.clone(),
            Seen {
                sample,
                fingerprint,
                assertions,
                when: SystemTime::now(),
            },
        );
        app.resources.store.save(&note, &saved);
        if is_first {
            app.say(format!(
                "{label}: {said} (about {} left)",
                count(search.steps_left(&history), "step")
            ));
        }
    }
    let _ = std::fs::remove_file(app.resources.store.path(&note));

    let mut stations = axis.stations.clone();
    for (station, cell) in stations.iter_mut().zip(&axis.cells) {
        station.assertions = saved.get(&cell.id).and_then(|seen| seen.assertions);
    }
    let cell = &axis.cells[0];
    let mut found = Bisected::new(
        &cell.probe.name,
        line_name(cell),
        &axis.family,
        stations,
        &history,
    );
    found.warnings.extend(
        notes
            .iter()
            .map(|(note, labels)| format!("{note} (on {})", labels.iter().join(", "))),
    );
    app.resources.store.save(answer_note(cell), &found);
    Ok(found)
}

/// The latest answer for this very probe, tool and target, if that search covered the cell's toolchain.
pub fn recall(app: &App, cell: &Cell) -> Option<Bisected> {
    let covers = |found: &Bisected| {
        found
            .versions
            .iter()
            .any(|version| cell.toolchains().any(|own| own.label == version.toolchain))
    };
    // A folder may have been rebuilt since.
    let is_fixed = cell
        .toolchains()
        .all(|own| matches!(own.origin, Origin::Store | Origin::Host));
    app.resources
        .store
        .load(answer_note(cell))
        .filter(|found| is_fixed && covers(found))
}

/// Adds an attempt. A version that does not know the target has given an answer; one that is broken, or lacks
/// the tool or a device, has not.
pub fn add(sample: &mut Sample, attempt: &Attempt) {
    let was_asked =
        attempt.outcome == Outcome::Unsupported && attempt.status().is_some() && !attempt.no_device;
    if attempt.outcome.is_tested() || was_asked {
        sample.ends.push(attempt.finding.as_deref().cloned());
        sample.seconds += attempt.seconds;
    } else {
        sample.obstacle = Some(attempt.summary().to_owned());
    }
}

/// Whether the build has assertions, where it says.
pub fn assertions(setup: &Setup, family: &str) -> Option<bool> {
    setup
        .facts
        .iter()
        .find_map(|line| line.facts.has_assertions(family))
}

/// A folder can be rebuilt between two sittings; a version in the store cannot, and is not installed to ask.
async fn still_holds(runner: &Runner, cell: &Cell, seen: &Seen) -> bool {
    seen.when.elapsed().is_ok_and(|age| age < RESUMABLE)
        && (cell
            .toolchains()
            .all(|toolchain| toolchain.origin == Origin::Store)
            || runner.setup(cell).await.fingerprint == seen.fingerprint)
}

/// All that decides how a cell ends, but for its toolchains.
fn identity(cell: &Cell) -> String {
    let keys = &cell.probe.config;
    let how = (
        &keys.run,
        &keys.flags,
        &keys.env,
        &keys.check,
        &keys.launch,
        &keys.limits,
        keys.timeout,
        keys.memory,
    );
    format!(
        "{} {how:?} {} {:?} {:?}",
        cell.probe.digest(),
        cell.tool,
        cell.target,
        cell.variant
    )
}

fn progress_note(axis: &Axis) -> String {
    let env = variables::recorded(&[])
        .into_iter()
        .filter(|(name, _)| !is_noise(FactKind::Env, name))
        .collect_vec();
    let key = format!(
        "{} {} {env:?}",
        identity(&axis.cells[0]),
        axis.cells.iter().map(|cell| &cell.id).join(" ")
    );
    format!("bisecting/{}", digest(key.as_bytes()))
}

fn answer_note(cell: &Cell) -> String {
    format!(
        "bisected/{}",
        digest(format!("{} {}", identity(cell), cell.toolchain.family).as_bytes())
    )
}
