//! Whether a candidate still shows the failure, and the smallest one that has.

use std::cell::{Cell as Counter, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::ReduceOptions;
use crate::base::digest;
use crate::base::files::write_atomic;
use crate::diagnose::{Answer, Oracle, oracle, source};
use crate::model::{Attempt, Cell, Change, Finding, Outcome, ProbeConfig, Timeout};
use crate::runner::{AttemptWithOutput, Runner};

/// How often a flaky failure may be missed. Missing it only keeps a line that could have gone.
const RISK: f64 = 0.1;
const MAX_ATTEMPTS: usize = 30;
/// The input and the result get this many times the attempts of a candidate.
const FINAL_CHECK_FACTOR: usize = 3;

/// A candidate may take this many times as long as the input, and always at least the minimum.
const SLOWDOWN: f64 = 10.0;
const MIN_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Judge<'a> {
    pub runner: &'a Runner,
    pub cell: Cell,
    /// The same cell on the toolchains where it must go on passing.
    pub passing: Vec<Cell>,
    /// How the input usually fails.
    pub failure: AttemptWithOutput,
    pub finding: Finding,
    oracle: Oracle<'a>,
    timeout: Option<Timeout>,
    /// By the candidate's digest.
    answers: RefCell<HashMap<String, bool>>,
    tests: Counter<usize>,
    /// The smallest source that was found to fail.
    best: RefCell<Vec<u8>>,
    /// The file that is kept equal to it.
    out: &'a Path,
    /// Where candidates may write, besides their scratch folders.
    writable: &'a [PathBuf],
}

impl<'a> Judge<'a> {
    /// `first` is an attempt at the cell that failed.
    pub async fn new(
        runner: &'a Runner,
        cell: Cell,
        first: AttemptWithOutput,
        passing: Vec<Cell>,
        options: &'a ReduceOptions<'_>,
    ) -> Result<Self> {
        let source = source::read(&cell.probe)?;
        let (failure, rate) = oracle::measure(runner, &cell, first).await?;

        let mut attempts = 1;
        if rate.misses > 0 {
            attempts = rate.attempts_for(RISK, MAX_ATTEMPTS);
            runner.say(format!(
                "it fails this way in {} of {} attempts, so each candidate gets {attempts}",
                rate.hits,
                rate.hits + rate.misses
            ));
        }

        Ok(Self {
            oracle: Oracle::strictly_like(&failure, &cell.tool, runner.rules()).trying(attempts),
            finding: *failure
                .attempt
                .finding
                .clone()
                .context("the probe does not fail")?,
            timeout: candidate_timeout(&cell, &failure.attempt),
            answers: RefCell::default(),
            tests: Counter::new(0),
            best: RefCell::new(source),
            runner,
            cell,
            passing,
            failure,
            out: &options.out,
            writable: &options.writable,
        })
    }

    /// The cell as a candidate runs: unable to change the user's files.
    pub fn confined(&self, cell: &Cell) -> Cell {
        let mut parts = cell.parts();
        parts.inherited.writable = Some(self.writable.to_vec());
        Cell::new(parts)
    }

    pub fn best(&self) -> Vec<u8> {
        self.best.borrow().clone()
    }

    pub fn save_best(&self) -> Result<()> {
        write_atomic(self.out, &self.best.borrow())
    }

    /// How many candidates have been run.
    pub fn tests(&self) -> usize {
        self.tests.get()
    }

    pub fn is_flaky(&self) -> bool {
        self.oracle.attempts() > 1
    }

    /// Why a reduction would mean nothing, if it would.
    pub async fn obstacle(&self) -> Result<Option<String>> {
        let config = &self.cell.probe.config;
        if let Some(other) = self.first_not_passing(&self.cell).await? {
            return Ok(Some(format!("the probe does not pass on {other}")));
        }

        let patient = self
            .oracle
            .trying(self.oracle.attempts() * FINAL_CHECK_FACTOR);
        if !self.test_with(&patient, &self.best(), config).await? {
            let reason = "a copy of the probe in another folder does not fail alike; list what it \
                          reads under `files:`, and name any folder that it must write with \
                          --allow-write";
            return Ok(Some(reason.to_owned()));
        }

        if self.test_with(&self.oracle.trying(1), &[], config).await? {
            let help = if config.run.is_empty() {
                "--passes-on keeps what makes the difference"
            } else {
                "does the command use {file}?"
            };
            return Ok(Some(format!("an empty file fails in the same way; {help}")));
        }
        Ok(None)
    }

    /// Whether the source fails as the input does. If it is the smallest so far, it is saved.
    pub async fn offer(&self, source: Vec<u8>) -> Result<bool> {
        let key = digest(&source);
        if let Some(&known) = self.answers.borrow().get(&key) {
            return Ok(known);
        }
        let fails = self.test(&source, &self.cell.probe.config).await?;
        self.answers.borrow_mut().insert(key, fails);

        let size = source.len();
        let best_size = self.best.borrow().len();
        if fails && size < best_size {
            self.best.replace(source);
            self.save_best()?;
            // One line for each halving, however many steps that takes.
            if size.checked_ilog2() < best_size.checked_ilog2() {
                self.runner
                    .say(format!("  {size} bytes, after {} tests", self.tests()));
            }
        }
        Ok(fails)
    }

    /// Whether the source, run with these keys, fails as the input does and passes where it must.
    pub async fn test(&self, source: &[u8], config: &ProbeConfig) -> Result<bool> {
        self.test_with(&self.oracle, source, config).await
    }

    /// The last check of a result. A flaky failure gets more attempts than it did as a candidate.
    pub async fn verify(&self, source: &[u8], config: &ProbeConfig) -> Result<bool> {
        let mut attempts = self.oracle.attempts();
        if self.is_flaky() {
            attempts *= FINAL_CHECK_FACTOR;
        }
        self.test_with(&self.oracle.trying(attempts), source, config)
            .await
    }

    async fn test_with(
        &self,
        oracle: &Oracle<'_>,
        source: &[u8],
        config: &ProbeConfig,
    ) -> Result<bool> {
        self.tests.set(self.tests() + 1);
        let folder = self.runner.scratch()?;
        let probe = self.cell.probe.with_config(config.clone());
        let candidate = self
            .confined(&self.cell)
            .with(&[source::replace(&probe, source, &folder.0)?]);

        let timeout = ProbeConfig {
            timeout: self.timeout,
            ..ProbeConfig::default()
        };
        let hurried = candidate.with(&[Change::config(timeout)]);
        if oracle.ask(self.runner, &hurried).await?.answer != Answer::Reproduces {
            return Ok(false);
        }
        Ok(self.first_not_passing(&candidate).await?.is_none())
    }

    /// A toolchain on which the candidate's probe must pass and does not, and how it ends there.
    async fn first_not_passing(&self, candidate: &Cell) -> Result<Option<String>> {
        for cell in &self.passing {
            let probe = Change::Probe(candidate.probe.clone());
            let cell = self.confined(cell).with(&[probe]);
            let reply = Oracle::any_failure().ask(self.runner, &cell).await?;
            if reply.answer != Answer::Absent {
                let attempt = &reply.attempt.attempt;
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

/// A candidate that hangs is given up early, unless a hang is the very failure that is reduced.
fn candidate_timeout(cell: &Cell, failure: &Attempt) -> Option<Timeout> {
    let own = cell.effective_config().timeout;
    if failure.outcome == Outcome::Timeout {
        return own;
    }

    let slowest = Duration::from_secs_f64((failure.seconds * SLOWDOWN).ceil());
    let mut timeout = slowest.max(MIN_TIMEOUT);
    if let Some(own) = own {
        timeout = timeout.min(own.0);
    }
    Some(Timeout(timeout))
}
