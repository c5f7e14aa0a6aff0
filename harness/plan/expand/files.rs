//! Finds and names the probe files of a matrix.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;

use super::Found;
use crate::base::error::nearest;
use crate::base::{UserError, glob, paths};
use crate::model::{ProbeConfig, probe};
use crate::plan::MatrixFile;
use crate::plan::loader::Loader;
use crate::toolchain::Families;

/// Each probe, read when it is asked for, with the matrix entry that named it.
pub fn find<'m>(
    file: &'m MatrixFile,
    families: &'m Families,
) -> Result<impl Iterator<Item = Result<Found<'m>>>> {
    // An entry that spells a file out takes it from any glob, so that one file of many can be given keys.
    let mut chosen: IndexMap<(PathBuf, Option<&String>), &ProbeConfig> = IndexMap::new();
    for entry in &file.matrix.probes {
        for path in paths(file, families, entry)? {
            let spelled = |entry: &ProbeConfig| {
                entry
                    .file
                    .as_ref()
                    .is_some_and(|name| paths::normalize(&file.root.join(name)) == path)
            };
            match chosen.get(&(path.clone(), entry.name.as_ref())) {
                Some(earlier) if spelled(earlier) && !spelled(entry) => continue,
                Some(earlier) if spelled(entry) && !spelled(earlier) => {}
                Some(earlier)
                    if spelled(entry)
                        || ProbeConfig::default().merged_with(earlier)
                            != ProbeConfig::default().merged_with(entry) =>
                {
                    return Err(duplicate(file, &paths::relative(&path, &file.root), entry).into());
                }
                _ => {}
            }
            chosen.insert((path, entry.name.as_ref()), entry);
        }
    }

    let names = names(file, chosen.keys().map(|(path, _)| path.as_path()));
    let variant_words = file.matrix.variants.values().flat_map(|variant| {
        variant
            .flags
            .0
            .iter()
            .chain(variant.env.set.values().flatten())
    });
    let mut loader = Loader {
        root: file.root.clone(),
        families,
        defaults: file.defaults(),
        variant_words: variant_words.cloned().collect(),
        headers: HashMap::new(),
        latest: Default::default(),
    };
    let mut taken = HashSet::new();
    let load = move |(((path, _), entry), name): (((PathBuf, _), &'m ProbeConfig), String)| {
        let probes = loader.load(&path, name, entry)?;
        if let Some((probe, _)) = probes
            .iter()
            .find(|(probe, _)| !taken.insert(probe.name.clone()))
        {
            return Err(duplicate(file, &probe.name, entry).into());
        }
        Ok(probes
            .into_iter()
            .map(move |(probe, hints)| (probe, hints, entry)))
    };
    Ok(chosen.into_iter().zip(names).map(load).flatten_ok())
}

fn duplicate(file: &MatrixFile, name: &str, entry: &ProbeConfig) -> UserError {
    UserError::new(format!("duplicate id: two probes are called `{name}`"))
        .help("drop one entry, or give each its own `name`")
        .at(entry.file.as_ref().and_then(|text| file.find(text)))
}

fn paths(
    file: &MatrixFile,
    families: &Families,
    entry: &ProbeConfig,
) -> Result<Vec<PathBuf>, UserError> {
    let pattern = entry.file.as_deref().unwrap_or_default();
    let placed = |error: UserError| error.at(file.find(pattern));
    let invalid = |error: globset::Error| placed(UserError::new(error.to_string()));
    let is_probe = |path: &PathBuf| !entry.run.is_empty() || families.takes(&probe::kind(path));
    let found = match &glob::paths(&file.root, pattern).map_err(invalid)?[..] {
        [folder] if folder.is_dir() && !glob::is_glob(pattern) => {
            glob::paths(folder, "**/*").map_err(invalid)?
        }
        // A header may bring its own command, so a file that is spelled out is always read.
        [only] if *only == file.root.join(pattern) => return Ok(vec![paths::normalize(only)]),
        found => found.to_vec(),
    };
    let probes: Vec<_> = found
        .iter()
        .filter(|path| path.is_file() && is_probe(path))
        .map(|path| paths::normalize(path))
        .collect();
    if !probes.is_empty() {
        return Ok(probes);
    }
    let error = if glob::is_glob(pattern) || file.root.join(pattern).exists() {
        UserError::new(format!("`{pattern}` matches no probe"))
    } else {
        UserError::new(format!("the probe `{pattern}` does not exist"))
    };
    let help = match respelled(&file.root, pattern) {
        _ if !found.is_empty() => format!("probes end in .{}", probe::KINDS.join(" .")),
        Some(near) => format!("did you mean `{near}`?"),
        None if pattern.contains('\\') => "separate folders with `/`".to_owned(),
        None => format!("paths are relative to {}", file.root.display()),
    };
    Err(placed(error.help(help)))
}

/// The pattern with its first name that does not exist replaced by the nearest that does.
fn respelled(root: &Path, pattern: &str) -> Option<String> {
    let mut parts: Vec<_> = pattern.split('/').collect();
    let folder = |count: usize| {
        root.join(
            parts[..count]
                .iter()
                .flat_map(|part| [part, "/"])
                .collect::<String>(),
        )
    };
    let wrong = (0..parts.len()).find(|&index| !folder(index).join(parts[index]).exists())?;
    let names: Vec<_> = folder(wrong)
        .read_dir()
        .ok()?
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .collect();
    parts[wrong] = nearest(parts[wrong], names.iter().map(String::as_str))
        .filter(|_| !glob::is_glob(parts[wrong]))?;
    Some(parts.join("/"))
}

/// A probe's name is its path from the root, less any `../`, so that it is the same in every checkout.
/// A file that `try` is given from elsewhere is named by its folder and file, or more where those clash.
fn names<'p>(file: &MatrixFile, paths: impl Iterator<Item = &'p Path>) -> Vec<String> {
    let full: Vec<_> = paths
        .map(|path| paths::relative(path, &file.root))
        .collect();
    let named = |kept: usize| -> Vec<String> {
        let name = |path: &String| match path.trim_start_matches("../") {
            inside if inside == path || file.path.is_some() => inside.to_owned(),
            outside => outside.split('/').tail(kept).join("/"),
        };
        full.iter().map(name).collect()
    };
    let distinct = full.iter().unique().count();
    (2..8)
        .map(named)
        .find(|names| names.iter().unique().count() == distinct)
        .unwrap_or(full)
}
