//! A cgroup v2 for each supervisor, where this process may make one.
//!
//! The supervisor enters it once, and its workers are born there. If the supervisor is killed, the
//! runner can then kill all of them in one step.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

const MOUNTS: [&str; 2] = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"];
const PROCESSES: &str = "cgroup.procs";

/// This process's own cgroup, if it is delegated to this user.
pub fn delegated() -> Option<PathBuf> {
    if std::env::var_os("CROSSPROBE_NO_CGROUP").is_some() {
        return None;
    }

    let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
    let name = memberships
        .lines()
        .find_map(|line| line.strip_prefix("0::/"))?;
    let folder = MOUNTS
        .iter()
        .map(|mount| Path::new(mount).join(name))
        .find(|folder| folder.join("cgroup.controllers").exists())?;

    let is_writable = |path: &Path| access(path, Access::WRITE_OK).is_ok();
    if !is_writable(&folder) || !is_writable(&folder.join(PROCESSES)) {
        return None;
    }
    Some(folder)
}

pub struct Cgroup(PathBuf);

impl Cgroup {
    /// The cgroup that the supervisor with this pid has, or would have.
    pub fn of(parent: &Path, pid: u32) -> Self {
        Self(parent.join(format!("crossprobe-{pid}")))
    }

    /// Makes a cgroup for this process, and moves into it.
    pub fn enter(parent: &Path) -> Option<Self> {
        let cgroup = Self::of(parent, std::process::id());
        fs::create_dir(&cgroup.0).ok()?;
        if move_into(&cgroup.0).is_err() {
            cgroup.remove();
            return None;
        }
        Some(cgroup)
    }

    /// Moves this process back to the parent cgroup, and removes this one.
    pub fn leave(self) {
        if let Some(parent) = self.0.parent()
            && move_into(parent).is_ok()
        {
            self.remove();
        }
    }

    /// Kills every process in it at once, including one that is forking.
    pub fn kill(&self) {
        // Kernels before 5.14 lack the file. There the caller's walk of the tree does the work.
        let _ = fs::write(self.0.join("cgroup.kill"), "1");
    }

    /// Does nothing while a process is still in it.
    pub fn remove(&self) {
        let _ = fs::remove_dir(&self.0);
    }
}

fn move_into(cgroup: &Path) -> std::io::Result<()> {
    // The kernel takes pid 0 for the process that writes it.
    fs::write(cgroup.join(PROCESSES), "0")
}
