//! Taking a cell's result from an earlier run, when nothing that it depends on has changed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{Engine, Outfit, Tried};
use crate::outcome::{Outcome, Verdict, rules};
use crate::plan::{Cell, mentions, probe, text};
use crate::record::facts::{self, Facts, env, stamp};
use crate::record::{Attempt, Run, Writer};
use crate::worker::secrets;

/// A folder that a command names is watched if it holds no more files than this.
const MAX_WATCHED: usize = 5000;

/// Makes the digests under which results may be reused.
pub struct Keyring {
    /// None, if nothing may be reused.
    common: Option<String>,
    folders: RefCell<HashMap<PathBuf, Option<String>>>,
    /// The variables that differ from job to job, such as `GITHUB_SHA`. Each counts only for a probe that names it.
    passing: Vec<(String, String)>,
    /// The digest of the latest keys, which the next cell mostly shares.
    latest: RefCell<(usize, String)>,
}

impl Keyring {
    pub fn new(engine: &Engine, machine: &Facts) -> Self {
        let common = format!(
            "{} {} {} {:?}",
            env!("CARGO_PKG_VERSION"),
            rules::VERSION,
            machine.fingerprint(),
            engine.settings
        );
        // No digest of a secret is ever recorded, so a change in one could not be seen.
        let common = engine.settings.secrets.is_empty().then(|| text::digest(common.as_bytes()));
        let passing = secrets::variables().filter(|(name, value)| {
            env::is_noise(name) && !["_", "PWD"].contains(&name.as_str()) && !secrets::is_secret(name, value)
        });
        Self { common, passing: passing.collect(), folders: RefCell::default(), latest: RefCell::default() }
    }

    /// Covers the probe and its includes, its command, the toolchains' hashes, the variables and the facts.
    pub fn key(&self, cell: &Cell, outfit: &Outfit) -> Option<String> {
        let (keys, variant) = (&cell.probe.keys, cell.variant.as_deref());
        let envs = || keys.env.set.iter().chain(variant.iter().flat_map(|variant| &variant.env.set));
        let spells_secret =
            envs().any(|(name, value)| secrets::is_secret(name, value.as_deref().unwrap_or_default()));
        if cell.needs_device() || outfit.stop.is_some() || spells_secret {
            return None;
        }
        let mut latest = self.latest.borrow_mut();
        if latest.0 != std::sync::Arc::as_ptr(keys).addr() {
            // What is expected of a cell does not change how it ends.
            let acting = crate::plan::Keys {
                about: None,
                expect: None,
                known: Vec::new(),
                require: Vec::new(),
                ..(**keys).clone()
            };
            *latest = (std::sync::Arc::as_ptr(keys).addr(), text::digest(format!("{acting:?}").as_bytes()));
        }
        let mut words = probe::typed_words(keys);
        words.extend(
            variant
                .iter()
                .flat_map(|variant| variant.flags.0.iter().chain(variant.env.set.values().flatten()))
                .cloned(),
        );
        words.extend(keys.project.iter().cloned());
        let mut named = if words.is_empty() {
            Vec::new()
        } else {
            mentions::paths(&words, &[&cell.probe.root, &cell.probe.folder()])
        };
        named.extend(mentions::absolute(&words));
        let watched: Option<Vec<_>> = named.iter().map(|path| self.watch(path)).collect();
        let parts = [self.common.as_ref()?, &cell.id, &cell.probe.digest(), &latest.1, &outfit.fingerprint];
        let read = self.variables_read(cell, words)?;
        Some(text::digest(format!("{parts:?} {variant:?} {:?} {read:?}", watched?).as_bytes()))
    }

    /// Those of the passing variables that the command or the script names.
    fn variables_read(&self, cell: &Cell, mut texts: Vec<String>) -> Option<Vec<&(String, String)>> {
        let probe = &cell.probe;
        for file in probe.files.iter().filter(|file| probe::is_program(Path::new(&file.path))) {
            texts.push(text::decode(&Writer::from_disk(probe, file).ok()?).into_owned());
        }
        Some(self.passing.iter().filter(|(name, _)| texts.iter().any(|text| text.contains(name))).collect())
    }

    /// Changes when the file, or anything in the folder, does.
    fn watch(&self, path: &Path) -> Option<String> {
        let read = || {
            let entries = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
            let entries =
                entries.filter_entry(|entry| entry.file_name() != ".git").flatten().take(MAX_WATCHED + 1);
            let stamps: Vec<_> =
                entries.map(|entry| stamp(entry.path()).filter(|_| !entry.path().is_dir())).collect();
            (stamps.len() <= MAX_WATCHED).then(|| text::digest(format!("{stamps:?}").as_bytes()))
        };
        self.folders.borrow_mut().entry(path.to_owned()).or_insert_with(read).clone()
    }
}

/// What an earlier run has to offer: results to reuse, and times to order the cells by.
pub struct Earlier {
    run: Run,
    by_id: HashMap<String, usize>,
}

impl Earlier {
    pub fn new(run: Run) -> Self {
        Self {
            by_id: run
                .cells
                .iter()
                .enumerate()
                .map(|(index, recorded)| (recorded.cell.id.clone(), index))
                .collect(),
            run,
        }
    }

    /// The facts in which this machine differs from each of that run's, if any: then nothing can be reused.
    pub fn obstacles(&self, here: &Facts) -> Vec<String> {
        let differing = |there: &Facts| {
            let all = here.iter().chain(there.iter()).map(|(kind, name, _)| (kind, name)).unique();
            all.filter(|(kind, name)| {
                !facts::is_noise(*kind, name) && here.get(*kind, name) != there.get(*kind, name)
            })
            .map(|(kind, name)| format!("{kind} {name}"))
            .collect_vec()
        };
        self.run
            .machines
            .iter()
            .map(|machine| differing(&machine.facts))
            .min_by_key(Vec::len)
            .unwrap_or_default()
    }

    /// Timeouts, flakes and failures of the machine are never reused.
    pub fn result(&self, cell: &Cell, key: &str) -> Option<Tried> {
        let recorded = &self.run.cells[*self.by_id.get(&cell.id)?];
        let result = recorded.result().filter(|result| result.key.as_deref() == Some(key))?;
        let steady = recorded.verdict() != Some(Verdict::Flaky)
            && recorded.counted().all(|attempt| attempt.signature() == result.signature());
        let declared_flaky = cell.probe.keys.known.iter().any(|known| known.flaky);
        let killed = result.signal == Some(9) || result.exit == Some(137);
        if !steady
            || declared_flaky
            || killed
            || matches!(result.outcome, Outcome::Timeout | Outcome::OutOfMemory | Outcome::Broken)
        {
            return None;
        }
        Some(Tried {
            output: self.run.output(result).ok()?,
            attempt: Attempt { reused: true, last: None, ..result.clone() },
            discarded: None,
        })
    }
}
