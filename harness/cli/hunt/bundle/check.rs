//! Runs a bundle's script as a stranger would: without this shell's variables.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use crate::base::{environment, secrets};
use crate::classify::{Rules, classify};
use crate::diagnose::bundle::script::{self, Script};
use crate::diagnose::reduce::needed;
use crate::model::{Cell, Finding, Outcome, ProcessStatus};
use crate::report::hunt::bug_report::Reproduces;
use crate::runner::{AttemptWithOutput, Runner};
use crate::worker::{End, Job};

/// What every machine has.
const EVERYWHERE: [&str; 2] = ["PATH", "HOME"];
/// Time to build the script's C program, and for a cold start.
const SPARE_TIME: Duration = Duration::from_secs(60);
const SPARE_TIME_FOR_A_HANG: Duration = Duration::from_secs(2);
/// Attempts at the script for each that the probe needed, where it needed several.
const FLAKY_FACTOR: usize = 5;

pub struct Checked {
    pub reproduces: Reproduces,
    /// The variables of this shell without which it does not.
    pub variables: Vec<(String, String)>,
}

pub async fn script(
    runner: &Runner,
    script: &Script,
    folder: &Path,
    (cell, tried): (&Cell, &AttemptWithOutput),
    attempts: usize,
) -> Result<Checked> {
    let (basic, own): (Vec<_>, Vec<_>) = environment::variables()
        .filter(|(name, value)| !secrets::is_secret(name, value) && script::is_name(name))
        .partition(|(name, _)| EVERYWHERE.contains(&name.as_str()));
    let (rules, wanted) = (Rules::with(&runner.settings.rules)?, &tried.attempt);
    let spare = if wanted.outcome == Outcome::Timeout {
        SPARE_TIME_FOR_A_HANG
    } else {
        SPARE_TIME
    };
    let run = async |kept: Vec<usize>| {
        let scratch = runner.toolchains.workers.folders.scratch()?;
        let places = script
            .places()
            .map(|(name, root)| (name.to_owned(), root.display().to_string()));
        let variables = basic
            .iter()
            .chain(kept.iter().map(|index| &own[*index]))
            .cloned()
            .chain(places);
        let variables = variables.chain([("TMPDIR".to_owned(), scratch.0.display().to_string())]);
        let job = Job {
            clean: true,
            env: variables.map(|(name, value)| (name, Some(value))).collect(),
            timeout: Duration::from_secs_f64(wanted.seconds) + spare,
            memory: cell
                .variant
                .as_ref()
                .and_then(|variant| variant.memory)
                .or(cell.probe.config.memory)
                .map(|size| size.0),
            ..Job::new("/bin/sh", [folder.join(script::NAME).display().to_string()])
        };
        let ended = runner.toolchains.workers.run(&job).await?;
        let classified = |status| {
            let found = classify(&rules, &ended.output(), status, &cell.tool);
            // To a shell, a check that fails is one more error.
            let is_check = |found: &Finding| {
                wanted.outcome == Outcome::WrongResult && wanted.summary().ends_with(&found.summary)
            };
            let found = found.as_ref().map(|found| {
                wanted
                    .finding
                    .as_deref()
                    .filter(|_| is_check(found))
                    .unwrap_or(found)
            });
            found
                .map(|found| (found.outcome, found.signature.clone()))
                .unzip()
        };
        let (outcome, signature) = match ended.end {
            End::Exit(code) => classified(ProcessStatus::Exit(code)),
            End::Signal(number) => classified(ProcessStatus::Signal(number)),
            End::Timeout { .. } if wanted.outcome == Outcome::Timeout => {
                return Ok(Reproduces::Exactly);
            }
            End::OutOfMemory => (Some(Outcome::OutOfMemory), None),
            _ => (None, None),
        };
        anyhow::Ok(if signature.as_deref() == wanted.signature() {
            Reproduces::Exactly
        } else if outcome == Some(wanted.outcome) {
            Reproduces::Outcome
        } else {
            Reproduces::No
        })
    };
    let best = async |kept: Vec<usize>| {
        let mut best = Reproduces::No;
        for _ in 0..if attempts > 1 {
            attempts * FLAKY_FACTOR
        } else {
            1
        } {
            best = best.max(run(kept.clone()).await?);
            if best == Reproduces::Exactly {
                break;
            }
        }
        anyhow::Ok(best)
    };
    let bare = best(Vec::new()).await?;
    let inherited = if bare == Reproduces::Exactly {
        bare
    } else {
        best((0..own.len()).collect()).await?
    };
    if inherited <= bare {
        return Ok(Checked {
            reproduces: bare,
            variables: Vec::new(),
        });
    }
    let kept = needed(own.len(), 1, true, async |kept| {
        Ok(best(kept).await? >= inherited)
    })
    .await?;
    Ok(Checked {
        reproduces: inherited,
        variables: kept.iter().map(|index| own[*index].clone()).collect_vec(),
    })
}
