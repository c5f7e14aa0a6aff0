//! What every command has at hand: the shared resources, and the ways to talk to the user.

use std::collections::HashSet;
use std::io::IsTerminal;

use anyhow::{Result, bail};
use serde::Serialize;

use super::Global;
use crate::base::UserError;
use crate::ci;
use crate::record::Run;
use crate::report::json;
use crate::report::page::Page;
use crate::report::progress::Progress;
use crate::runner::Resources;
use crate::toolchain::Store;

pub struct App {
    pub json: bool,
    pub resources: Resources,
}

impl App {
    pub fn new(global: &Global, progress: &Progress) -> Result<Self> {
        let store = Store::at(global.store.as_deref())?;
        Ok(Self {
            json: global.json,
            resources: Resources::new(store, global.offline, progress.events())?,
        })
    }

    /// Prints a message on the standard error.
    pub fn say(&self, message: impl AsRef<str>) {
        self.resources.events.say(message);
    }

    /// Prints the document under `--json`, and otherwise the page that `draw` fills.
    pub fn print<D: Serialize>(&self, document: impl FnOnce() -> D, draw: impl FnOnce(&mut Page)) {
        if self.json {
            json::print(&document());
        } else {
            let mut page = Page::default();
            draw(&mut page);
            page.print();
        }
    }

    /// Shows what would be run and asks, unless `--yes` has answered already.
    pub fn confirm(&self, yes: bool, description: &str) -> Result<()> {
        if yes {
            return Ok(());
        }
        self.say(description);
        if !std::io::stdin().is_terminal() {
            let error = UserError::new("nothing was run: there is no terminal to ask on");
            return Err(error.help("add --yes to run it").into());
        }

        self.say("Go on? [y/N]");
        let mut reply = String::new();
        std::io::stdin().read_line(&mut reply)?;
        if !["y", "yes"].contains(&reply.trim().to_lowercase().as_str()) {
            bail!("nothing was run");
        }
        Ok(())
    }

    pub async fn open_run(&self, name: &str) -> Result<Run> {
        ci::open::open_run(&self.resources, name).await
    }

    /// Opens several runs. One that is named twice, as by a glob and by `last`, counts once.
    pub async fn open_distinct_runs(&self, names: &[String]) -> Result<Vec<Run>> {
        let mut runs = Vec::new();
        let mut folders = HashSet::new();
        for name in names {
            let run = self.open_run(name).await?;
            if folders.insert(run.folder.canonicalize()?) {
                runs.push(run);
            }
        }
        Ok(runs)
    }
}
