//! The Landlock rules that keep a worker from reading some files.
//!
//! Landlock can only allow. So all that lies beside a hidden path, or beside one of the folders
//! above it, is allowed.

use std::io;
use std::path::{Path, PathBuf};

use landlock::{
    AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    path_beneath_rules,
};
use serde::{Deserialize, Serialize};

/// What a worker can neither read nor execute, by whatever path it tries.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Hidden {
    /// Files and folders.
    pub paths: Vec<PathBuf>,
    /// Folders inside those that stay readable.
    pub except: Vec<PathBuf>,
}

impl Hidden {
    /// Whether this kernel can hide anything. If it cannot, a worker sees all.
    pub fn is_enforced() -> bool {
        let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        let handled = ruleset.handle_access(AccessFs::ReadFile);
        handled.and_then(Ruleset::create).is_ok()
    }

    pub(super) fn ruleset(&self) -> io::Result<RulesetCreated> {
        let hidden = real_paths(&self.paths);
        let mut allowed = real_paths(&self.except);
        allowed.retain(|folder| !hidden.iter().any(|path| path.starts_with(folder)));
        add_all_but(&hidden, Path::new("/"), &mut allowed);

        // Any ruleset forbids moving a file to another folder, unless it allows `Refer`.
        let access = AccessFs::ReadFile | AccessFs::Execute | AccessFs::Refer;
        let ruleset = Ruleset::default().handle_access(access);
        ruleset
            .and_then(Ruleset::create)
            .and_then(|created| created.add_rules(path_beneath_rules(allowed, access)))
            .map_err(io::Error::other)
    }
}

fn real_paths(paths: &[PathBuf]) -> Vec<PathBuf> {
    paths.iter().flat_map(|path| path.canonicalize()).collect()
}

/// Adds the fewest paths that cover all of `folder` but what is hidden.
fn add_all_but(hidden: &[PathBuf], folder: &Path, allowed: &mut Vec<PathBuf>) {
    let Ok(entries) = std::fs::read_dir(folder) else {
        return;
    };
    for entry in entries.flatten() {
        let path = entry.path();
        // A rule for a link would apply to its target, which may be hidden.
        if path.is_symlink() || hidden.contains(&path) {
            continue;
        }
        if hidden.iter().any(|inner| inner.starts_with(&path)) {
            add_all_but(hidden, &path, allowed);
        } else {
            allowed.push(path);
        }
    }
}
