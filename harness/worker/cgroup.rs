//! A cgroup v2 for each supervisor, where this process may make one.
//!
//! The supervisor enters it once, and its workers are born there. That gives a list of them which no race
//! can cut short, and lets the runner kill them even if the supervisor is killed first.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

/// This process's own cgroup, if it is delegated to this user.
pub fn delegated() -> Option<PathBuf> {
    if std::env::var_os("CROSSPROBE_NO_CGROUP").is_some() {
        return None;
    }
    let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
    let own = memberships
        .lines()
        .find_map(|line| line.strip_prefix("0::/"))?;
    let mount = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"]
        .map(Path::new)
        .into_iter();
    let folder = mount
        .map(|mount| mount.join(own))
        .find(|folder| folder.join("cgroup.controllers").exists())?;
    let writable = |path: &Path| access(path, Access::WRITE_OK).is_ok();
    (writable(&folder) && writable(&folder.join("cgroup.procs"))).then_some(folder)
}

pub struct Cgroup(PathBuf);

impl Cgroup {
    /// The cgroup that the supervisor with this pid has, or would have.
    pub fn of(parent: &Path, pid: u32) -> Self {
        Self(parent.join(format!("crossprobe-{pid}")))
    }

    pub fn enter(parent: &Path) -> Option<Self> {
        let cgroup = Self::of(parent, std::process::id());
        fs::create_dir(&cgroup.0).ok()?;
        match fs::write(cgroup.0.join("cgroup.procs"), "0") {
            Ok(()) => Some(cgroup),
            Err(_) => cgroup.remove().then_some(cgroup).and(None),
        }
    }

    /// Its processes, other than this one.
    pub fn others(&self) -> Vec<i32> {
        let listed = fs::read_to_string(self.0.join("cgroup.procs")).unwrap_or_default();
        listed
            .lines()
            .filter_map(|pid| pid.parse().ok())
            .filter(|pid| ![0, std::process::id() as i32].contains(pid))
            .collect()
    }

    /// Kills every process in it at once, forks in progress included.
    pub fn kill(&self) {
        // Kernels before 5.14 lack the file; the sweep of the tree does the work there.
        let _ = fs::write(self.0.join("cgroup.kill"), "1");
    }

    pub fn leave(self) {
        if self
            .0
            .parent()
            .is_some_and(|parent| fs::write(parent.join("cgroup.procs"), "0").is_ok())
        {
            self.remove();
        }
    }

    pub fn remove(&self) -> bool {
        fs::remove_dir(&self.0).is_ok()
    }
}
