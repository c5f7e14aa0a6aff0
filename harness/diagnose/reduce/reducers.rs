//! The order in which the reducers work on a probe.

use std::cell::RefCell;

use anyhow::Result;

use super::external::ExternalReducer;
use super::judge::Judge;
use super::{flags, shrink};
use crate::model::ProbeConfig;

const IR_KINDS: [&str; 3] = ["ll", "bc", "mir"];
const CPP_KINDS: [&str; 7] = ["cu", "hip", "cl", "c", "cc", "cpp", "cxx"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum ReducerChoice {
    /// llvm-reduce for IR, C-Vise for C++ if it is on PATH, and the built-in one for all text
    Auto,
    /// Only the built-in one, over blocks, lines and brackets
    Text,
    LlvmReduce,
    Cvise,
}

/// What the reducers have done. The best source so far is the judge's.
pub struct Done {
    pub reducers: Vec<String>,
    pub warnings: Vec<String>,
    /// The probe's keys, without the flags that do not matter.
    pub config: ProbeConfig,
    pub dropped_flags: Vec<String>,
}

pub struct Reducers<'a> {
    judge: &'a Judge<'a>,
    /// Kept outside the futures, since a timeout or a signal may drop those at any moment.
    done: RefCell<Done>,
}

impl<'a> Reducers<'a> {
    pub fn new(judge: &'a Judge<'a>) -> Self {
        let done = Done {
            reducers: Vec::new(),
            warnings: Vec::new(),
            config: (*judge.cell.probe.config).clone(),
            dropped_flags: Vec::new(),
        };
        Self {
            judge,
            done: RefCell::new(done),
        }
    }

    pub fn finish(self) -> Done {
        self.done.into_inner()
    }

    pub async fn shrink_source(&self, choice: ReducerChoice) -> Result<()> {
        let kind = self.judge.cell.probe.kind();
        let suits =
            |kinds: &[&str]| choice == ReducerChoice::Auto && kinds.contains(&kind.as_str());

        if choice == ReducerChoice::LlvmReduce || suits(&IR_KINDS) {
            match ExternalReducer::llvm_reduce(self.judge).await {
                Ok(reducer) => self.run_external(&reducer).await?,
                Err(error) if choice == ReducerChoice::LlvmReduce => return Err(error),
                Err(error) => self.warn(format!("llvm-reduce was not used: {error:#}")),
            }
        }

        let cvise = if choice == ReducerChoice::Cvise {
            Some(ExternalReducer::cvise(self.judge)?)
        } else if suits(&CPP_KINDS) {
            ExternalReducer::cvise(self.judge).ok()
        } else {
            None
        };

        // C-Vise is thorough and slow, so it gets what the quick one has left.
        self.run_built_in().await?;
        if let Some(cvise) = cvise {
            self.run_external(&cvise).await?;
        }
        Ok(())
    }

    /// This comes last, so that the result fails both with the flags that were given and with those
    /// that are left.
    pub async fn drop_flags(&self) -> Result<()> {
        let config = &self.judge.cell.probe.config;
        let droppable = flags::droppable(config);
        let source = self.judge.best();

        let test = async |kept: Vec<usize>| {
            let fewer = flags::keeping(config, &droppable, &kept);
            self.judge.test(&source, &fewer).await
        };
        let kept = shrink::needed(droppable.len(), self.judge.runner.jobs, true, test).await?;

        let mut done = self.done.borrow_mut();
        done.config = flags::keeping(config, &droppable, &kept);
        for (index, flag) in droppable.iter().enumerate() {
            if !kept.contains(&index) {
                done.dropped_flags.push(flag.text.clone());
            }
        }
        Ok(())
    }

    async fn run_built_in(&self) -> Result<()> {
        let judge = self.judge;
        let Ok(source) = String::from_utf8(judge.best()) else {
            if judge.cell.probe.kind() != "bc" {
                self.warn("the built-in reducer was not used: the probe is not UTF-8".to_owned());
            }
            return Ok(());
        };

        self.announce("the built-in reducer");
        let (header, body) = shrink::split_header(&source);
        let test = async |body: String| judge.offer(format!("{header}{body}").into_bytes()).await;
        shrink::shrink(body, judge.runner.jobs, test).await?;
        Ok(())
    }

    async fn run_external(&self, reducer: &ExternalReducer) -> Result<()> {
        self.announce(&reducer.name);
        if let Some(reason) = reducer.run(self.judge).await? {
            self.warn(format!("{} gave up: {reason}", reducer.name));
        }
        Ok(())
    }

    fn announce(&self, name: &str) {
        let size = self.judge.best().len();
        self.judge
            .runner
            .say(format!("reducing {size} bytes with {name}"));
        self.done.borrow_mut().reducers.push(name.to_owned());
    }

    fn warn(&self, warning: String) {
        self.done.borrow_mut().warnings.push(warning);
    }
}
