//! Splitting a matrix into shards, the same way on every machine.
//!
//! Machines do not agree on a cell's id: `cuda@system`, a series, `native` and a default tool all resolve
//! differently. So the split is made over [`Slot`]s, which name cells as the matrix wrote them.

mod balance;
mod slot;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Filter, MatrixFile};
use crate::base::{self, written_as_text};
use crate::model::Cell;
use crate::toolchain::Families;
use slot::{Slot, Slots};

pub use balance::Times;

const MAX_SHARDS: u32 = 10_000;

/// The `index`th of `count` shards, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 1, count: 1 };

    pub fn all(count: u32) -> impl Iterator<Item = Self> {
        (1..=count).map(move |index| Self { index, count })
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text
            .split_once('/')
            .map(|(index, count)| (index.trim().parse(), count.trim().parse()));
        match numbers {
            Some((Ok(_), Ok(count))) if !(1..=MAX_SHARDS).contains(&count) => {
                Err(format!("there are from 1 to {MAX_SHARDS} shards"))
            }
            Some((Ok(index), Ok(count))) if (1..=count).contains(&index) => {
                Ok(Self { index, count })
            }
            Some((Ok(_), Ok(count))) => {
                Err(format!("shards count from 1/{count} to {count}/{count}"))
            }
            _ => Err("write K/N, such as 2/4 for the second of four shards".to_owned()),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

written_as_text!(Shard, "K/N: the Kth of N shards, from 1");

/// One job's share of a matrix.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Part {
    /// None when the whole matrix was split, and not one pool's cells.
    pub pool: Option<String>,
    pub shard: Shard,
    /// A digest of which shard has which cells.
    pub split: String,
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "shard {}", self.shard)?;
        self.pool
            .iter()
            .try_for_each(|pool| write!(f, " of the pool {pool}"))
    }
}

/// What a shard, or a run merged from shards, knows of the whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Sharding {
    /// A digest of the matrix, the filters, the probes and the cells that they make.
    pub plan: String,
    /// The pools that have cells, if the matrix was split by pool.
    pub pools: BTreeSet<String>,
    /// The shards that this run holds.
    pub parts: Vec<Part>,
    /// It stands for the whole matrix, and so is incomplete without every shard.
    pub merged: bool,
    /// For each cell, its place in the whole matrix.
    pub places: Vec<usize>,
}

impl Sharding {
    /// The shards and pools that it lacks.
    pub fn absent(&self) -> Vec<String> {
        let has = |pool: &&String| {
            self.parts
                .iter()
                .any(|part| part.pool.as_ref() == Some(*pool))
        };
        let pools = self
            .pools
            .iter()
            .filter(|pool| !has(pool))
            .map(|pool| format!("the pool {pool}"));
        let siblings = |part: &Part| {
            Shard::all(part.shard.count)
                .map(|shard| Part {
                    shard,
                    ..part.clone()
                })
                .collect_vec()
        };
        let parts = self
            .parts
            .iter()
            .unique_by(|part| &part.pool)
            .flat_map(siblings);
        parts
            .filter(|part| !self.parts.contains(part))
            .map(|part| part.to_string())
            .chain(pools)
            .collect()
    }
}

/// A matrix's cells, ready to be dealt out.
pub struct ShardPlan<'a> {
    namer: Slots<'a>,
    /// One for each cell.
    slots: Vec<Slot>,
    plan: String,
}

/// What a pool holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    pub cells: usize,
    pub toolchains: usize,
    pub needs_device: bool,
}

impl<'a> ShardPlan<'a> {
    pub fn new(
        file: &'a MatrixFile,
        filter: &'a Filter,
        families: &'a Families,
        cells: &[Cell],
    ) -> Self {
        let namer = Slots::new(file, filter, families);
        let slots = cells.iter().map(|cell| namer.of(cell)).collect_vec();
        let firm = slots.iter().zip(cells).filter(|(slot, _)| slot.is_firm);
        let firm: BTreeSet<_> = firm
            .map(|(slot, cell)| (slot.key(), &slot.pool, cell.probe.digest()))
            .collect();
        let plan = digest(&(&file.text, filter, firm));
        Self { namer, slots, plan }
    }

    /// The seconds that these cells of an earlier run took, under the names that this matrix gives them.
    pub fn times<'c>(&self, earlier: impl Iterator<Item = (&'c Cell, f64)>) -> Times {
        Times::of(earlier.map(|(cell, seconds)| (self.namer.of(cell).key(), seconds)))
    }

    /// The pools that have cells.
    pub fn pools(&self) -> BTreeMap<&str, Load> {
        let load = |slots: Vec<&Slot>| Load {
            cells: slots.len(),
            toolchains: slots.iter().map(|slot| &slot.toolchain).unique().count(),
            needs_device: slots.iter().any(|slot| slot.needs_device),
        };
        let pools = self
            .slots
            .iter()
            .into_group_map_by(|slot| slot.pool.as_str());
        pools
            .into_iter()
            .map(|(pool, slots)| (pool, load(slots)))
            .collect()
    }

    /// One shard of a pool, or of the whole matrix. Its `places` are the indices of its cells.
    pub fn shard(&self, pool: Option<&str>, shard: Shard, times: &Times) -> Sharding {
        let slots = || {
            self.slots
                .iter()
                .enumerate()
                .filter(|(_, slot)| pool.is_none_or(|own| own == slot.pool))
        };
        let deal = balance::deal(slots().map(|(_, slot)| slot), shard.count, times);
        Sharding {
            plan: self.plan.clone(),
            pools: pool
                .iter()
                .flat_map(|_| self.pools().into_keys())
                .map(str::to_owned)
                .collect(),
            parts: vec![Part {
                pool: pool.map(str::to_owned),
                shard,
                split: digest(&deal.firm),
            }],
            merged: false,
            places: slots()
                .filter(|(_, slot)| deal.shard_of(slot) == shard.index)
                .map(|(at, _)| at)
                .collect(),
        }
    }
}

fn digest(value: &impl Serialize) -> String {
    base::digest(&serde_json::to_vec(value).unwrap_or_default())
}
