//! Finishing a run that was interrupted.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::{LAST, Planned, RunRequest, lasting_name};
use crate::base::{UserError, secrets};
use crate::model::{Cell, Variant};
use crate::record::{Header, Run, Writer, archive};
use crate::runner::Resources;
use crate::runner::consent::{self, Confirm};
use crate::toolchain::Store;

/// The plan that finishes the run. `asked` is what the command line plans today, if it names a matrix
/// or probes.
///
/// Results of two different plans must never stand in one run, so this fails if anything has changed,
/// even when no cell is left to run.
pub fn resume(
    resources: &Resources,
    request: &RunRequest,
    run: &Run,
    asked: Option<Planned>,
    confirm: Confirm,
) -> Result<Planned> {
    if let Some(zip) = &request.zip {
        let is_own_zip = Run::open(zip).is_ok_and(|zip| zip.header.started == run.header.started);
        if !is_own_zip {
            archive::check_zip(zip, Some(&run.folder))?;
        }
    }
    check_baseline(run)?;
    check_same_options(request, run, &resources.store)?;

    let mut header = run.header.clone();
    let mut planned_here = HashMap::new();
    if let Some(asked) = asked {
        check_same_plan(run, &asked)?;

        header.settings = asked.header.settings;
        planned_here.extend(asked.cells.into_iter().map(|cell| (cell.id.clone(), cell)));
    } else {
        check_probes_unchanged(run).context("cannot resume")?;
    }

    // A cell that was just planned is the user's own. Any other comes from the run, and needs consent.
    let mut cells = Vec::new();
    let mut from_the_run = Vec::new();
    for result in &run.cells {
        let planned = planned_here.remove(&result.cell.id);
        if planned.is_none() && result.verdict().is_none() {
            from_the_run.push(&result.cell);
        }
        cells.push(planned.unwrap_or_else(|| result.cell.clone()));
    }
    if !from_the_run.is_empty() && !consent::is_own(&resources.store, run) {
        confirm(&consent::describe(run, &from_the_run, &[]))?;
    }

    let lock = header.options.lock.as_deref();
    let toolchains = resources.toolchains(&header.settings.families, lock)?;
    Ok(Planned {
        header,
        cells,
        toolchains,
    })
}

/// Version 0.1.0 recorded `--baseline last` as it was typed, and the run itself then took that name.
fn check_baseline(run: &Run) -> Result<()> {
    if run.header.options.baseline.as_deref() == Some(LAST) && run.unfinished() > 0 {
        bail!(
            "{} was begun with --baseline last, and no longer knows which run that was; start it again",
            run.name
        );
    }
    Ok(())
}

fn check_probes_unchanged(run: &Run) -> Result<()> {
    let probes = run.cells.iter().map(|result| &result.cell.probe);
    for probe in probes.unique_by(|probe| &probe.name) {
        for file in &probe.files {
            Writer::from_disk(probe, file)?;
        }
    }
    Ok(())
}

fn check_same_plan(run: &Run, asked: &Planned) -> Result<()> {
    let mask = secrets::mask();
    let asked_header: Header = secrets::masked(&asked.header, &mask);
    if asked_header.text != run.header.text {
        bail!(
            "{} is a run of another matrix, or the matrix has changed; leave the matrix out to \
             finish it as it was planned",
            run.name
        );
    }

    let recorded: BTreeSet<_> = run
        .cells
        .iter()
        .map(|result| work_of(&result.cell))
        .collect();
    let planned: BTreeSet<_> = asked.cells.iter().map(work_of).collect();
    let difference = match planned.symmetric_difference(&recorded).next() {
        Some((probe, _)) => format!("the probe {probe}, or how it is run, differs"),
        None if asked_header.settings != run.header.settings => "the settings differ".to_owned(),
        None => return Ok(()),
    };
    let error = UserError::new(format!("cannot resume {}: {difference}", run.name));
    Err(error
        .help("give the arguments that it was begun with, or name a new folder")
        .into())
}

/// A probe's name, and all that the user decided about one of its cells. What the machine decides is left
/// out: the version that a series resolves to, its default tool, and the GPU that `native` means.
fn work_of(cell: &Cell) -> (String, String) {
    let mask = secrets::mask();
    let config = secrets::masked(&*cell.probe.config, &mask);
    let variant = cell
        .variant
        .as_deref()
        .map(|own| secrets::masked::<Variant>(own, &mask));

    let specs = cell
        .toolchains()
        .map(|toolchain| &toolchain.spec)
        .collect_vec();
    let target = cell.target.as_ref().filter(|_| !cell.needs_device());
    let work = (
        cell.probe.digest(),
        config,
        cell.variant_name(),
        variant,
        specs,
        target,
    );
    let work = serde_json::to_string(&work).expect("a cell is plain data");
    (
        cell.probe.name.clone(),
        crate::base::digest(work.as_bytes()),
    )
}

/// The run's own options apply. An option that is left out is no conflict, but another value is.
fn check_same_options(request: &RunRequest, run: &Run, store: &Store) -> Result<()> {
    let recorded = &run.header.options;
    let is_other_file = |given: &Option<std::path::PathBuf>, recorded: Option<&Path>| {
        given
            .as_ref()
            .is_some_and(|given| std::path::absolute(given).ok().as_deref() != recorded)
    };
    // By now `last` is the resumed run itself, so it can only mean the baseline that was recorded.
    let is_other_baseline = match request.baseline.as_deref() {
        None => false,
        Some(LAST) => recorded.baseline.is_none(),
        Some(name) => Some(lasting_name(store, name)) != recorded.baseline,
    };

    let conflicts = [
        (
            "--repeat",
            request
                .repeat
                .is_some_and(|repeat| repeat != recorded.repeat),
        ),
        (
            "--retries",
            request.retries != 0 && request.retries != recorded.retries,
        ),
        ("--baseline", is_other_baseline),
        (
            "--known",
            is_other_file(&request.known, recorded.known.as_deref()),
        ),
        (
            "--lock",
            is_other_file(&request.lock, recorded.lock.as_deref()),
        ),
    ];
    for (flag, differs) in conflicts {
        if differs {
            bail!(
                "cannot resume {}: it was begun with another {flag}; leave that out, or name a new folder",
                run.name
            );
        }
    }
    Ok(())
}
