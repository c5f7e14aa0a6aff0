//! Runs a plan's cells, each as soon as its toolchain is ready, and writes the journal.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::rc::Rc;

use anyhow::{Context, Result};
use futures::stream::{FuturesUnordered, StreamExt};
use indexmap::IndexMap;

use super::reuse::{PreviousRun, ReuseKeys};
use super::{AttemptWithOutput, Runner, Setup};
use crate::model::verdict::BaselineResult;
use crate::model::{Attempt, Cell, Facts, FactsLine, Outcome, Verdict};
use crate::plan::bless::Blessed;
use crate::record::{Run, RunOptions, Writer, baseline};

/// Set-ups that are in progress at once; most of them only wait for an install.
const PARALLEL_SET_UPS: usize = 64;

/// All that decides how cells are run and judged, beyond the cells themselves.
pub struct Schedule<'a> {
    pub runner: &'a Runner,
    pub cells: &'a [Cell],
    pub options: &'a RunOptions,
    pub blessed: &'a Blessed,
    pub baseline: Option<&'a Run>,
    pub reuse: Option<PreviousRun>,
    /// Seconds that cells took before, by id. The longest start first.
    pub times: &'a HashMap<String, f64>,
    /// The attempts that a resumed run already has, by id.
    pub done: HashMap<String, Vec<Attempt>>,
    /// This machine's number in the run, and its facts.
    pub machine: (usize, &'a Facts),
    /// Hears of each finished cell: its deciding attempt, and its verdict.
    pub finished: &'a dyn Fn(&Attempt, Verdict),
}

struct State<'a> {
    writer: RefCell<&'a mut Writer>,
    reuse_keys: ReuseKeys,
    before: Vec<Option<BaselineResult<'a>>>,
}

impl<'a> Schedule<'a> {
    pub async fn run(&self, writer: &'a mut Writer) -> Result<()> {
        let state = State {
            writer: RefCell::new(writer),
            reuse_keys: ReuseKeys::new(self.runner, self.machine.1),
            before: self
                .baseline
                .map(|run| baseline::before(self.cells, run))
                .unwrap_or_default(),
        };
        let mut groups: IndexMap<String, Vec<usize>> = IndexMap::new();
        for (index, cell) in self.cells.iter().enumerate() {
            if self
                .done
                .get(&cell.id)
                .and_then(|attempts| attempts.last()?.last)
                .is_none()
            {
                groups.entry(Setup::key(cell)).or_default().push(index);
            }
        }
        let prepare = |group: Vec<usize>| async move {
            (self.runner.setup(&self.cells[group[0]]).await, group)
        };
        let mut preparing = futures::stream::iter(groups.into_values().map(prepare))
            .buffer_unordered(PARALLEL_SET_UPS)
            .fuse();
        let (mut setups, mut recorded) = (Vec::<Rc<Setup>>::new(), HashSet::new());
        // Cells that wait for a GPU have their own queue, so that compile cells go on meanwhile.
        let mut ready = [BinaryHeap::new(), BinaryHeap::new()];
        let [mut compiling, mut launching] = [FuturesUnordered::new(), FuturesUnordered::new()];
        loop {
            // One cell more than there are slots has its folder made while the others run.
            for (queue, running) in ready.iter_mut().zip([&mut compiling, &mut launching]) {
                while let Some((_, Reverse(index), setup)) = (running.len() <= self.runner.jobs)
                    .then(|| queue.pop())
                    .flatten()
                {
                    running.push(self.cell(index, Rc::clone(&setups[setup]), &state));
                }
            }
            tokio::select! {
                biased;
                Some((setup, group)) = preparing.next() => {
                    for line in setup.facts.iter().filter(|line| recorded.insert(format!("{line:?}"))) {
                        state.writer.borrow_mut().facts(&FactsLine { machine: self.machine.0, ..line.clone() })?;
                    }
                    for index in group {
                        let cell = &self.cells[index];
                        let longest = self.times.get(&cell.id).map_or(0, |seconds| (seconds * 10.0) as u64);
                        ready[usize::from(cell.needs_device())].push((longest, Reverse(index), setups.len()));
                    }
                    setups.push(setup);
                }
                Some(result) = compiling.next() => result?,
                Some(result) = launching.next() => result?,
                else => return Ok(()),
            }
        }
    }

    /// Attempts one cell until its verdict stands.
    async fn cell(&self, index: usize, setup: Rc<Setup>, state: &State<'a>) -> Result<()> {
        let cell = &self.cells[index];
        let earlier = self
            .done
            .get(&cell.id)
            .into_iter()
            .flatten()
            .filter(|attempt| !attempt.discarded);
        let mut history: Vec<_> = earlier
            .map(|attempt| (attempt.outcome, attempt.verdict))
            .collect();
        let repeat = self.options.repeat.max(1) as usize;
        let key = state.reuse_keys.key(cell, &setup);
        let mut reused = self
            .reuse
            .as_ref()
            .zip(key.as_ref())
            .filter(|_| repeat == 1 && history.is_empty())
            .and_then(|(earlier, key)| earlier.result(cell, key));
        let mut worst: Option<Attempt> = None;
        loop {
            let AttemptWithOutput {
                mut attempt,
                output,
                discarded,
                ..
            } = match reused.take() {
                Some(tried) => tried,
                None => self.runner.attempt_with(cell, &setup).await?,
            };
            let mut standard = cell.expectations(self.blessed.of(cell), attempt.no_device);
            standard.baseline = state.before.get(index).copied().flatten();
            let judgement = standard.judge(&attempt.observation(&output));
            history.push((attempt.outcome, judgement.verdict));
            let stays_wrong = history.iter().all(|(_, verdict)| verdict.is_red());
            let may_retry = stays_wrong && history.len() < repeat + self.options.retries as usize;
            let is_last = setup.stop.is_some()
                || attempt.outcome == Outcome::Unsupported && history.len() == 1
                || history.len() >= repeat && !may_retry;
            attempt = Attempt {
                verdict: judgement.verdict,
                by_baseline: judgement.by_baseline,
                last: is_last.then(|| standard.overall(&history)),
                machine: self.machine.0,
                key: key.clone(),
                ..attempt
            };
            let mut writer = state.writer.borrow_mut();
            let cannot = "cannot write the run; the cells finished so far are kept, and --resume does the rest";
            if let Some(mut starved) = discarded {
                starved.attempt.machine = self.machine.0;
                writer
                    .attempt(&mut starved.attempt, &starved.output)
                    .context(cannot)?;
            }
            writer.attempt(&mut attempt, &output).context(cannot)?;
            let last = attempt.last;
            let kept = worst
                .take()
                .filter(|worst| worst.verdict <= attempt.verdict);
            let worst = worst.insert(kept.unwrap_or(attempt));
            if let Some(verdict) = last {
                (self.finished)(worst, verdict);
                return Ok(());
            }
        }
    }
}
