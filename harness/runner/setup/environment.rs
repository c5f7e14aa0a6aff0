//! Sets up the packages of the language that a probe runs in, before any probe's clock starts.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;

use super::Setup;
use crate::model::{Cell, Env, Finding, TaskProgress};
use crate::runner::attempt::Inputs;
use crate::runner::command::{self, Placeholders};
use crate::runner::{Runner, flags};
use crate::toolchain::environment::{self, Packages};
use crate::worker::Job;

/// Cells that differ only in their target or their probe share an installation, and its failure.
#[derive(PartialEq, Eq, Hash)]
pub struct PackagesKey {
    identity: Vec<String>,
    clean: bool,
    variables: BTreeMap<String, Option<String>>,
}

impl Runner {
    /// Returns the job that makes the language describe itself, if the cell has an environment.
    pub(super) async fn prepare_environment(
        &self,
        cell: &Cell,
        setup: &mut Setup,
    ) -> Result<Option<Job>> {
        let Some(environment) = environment::of(cell) else {
            return Ok(None);
        };
        let Some(program) = setup.program(environment.program(), None) else {
            return Ok(None);
        };

        let values = Placeholders {
            cell,
            setup,
            probe: &cell.probe,
            inputs: &Inputs::default(),
            scratch: &self.store().root,
            program: &self.workers().program,
        };
        let typed = environment.options(cell, &flags(cell).cloned().collect_vec());
        let options = values.fill_typed_words(&typed);
        let prepared = environment.prepare(self.store(), cell, &program, &options)?;

        setup.environment = Some(environment);
        setup.helper = prepared.helper;
        setup.env.extend(prepared.env);
        setup.facts.extend(prepared.facts);
        if let Some(packages) = prepared.packages {
            let env = command::environment::of_cell(self, cell, setup, None);
            setup.stop = self.install_packages(&*packages, &env).await;
        }
        Ok(Some(prepared.describe))
    }

    /// Returns why the packages cannot be used, if they cannot.
    async fn install_packages(&self, packages: &dyn Packages, env: &Env) -> Option<Finding> {
        let key = PackagesKey {
            identity: packages.identity(),
            clean: env.clean,
            variables: env.set.clone(),
        };
        let install = || async {
            let title = packages.title();
            let task = format!("setting up {title}");
            let events = &self.toolchains.events;

            events.task(&task, TaskProgress::Started);
            let failure = packages.install(&self.toolchains, env).await.err();
            let ok = failure.is_none();
            events.task(&task, TaskProgress::Finished { ok });

            failure.map(|failure| Finding {
                details: failure.details,
                ..self.broken(&format!("cannot set up {title}: {}", failure.reason))
            })
        };
        self.packages.get(key, install).await
    }
}
