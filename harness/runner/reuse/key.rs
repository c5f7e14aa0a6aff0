//! The digest of all that a cell's result depends on. A cell whose inputs cannot all be seen has none.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use crate::base::files::{self, stamp};
use crate::base::{digest, environment, secrets};
use crate::classify::rules;
use crate::model::facts::variables;
use crate::model::{Cell, Facts, ProbeConfig};
use crate::plan::includes::{self, Language};
use crate::plan::mentions;
use crate::record::Writer;
use crate::runner::{Runner, Setup, command, own_environment};

/// A folder is watched if it holds no more files than this.
const MAX_WATCHED: usize = 20_000;
/// Variables that lead a language's compiler to more files.
const SEARCHED: [(Language, &str); 3] = [
    (
        Language::C,
        "CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS HIPCC_COMPILE_FLAGS_APPEND",
    ),
    (Language::Python, "PYTHONPATH"),
    (Language::Julia, "JULIA_LOAD_PATH JULIA_PROJECT"),
];
/// Where CUDA, ROCm and clang keep their headers, their device libraries and their inner compilers.
const PARTS_FOR_C: [&str; 5] = ["include", "lib/clang", "nvvm", "amdgcn", "llvm/bin"];

/// What is watched of a folder.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Watched {
    Files,
    Programs,
}

pub struct ReuseKeys {
    /// None, if nothing may be reused.
    common: Option<String>,
    /// The variables that differ from job to job, such as `GITHUB_SHA`. Each counts only for a probe that names it.
    passing: Vec<(String, String)>,
    on_path: OnceCell<HashMap<String, PathBuf>>,
    watched: RefCell<HashMap<(PathBuf, Watched), Option<String>>>,
    /// The digest of the latest keys, which the next cell mostly shares.
    latest: RefCell<(usize, String)>,
}

impl ReuseKeys {
    pub fn new(runner: &Runner, machine: &Facts) -> Self {
        let common = format!(
            "{} {} {} {:?}",
            env!("CARGO_PKG_VERSION"),
            rules::VERSION,
            machine.fingerprint(),
            runner.settings
        );
        let passing = environment::variables().filter(|(name, value)| {
            variables::is_noise(name)
                && !["_", "PWD"].contains(&name.as_str())
                && !secrets::is_secret(name, value)
        });
        Self {
            // No digest of a secret is ever recorded, so a change in one could not be seen.
            common: runner
                .settings
                .secrets
                .is_empty()
                .then(|| digest(common.as_bytes())),
            passing: passing.sorted().collect(),
            on_path: OnceCell::new(),
            watched: RefCell::default(),
            latest: RefCell::default(),
        }
    }

    pub fn key(&self, cell: &Cell, setup: &Setup) -> Option<String> {
        let (common, probe) = (self.common.as_ref()?, &cell.probe);
        let own = own_environment(cell).set;
        let spells_secret = own
            .iter()
            .any(|(name, value)| secrets::is_secret(name, value.as_deref().unwrap_or_default()));
        if cell.needs_device() || setup.stop.is_some() || spells_secret {
            return None;
        }
        let language = Language::of(&probe.path());
        let mut words = command::typed_words(cell);
        words.extend(probe.config.project.clone());
        let searched = SEARCHED.iter().filter(|(own, _)| Some(*own) == language);
        words.extend(
            searched
                .flat_map(|(_, names)| names.split(' '))
                .filter_map(environment::variable),
        );
        let reads_options =
            |word: &str| word.starts_with('@') || word.contains("-options-file") || word == "-optf";
        if words
            .iter()
            .flat_map(|word| word.split(' '))
            .any(reads_options)
        {
            return None;
        }
        let (scripts, mut files) = sources(cell)?;
        files.extend(mentions::paths(&words, &[&probe.root, &probe.folder()]));
        files.extend(mentions::absolute(&words));
        let code = || words.iter().chain(&scripts);
        if !probe.config.run.is_empty() || !scripts.is_empty() {
            files.extend(code().flat_map(|text| self.programs(text)).cloned());
        }
        // The store's toolchains are named by their hashes. Any other can change in place.
        let local = || {
            setup
                .installs
                .iter()
                .map(|(_, install)| install)
                .filter(|install| install.pin.is_none())
        };
        if language == Some(Language::C) {
            files.extend(
                local().flat_map(|install| PARTS_FOR_C.map(|part| install.root.join(part))),
            );
        }
        let files = files.into_iter().map(|path| (path, Watched::Files));
        let programs = local()
            .flat_map(|install| &install.bin)
            .map(|bin| (bin.clone(), Watched::Programs));
        let stamps: Vec<_> = files
            .chain(programs)
            .unique()
            .map(|place| self.watch(place))
            .collect::<Option<_>>()?;
        let read = self
            .passing
            .iter()
            .filter(|(name, _)| code().any(|text| text.contains(name)))
            .collect_vec();
        let parts = [
            common,
            &cell.id,
            &self.digest(&probe.config),
            &setup.fingerprint,
        ];
        Some(digest(
            format!(
                "{parts:?} {:?} {:?} {stamps:?} {read:?}",
                probe.files, cell.variant
            )
            .as_bytes(),
        ))
    }

    fn digest(&self, keys: &Arc<ProbeConfig>) -> String {
        let mut latest = self.latest.borrow_mut();
        if latest.0 != Arc::as_ptr(keys).addr() {
            // What is expected of a cell does not change how it ends, unless it lets later steps run.
            let expect = keys.expect.clone().filter(|expect| expect.step.is_some());
            let acting = ProbeConfig {
                about: None,
                expect,
                known: Vec::new(),
                require: Vec::new(),
                ..(**keys).clone()
            };
            *latest = (
                Arc::as_ptr(keys).addr(),
                digest(format!("{acting:?}").as_bytes()),
            );
        }
        latest.1.clone()
    }

    /// The programs on `PATH` that the text names.
    fn programs<'k>(&'k self, text: &'k str) -> impl Iterator<Item = &'k PathBuf> {
        let on_path = self.on_path.get_or_init(|| {
            let folders =
                std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect_vec();
            let entries = folders
                .into_iter()
                .rev()
                .flat_map(std::fs::read_dir)
                .flatten()
                .flatten();
            entries
                .map(|entry| {
                    (
                        entry.file_name().to_string_lossy().into_owned(),
                        entry.path(),
                    )
                })
                .collect()
        });
        text.split(|c: char| !c.is_alphanumeric() && !"-_+.".contains(c))
            .filter_map(|word| on_path.get(word))
    }

    /// Changes when the file, or anything in the folder, does.
    fn watch(&self, place: (PathBuf, Watched)) -> Option<String> {
        let read = |(path, watched): &(PathBuf, Watched)| {
            let walk = walkdir::WalkDir::new(path)
                .follow_links(true)
                .sort_by_file_name()
                .into_iter();
            let entries = walk
                .filter_entry(|entry| entry.file_name() != ".git")
                .flatten()
                .take(MAX_WATCHED + 1)
                .collect_vec();
            let is_program = |path: &Path| {
                path.metadata()
                    .is_ok_and(|file| file.permissions().mode() & 0o111 != 0)
            };
            let files = entries
                .iter()
                .filter(|entry| !entry.file_type().is_dir())
                .map(walkdir::DirEntry::path);
            let mut stamps = files
                .filter(|path| *watched == Watched::Files || is_program(path))
                .filter_map(stamp);
            (entries.len() <= MAX_WATCHED).then(|| digest(stamps.join("\n").as_bytes()))
        };
        self.watched
            .borrow_mut()
            .entry(place)
            .or_insert_with_key(read)
            .clone()
    }
}

/// The text of the probe's scripts, and the folders of the Julia packages that it develops. None, if its
/// files are not all known.
fn sources(cell: &Cell) -> Option<(Vec<String>, Vec<PathBuf>)> {
    let (probe, mut scripts, mut packages) = (&cell.probe, Vec::new(), Vec::new());
    for file in &probe.files {
        let path = probe.root.join(&file.path);
        let read = || Some(files::decode(&Writer::from_disk(probe, file).ok()?).into_owned());
        match Language::of(&path) {
            Some(Language::Assembly) => {}
            Some(language) => {
                let source = read()?;
                if includes::scan(&path, &source, &[probe.folder()]).has_more {
                    return None;
                }
                scripts.extend(language.runs().then_some(source));
            }
            None if file.path.ends_with(".toml") => {
                let source = read()?;
                let named = source
                    .split("path = \"")
                    .skip(1)
                    .filter_map(|rest| rest.split('"').next());
                packages.extend(named.map(|folder| path.with_file_name("").join(folder)));
            }
            None if file.executable => {
                scripts.extend(read().filter(|source| source.starts_with("#!")))
            }
            None => {}
        }
    }
    Some((scripts, packages))
}
