//! `crossprobe bundle`

mod check;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::bisect::{Axis, Effort, versions};
use super::subject;
use crate::base::{digest, paths};
use crate::cli::{App, answer};
use crate::diagnose::bundle::script::{self, Script};
use crate::model::CellParts;
use crate::model::probe::typed_words;
use crate::model::{Cell, Limit, Outcome, Probe, ProbeConfig, ProbeFile, Resource, Spec, Step};
use crate::record::{Writer, blobs};
use crate::report::hunt::bisect::Bisected;
use crate::report::hunt::bug_report::{BugReport, Bundled};
use crate::report::page::Tone;
use crate::runner::{AttemptWithOutput, Runner};
use crate::worker;

/// The most attempts to see a failure again.
const ATTEMPTS: usize = 30;

/// Write a folder for an upstream maintainer: the input, a plain shell script and a bug report
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: subject::Args,
    /// A new folder for the bundle
    #[arg(long, short, value_name = "DIR")]
    out: PathBuf,
    /// Bisect over these versions for the report [default: the answer of this probe's latest bisect]
    #[arg(long, value_name = "RANGE")]
    bisect: Option<Spec>,
}

/// What a bundle holds beyond its cell.
pub struct Extras {
    /// The probe's content.
    pub content: Vec<u8>,
    pub boundary: Option<Bisected>,
    pub passes_on: Vec<String>,
    /// The boundary was found with the input that the content was reduced from.
    pub is_reduced: bool,
}

pub async fn run(app: &App, args: Args) -> Result<ExitCode> {
    check_free(&args.out)?;
    let subject = args
        .subject
        .load(app, 1, "and a shell script that does the same")
        .await?;
    let mut bundled = None;
    if let Some((cell, _)) = subject.failing(app, subject::MAX_ATTEMPTS).await? {
        let boundary = match args.bisect {
            Some(range) => {
                let axis = Axis::of(&subject.runner.toolchains, &[range], true, &cell).await?;
                Some(versions::bisect(app, &subject.runner, &axis, &Effort::default()).await?)
            }
            None => versions::recall(app, &cell),
        };
        let content = Writer::cleaned_from_disk(&cell.probe, &cell.probe.files[0])?;
        let extras = Extras {
            content,
            boundary,
            passes_on: Vec::new(),
            is_reduced: false,
        };
        bundled = write(&subject.runner, (&cell, &cell), extras, &args.out).await?;
    }
    match &bundled {
        Some(bundled) => app.print(|| bundled, |page| bundled.draw(page)),
        None => app.print(
            || serde_json::json!({ "folder": null, "signature": null }),
            |page| _ = page.line(Tone::Plain, "no bundle was written: the probe passes"),
        ),
    }
    Ok(answer(bundled.is_some()))
}

pub fn check_free(folder: &Path) -> Result<()> {
    if folder.symlink_metadata().is_ok()
        && !folder
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_none())
    {
        bail!(
            "{} exists and is not an empty folder; name a new one for the bundle",
            folder.display()
        );
    }
    Ok(())
}

/// Writes the bundle, and runs its script to see that it works. `None` if the probe no longer fails.
/// `cell` gives the probe's files their names; `runnable` is the same cell with `extras.content` on disk.
pub async fn write(
    runner: &Runner,
    (cell, runnable): (&Cell, &Cell),
    extras: Extras,
    folder: &Path,
) -> Result<Option<Bundled>> {
    let Some((tried, attempts)) = failure(runner, runnable).await? else {
        return Ok(None);
    };
    let Some(finding) = tried.attempt.finding.as_deref() else {
        return Ok(None);
    };
    let place = paths::normalize(&std::path::absolute(folder)?);
    let probe = copy_inputs(
        runner,
        &cell.probe,
        &extras.content,
        &place.join(script::INPUT),
    )?;
    let limits = tight_limits().chain(probe.config.limits.clone()).collect();
    let keys = Arc::new(ProbeConfig {
        limits,
        run: aloud(&probe.config.run, &tried),
        ..(*probe.config).clone()
    });
    let moved = Cell::new(CellParts {
        probe: Arc::new(Probe {
            config: keys,
            ..probe
        }),
        ..cell.parts()
    });
    let command = runner.attempt(&moved).await?.attempt.command;
    let setup = runner.setup(&moved).await;
    let mut script = Script::new(
        &moved,
        &setup,
        &command,
        &place,
        &runner.toolchains.workers.program,
    )?;
    for (name, content) in &script.files {
        fs_err::write(place.join(name), content)?;
    }
    let save = |script: &Script| {
        fs_err::write(
            place.join(script::NAME),
            runner.mask.text(&script.text(finding)).as_bytes(),
        )?;
        anyhow::Ok(fs_err::set_permissions(
            place.join(script::NAME),
            PermissionsExt::from_mode(0o755),
        )?)
    };
    save(&script)?;
    let checked = check::script(runner, &script, &place, (cell, &tried), attempts).await?;
    script.variables = checked.variables;
    save(&script)?;

    let output = script.without_paths(
        &tried
            .output
            .replace(&format!("{}/", runnable.probe.folder().display()), ""),
    );
    let machine = crate::runner::facts::of_machine(&runner.toolchains.workers, &[]).await;
    let report = BugReport {
        cell: &moved,
        finding,
        output: &output,
        content: &extras.content,
        facts: setup
            .facts
            .iter()
            .map(|line| &line.facts)
            .chain([&machine])
            .collect(),
        script: &script,
        reproduces: checked.reproduces,
        is_flaky: attempts > 1,
        // A search under other variables may never have seen this failure.
        boundary: extras.boundary.as_ref().filter(|search| {
            let outcomes = || {
                search
                    .versions
                    .iter()
                    .filter_map(|version| Some((&version.toolchain, version.outcome?)))
            };
            outcomes().any(|(_, outcome)| outcome == finding.outcome)
                && outcomes().all(|(label, outcome)| {
                    *label != cell.toolchain.label || outcome == finding.outcome
                })
        }),
        is_reduced: extras.is_reduced,
        passes_on: &extras.passes_on,
    };
    fs_err::write(place.join("output.txt"), &output)?;
    fs_err::write(
        place.join("report.md"),
        runner.mask.text(&report.markdown()).as_bytes(),
    )?;
    Ok(Some(report.summary(folder)))
}

/// The steps, with the one that fails printing its errors instead of piping them to a check.
fn aloud(steps: &[Step], tried: &AttemptWithOutput) -> Vec<Step> {
    let mut steps = steps.to_vec();
    if tried.attempt.outcome != Outcome::WrongResult {
        while steps.pop_if(|step| step.checks).is_some() {}
        let failing = steps.len().min(tried.attempt.observation("").step as usize);
        steps[..failing]
            .last_mut()
            .into_iter()
            .for_each(|step| step.stderr = None);
    }
    steps
}

/// This shell's limits on memory, where they are below what a stranger's shell would have.
fn tight_limits() -> impl Iterator<Item = (Resource, Limit)> {
    let usual = [
        (Resource::Stack, 8 << 20),
        (Resource::AddressSpace, u64::MAX),
        (Resource::Data, u64::MAX),
    ];
    usual.into_iter().filter_map(|(resource, usual)| {
        let limit = worker::current_limit(resource).0;
        (limit.amount()? < usual).then_some((resource, limit))
    })
}

/// A failing attempt, and how many it took.
async fn failure(runner: &Runner, cell: &Cell) -> Result<Option<(AttemptWithOutput, usize)>> {
    for attempts in 1..=ATTEMPTS {
        let tried = runner.attempt(cell).await?;
        if subject::is_failure(tried.attempt.outcome) {
            return Ok(Some((tried, attempts)));
        }
    }
    Ok(None)
}

/// Copies the probe and those of its files that it still names: a bundle is for strangers.
fn copy_inputs(runner: &Runner, probe: &Probe, content: &[u8], folder: &Path) -> Result<Probe> {
    let mut kept = vec![(probe.files[0].clone(), content.to_vec())];
    let mut naming = typed_words(&probe.config).join(" ") + &String::from_utf8_lossy(content);
    let mut others = probe.files[1..].to_vec();
    let is_declared = !probe.config.files.is_empty() || probe.config.project.is_some();
    let name = |file: &ProbeFile| file.path.rsplit('/').next().unwrap_or_default().to_owned();
    while let Some(index) = others
        .iter()
        .position(|file| is_declared || naming.contains(name(file).trim_end_matches(".py")))
    {
        let file = others.remove(index);
        let bytes = Writer::cleaned_from_disk(probe, &file)?;
        naming.push_str(&String::from_utf8_lossy(&bytes));
        kept.push((file, bytes));
    }
    if let [(only, _)] = &mut kept[..] {
        only.path = name(only);
    }
    let masked = kept
        .iter()
        .map(|(_, bytes)| runner.mask.bytes(bytes))
        .collect_vec();
    let files = kept
        .iter()
        .zip(&masked)
        .map(|((file, _), bytes)| ProbeFile {
            digest: digest(bytes),
            ..file.clone()
        });
    let probe = Probe {
        files: files.collect(),
        needs_cleaning: false,
        ..probe.clone()
    };
    blobs::lay_out(&probe, folder, |index| Ok(masked[index].to_vec()))
}
