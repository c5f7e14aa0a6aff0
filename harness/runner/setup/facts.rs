//! The facts of the programs and libraries that a set-up's cells will use.

use anyhow::Result;
use itertools::Itertools;

use super::Setup;
use crate::base::digest;
use crate::model::Cell;
use crate::runner::facts::tool::{self, ToolInUse};
use crate::runner::{Runner, command};
use crate::worker::Job;

impl Runner {
    /// `describe` makes the cell's own tool describe itself.
    pub(super) async fn gather_facts(
        &self,
        cell: &Cell,
        setup: &mut Setup,
        mut describe: Option<Job>,
    ) -> Result<()> {
        let env = command::toolchain_environment(setup, &Default::default(), None);
        let families = &self.toolchains.families;
        let on_path = match cell.probe.config.run.first().map(|step| step.program()) {
            Some(path) if path.contains('/') => {
                Some(cell.probe.root.join(path.trim_start_matches("{root}/")))
            }
            _ => which::which(if &*cell.tool == "python" {
                "python3"
            } else {
                &cell.tool
            })
            .ok(),
        };
        let own = setup
            .installs
            .first()
            .filter(|(toolchain, _)| *toolchain == cell.toolchain)
            .map(|(_, install)| &**install);
        let is_library = families[&cell.toolchain.family]
            .tools
            .get(&*cell.tool)
            .and_then(|uses| uses.first())
            .is_some_and(|used| !used.library.is_empty());
        let mut subjects = vec![(
            &cell.toolchain,
            own,
            cell.tool.to_string(),
            setup.tool_file.clone().or(on_path),
            is_library,
        )];
        for (toolchain, install) in &setup.installs {
            // A script may start any of its toolchain's programs, so the main ones stand for those that it does not name.
            let family = &families[&toolchain.family];
            let stepped = cell
                .probe
                .config
                .run
                .iter()
                .map(|step| step.program().to_owned());
            let named = cell
                .probe
                .programs
                .iter()
                .cloned()
                .chain(stepped)
                .filter(|name| family.knows(name))
                .collect_vec();
            let names = if named.is_empty() && setup.tool_file.is_none() {
                family.local.program.iter().cloned().collect()
            } else {
                named
            };
            let programs = names
                .into_iter()
                .unique()
                .filter(|name| **name != *cell.tool)
                .filter_map(|name| Some((install.program(&name)?, name)));
            subjects.extend(
                programs.map(|(file, name)| (toolchain, Some(&**install), name, Some(file), false)),
            );
            subjects.push((toolchain, Some(install), String::new(), None, false));
        }
        let mut lines = Vec::new();
        for (toolchain, install, tool, file, is_library) in subjects {
            let own = families[&toolchain.family]
                .tools
                .get(&tool)
                .and_then(|uses| uses.first()?.describe.0.split_first());
            let describe = describe
                .take()
                .or_else(|| Some(Job::new(file.as_ref()?, own?.1)));
            let subject = ToolInUse {
                toolchain,
                install,
                tool: &tool,
                file: file.as_deref(),
                is_library,
                describe,
                env: &env,
            };
            lines.push(tool::describe(&self.toolchains, subject).await?);
        }
        setup.facts.extend(lines);
        let all = setup
            .facts
            .iter()
            .map(|line| line.facts.fingerprint())
            .join(" ");
        setup.fingerprint = digest(all.as_bytes());
        Ok(())
    }
}
