//! Whether a candidate still shows the failure, and the smallest that has.

use std::cell::{Cell as Counter, RefCell};
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use itertools::Itertools;

use crate::base::files::write_atomic;
use crate::base::{digest, paths, pattern};
use crate::classify::{Log, Rules};
use crate::cli::App;
use crate::cli::hunt::subject::with_keys;
use crate::diagnose::bisect::Rate;
use crate::model::CellParts;
use crate::model::{Cell, Finding, Outcome, Probe, ProbeConfig, Timeout};
use crate::record::{Writer, blobs};
use crate::runner::{AttemptWithOutput, Runner};

/// Further attempts at the input, to learn whether it is flaky, and more if it is.
const TRIALS: usize = 2;
const FLAKY_TRIALS: usize = 12;
/// A flaky failure may be missed this often: that only keeps a line which could have gone.
const RISK: f64 = 0.1;
const MOST_ATTEMPTS: usize = 30;
/// A candidate may take this many times as long as the input, and at least this long.
const SLOWER: f64 = 10.0;
const LEAST_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Judge<'a> {
    app: &'a App,
    pub runner: &'a Runner,
    pub cell: Cell,
    /// The same cell where it must go on passing.
    pub passing: Vec<Cell>,
    pub finding: Finding,
    /// Attempts before a candidate is said not to fail.
    pub attempts: usize,
    /// Every failure in the input's output. A candidate may show no other, such as a syntax error before the crash.
    allowed: HashSet<String>,
    /// Where it fails. A later step would mean that a check of the failure no longer holds.
    step: Option<crate::model::FailedStep>,
    rules: Rules,
    timeout: Option<Timeout>,
    answers: RefCell<HashMap<String, bool>>,
    pub tests: Counter<usize>,
    /// The smallest content that was found to fail.
    pub best: RefCell<Vec<u8>>,
    /// The file that is kept equal to it.
    out: &'a Path,
}

impl<'a> Judge<'a> {
    /// `first` is an attempt at the cell that failed.
    pub async fn new(
        app: &'a App,
        runner: &'a Runner,
        (cell, first): (Cell, AttemptWithOutput),
        passing: Vec<Cell>,
        out: &'a Path,
    ) -> Result<Self> {
        let source = Writer::cleaned_from_disk(&cell.probe, &cell.probe.files[0])?;
        let mut all = vec![first];
        let is_steady = |all: &[AttemptWithOutput]| {
            all.iter()
                .map(|tried| tried.attempt.signature())
                .all_equal()
        };
        let is_slow = all[0].attempt.outcome == Outcome::Timeout;
        while !is_slow
            && all.len()
                <= if is_steady(&all) {
                    TRIALS
                } else {
                    FLAKY_TRIALS
                }
        {
            all.push(runner.attempt(&cell).await?);
        }
        let hits = |tried: &AttemptWithOutput| {
            all.iter()
                .filter(|other| other.attempt.signature() == tried.attempt.signature())
                .count()
        };
        let alike = all
            .iter()
            .filter(|tried| tried.attempt.outcome == all[0].attempt.outcome);
        let usual = alike.max_by_key(|tried| hits(tried)).unwrap_or(&all[0]);
        let rate = Rate {
            hits: hits(usual),
            misses: all.len() - hits(usual),
        };
        let attempts = if rate.misses == 0 {
            1
        } else {
            rate.attempts_for(RISK, MOST_ATTEMPTS)
        };
        if attempts > 1 {
            app.say(format!(
                "it fails this way in {} of {} attempts, so each candidate gets {attempts}",
                rate.hits,
                all.len()
            ));
        }
        let patience =
            Duration::from_secs_f64((usual.attempt.seconds * SLOWER).ceil()).max(LEAST_TIMEOUT);
        let own = cell.probe.config.timeout;
        let rules = Rules::with(&runner.settings.rules)?;
        Ok(Self {
            finding: *usual
                .attempt
                .finding
                .clone()
                .context("the probe does not fail")?,
            step: usual.attempt.step.clone(),
            allowed: failures(&rules, usual, &cell.tool),
            timeout: if is_slow {
                own
            } else {
                Some(Timeout(own.map_or(patience, |own| own.0.min(patience))))
            },
            answers: RefCell::default(),
            tests: Counter::new(0),
            best: RefCell::new(source),
            app,
            runner,
            cell,
            passing,
            attempts,
            rules,
            out,
        })
    }

    /// Whether the content fails as the input does. If it is the smallest so far, it is saved.
    pub async fn offer(&self, content: Vec<u8>) -> Result<bool> {
        let digest = digest(&content);
        if let Some(known) = self.answers.borrow().get(&digest) {
            return Ok(*known);
        }
        let fails = self
            .test(&content, &self.cell.probe.config, self.attempts)
            .await?;
        self.answers.borrow_mut().insert(digest, fails);
        let before = self.best.borrow().len();
        if fails && content.len() < before {
            write_atomic(self.out, &content)?;
            // One line for each halving, however many steps that takes.
            if content.len().checked_ilog2() < before.checked_ilog2() {
                self.app.say(format!(
                    "  {} bytes, after {} tests",
                    content.len(),
                    self.tests.get()
                ));
            }
            self.best.replace(content);
        }
        Ok(fails)
    }

    /// Whether the content, run with these keys, fails as the input does and passes where it must.
    pub async fn test(&self, content: &[u8], keys: &ProbeConfig, attempts: usize) -> Result<bool> {
        self.tests.set(self.tests.get() + 1);
        let folder = self.runner.toolchains.workers.folders.scratch()?;
        let cell = with_content(&with_keys(&self.cell, keys.clone()), content, &folder.0)?;
        let hasty = with_keys(
            &cell,
            ProbeConfig {
                timeout: self.timeout,
                ..keys.clone()
            },
        );
        for _ in 0..attempts {
            let tried = self.runner.attempt(&hasty).await?;
            if tried.attempt.signature() == Some(&self.finding.signature)
                && (tried.attempt.outcome != Outcome::Rejected
                    || numbered(tried.attempt.summary()) == numbered(&self.finding.summary))
                && tried.attempt.step == self.step
                && failures(&self.rules, &tried, &cell.tool).is_subset(&self.allowed)
            {
                return Ok(self.first_not_passing(&cell.probe).await?.is_none());
            }
        }
        Ok(false)
    }

    /// A toolchain on which the probe must pass and does not, and how it ends there.
    pub async fn first_not_passing(&self, probe: &Arc<Probe>) -> Result<Option<String>> {
        for cell in &self.passing {
            let cell = Cell::new(CellParts {
                probe: probe.clone(),
                ..cell.parts()
            });
            let attempt = self.runner.attempt(&cell).await?.attempt;
            if attempt.outcome != Outcome::Pass {
                return Ok(Some(format!(
                    "{}: {}: {}",
                    cell.column(),
                    attempt.outcome,
                    attempt.summary()
                )));
            }
        }
        Ok(None)
    }
}

/// A signature drops numbers, but deleting the line that defines `%6` makes an error of its own.
fn numbered(summary: &str) -> Vec<&str> {
    pattern!("'[%@!#][0-9]+'")
        .find_iter(summary)
        .map(|found| found.as_str())
        .collect()
}

fn failures(rules: &Rules, tried: &AttemptWithOutput, tool: &str) -> HashSet<String> {
    let mut log = Log::new(rules, tried.attempt.status(), tool);
    tried.output.lines().for_each(|line| log.push(line));
    log.finish()
        .groups
        .into_iter()
        .map(|group| group.finding.signature)
        .collect()
}

/// The cell with other content for its probe, which is written under `folder` with copies of its includes.
/// The root stays, so that paths in flags and commands lead where they did.
pub fn with_content(cell: &Cell, content: &[u8], folder: &Path) -> Result<Cell> {
    let probe = &cell.probe;
    let copy = blobs::lay_out(probe, folder, |index| match index {
        0 => Ok(content.to_vec()),
        _ => Writer::cleaned_from_disk(probe, &probe.files[index]),
    })?;
    let mut files = probe.files.clone();
    (files[0].path, files[0].digest) =
        (paths::relative(&copy.path(), &probe.root), digest(content));
    Ok(Cell::new(CellParts {
        probe: Arc::new(Probe {
            files,
            needs_cleaning: false,
            ..(**probe).clone()
        }),
        ..cell.parts()
    }))
}
