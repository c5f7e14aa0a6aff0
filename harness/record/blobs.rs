//! Outputs and sources, each stored once under the digest of its content.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::{BLOBS, RunFile};
use crate::base::secrets::MASK;
use crate::base::{digest, files, paths};
use crate::model::{Attempt, Probe, ProbeFile};

/// How many folders above its root a probe's file may lie.
const MAX_ASCENT: usize = 32;

/// One of a probe's files, from the run in the folder. Fails if it has changed.
pub fn read(run: &Path, name: &str) -> Result<Vec<u8>> {
    let bytes = read_unchecked(run, name)?;
    let actual = digest(&bytes);
    if actual == name {
        return Ok(bytes);
    }

    // A source keeps the name of its real content when a secret in it is masked.
    let is_intact = match RunFile::read(run)?.masked_sources {
        Some(masked_sources) => masked_sources.get(name) == Some(&actual),
        // Release 0.1 recorded nothing that a masked source could be checked against.
        None => memchr::memmem::find(&bytes, MASK.as_bytes()).is_some(),
    };
    if !is_intact {
        bail!("the run is damaged: the blob {name} has changed");
    }
    Ok(bytes)
}

/// What an attempt printed, from the run in the folder. Fails if it has changed.
pub(super) fn read_output(run: &Path, attempt: &Attempt) -> Result<String> {
    let Some(name) = &attempt.output else {
        return Ok(String::new());
    };
    let bytes = read_unchecked(run, name)?;
    let output = String::from_utf8_lossy(&bytes);
    if digest(&bytes) == *name {
        return Ok(output.into_owned());
    }

    // If a secret's value was the word `secret`, release 0.1 masked the mask as well.
    let masked_once = output.replace(&format!("[{MASK}]"), MASK);
    if digest(masked_once.as_bytes()) != *name {
        bail!("the run is damaged: the blob {name} has changed");
    }
    Ok(masked_once)
}

fn read_unchecked(run: &Path, name: &str) -> Result<Vec<u8>> {
    let is_digest = name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    if !is_digest {
        bail!("the run is damaged: `{name}` is not the name of a blob");
    }

    let folder = run.join(BLOBS);
    let path = folder.join(name);
    if path.is_symlink() || folder.is_symlink() {
        bail!("the run is damaged: the blob {name} is a link that leaves its folder");
    }
    files::read_bytes(&path, files::MAX_SOURCE)
        .with_context(|| format!("the run is damaged: it lacks the blob {name}"))
}

/// Writes the probe's files under `folder`, and returns the probe as it lies there.
///
/// `content` is given the index of each file.
pub fn lay_out(
    probe: &Probe,
    folder: &Path,
    content: impl Fn(usize) -> Result<Vec<u8>>,
) -> Result<Probe> {
    let root = folder.join(nested_root(probe)?);
    fs_err::create_dir_all(&root)?;

    for (index, file) in probe.files.iter().enumerate() {
        let path = paths::normalize(&root.join(&file.path));
        let mode = if file.executable { 0o755 } else { 0o644 };
        fs_err::create_dir_all(path.with_file_name(""))?;
        fs_err::write(&path, content(index)?)?;
        fs_err::set_permissions(&path, Permissions::from_mode(mode))?;
    }

    Ok(Probe {
        root: Arc::from(paths::normalize(&root)),
        ..probe.clone()
    })
}

/// A relative path for the probe's root, deep enough that no `../` in its files' paths escapes.
///
/// It ends like the real root, since a path such as `../src/a.h` may lead back into that.
fn nested_root(probe: &Probe) -> Result<PathBuf> {
    let mut depth = 0;
    for file in &probe.files {
        depth = depth.max(ascent(probe, file)?);
    }

    let real_names = probe.root.components().filter(is_name).tail(depth);
    let real_names = real_names.collect_vec();
    let mut root = PathBuf::new();
    for _ in real_names.len()..depth {
        root.push("up");
    }
    root.extend(real_names);
    Ok(root)
}

/// How many `..` the file's path starts with. Fails unless only plain names follow them.
fn ascent(probe: &Probe, file: &ProbeFile) -> Result<usize> {
    let parts = Path::new(&file.path).components().collect_vec();
    let ascent = parts
        .iter()
        .take_while(|part| **part == Component::ParentDir)
        .count();

    let rest = &parts[ascent..];
    if ascent > MAX_ASCENT || rest.is_empty() || !rest.iter().all(is_name) {
        bail!(
            "the path {} of the probe {} leaves its folder",
            file.path,
            probe.name
        );
    }
    Ok(ascent)
}

fn is_name(part: &Component) -> bool {
    matches!(part, Component::Normal(_))
}
