//! Outputs and sources, stored once by content.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::BLOBS;
use crate::base::secrets::MASK;
use crate::base::{files, paths};
use crate::model::Probe;

/// How far above its root a probe's file may lie.
const MAX_ASCENT: usize = 32;

pub fn read(run: &Path, digest: &str) -> Result<Vec<u8>> {
    if digest.len() != 32 || !digest.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        bail!("the run is damaged: `{digest}` is not the name of a blob");
    }
    let path = run.join(BLOBS).join(digest);
    if path.is_symlink() || run.join(BLOBS).is_symlink() {
        bail!("the run is damaged: the blob {digest} is a link that leaves its folder");
    }
    let bytes = files::read_bytes(&path, files::MAX_SOURCE)
        .with_context(|| format!("the run is damaged: it lacks the blob {digest}"))?;
    // A source keeps the name of its real content when a secret in it is masked.
    if crate::base::digest(&bytes) != digest
        && memchr::memmem::find(&bytes, MASK.as_bytes()).is_none()
    {
        bail!("the run is damaged: the blob {digest} has changed");
    }
    Ok(bytes)
}

/// Writes the probe's files under `folder`, each from `content`, and returns the probe as it lies there.
pub fn lay_out(
    probe: &Probe,
    folder: &Path,
    content: impl Fn(usize) -> Result<Vec<u8>>,
) -> Result<Probe> {
    let ascent = |path: &str| {
        let parts: Vec<_> = Path::new(path).components().collect();
        let up = parts
            .iter()
            .take_while(|part| **part == Component::ParentDir)
            .count();
        let sound = up <= MAX_ASCENT
            && up < parts.len()
            && parts[up..]
                .iter()
                .all(|part| matches!(part, Component::Normal(_)));
        if sound {
            Ok(up)
        } else {
            Err(anyhow::anyhow!(
                "the path {path} of the probe {} leaves its folder",
                probe.name
            ))
        }
    };
    let depth = probe
        .files
        .iter()
        .map(|file| ascent(&file.path))
        .try_fold(0, |most, up| anyhow::Ok(up?.max(most)))?;
    // The root lies deep enough that every `../` stays inside the folder, under the names that it had.
    let names: Vec<_> = probe
        .root
        .components()
        .filter(|part| matches!(part, Component::Normal(_)))
        .collect();
    let padding = std::iter::repeat_n(
        Component::Normal("up".as_ref()),
        depth.saturating_sub(names.len()),
    );
    let root = folder.join(
        padding
            .chain(names[names.len().saturating_sub(depth)..].iter().copied())
            .collect::<PathBuf>(),
    );
    fs_err::create_dir_all(&root)?;
    for (index, file) in probe.files.iter().enumerate() {
        let path = paths::normalize(&root.join(&file.path));
        fs_err::create_dir_all(path.with_file_name(""))?;
        fs_err::write(&path, content(index)?)?;
        fs_err::set_permissions(
            &path,
            std::os::unix::fs::PermissionsExt::from_mode(if file.executable {
                0o755
            } else {
                0o644
            }),
        )?;
    }
    Ok(Probe {
        root: Arc::from(paths::normalize(&root)),
        ..probe.clone()
    })
}
