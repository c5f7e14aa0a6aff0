//! Makes a cell `unsupported` if it lacks what its `assertions` and `features` keys ask for.

use anyhow::{Result, bail};

use super::Setup;
use crate::model::{Cell, Origin};
use crate::plan::lit::condition;
use crate::plan::lit::features::{self, Features};
use crate::runner::Runner;
use crate::runner::command::environment;
use crate::worker::Job;

/// The program whose `--version` lists the back ends, and says whether assertions are on.
const DESCRIBER: &str = "llc";

impl Runner {
    pub(super) async fn check_features(&self, cell: &Cell, setup: &mut Setup) -> Result<()> {
        let config = &cell.probe.config;
        if !config.assertions && config.features.is_empty() {
            return Ok(());
        }
        let label = &cell.toolchain.label;
        let build = self.features_of_build(cell, setup).await?;

        if config.assertions && lacks_assertions(cell, setup, build.as_ref()) {
            setup.unsupported(format!("{label} was built without assertions"));
        }

        // With no llc to ask, the test is tried. A compiler that lacks the back end says so itself.
        let machine = Features::of_machine();
        let mut has = |name: &str| match &build {
            Some(build) => build.has(name),
            None => features::is_back_end(name) || machine.has(name),
        };
        for required in &config.features {
            if !condition::holds(required, &mut has)? {
                setup.unsupported(format!(
                    "it requires `{required}`, which {label} is not known to meet"
                ));
            }
        }
        Ok(())
    }

    /// None if the cell has no llc.
    async fn features_of_build(&self, cell: &Cell, setup: &Setup) -> Result<Option<Features>> {
        let llc = if cell.toolchain.origin == Origin::Host {
            which::which(DESCRIBER).ok()
        } else {
            setup.program(DESCRIBER, None)
        };
        let Some(llc) = llc else {
            return Ok(None);
        };

        let mut job = Job::new(llc, ["--version"]);
        job.env = environment::of_toolchains(setup);
        let ended = self.workers().run(&job).await?;
        if !ended.succeeded() {
            bail!("`llc --version` failed: {}", ended.error_message());
        }
        Ok(Some(Features::of_build(&ended.stdout)))
    }
}

/// What the cell's own tools say counts first. Some, such as llvm-as, are never asked.
fn lacks_assertions(cell: &Cell, setup: &Setup, build: Option<&Features>) -> bool {
    let family = &cell.toolchain.family;
    let lines = setup.facts.iter();
    let answers: Vec<bool> = lines
        .filter_map(|line| line.facts.has_assertions(family))
        .collect();
    if !answers.is_empty() {
        return answers.contains(&false);
    }
    build.is_some_and(|build| !build.has(features::ASSERTS))
}
