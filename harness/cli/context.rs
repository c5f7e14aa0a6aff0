//! What every command has at hand.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context as _, Result};
use indexmap::IndexMap;
use serde::Serialize;

use super::Global;
use crate::base::UserError;
use crate::ci::fetch::{self, Request};
use crate::plan::{MatrixFile, builtin};
use crate::record::Run;
use crate::report::json;
use crate::report::page::Page;
use crate::report::progress::Progress;
use crate::toolchain::{Families, Family, Lock, Store, Toolchains};
use crate::worker::Workers;
use crate::worker::cancel::Cancel;

/// The name of the latest run on this machine, and the note in the store that says where it is.
pub const LAST: &str = "last";

pub struct Context {
    pub json: bool,
    pub offline: bool,
    pub store: Store,
    pub progress: Progress,
    pub cancel: Cancel,
    workers: OnceCell<Rc<Workers>>,
}

impl Context {
    pub fn new(global: &Global, progress: Progress) -> Result<Self> {
        let store = Store::at(global.store.as_deref())?;
        Ok(Self {
            json: global.json,
            offline: global.offline,
            store,
            progress,
            cancel: Cancel::install()?,
            workers: OnceCell::new(),
        })
    }

    /// Commands that only read never call this, and so can start no process.
    pub fn workers(&self) -> Result<Rc<Workers>> {
        if let Some(workers) = self.workers.get() {
            return Ok(workers.clone());
        }
        let workers = Rc::new(Workers::new()?);
        Ok(self.workers.get_or_init(|| workers).clone())
    }

    pub fn shut_down(&self) {
        self.workers
            .get()
            .into_iter()
            .for_each(|workers| workers.shut_down());
    }

    /// The built-in families and these, pinned by the lock file if there is one.
    pub fn toolchains(
        &self,
        own: &IndexMap<String, Family>,
        lock: Option<&Path>,
    ) -> Result<Toolchains> {
        let families = Families::with(own).map_err(|(error, _)| error)?;
        let mut toolchains = Toolchains::new(
            families,
            self.store.clone(),
            self.workers()?,
            self.progress.notify(),
            self.offline,
        );
        toolchains.lock = lock.map(Lock::read).transpose()?;
        Ok(toolchains)
    }

    /// A matrix file, or a built-in matrix by its name.
    pub fn matrix(&self, name: &Path) -> Result<MatrixFile> {
        if name.exists() && !name.is_dir() {
            return MatrixFile::read(name);
        }
        if let Some(path) = builtin::matrix(&name.to_string_lossy(), &self.store)? {
            return MatrixFile::read(&path);
        }
        let other = ["yaml", "yml"]
            .iter()
            .map(|ending| name.with_extension(ending))
            .find(|path| path.is_file());
        let help = other.map_or_else(
            || {
                format!(
                    "name a YAML file, or a built-in matrix: {}",
                    builtin::names().collect::<Vec<_>>().join(", ")
                )
            },
            |other| format!("did you mean `{}`?", other.display()),
        );
        Err(
            UserError::new(format!("there is no matrix {}", name.display()))
                .help(help)
                .into(),
        )
    }

    /// A run: its folder, its zip, its address in CI, or `last`.
    pub async fn open_run(&self, name: &str) -> Result<Run> {
        if fetch::is_address(name) {
            return self.fetch(&name.parse()?).await;
        }
        if name == LAST && !Path::new(LAST).exists() {
            return Run::open(
                &self
                    .store
                    .load::<PathBuf>(LAST)
                    .context("no run has been made with this store yet")?,
            );
        }
        Run::open(Path::new(name))
    }

    /// Every run that the name holds: a folder or a zip may hold many shards.
    pub async fn open_runs(&self, name: &str) -> Vec<Result<Run>> {
        let found = if Path::new(name).exists() {
            Run::open_all(Path::new(name))
        } else {
            Vec::new()
        };
        if found.is_empty() {
            vec![self.open_run(name).await]
        } else {
            found
        }
    }

    /// Downloads a run. A signal ends the process without leaving the download behind.
    pub async fn fetch(&self, request: &Request) -> Result<Run> {
        if self.offline {
            anyhow::bail!("--offline forbids downloading a run");
        }
        self.cancel
            .watching(fetch::run(request, &self.progress.notify()))
            .await
            .context("cancelled")?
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
}

/// Opens the runs. One that is named twice, as a glob and `last` may do, counts once.
pub async fn open_all(
    context: &Context,
    names: impl IntoIterator<Item = &String>,
) -> Result<Vec<Run>> {
    let (mut runs, mut seen) = (Vec::new(), HashSet::new());
    for name in names {
        let run = context.open_run(name).await?;
        if seen.insert(run.folder.canonicalize()?) {
            runs.push(run);
        }
    }
    Ok(runs)
}
