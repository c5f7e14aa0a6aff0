//! Globs over files and over probe names.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use walkdir::WalkDir;

pub fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

fn matcher(pattern: &str) -> Result<GlobMatcher, globset::Error> {
    Ok(GlobBuilder::new(pattern)
        .literal_separator(true)
        .build()?
        .compile_matcher())
}

/// The paths under `base` that match, sorted. A path that exists as written is never read as a glob.
/// Hidden entries match only a pattern that names them.
pub fn paths(base: &Path, pattern: &str) -> Result<Vec<PathBuf>, globset::Error> {
    let literal = base.join(pattern);
    if literal.exists() || !is_glob(pattern) {
        return Ok(literal.exists().then_some(literal).into_iter().collect());
    }
    let parts: Vec<_> = pattern.split('/').collect();
    let (fixed, wild) = parts.split_at(parts.iter().take_while(|part| !is_glob(part)).count());
    let start = base.join(
        fixed
            .iter()
            .flat_map(|part| [part, "/"])
            .collect::<String>(),
    );
    let depth = if wild.contains(&"**") {
        usize::MAX
    } else {
        wild.len()
    };
    let shows_hidden = wild.iter().any(|part| part.starts_with('.'));
    let matcher = matcher(&wild.join("/"))?;
    let walk = WalkDir::new(&start)
        .min_depth(1)
        .max_depth(depth)
        .follow_links(true)
        .into_iter();
    let visible = walk.filter_entry(|entry| {
        shows_hidden || !entry.file_name().to_string_lossy().starts_with('.')
    });
    let mut found: Vec<_> = visible
        .flatten()
        .map(|entry| entry.path().to_owned())
        .filter(|path| {
            path.strip_prefix(&start)
                .is_ok_and(|rest| matcher.is_match(rest))
        })
        .collect();
    found.sort();
    Ok(found)
}

/// Whether the pattern is the probe's name, the end of its path, or a glob that matches either.
pub fn names(pattern: &str, name: &str) -> bool {
    thread_local!(static COMPILED: RefCell<HashMap<String, Option<GlobMatcher>>> = RefCell::default());
    let pattern = pattern.trim_start_matches("./").trim_start_matches("../");
    let file = name.rsplit_once('#').map_or(name, |(file, _)| file);
    let ends = |name: &str| {
        name.strip_suffix(pattern)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
    };
    ends(name)
        || ends(file)
        || is_glob(pattern)
            && COMPILED.with_borrow_mut(|compiled| {
                let glob = compiled
                    .entry(pattern.to_owned())
                    .or_insert_with(|| matcher(&format!("**/{pattern}")).ok());
                glob.as_ref().is_some_and(|glob| glob.is_match(file))
            })
}
