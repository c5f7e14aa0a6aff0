//! What a compiler needs around it: the packages of its language, or a host compiler.

pub mod host_compiler;
mod julia;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use futures::future::LocalBoxFuture;

use super::{Store, Toolchains};
use crate::model::{Cell, Env, FactsLine, Probe};
use crate::worker::Job;

const ALL: [&dyn Environment; 1] = [&julia::Julia];

/// The environment that the cell's probe runs in, if it needs one.
pub fn of(cell: &Cell) -> Option<&'static dyn Environment> {
    ALL.into_iter().find(|candidate| candidate.applies_to(cell))
}

/// A language whose probes load packages.
pub trait Environment {
    /// The name of its interpreter among a toolchain's programs.
    fn program(&self) -> &'static str;

    fn applies_to(&self, cell: &Cell) -> bool;

    /// The options that the cell gives to the interpreter, and that its set-up must use too.
    /// Their placeholders are not filled in. `flags` are the cell's.
    fn options(&self, cell: &Cell, flags: &[String]) -> Vec<String>;

    /// Works out what the cell needs. It runs nothing.
    fn prepare(
        &self,
        store: &Store,
        cell: &Cell,
        interpreter: &Path,
        options: &[String],
    ) -> Result<Prepared>;

    /// What `{helper}` stands for: the arguments that load the helper, if the probe uses it.
    fn helper_arguments(&self, helper: &Path, probe: &Probe) -> Vec<String>;
}

/// What an environment adds to a cell's set-up.
pub struct Prepared {
    /// Makes the interpreter print its facts.
    pub describe: Job,
    /// A module that compiles kernels for a probe.
    pub helper: Option<PathBuf>,
    pub env: BTreeMap<String, Option<String>>,
    pub facts: Vec<FactsLine>,
    pub packages: Option<Box<dyn Packages>>,
}

/// Packages to install before a probe runs.
pub trait Packages {
    /// What messages call them.
    fn title(&self) -> String;

    /// With the same variables, packages of equal identity are installed only once in a run.
    fn identity(&self) -> Vec<String>;

    /// `env` is the environment that the probe will have.
    fn install<'a>(
        &'a self,
        toolchains: &'a Toolchains,
        env: &'a Env,
    ) -> LocalBoxFuture<'a, Result<(), InstallFailure>>;
}

pub struct InstallFailure {
    pub reason: String,
    /// Further lines of explanation, with secrets masked.
    pub details: Vec<String>,
}
