//! The order in which the reducers work on a probe.

use std::cell::RefCell;

use anyhow::{Result, bail};

use super::external::Reducer;
use super::judge::Judge;
use crate::cli::App;
use crate::diagnose::reduce::{self, flags};
use crate::model::ProbeConfig;

const IR: [&str; 3] = ["ll", "bc", "mir"];
const CPP: [&str; 7] = ["cu", "hip", "cl", "c", "cc", "cpp", "cxx"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Choice {
    /// llvm-reduce for IR, C-Vise for C++ if it is on PATH, and the built-in one for all text
    Auto,
    /// Only the built-in one, over blocks, lines and brackets
    Text,
    LlvmReduce,
    Cvise,
}

/// What has been done so far. It is shared, since the work may be dropped at any moment.
#[derive(Default)]
pub struct Done {
    pub reducers: Vec<String>,
    pub warnings: Vec<String>,
    /// The keys without the flags that do not matter, and those flags.
    pub flags: Option<(ProbeConfig, Vec<String>)>,
}

pub struct Stages<'a> {
    pub app: &'a App,
    pub judge: &'a Judge<'a>,
    pub done: RefCell<Done>,
}

impl Stages<'_> {
    pub async fn shrink(&self, choice: Choice) -> Result<()> {
        let kind = self.judge.cell.probe.kind();
        let is_wanted = |own, kinds: &[&str]| {
            choice == own || choice == Choice::Auto && kinds.contains(&&*kind)
        };
        if is_wanted(Choice::LlvmReduce, &IR) {
            match Reducer::for_ir(self.judge).await {
                Ok(reducer) => self.external(&reducer).await?,
                Err(error) if choice == Choice::LlvmReduce => return Err(error),
                Err(error) => self.warn(format!("llvm-reduce was not used: {error:#}")),
            }
        }
        // C-Vise is thorough and slow, so it gets what the quick one has left.
        let cvise = match is_wanted(Choice::Cvise, &CPP).then(|| Reducer::for_cpp(self.judge)) {
            Some(Err(error)) if choice == Choice::Cvise => bail!(error),
            found => found.and_then(Result::ok),
        };
        self.text().await?;
        match cvise {
            Some(reducer) => self.external(&reducer).await,
            None => Ok(()),
        }
    }

    /// Last of all, so that the result fails both with the flags that were given and with those that are left.
    pub async fn drop_flags(&self) -> Result<()> {
        let (judge, keys) = (self.judge, &self.judge.cell.probe.config);
        let (all, best) = (flags::droppable(keys), judge.best.borrow().clone());
        let test = async |kept: Vec<usize>| {
            judge
                .test(&best, &flags::keeping(keys, &all, &kept), judge.attempts)
                .await
        };
        let kept = reduce::needed(all.len(), judge.runner.jobs, true, test).await?;
        let dropped = (0..all.len())
            .filter(|index| !kept.contains(index))
            .map(|index| all[index].text.clone());
        self.done.borrow_mut().flags = Some((flags::keeping(keys, &all, &kept), dropped.collect()));
        Ok(())
    }

    async fn text(&self) -> Result<()> {
        let judge = self.judge;
        let Ok(source) = String::from_utf8(judge.best.borrow().clone()) else {
            if judge.cell.probe.kind() != "bc" {
                self.warn("the built-in reducer was not used: the probe is not UTF-8".to_owned());
            }
            return Ok(());
        };
        self.start("the built-in reducer");
        let (header, body) = reduce::split_header(&source);
        let test = async |body: String| judge.offer(format!("{header}{body}").into_bytes()).await;
        reduce::shrink(body, judge.runner.jobs, test)
            .await
            .map(drop)
    }

    async fn external(&self, reducer: &Reducer) -> Result<()> {
        self.start(&reducer.name);
        if let Some(complaint) = reducer.run(self.judge).await? {
            self.warn(format!(
                "{} gave up: {}",
                reducer.name,
                self.judge.runner.mask.text(&complaint)
            ));
        }
        Ok(())
    }

    fn start(&self, name: &str) {
        self.app.say(format!(
            "reducing {} bytes with {name}",
            self.judge.best.borrow().len()
        ));
        self.done.borrow_mut().reducers.push(name.to_owned());
    }

    pub fn warn(&self, warning: String) {
        self.done.borrow_mut().warnings.push(warning);
    }
}
