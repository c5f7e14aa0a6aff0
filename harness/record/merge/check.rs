//! The reasons to refuse a merge.

use std::collections::HashMap;

use anyhow::{Result, bail};

use super::parts_of;
use crate::record::{CellResult, Run};

pub(super) fn same_matrix(one: &Run, other: &Run) -> Result<()> {
    let this = &one.name;
    let that = &other.name;
    if one.header.text != other.header.text {
        bail!("{this} and {that} are runs of different matrices");
    }

    match (&one.header.sharding, &other.header.sharding) {
        (Some(ours), Some(theirs)) if ours.plan != theirs.plan => bail!(
            "{this} and {that} are shards of different plans: their probes or filters differ, or \
             a range covered other series, which `crossprobe toolchains lock` prevents"
        ),
        (Some(_), None) => bail!("{this} is a shard, and {that} is not"),
        (None, Some(_)) => bail!("{that} is a shard, and {this} is not"),
        _ => Ok(()),
    }
}

/// Fails unless the shards of each pool come from one division of its cells.
pub(super) fn same_split(runs: &[Run]) -> Result<()> {
    const REFUSAL: &str = "the shards are of different splits";

    let mut first_by_pool = HashMap::new();
    for run in runs {
        let name = &run.name;
        for part in parts_of(run).unwrap_or_default() {
            let (first_name, first) = *first_by_pool.entry(&part.pool).or_insert((name, part));
            if first_by_pool.len() > 1 && first_by_pool.contains_key(&None) {
                bail!("{REFUSAL}: only some were run with --pool");
            }
            if first.shard.count != part.shard.count {
                bail!("{REFUSAL}: {first_name} is {first}, and {name} is {part}");
            }
            if first.split != part.split {
                bail!("{REFUSAL}: {first_name} and {name} were not given the same --times");
            }
        }
    }
    Ok(())
}

/// Fails if two runs hold the same cell, or different versions of a probe.
pub(super) fn cells_fit_together(runs: &[Run]) -> Result<()> {
    let mut run_by_cell = HashMap::new();
    let mut first_by_probe = HashMap::new();
    for run in runs {
        let name = &run.name;
        for CellResult { cell, .. } in &run.cells {
            let id = &cell.id;
            if let Some(other) = run_by_cell.insert(id, name) {
                bail!("{other} and {name} both hold {id}; `diff` and `report` compare runs");
            }

            let probe = &cell.probe.name;
            let digest = &cell.probe.files[0].digest;
            let (other, other_digest) = *first_by_probe.entry(probe).or_insert((name, digest));
            if other_digest != digest {
                bail!("{other} and {name} hold different versions of {probe}");
            }
        }
    }
    Ok(())
}
