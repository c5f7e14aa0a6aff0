//! The processes below this one, as `/proc` shows them.
//!
//! A supervisor is a subreaper, so nothing that a worker starts can leave its tree: not by `setsid`, and
//! not by a double fork.

use std::collections::HashMap;
use std::fs::{read_dir, read_to_string};

use rustix::process::{Pid, Signal, kill_process};

fn numbers(text: &str) -> impl Iterator<Item = u64> {
    text.split_whitespace().filter_map(|word| word.parse().ok())
}

fn threads(pid: i32) -> impl Iterator<Item = std::path::PathBuf> {
    read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten()
        .map(|thread| thread.path())
}

/// Every process by its parent, for kernels that do not list a process's children.
fn by_parent() -> HashMap<i32, Vec<i32>> {
    let mut children: HashMap<_, Vec<_>> = HashMap::new();
    for entry in read_dir("/proc").into_iter().flatten().flatten() {
        let Some(pid) = entry
            .file_name()
            .to_str()
            .and_then(|name| name.parse().ok())
        else {
            continue;
        };
        let stat = read_to_string(entry.path().join("stat")).unwrap_or_default();
        if let Some(parent) = stat
            .rsplit_once(')')
            .and_then(|(_, fields)| numbers(fields).next())
        {
            children.entry(parent as i32).or_default().push(pid);
        }
    }
    children
}

/// This process's descendants, parents first, without the subtrees of `spared`.
pub fn descendants(spared: &[i32]) -> Vec<i32> {
    let own = std::process::id() as i32;
    let table = (!std::path::Path::new(&format!("/proc/{own}/task/{own}/children")).exists())
        .then(by_parent);
    let children = |pid: i32| match &table {
        Some(table) => table.get(&pid).cloned().unwrap_or_default(),
        None => {
            let lists =
                threads(pid).filter_map(|thread| read_to_string(thread.join("children")).ok());
            lists
                .flat_map(|list| numbers(&list).map(|pid| pid as i32).collect::<Vec<_>>())
                .collect()
        }
    };
    let (mut found, mut next) = (vec![own], 0);
    while let Some(&pid) = found.get(next) {
        found.extend(
            children(pid)
                .into_iter()
                .filter(|child| !spared.contains(child)),
        );
        next += 1;
    }
    found.split_off(1)
}

pub fn kill(pids: &[i32]) {
    for pid in pids.iter().filter_map(|pid| Pid::from_raw(*pid)) {
        // It may have exited since it was listed.
        let _ = kill_process(pid, Signal::KILL);
    }
}

/// Resident bytes, summed.
pub fn resident(pids: &[i32]) -> u64 {
    let pages = |pid| numbers(&read_to_string(format!("/proc/{pid}/statm")).ok()?).nth(1);
    pids.iter().filter_map(pages).sum::<u64>() * rustix::param::page_size() as u64
}

/// The longest that any of their threads has waited for a processor, in seconds.
pub fn longest_wait(pids: &[i32]) -> f64 {
    let waited = |thread: std::path::PathBuf| {
        numbers(&read_to_string(thread.join("schedstat")).ok()?).nth(1)
    };
    pids.iter()
        .flat_map(|pid| threads(*pid))
        .filter_map(waited)
        .max()
        .unwrap_or(0) as f64
        / 1e9
}

/// Whether many more threads want a processor than the machine has.
pub fn is_overloaded() -> bool {
    let load = read_to_string("/proc/loadavg").unwrap_or_default();
    let runnable = load
        .split_whitespace()
        .nth(3)
        .and_then(|field| field.split('/').next()?.parse::<i64>().ok());
    // SAFETY: `sysconf` only reads a setting.
    let processors = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) };
    // One of the runnable threads is the one that asks.
    runnable.is_some_and(|runnable| 2 * (runnable - 1) > 3 * processors)
}

/// How many processes the kernel has killed for want of memory.
pub fn kernel_kills() -> Option<u64> {
    read_to_string("/proc/vmstat")
        .ok()?
        .lines()
        .find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}
