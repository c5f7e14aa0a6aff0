//! The limits that this process's cgroups set, in version 2 or version 1.

use std::path::Path;

use itertools::Itertools;

use super::read;
use crate::model::{FactKind, Facts};

/// Version 2 has one hierarchy for all controllers, and gives it no name.
const VERSION_2: &str = "";
/// Version 1 writes "no limit" as a number near 2^63.
const UNLIMITED: u64 = 1 << 62;

/// The fact's name, the controller, and the file that holds the limit.
const LIMIT_FILES: [(&str, &str, &str); 6] = [
    ("cgroup memory", VERSION_2, "memory.max"),
    ("cgroup memory", "memory", "memory.limit_in_bytes"),
    ("cgroup processes", VERSION_2, "pids.max"),
    ("cgroup processes", "pids", "pids.max"),
    ("cgroup cpu quota", VERSION_2, "cpu.max"),
    ("cgroup cpu quota", "cpu", "cpu.cfs_quota_us"),
];

/// Adds the tightest limit of each kind, among this process's cgroup and those above it.
pub(super) fn add_limits(facts: &mut Facts, root: &Path) {
    let memberships = read(root.join("proc/self/cgroup")).unwrap_or_default();
    for (name, controller, file) in LIMIT_FILES {
        let Some(cgroup) = own_cgroup(&memberships, controller) else {
            continue;
        };

        let mount = root.join("sys/fs/cgroup").join(controller);
        let limits = cgroup
            .ancestors()
            .filter_map(|folder| read_limit(&mount.join(folder).join(file)));
        if let Some(tightest) = limits.min() {
            facts.set(FactKind::Limit, name, tightest.to_string());
        }
    }
}

/// The cgroup's path below its mount. Each line of `memberships` is `id:controllers:path`.
fn own_cgroup<'t>(memberships: &'t str, controller: &str) -> Option<&'t Path> {
    for line in memberships.lines() {
        if let Some((_, controllers, path)) = line.splitn(3, ':').collect_tuple()
            && controllers.split(',').contains(&controller)
        {
            return Some(Path::new(path.trim_start_matches('/')));
        }
    }
    None
}

fn read_limit(path: &Path) -> Option<u64> {
    let limit = read(path)?.split(' ').next()?.parse().ok()?;
    Some(limit).filter(|limit| *limit < UNLIMITED)
}
