//! One step of `git bisect run`: build, run the probe, and answer with the status that git reads.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use itertools::Itertools;

use super::versions::assertions;
use crate::base::{UserError, digest, files, pattern};
use crate::cli::App;
use crate::cli::hunt::subject::is_failure;
use crate::diagnose::bisect::Rate;
use crate::model::CellParts;
use crate::model::verdict::Expectations;
use crate::model::{Cell, Finding, Outcome, Pick, Probe, ProbeConfig, Verdict};
use crate::record::{CellResult, Run};
use crate::report::hunt::bisect::is_assertion;
use crate::report::page::Tone;
use crate::runner::Runner;
use crate::worker::Job;

const BUILD_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
/// The last lines of a failed build that are shown.
const BUILD_LINES: usize = 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Commits")]
#[group(id = "commits")]
pub struct Args {
    /// Judge one commit for `git bisect run`: exit 0 for good, 1 for bad, 125 to skip it, and 255 on any error
    #[arg(long, requires = "on")]
    pub git: bool,
    /// A shell command that builds the commit; if it fails, the commit is skipped
    #[arg(long, value_name = "COMMAND", requires = "git")]
    build: Option<String>,
    /// Only the failure that this run recorded is bad; any other skips the commit
    #[arg(long, value_name = "RUN", requires = "git")]
    like: Option<String>,
    /// Look for the commit that fixed the failure: exit 0 while it is there, and 1 once it is gone
    #[arg(long, requires = "git")]
    fix: bool,
}

/// How a commit is judged, weakest evidence first, with the reason.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum CommitVerdict {
    Absent(String),
    Unknown(String),
    Present(String),
}

/// The failure that is looked for.
struct ReferenceFailure {
    findings: Vec<Finding>,
    /// The cells that showed it.
    cells: Vec<Cell>,
    /// The probe that is judged is theirs, by its content or its name.
    is_same_probe: bool,
    /// How often it showed, if not always.
    flaky: Option<Rate>,
}

pub async fn run(app: &App, args: &super::Args) -> Result<ExitCode> {
    // Mistakes are found before the build, so that none costs a build or passes for a skipped commit.
    let [spec] = &args.subject.on[..] else {
        bail!("--git judges one toolchain, such as --on llvm@./build")
    };
    if !matches!(spec.pick, Pick::Folder(_) | Pick::System | Pick::Any) {
        bail!(
            "no commit changes {spec}; name the folder that is built, such as --on {}@./build",
            spec.family
        );
    }
    let mut probe = args.subject.clone();
    let file = match &probe.file {
        _ if probe.is_recorded() => None,
        Some(file) => {
            app.resources
                .toolchains(&Default::default(), None)?
                .families
                .check_spec(spec)?;
            Some((
                Path::new(file),
                digest(&files::read_bytes(Path::new(file), files::MAX_SOURCE)?),
            ))
        }
        None => bail!("name a probe file, or a run and one of its cells"),
    };
    let like = match args
        .git
        .like
        .as_ref()
        .or(probe.run.as_ref())
        .or(probe.file.as_ref().filter(|_| file.is_none()))
    {
        Some(name) => Some(ReferenceFailure::of(
            &app.open_run(name).await?,
            probe.cell.as_deref(),
            file.as_ref(),
        )?),
        None => None,
    };
    if let (Some(like), Some(_)) = (&like, &file) {
        probe.cell = None;
        if probe.probe.target.is_empty() {
            probe.probe.target = like
                .cells
                .iter()
                .filter_map(|cell| cell.target.clone())
                .unique()
                .collect();
        }
    }

    let judged = match build(app, args.git.build.as_deref()).await? {
        Some(complaint) => CommitVerdict::Unknown(format!("the build failed: {complaint}")),
        None => {
            let subject = probe.load(app, 1, "on the commit's build").await?;
            let flaky = like.as_ref().and_then(|like| like.flaky);
            let attempts =
                flaky.map_or(1, |rate| args.effort.search(Vec::new()).attempts_for(rate));
            let mut all = Vec::new();
            let given = probe.probe.keys();
            let says_how =
                !(given.run.is_empty() && given.tools.is_empty() && given.flags.0.is_empty());
            let cells = match like.as_ref().filter(|_| file.is_some() && !says_how) {
                Some(like) => subject
                    .cells
                    .iter()
                    .flat_map(|cell| like.as_recorded(cell, &given))
                    .unique_by(|cell| cell.id.clone())
                    .collect(),
                None => subject.cells.clone(),
            };
            for cell in &cells {
                all.push(
                    judge(
                        &subject.runner,
                        cell,
                        like.as_ref(),
                        attempts.max(args.effort.repeat.into()),
                    )
                    .await?,
                );
            }
            all.into_iter().max().context("the probe makes no cell")?
        }
    };
    let (status, word, tone, reason) = match (judged, args.git.fix) {
        (CommitVerdict::Unknown(reason), _) => (125, "skip", Tone::Caution, reason),
        (CommitVerdict::Absent(reason), false) => (0, "good", Tone::Good, reason),
        (CommitVerdict::Present(reason), false) => (1, "bad", Tone::Bad, reason),
        (CommitVerdict::Present(reason), true) => (0, "unfixed", Tone::Bad, reason),
        (CommitVerdict::Absent(reason), true) => (1, "fixed", Tone::Good, reason),
    };
    app.print(
        || serde_json::json!({ "commit": word, "exit": status, "reason": reason }),
        |page| _ = page.wrapped(tone, 0, format!("{word}: {reason}")),
    );
    Ok(ExitCode::from(status))
}

/// Why the build failed, if it did.
async fn build(app: &App, command: Option<&str>) -> Result<Option<String>> {
    let Some(command) = command else {
        return Ok(None);
    };
    let mask = crate::base::secrets::mask();
    app.say(mask.text(&format!("building: {command}")));
    let job = Job {
        timeout: BUILD_TIMEOUT,
        ..Job::new("/bin/sh", ["-c", command])
    }
    .with_secrets();
    let ended = app.resources.workers()?.run(&job).await?;
    if ended.succeeded() {
        return Ok(None);
    }
    app.say(
        mask.text(&ended.output())
            .lines()
            .tail(BUILD_LINES)
            .map(|line| format!("  | {line}"))
            .join("\n"),
    );
    Ok(Some(mask.text(&ended.error_message()).into_owned()))
}

async fn judge(
    runner: &Runner,
    cell: &Cell,
    like: Option<&ReferenceFailure>,
    attempts: usize,
) -> Result<CommitVerdict> {
    let wanted = like.map_or(&[][..], |like| &like.findings);
    let (mut other, mut outcome) = (None, String::new());
    for _ in 0..attempts {
        let tried = runner.attempt(cell).await?;
        let attempt = &tried.attempt;
        outcome = [attempt.outcome.name(), attempt.summary()]
            .into_iter()
            .filter(|part| !part.is_empty())
            .join(": ");
        // A declared bug is the very thing that may be looked for, so only `expect` counts.
        let standard = Expectations {
            known: Vec::new(),
            ..cell.expectations(&[], false)
        };
        let is_expected =
            standard.judge(&attempt.observation(&tried.output)).verdict == Verdict::Expected;
        // A commit that lacks an option, or a command that lacks its file, says nothing about the bug.
        let is_misused = like.is_none()
            && attempt.outcome == Outcome::Rejected
            && !is_expected
            && pattern!(
                "(?i)unknown (?:command line )?(?:argument|option|pass name)|no such file or directory"
            )
            .is_match(&tried.output);
        if !attempt.outcome.is_tested() || is_misused {
            return Ok(CommitVerdict::Unknown(outcome));
        } else if wanted
            .iter()
            .any(|finding| Some(&*finding.signature) == attempt.signature())
            || like.is_none() && !is_expected
        {
            return Ok(CommitVerdict::Present(outcome));
        } else if let Some(signature) = attempt.signature().filter(|_| !is_expected) {
            let wanted = wanted.iter().map(|finding| &finding.signature).join(" or ");
            other = Some(format!(
                "another failure, {signature} and not {wanted}: {outcome}"
            ));
        }
    }
    let lacks_assertions =
        assertions(&*runner.setup(cell).await, &cell.toolchain.family) == Some(false);
    Ok(match other {
        Some(other) => CommitVerdict::Unknown(other),
        None if lacks_assertions && !wanted.is_empty() && wanted.iter().all(is_assertion) => {
            CommitVerdict::Unknown(
                "the failure is an assertion's, and this build has no assertions".to_owned(),
            )
        }
        None if attempts > 1 => CommitVerdict::Absent(format!("{outcome}, {attempts} times")),
        None => CommitVerdict::Absent(outcome),
    })
}

impl ReferenceFailure {
    /// The cell with the command, flags and variant under which the failure was recorded: without them, the very
    /// build that showed it could pass.
    fn as_recorded(&self, cell: &Cell, given: &ProbeConfig) -> Vec<Cell> {
        let fits = |recorded: &&Cell| {
            recorded.toolchain.family == cell.toolchain.family
                && (self.is_same_probe || cell.probe.config.run.is_empty())
                && (recorded.target.is_none()
                    || cell.target.is_none()
                    || recorded.target == cell.target)
        };
        let adopt = |recorded: &Cell| {
            let (root, files, needs_cleaning) = (
                cell.probe.root.clone(),
                cell.probe.files.clone(),
                cell.probe.needs_cleaning,
            );
            let probe = Arc::new(Probe {
                root,
                files,
                needs_cleaning,
                config: Arc::new(recorded.probe.config.merged_with(given)),
                ..(*recorded.probe).clone()
            });
            let with = if given.with.is_empty() {
                &recorded.companions
            } else {
                &cell.companions
            }
            .clone();
            Cell::new(CellParts {
                probe,
                companions: with,
                toolchain: cell.toolchain.clone(),
                ..recorded.parts()
            })
        };
        self.cells
            .iter()
            .filter(fits)
            .map(adopt)
            .pad_using(1, |_| cell.clone())
            .collect()
    }

    /// The failures of one cell, or else those of the probe with this content or this file name.
    fn of(run: &Run, id: Option<&str>, file: Option<&(&Path, String)>) -> Result<Self> {
        let fails = |recorded: &&CellResult| recorded.outcome().is_some_and(is_failure);
        let mut cells = match id {
            Some(id) => std::iter::once(run.cell(id)?).filter(fails).collect_vec(),
            None => run.cells.iter().filter(fails).collect_vec(),
        };
        let mut is_same_probe = false;
        if let Some((path, digest)) = file {
            let same = |recorded: &&CellResult| recorded.cell.probe.files[0].digest == *digest;
            let named =
                |recorded: &&CellResult| recorded.cell.probe.path().file_name() == path.file_name();
            is_same_probe = cells
                .iter()
                .any(|recorded| same(recorded) || named(recorded));
            if run.cells.iter().any(|recorded| same(&recorded)) && id.is_none() {
                cells.retain(same);
            } else if run.cells.iter().any(|recorded| named(&recorded)) && id.is_none() {
                cells.retain(named);
            }
        }
        let results = || {
            cells
                .iter()
                .filter_map(|recorded| Some((recorded, recorded.result()?)))
        };
        if cells.is_empty() {
            bail!("{} holds no failure of this probe to look for", run.name);
        } else if !results().map(|(_, result)| result.signature()).all_equal() {
            let listed = cells
                .iter()
                .take(10)
                .map(|recorded| &recorded.cell.id)
                .join("\n  ");
            let error = UserError::new(format!("{} holds several different failures", run.name));
            return Err(error
                .help(format!("name one with --cell, such as:\n  {listed}"))
                .into());
        }
        // A crash in corrupted memory may have shown under several signatures.
        let alike = results().flat_map(|(recorded, result)| {
            recorded
                .counted()
                .filter(|other| other.outcome == result.outcome)
        });
        let findings = alike
            .filter_map(|attempt| attempt.finding.as_deref().cloned())
            .collect_vec();
        let misses = cells
            .iter()
            .map(|recorded| recorded.counted().count())
            .sum::<usize>()
            - findings.len();
        let rate = Rate {
            hits: findings.len(),
            misses,
        };
        let findings = findings
            .into_iter()
            .unique_by(|finding| finding.signature.clone())
            .collect_vec();
        let cells = cells.iter().map(|recorded| recorded.cell.clone()).collect();
        Ok(Self {
            flaky: (misses > 0 || findings.len() > 1).then_some(rate),
            findings,
            cells,
            is_same_probe,
        })
    }
}
