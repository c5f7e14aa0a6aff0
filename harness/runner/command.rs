//! From a cell to the words and the environment of its steps.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{Runner, Setup};
use crate::base::environment;
use crate::model::{Cell, Env, Probe, Spec, Step, Target, probe};
use crate::plan::mentions;
use crate::worker::TEMPORARY;

/// What `env: clean` keeps: no program starts without them.
const ESSENTIAL: [&str; 2] = ["PATH", "HOME"];

/// The probe's flags, then the variant's.
pub fn flags(cell: &Cell) -> impl Iterator<Item = &String> {
    cell.probe
        .config
        .flags
        .0
        .iter()
        .chain(cell.variant.iter().flat_map(|variant| &variant.flags.0))
}

/// Every word that a user gave for the cell's commands and variables.
pub fn typed_words(cell: &Cell) -> Vec<String> {
    let variant = cell
        .variant
        .iter()
        .flat_map(|own| own.flags.0.iter().chain(own.env.set.values().flatten()));
    probe::typed_words(&cell.probe.config)
        .into_iter()
        .chain(variant.cloned())
        .collect()
}

/// The probe's variables, then the variant's.
pub fn own_environment(cell: &Cell) -> Env {
    cell.variant
        .iter()
        .fold(cell.probe.config.env.clone(), |env, variant| {
            env.merged_with(&variant.env)
        })
}

/// `under` with the toolchains' variables, and their folders first in the search paths.
pub fn toolchain_environment(
    setup: &Setup,
    under: &BTreeMap<String, Option<String>>,
    on: Option<&Spec>,
) -> BTreeMap<String, Option<String>> {
    let mut env = under.clone();
    env.extend(setup.env.clone());
    prepend_folders(&mut env, setup, on);
    env
}

fn prepend_folders(env: &mut BTreeMap<String, Option<String>>, setup: &Setup, on: Option<&Spec>) {
    let selected = setup
        .installs
        .iter()
        .filter(|(toolchain, _)| on.is_some_and(|spec| spec.selects(toolchain)));
    let programs = selected
        .flat_map(|(_, install)| &install.bin)
        .chain(&setup.path)
        .collect_vec();
    for (name, folders) in [
        ("PATH", programs),
        ("LD_LIBRARY_PATH", setup.libraries.iter().collect()),
    ] {
        if !folders.is_empty() {
            let rest = env
                .get(name)
                .cloned()
                .unwrap_or_else(|| std::env::var(name).ok())
                .filter(|rest| !rest.is_empty());
            env.insert(
                name.to_owned(),
                Some(
                    folders
                        .iter()
                        .unique()
                        .map(|folder| folder.display().to_string())
                        .chain(rest)
                        .join(":"),
                ),
            );
        }
    }
}

/// How a worker's environment differs from this process's, scratch folders apart.
pub fn environment(runner: &Runner, cell: &Cell, setup: &Setup, on: Option<&Spec>) -> Env {
    let own = own_environment(cell);
    let inherited = |name: &str| {
        (
            name.to_owned(),
            cell.inherited
                .env
                .get(name)
                .cloned()
                .unwrap_or_else(|| std::env::var(name).ok()),
        )
    };
    let mut set = if own.clean {
        ESSENTIAL.map(inherited).into()
    } else {
        cell.inherited.env.clone()
    };
    if !runner.settings.secrets.is_empty() {
        set.extend(
            environment::variables()
                .filter(|(name, _)| runner.settings.secrets.contains(name))
                .map(|(name, value)| (name, Some(value))),
        );
    }
    set.extend(setup.env.clone());
    if !own.set.is_empty() {
        let (root, folder) = (&*cell.probe.root, cell.probe.folder());
        let placed = |value: &String| {
            let value = if value.contains('=') {
                value.clone()
            } else {
                mentions::anchor(value, &[root, &folder])
            };
            let target = cell.target.as_ref().map_or("", Target::name);
            value
                .replace("{root}", &root.to_string_lossy())
                .replace("{dir}", &folder.to_string_lossy())
                .replace("{target}", target)
        };
        set.extend(
            own.set
                .iter()
                .map(|(name, value)| (name.clone(), value.as_ref().map(placed))),
        );
    }
    prepend_folders(&mut set, setup, on);
    Env {
        clean: own.clean,
        set,
    }
}

/// The variables that keep an attempt's files and caches to itself: a warm JIT cache hides failures.
pub fn private_environment(scratch: &Path) -> impl Iterator<Item = (String, Option<String>)> {
    let scratch = scratch.to_string_lossy().into_owned();
    let caches = [
        ("CUDA_CACHE_PATH", "/cuda"),
        ("AMD_COMGR_CACHE_DIR", "/comgr"),
        ("NEO_CACHE_DIR", "/neo"),
        ("SYCL_CACHE_DIR", "/sycl"),
        ("TRITON_CACHE_DIR", "/triton"),
        ("CUPY_CACHE_DIR", "/cupy"),
        ("TMPDIR", ""),
    ];
    let folders = caches.map(|(name, folder)| (name, [&scratch, "/", TEMPORARY, folder].concat()));
    folders
        .into_iter()
        .chain([("PWD", scratch)])
        .map(|(name, folder)| (name.to_owned(), Some(folder)))
}

/// The values of the placeholders for one attempt.
pub struct Placeholders<'a> {
    pub cell: &'a Cell,
    pub setup: &'a Setup,
    /// The probe as the compiler is given it.
    pub probe: &'a Probe,
    pub scratch: &'a Path,
    pub program: &'a Path,
}

impl Placeholders<'_> {
    pub fn out(&self) -> PathBuf {
        self.scratch.join("out").with_extension(
            self.setup
                .recipe
                .as_ref()
                .and_then(|used| used.out.as_deref())
                .unwrap_or_default(),
        )
    }

    pub fn listing(&self) -> PathBuf {
        self.scratch.join("listing.s")
    }

    fn value(&self, name: &str) -> Option<String> {
        let shown = |path: &Path| path.display().to_string();
        let target = self.cell.target.as_ref();
        let install = |family: &str| {
            self.setup
                .installs
                .iter()
                .find(|(toolchain, _)| toolchain.family == family)
                .map(|(_, install)| shown(&install.root))
        };
        Some(match name {
            "file" => shown(&self.probe.path()),
            "dir" => shown(&self.cell.probe.folder()),
            "root" => shown(&self.cell.probe.root),
            "out" => shown(&self.out()),
            "listing" => shown(&self.listing()),
            "crossprobe" => shown(self.program),
            "library" => shown(self.setup.tool_file.as_ref()?),
            "toolchain" => install(&self.cell.toolchain.family)?,
            "target" => target?.name().to_owned(),
            "triple" => target?.triple().to_owned(),
            "cpu" => target?.cpu().to_owned(),
            "compute" => target?.name().replace("sm_", "compute_"),
            "wavefront" => if target?.name().starts_with("gfx1") {
                "32"
            } else {
                "64"
            }
            .to_owned(),
            family => self
                .setup
                .recipe
                .as_ref()?
                .needs
                .iter()
                .find(|spec| spec.family == family)
                .and_then(|_| install(family))?,
        })
    }

    /// Replaces the known placeholders, in one pass, so that a value is never read as another one.
    pub fn fill(&self, word: &str) -> String {
        let mut pieces = word.split('{');
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            // `${target}` belongs to a shell.
            match piece
                .split_once('}')
                .filter(|_| !filled.ends_with('$'))
                .and_then(|(name, rest)| Some((self.value(name)?, rest)))
            {
                Some((value, rest)) => filled.extend([value.as_str(), rest]),
                None => filled.extend(["{", piece]),
            }
        }
        filled
    }

    /// The step's words. `takes_flags` adds the flags at the end, for a command that has no place for them.
    pub fn words(&self, step: &Step, takes_flags: bool) -> Vec<String> {
        let folder = self.cell.probe.folder();
        let typed =
            |word: &String| self.fill(&mentions::anchor(word, &[&self.cell.probe.root, &folder]));
        let flags = flags(self.cell).map(typed).collect_vec();
        let is_builtin = self.cell.probe.config.run.is_empty();
        // A flag replaces the tool's own setting of the same option, which LLVM would refuse to be given twice.
        let is_replaced = |word: &str| {
            let same = |option: &str| {
                flags.iter().any(|flag| {
                    flag.trim_start_matches('-')
                        .starts_with(&format!("{}=", option.trim_start_matches('-')))
                })
            };
            let levelled = word.starts_with("-passes=")
                && flags
                    .iter()
                    .any(|flag| flag.starts_with("-O") || flag == "-p");
            word.split_once('=')
                .is_some_and(|(option, _)| option.starts_with('-') && same(option))
                || levelled
        };
        let is_targetless = |word: &str| {
            self.cell.target.is_none()
                && ["{triple}", "{cpu}"].iter().any(|name| word.contains(name))
        };
        let mut words = Vec::new();
        for word in &step.run.0 {
            match word.as_str() {
                "{flags}" => words.extend(flags.clone()),
                "{features}" => words.extend(
                    self.cell
                        .target
                        .iter()
                        .map(Target::features)
                        .filter(|all| !all.is_empty())
                        .map(|all| format!("-mattr={all}")),
                ),
                "{interpreter}" => words.extend(self.interpreter()),
                "{helper}" => words.extend(
                    self.helper()
                        .into_iter()
                        .flat_map(|helper| ["--load".to_owned(), helper.display().to_string()]),
                ),
                _ if is_builtin && (is_replaced(word) || is_targetless(word)) => {}
                _ if is_builtin => words.push(self.fill(word)),
                _ => words.push(typed(word)),
            }
        }
        words.extend(flags.into_iter().filter(|_| takes_flags));
        // Without `-o`, these write beside their input, which is the user's folder.
        let writes_beside = ["llc", "llvm-as", "llvm-dis"].contains(&step.program())
            && step.run.0.iter().any(|word| {
                word == "{file}" || word.starts_with("{dir}") || word.starts_with("{root}")
            });
        if writes_beside
            && !words
                .iter()
                .any(|word| ["-o", "--o"].contains(&word.split('=').next().unwrap_or(word)))
        {
            words.extend([
                "-o".to_owned(),
                self.out().with_extension("unread").display().to_string(),
            ]);
        }
        words
    }

    fn helper(&self) -> Option<&PathBuf> {
        let is_named = |source: Vec<u8>| memchr::memmem::find(&source, b"Crossprobe").is_some();
        self.setup
            .helper
            .as_ref()
            .filter(|_| std::fs::read(self.probe.path()).is_ok_and(is_named))
    }

    /// What the script's `#!` line names, so that it need not be executable.
    fn interpreter(&self) -> Vec<String> {
        let first = std::fs::File::open(self.probe.path())
            .ok()
            .and_then(|file| std::io::BufReader::new(file).lines().next()?.ok());
        let named = first
            .as_deref()
            .and_then(|line| line.strip_prefix("#!"))
            .unwrap_or_default()
            .split_whitespace();
        let words = named
            .skip_while(|word| word.ends_with("/env") || *word == "-S")
            .map(str::to_owned)
            .collect_vec();
        if words.is_empty() {
            vec![
                if self.probe.kind() == "py" {
                    "python3"
                } else {
                    "sh"
                }
                .to_owned(),
            ]
        } else {
            words
        }
    }
}
