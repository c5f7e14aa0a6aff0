//! The Julia packages that a project takes from folders of this machine. A bundle holds them
//! inside its copy of the project.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::Captures;

use super::inputs::Input;
use crate::base::{glob, paths, pattern};

/// What it takes to load a package.
const PACKAGE_FILES: [&str; 4] = [
    "*{Project,Artifacts}.toml",
    "src/**/*",
    "ext/**/*",
    "deps/**/*",
];

/// Adds the packages' files, and points the project's TOML files at them. `project` is the
/// project's folder, and `place` is where that goes in the bundle.
pub fn add_packages(inputs: &mut Vec<Input>, project: &Path, place: &str) -> Result<()> {
    let mut packages = Packages {
        project,
        places: HashMap::from([(project.to_owned(), PathBuf::from(place))]),
        uncopied: vec![project.to_owned()],
    };

    let mut next = 0;
    while let Some(folder) = packages.uncopied.pop() {
        add_files(inputs, &folder, &packages.places[&folder])?;
        for input in &mut inputs[next..] {
            packages.point_at_copies(input);
        }
        next = inputs.len();
    }
    Ok(())
}

fn add_files(inputs: &mut Vec<Input>, package: &Path, place: &Path) -> Result<()> {
    for pattern in PACKAGE_FILES {
        for file in glob::paths(package, pattern).unwrap_or_default() {
            let path = paths::normalize(&place.join(file.strip_prefix(package)?));
            let path = path.display().to_string();
            if file.is_file() && !inputs.iter().any(|input| input.path == path) {
                inputs.push(Input::read(&file, path)?);
            }
        }
    }
    Ok(())
}

struct Packages<'a> {
    project: &'a Path,
    /// For each package's folder, where it goes in the bundle.
    places: HashMap<PathBuf, PathBuf>,
    uncopied: Vec<PathBuf>,
}

impl Packages<'_> {
    fn point_at_copies(&mut self, input: &mut Input) {
        let name = input
            .original
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let lists_packages =
            name.ends_with(".toml") && (name.contains("Project") || name.contains("Manifest"));
        let Some(folder) = input.original.parent().filter(|_| lists_packages) else {
            return;
        };
        let Some(own_place) = self.places.get(folder).cloned() else {
            return;
        };

        let text = String::from_utf8_lossy(&input.content);
        let entry = pattern!(r#"(?-u:\b)path *= *["']([^"'\n]*)["']"#);
        let rewritten = entry.replace_all(&text, |found: &Captures| {
            let package = paths::normalize(&folder.join(&found[1]));
            if !package.is_dir() {
                return found[0].to_owned();
            }
            let place = self.place_of(package);
            format!("path = {:?}", self.path_between(&own_place, &place))
        });
        input.content = rewritten.into_owned().into_bytes();
    }

    fn place_of(&mut self, package: PathBuf) -> PathBuf {
        if let Some(place) = self.places.get(&package) {
            return place.clone();
        }

        let top = &self.places[self.project];
        let mut place = match package.strip_prefix(self.project) {
            Ok(inside) => top.join(inside),
            Err(_) => top
                .join("dev")
                .join(package.file_name().unwrap_or_default()),
        };
        while self.places.values().any(|taken| *taken == place) {
            place.as_mut_os_string().push("_");
        }
        self.places.insert(package.clone(), place.clone());
        self.uncopied.push(package);
        place
    }

    /// The relative path from one place to another. Both are inside the project's.
    fn path_between(&self, from: &Path, to: &Path) -> String {
        let top = &self.places[self.project];
        let rooted = |place: &Path| Path::new("/").join(place.strip_prefix(top).unwrap_or(place));
        paths::relative(&rooted(to), &rooted(from))
    }
}
