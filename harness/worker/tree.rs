//! The processes below this one, as `/proc` shows them.
//!
//! A supervisor is a subreaper, so nothing that a worker starts can leave its tree, whether by
//! `setsid` or by a double fork.

use std::collections::HashMap;
use std::fs::{read_dir, read_to_string};
use std::path::{Path, PathBuf};

use rustix::process::{self, Pid, Signal};

/// This process's descendants, parents first, without the subtrees of `spared`.
pub fn descendants(spared: &[i32]) -> Vec<i32> {
    let own = std::process::id() as i32;
    if Path::new(&format!("/proc/{own}/task/{own}/children")).exists() {
        return walk(own, spared, listed_children);
    }

    // Some kernels and sandboxes do not list a process's children.
    let mut children = children_by_parent();
    walk(own, spared, |pid| children.remove(&pid).unwrap_or_default())
}

fn walk(root: i32, spared: &[i32], mut children_of: impl FnMut(i32) -> Vec<i32>) -> Vec<i32> {
    let mut found = Vec::new();
    let mut pending = vec![root];
    while let Some(parent) = pending.pop() {
        for child in children_of(parent) {
            if !spared.contains(&child) {
                found.push(child);
                pending.push(child);
            }
        }
    }
    found
}

fn listed_children(pid: i32) -> Vec<i32> {
    let mut children = Vec::new();
    for thread in threads(pid) {
        let list = read_to_string(thread.join("children")).unwrap_or_default();
        children.extend(numbers(&list).map(|child| child as i32));
    }
    children
}

/// Reads every process of the machine, which is far slower than [`listed_children`].
fn children_by_parent() -> HashMap<i32, Vec<i32>> {
    let mut children: HashMap<_, Vec<_>> = HashMap::new();
    for entry in read_dir("/proc").into_iter().flatten().flatten() {
        if let Ok(pid) = entry.file_name().to_string_lossy().parse()
            && let Some(parent) = parent_of(pid)
        {
            children.entry(parent).or_default().push(pid);
        }
    }
    children
}

fn parent_of(pid: i32) -> Option<i32> {
    // The file reads `PID (NAME) STATE PARENT ...`, and the name may hold any character.
    let stat = read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (_, after_name) = stat.rsplit_once(')')?;
    after_name.split_whitespace().nth(1)?.parse().ok()
}

/// The folder of each of the process's threads.
fn threads(pid: i32) -> Vec<PathBuf> {
    let Ok(entries) = read_dir(format!("/proc/{pid}/task")) else {
        return Vec::new();
    };
    entries.flatten().map(|entry| entry.path()).collect()
}

fn numbers(text: &str) -> impl Iterator<Item = u64> {
    text.split_whitespace().filter_map(|word| word.parse().ok())
}

/// The second number in a file of `/proc`, or 0 if its process has gone.
fn second_number(file: impl AsRef<Path>) -> u64 {
    let text = read_to_string(file).unwrap_or_default();
    numbers(&text).nth(1).unwrap_or(0)
}

pub fn kill(pids: &[i32]) {
    for pid in pids.iter().copied().filter_map(Pid::from_raw) {
        // It may have exited since it was listed.
        let _ = process::kill_process(pid, Signal::KILL);
    }
}

/// Kills their process groups, which stops a process that forks faster than it can be listed. Only
/// a supervisor may call this: it leads its own group, which is spared.
pub fn kill_groups(pids: &[i32]) {
    for pid in pids.iter().copied().filter_map(Pid::from_raw) {
        if let Ok(group) = process::getpgid(Some(pid))
            && group != process::getpid()
        {
            let _ = process::kill_process_group(group, Signal::KILL);
        }
    }
}

/// The memory that these processes hold together.
pub fn resident_bytes(pids: &[i32]) -> u64 {
    let pages: u64 = pids
        .iter()
        .map(|pid| second_number(format!("/proc/{pid}/statm")))
        .sum();
    pages * rustix::param::page_size() as u64
}

/// The longest that any of their threads has waited for a processor, in seconds.
pub fn longest_wait(pids: &[i32]) -> f64 {
    let nanoseconds = pids
        .iter()
        .flat_map(|pid| threads(*pid))
        .map(|thread| second_number(thread.join("schedstat")))
        .max();
    nanoseconds.unwrap_or(0) as f64 / 1e9
}

/// Whether more than one and a half threads want each processor.
pub fn is_overloaded() -> bool {
    let Some(runnable) = runnable_threads() else {
        return false;
    };
    // SAFETY: `sysconf` only reads a setting.
    let processors = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) };

    // One of the runnable threads is the one that asks.
    let others = runnable - 1;
    2 * others > 3 * processors
}

fn runnable_threads() -> Option<i64> {
    // The fourth field is `RUNNABLE/TOTAL`.
    let load = read_to_string("/proc/loadavg").ok()?;
    let (runnable, _) = load.split_whitespace().nth(3)?.split_once('/')?;
    runnable.parse().ok()
}

/// How many processes the kernel has killed for want of memory since it started.
pub fn oom_kills() -> Option<u64> {
    let counters = read_to_string("/proc/vmstat").ok()?;
    let count = counters
        .lines()
        .find_map(|line| line.strip_prefix("oom_kill "))?;
    count.parse().ok()
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_scan_of_proc_finds_a_child() {
        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let children = children_by_parent();
        child.wait().unwrap();

        assert!(children[&(std::process::id() as i32)].contains(&(child.id() as i32)));
    }
}
