//! What a search has seen so far. It is kept in the store, so that an interrupted search goes on.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Sample, has_assertions};
use crate::base::digest;
use crate::diagnose::case::work_digest;
use crate::model::facts::variables;
use crate::model::{Cell, Origin};
use crate::runner::{Runner, Setup};
use crate::toolchain::Store;

/// After this long, too much that a probe depends on may have changed.
const MAX_AGE: Duration = Duration::from_secs(24 * 3600);

pub struct SavedProgress<'a> {
    store: &'a Store,
    note: String,
    by_cell: BTreeMap<String, SavedSample>,
}

/// A version's attempts, and the build that they were made on.
#[derive(Serialize, Deserialize)]
struct SavedSample {
    sample: Sample,
    fingerprint: String,
    assertions: Option<bool>,
    when: SystemTime,
}

impl<'a> SavedProgress<'a> {
    /// The progress of the search over these cells under this process's variables.
    pub fn open(store: &'a Store, cells: &[Cell], fresh: bool) -> Self {
        let mut env = variables::recorded(&[]);
        env.retain(|name, _| !variables::is_noise(name));
        let ids = cells.iter().map(|cell| &cell.id).collect_vec();
        let key = serde_json::json!([work_digest(&cells[0]), ids, env]);

        let note = format!("bisecting/{}", digest(key.to_string().as_bytes()));
        let by_cell = if fresh { None } else { store.load(&note) };
        Self {
            store,
            note,
            by_cell: by_cell.unwrap_or_default(),
        }
    }

    /// What was seen of the cell, if that still holds.
    pub async fn sample(&self, runner: &Runner, cell: &Cell) -> Option<Sample> {
        let saved = self.by_cell.get(&cell.id)?;
        if saved.when.elapsed().ok()? >= MAX_AGE {
            return None;
        }

        // A folder may have been rebuilt. A version in the store cannot change, so it is not
        // installed just to compare it.
        let is_stored = cell
            .toolchains()
            .all(|toolchain| toolchain.origin == Origin::Store);
        let is_same = is_stored || runner.setup(cell).await.fingerprint == saved.fingerprint;
        is_same.then(|| saved.sample.clone())
    }

    pub fn save(&mut self, cell: &Cell, sample: &Sample, setup: &Setup, family: &str) {
        let saved = SavedSample {
            sample: sample.clone(),
            fingerprint: setup.fingerprint.clone(),
            assertions: has_assertions(setup, family),
            when: SystemTime::now(),
        };
        self.by_cell.insert(cell.id.clone(), saved);
        self.store.save(&self.note, &self.by_cell);
    }

    /// Whether the build that the cell ran on has assertions, if it said.
    pub fn has_assertions(&self, cell: &Cell) -> Option<bool> {
        self.by_cell.get(&cell.id)?.assertions
    }

    /// Forgets a search that has finished.
    pub fn discard(self) {
        let _ = std::fs::remove_file(self.store.path(&self.note));
    }
}
