//! Working with paths.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;

/// A path as short as it can be typed from the current folder.
pub fn display(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let inside = path
        .strip_prefix(here)
        .ok()
        .filter(|rest| !rest.as_os_str().is_empty());
    inside.unwrap_or(path).display().to_string()
}

/// The path without `.` and inner `..`, worked out from its text alone.
pub fn normalize(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match (part, tidy.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(tidy.pop()),
            _ => tidy.push(part),
        }
    }
    tidy
}

/// `path` as seen from `base`; both are absolute.
pub fn relative(path: &Path, base: &Path) -> String {
    let relative = pathdiff::diff_paths(normalize(path), base).unwrap_or_else(|| path.to_owned());
    if relative.as_os_str().is_empty() {
        ".".to_owned()
    } else {
        relative.to_string_lossy().into_owned()
    }
}

/// The path with its links followed, although its end need not exist.
pub fn real(path: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(path)?;
    let real = |folder: &Path| {
        Some(
            folder
                .canonicalize()
                .ok()?
                .join(absolute.strip_prefix(folder).ok()?),
        )
    };
    Ok(normalize(
        &absolute
            .ancestors()
            .find_map(real)
            .unwrap_or(absolute.clone()),
    ))
}
