//! Keeps a worker from writing outside the folders that its job names, and from reading what the
//! job hides, with Linux's Landlock.
//!
//! Landlock needs no privileges, and holds for every process that the worker starts. It does not
//! cover a file's permissions, owner or times.

use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, path_beneath_rules,
};

use super::Job;

/// The first version, that of Linux 6.2, which also stops a file from being truncated.
const VERSION: ABI = ABI::V3;
/// Semaphores and shared memory are files here.
const SHARED_MEMORY: &str = "/dev/shm";
/// Their files can be written, but none can be made or removed. NVIDIA's driver names its threads
/// through `/proc`.
const KERNEL_FOLDERS: [&str; 6] = [
    "/dev/accel",
    "/dev/dri",
    "/dev/infiniband",
    "/dev/nvidia-caps",
    "/dev/pts",
    "/proc",
];

/// Whether this kernel stops every write that a job's `writable` forbids.
pub fn can_confine() -> bool {
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let ruleset = strict.handle_access(AccessFs::from_write(VERSION));
    ruleset.and_then(Ruleset::create).is_ok()
}

/// The rules for one worker, prepared before it is started.
pub struct FileRules(Vec<RulesetCreated>);

impl FileRules {
    /// None if the job is not restricted. An older kernel gets as many of the rules as it knows,
    /// which may be none.
    pub fn of(job: &Job) -> io::Result<Option<Self>> {
        let mut rulesets = Vec::new();
        if let Some(writable) = &job.writable {
            rulesets.push(allowing_writes(writable)?);
        }
        if let Some(hidden) = &job.hidden {
            rulesets.push(hidden.ruleset()?);
        }

        if rulesets.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self(rulesets)))
    }

    /// Binds the calling process for good.
    pub fn enforce(&mut self) -> io::Result<()> {
        while let Some(ruleset) = self.0.pop() {
            ruleset.restrict_self().map_err(io::Error::other)?;
        }
        Ok(())
    }
}

fn allowing_writes(writable: &[PathBuf]) -> io::Result<RulesetCreated> {
    let every_write = AccessFs::from_write(VERSION);
    let contents_only = AccessFs::WriteFile | AccessFs::Truncate;

    Ruleset::default()
        .handle_access(every_write)
        .and_then(Ruleset::create)
        .and_then(|rules| rules.add_rules(path_beneath_rules(writable, every_write)))
        .and_then(|rules| rules.add_rules(path_beneath_rules([SHARED_MEMORY], every_write)))
        .and_then(|rules| rules.add_rules(path_beneath_rules(devices(), contents_only)))
        .map_err(io::Error::other)
}

/// `/dev/null`, terminals, GPUs and the like. Disks are block devices, and are left out.
fn devices() -> Vec<PathBuf> {
    let mut paths = Vec::from(KERNEL_FOLDERS.map(PathBuf::from));
    for entry in std::fs::read_dir("/dev").into_iter().flatten().flatten() {
        // A container mounts its devices over plain files, so the folder's listing is misleading.
        if entry
            .metadata()
            .is_ok_and(|file| file.file_type().is_char_device())
        {
            paths.push(entry.path());
        }
    }
    paths
}
