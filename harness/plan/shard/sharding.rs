//! How a shard is named, and what a run records of the shards that it holds.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::{UserError, written_as_text};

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
    type Err = UserError;

    fn from_str(text: &str) -> Result<Self, UserError> {
        let malformed = || UserError::new("write K/N, such as 2/4 for the second of four shards");
        let (index, count) = text.split_once('/').ok_or_else(malformed)?;
        let index: u32 = index.trim().parse().map_err(|_| malformed())?;
        let count: u32 = count.trim().parse().map_err(|_| malformed())?;

        if !(1..=MAX_SHARDS).contains(&count) {
            let message = format!("there are from 1 to {MAX_SHARDS} shards");
            return Err(UserError::new(message));
        }
        if !(1..=count).contains(&index) {
            let message = format!("shards count from 1/{count} to {count}/{count}");
            return Err(UserError::new(message));
        }
        Ok(Self { index, count })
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
        if let Some(pool) = &self.pool {
            write!(f, " of the pool {pool}")?;
        }
        Ok(())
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
    /// The shards and the whole pools that it lacks, in words.
    pub fn absent(&self) -> Vec<String> {
        let mut absent = Vec::new();

        for present in self.parts.iter().unique_by(|part| &part.pool) {
            for shard in Shard::all(present.shard.count) {
                let sibling = Part {
                    shard,
                    ..present.clone()
                };
                if !self.parts.contains(&sibling) {
                    absent.push(sibling.to_string());
                }
            }
        }

        for pool in &self.pools {
            let is_of_pool = |part: &Part| part.pool.as_ref() == Some(pool);
            if !self.parts.iter().any(is_of_pool) {
                absent.push(format!("the pool {pool}"));
            }
        }
        absent
    }
}
