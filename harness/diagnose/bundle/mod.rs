//! A folder for an upstream maintainer: the input, and a plain shell script that shows the failure.

mod check;
mod folders;
mod inputs;
pub mod script;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::Serialize;

use super::{Answer, Case, Oracle, source};
use crate::base::{paths, secrets};
use crate::model::{Attempt, Cell, Change, Facts, Finding, Limits, Outcome, Probe, Resource, Step};
use crate::runner::{Runner, facts};
use crate::worker::current_limit;
use script::Script;

/// The most attempts to see the failure again.
const MAX_ATTEMPTS: usize = 30;

/// The memory limits that a stranger's shell can be expected to have.
const USUAL_LIMITS: [(Resource, u64); 3] = [
    (Resource::Stack, 8 << 20),
    (Resource::AddressSpace, u64::MAX),
    (Resource::Data, u64::MAX),
];

/// A bundle that has been written, with all that its report says.
pub struct Bundle {
    /// As the user named it.
    pub folder: PathBuf,
    /// The cell with its probe inside the bundle.
    pub cell: Cell,
    pub finding: Finding,
    /// The failure's output, without this machine's paths.
    pub output: String,
    /// The probe's own file.
    pub source: Vec<u8>,
    pub facts: Vec<Facts>,
    pub script: Script,
    pub reproduces: Reproduces,
}

/// How the script ended when it was tried, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reproduces {
    No,
    /// With the same outcome, and another signature.
    Outcome,
    Exactly,
}

/// Fails unless a bundle may be written there.
pub fn check_free(folder: &Path) -> Result<()> {
    let exists = folder.symlink_metadata().is_ok();
    let is_empty_folder = folder
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_none());
    if exists && !is_empty_folder {
        bail!(
            "{} exists and is not an empty folder; name a new one for the bundle",
            folder.display()
        );
    }
    Ok(())
}

/// Writes the case's bundle, and runs its script to see that it works. If the probe no longer fails,
/// nothing is written.
pub async fn bundle(runner: &Runner, case: &mut Case, folder: &Path) -> Result<()> {
    let scratch = runner.scratch()?;
    let mut runnable = case.cell.clone();
    if let Some(reduced) = &case.reduced_source {
        runnable = runnable.with(&[source::replace(&runnable.probe, reduced, &scratch.0)?]);
    }
    let source = source::read(&runnable.probe)?;

    let reply = Oracle::any_failure()
        .trying(MAX_ATTEMPTS)
        .ask(runner, &runnable)
        .await?;
    let failure = &reply.attempt;
    let (Answer::Reproduces, Some(finding)) = (reply.answer, failure.attempt.finding.as_deref())
    else {
        return Ok(());
    };

    // The script does what crossprobe does when it runs the bundle's own copy of the probe.
    let absolute = paths::normalize(&std::path::absolute(folder)?);
    let copy = inputs::copy(&case.cell.probe, &source, &absolute.join(script::INPUT))?;
    let cell = cell_in_bundle(&case.cell, &copy, &failure.attempt);
    let transcript = runner.attempt(&cell).await?.transcript;
    let setup = runner.setup(&cell).await;
    let mut script = Script::new(
        &cell,
        &setup,
        &transcript,
        &absolute,
        &runner.workers().program,
    )?;

    for (name, content) in &script.files {
        write_file(&absolute.join(name), content)?;
    }
    write_script(&script, finding, &absolute)?;
    let checked = check::run_script(runner, &script, &absolute, &cell, &reply).await?;
    script.variables = checked.variables;
    write_script(&script, finding, &absolute)?;

    let probe_folder = format!("{}/", runnable.probe.folder().display());
    let output = script.without_paths(&failure.output.replace(&probe_folder, ""));
    write_file(&absolute.join("output.txt"), &output)?;

    let mut all_facts: Vec<Facts> = setup.facts.iter().map(|line| line.facts.clone()).collect();
    all_facts.push(facts::of_machine(runner.workers(), &[]).await);

    case.report.bundle = Some(folder.display().to_string());
    case.bundle = Some(Bundle {
        folder: folder.to_owned(),
        cell,
        finding: finding.clone(),
        output,
        source,
        facts: all_facts,
        script,
        reproduces: checked.reproduces,
    });
    case.set_failure(reply.attempt, reply.attempts > 1);
    Ok(())
}

/// Writes a text file of a bundle. A bundle is for strangers, so it holds no secret.
pub fn write_file(path: &Path, text: &str) -> Result<()> {
    Ok(fs_err::write(path, secrets::mask().text(text).as_bytes())?)
}

fn write_script(script: &Script, finding: &Finding, folder: &Path) -> Result<()> {
    let path = folder.join(script::NAME);
    write_file(&path, &script.text(finding))?;
    Ok(fs_err::set_permissions(
        path,
        PermissionsExt::from_mode(0o755),
    )?)
}

/// The cell on the bundle's copy of its probe, set up so that a stranger's shell would show the failure.
fn cell_in_bundle(cell: &Cell, copy: &Probe, failure: &Attempt) -> Cell {
    let mut config = (*copy.config).clone();
    config.run = with_visible_errors(config.run, failure);

    let mut limits = unusual_limits();
    limits.extend(config.limits);
    config.limits = limits;

    cell.with(&[Change::Probe(copy.with_config(config))])
}

/// The steps, with the failing one printing its errors instead of passing them to a check.
fn with_visible_errors(mut steps: Vec<Step>, failure: &Attempt) -> Vec<Step> {
    // For a wrong result, the check is what fails.
    if failure.outcome == Outcome::WrongResult {
        return steps;
    }

    while steps.last().is_some_and(|step| step.checks) {
        steps.pop();
    }
    let ran = steps.len().min(failure.step_number() as usize);
    if let Some(failing) = steps[..ran].last_mut() {
        failing.stderr = None;
    }
    steps
}

/// This shell's limits on memory, where they are tighter than usual.
fn unusual_limits() -> Limits {
    let mut limits = Limits::new();
    for (resource, usual) in USUAL_LIMITS {
        let (limit, _) = current_limit(resource);
        if limit.amount().is_some_and(|amount| amount < usual) {
            limits.insert(resource, limit);
        }
    }
    limits
}
