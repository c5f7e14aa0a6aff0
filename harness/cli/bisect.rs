//! `crossprobe bisect`

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::json;

use super::subject::{Named, SubjectArgs};
use super::{App, answer};
use crate::base::files;
use crate::diagnose::bisect::commit::{self, CommitVerdict, Presence, ReferenceFailure};
use crate::diagnose::bisect::{self, Effort, Varied};
use crate::diagnose::subject::Overrides;
use crate::diagnose::{CaseReport, Subject};
use crate::report::diagnosis::bisect as report;
use crate::report::page::Tone;

/// The exit status that makes `git bisect run` skip a commit.
const SKIP: u8 = 125;

/// Find the versions at which a probe's outcome or signature changes
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  crossprobe bisect add.ll --on llvm@17..22 --target sm_70
  crossprobe bisect add.ll --on llvm@./monday llvm@./tuesday llvm@./wednesday
  crossprobe bisect nightly --cell add.ll::llvm@19 --on llvm@14..
  crossprobe bisect --runs night-1 night-2 night-3
  git bisect run crossprobe bisect add.ll --git --on llvm@./build --build 'ninja -C build llc' --like nightly")]
pub struct Args {
    #[command(flatten)]
    subject: SubjectArgs,
    #[command(flatten)]
    effort: EffortArgs,
    #[command(flatten)]
    commits: CommitArgs,
    #[command(flatten)]
    recorded: RunsArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Searching")]
struct EffortArgs {
    /// Look at each series in the range, even when the ends differ
    #[arg(long)]
    every: bool,
    /// How sure to be, in percent, before a version counts as free of a failure
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    #[arg(default_value_t = Effort::default().confidence * 100.0)]
    confidence: f64,
    /// Run a version that passes at least this often; for a failure that is rare
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    #[arg(default_value_t = Effort::default().least_attempts as u16)]
    repeat: u16,
    /// Run no version more often than this, whatever the confidence
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    #[arg(default_value_t = Effort::default().most_attempts as u16)]
    max_repeat: u16,
    /// Forget what an interrupted search has seen
    #[arg(long)]
    fresh: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Commits")]
struct CommitArgs {
    /// Judge one commit for `git bisect run`: exit 0 for good, 1 for bad, 125 to skip it, and 255
    /// on any error
    #[arg(long, requires = "on")]
    git: bool,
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

#[derive(clap::Args)]
#[command(next_help_heading = "Recorded runs")]
struct RunsArgs {
    /// Run nothing, and find where cells change along these runs, in the order given
    #[arg(long, value_name = "RUN", num_args = 1..)]
    #[arg(conflicts_with_all = ["file", "run", "on", "with", "git", "target", "tool", "command"])]
    runs: Vec<String>,
    /// Order the runs by `time`, or by the numbers in a fact of their machines, such as `kernel`
    #[arg(long, value_name = "FACT", requires = "runs")]
    by: Option<String>,
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    match text.trim_end_matches('%').parse() {
        Ok(number) if (50.0..100.0).contains(&number) => Ok(number),
        _ => Err("write a percentage from 50 to below 100, such as 99.9"),
    }
}

impl EffortArgs {
    fn effort(&self) -> Effort {
        Effort {
            every: self.every,
            confidence: self.confidence / 100.0,
            least_attempts: self.repeat.into(),
            most_attempts: self.max_repeat.into(),
            fresh: self.fresh,
        }
    }
}

pub async fn run(app: &App, args: Args) -> Result<ExitCode> {
    if args.commits.git {
        let verdict = judge_commit(app, &args).await?;
        return Ok(print_verdict(app, verdict, args.commits.fix));
    }

    let cases = if args.recorded.runs.is_empty() {
        over_versions(app, &args).await?
    } else {
        over_runs(app, &args).await?
    };
    app.print(
        || report::document(&cases),
        |page| report::draw(page, &cases),
    );
    Ok(answer(cases.iter().any(|case| !case.boundaries.is_empty())))
}

async fn over_versions(app: &App, args: &Args) -> Result<Vec<CaseReport>> {
    let (named, overrides) = args.subject.parse()?;
    let given = Varied::from_flags(&overrides)?;
    if given.is_none() && matches!(named, Named::File(_)) {
        bail!(
            "name the versions to search, such as --on llvm@17..22, or --on llvm@./old llvm@./new"
        );
    }

    let mut subject = args
        .subject
        .load(app, 1, &["and the same on other versions"])
        .await?;
    let varied = match given {
        Some(varied) => varied,
        None => Varied::from_run(subject.cases[0].recorded.as_ref())?,
    };
    let cases = std::mem::take(&mut subject.cases);
    bisect::bisect_versions(&subject.runner, cases, &varied, args.effort.effort()).await
}

async fn over_runs(app: &App, args: &Args) -> Result<Vec<CaseReport>> {
    if args.subject.has_changes()? {
        let note = "note: --runs runs nothing, so the flags that change a cell have no effect";
        app.resources.events.say(note);
    }

    let mut runs = Vec::new();
    for name in &args.recorded.runs {
        runs.push(app.open_run(name).await?);
    }
    let runs = bisect::runs::sort(runs, args.recorded.by.as_deref(), &app.resources.events)?;
    bisect::runs::bisect(&runs, &args.subject.cell)
}

/// Mistakes are found before the build, so that none costs a build or passes for a skipped commit.
async fn judge_commit(app: &App, args: &Args) -> Result<CommitVerdict> {
    let resources = &app.resources;
    let (named, mut overrides) = args.subject.parse()?;
    let spec = commit::check_toolchain(&overrides.on)?.clone();

    let reference = match &named {
        Named::Run(name) => {
            let name = args.commits.like.as_ref().unwrap_or(name);
            let run = app.open_run(name).await?;
            Some(ReferenceFailure::find(&run, &args.subject.cell, None)?)
        }
        Named::File(file) => {
            overrides.families(resources)?.check_spec(&spec)?;
            files::read_bytes(Path::new(file), files::MAX_SOURCE)?;
            failure_of_file(app, args, file, &mut overrides).await?
        }
    };

    if let Some(command) = &args.commits.build
        && let Some(verdict) = commit::build(resources, command).await?
    {
        return Ok(verdict);
    }

    let subject = match &named {
        Named::File(file) => Subject::of_file(resources, file, &overrides, 1).await?,
        Named::Run(_) => {
            args.subject
                .load(app, 1, &["on the commit's build"])
                .await?
        }
    };
    let effort = args.effort.effort();
    commit::judge(&subject.runner, &subject.cases, reference.as_ref(), effort).await
}

/// The failure that `--like` recorded for the file. Its targets become the default ones.
async fn failure_of_file(
    app: &App,
    args: &Args,
    file: &str,
    overrides: &mut Overrides,
) -> Result<Option<ReferenceFailure>> {
    let Some(name) = &args.commits.like else {
        args.subject.refuse_cells_of(file)?;
        return Ok(None);
    };

    let run = app.open_run(name).await?;
    let mut failure = ReferenceFailure::find(&run, &args.subject.cell, Some(Path::new(file)))?;
    let confirm = |description: &str| app.confirm(args.subject.yes, description);
    failure.adopt_commands(&run, overrides, &app.resources.store, &confirm)?;

    if overrides.targets.is_empty() {
        overrides.targets = failure.targets();
    }
    Ok(Some(failure))
}

/// Git looks for the first commit that exits 1. Under `--fix` that is the first without the
/// failure.
fn print_verdict(app: &App, verdict: CommitVerdict, looks_for_fix: bool) -> ExitCode {
    let (status, word, tone) = match (verdict.failure, looks_for_fix) {
        (Presence::Unknown, _) => (SKIP, "skip", Tone::Caution),
        (Presence::Absent, false) => (0, "good", Tone::Good),
        (Presence::Present, false) => (1, "bad", Tone::Bad),
        (Presence::Present, true) => (0, "unfixed", Tone::Bad),
        (Presence::Absent, true) => (1, "fixed", Tone::Good),
    };

    let reason = &verdict.reason;
    app.print(
        || json!({ "commit": word, "exit": status, "reason": reason }),
        |page| {
            page.wrapped(tone, 0, format!("{word}: {reason}"));
        },
    );
    ExitCode::from(status)
}
