//! Facts of one tool of one toolchain: its hash, the libraries that it really loads, and what it says of itself.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::files::stamp;
use crate::base::{digest, environment, paths, secrets};
use crate::model::facts::variables;
use crate::model::{FactKind, FactsLine, Toolchain};
use crate::toolchain::{Install, Store, Toolchains};
use crate::worker::{Job, library};

/// A tool, where it lies, and how its cells run it.
pub struct ToolInUse<'a> {
    pub toolchain: &'a Toolchain,
    pub install: Option<&'a Install>,
    pub tool: &'a str,
    pub file: Option<&'a Path>,
    pub is_library: bool,
    /// A command that makes it describe itself.
    pub describe: Option<Job>,
    /// What its workers' environment adds to this process's.
    pub env: &'a BTreeMap<String, Option<String>>,
}

/// The start of a file's BLAKE3, remembered in the store until the file changes.
pub async fn hash(store: &Store, path: &Path) -> Option<String> {
    let note = format!("hashes/{}", digest(stamp(path)?.as_bytes()));
    if let Some(known) = store.load(&note) {
        return Some(known);
    }
    let file = std::fs::File::open(path).ok()?;
    let work = move || {
        blake3::Hasher::new()
            .update_reader(file)
            .map(|hasher| hasher.finalize().to_hex()[..16].to_owned())
    };
    let hash = tokio::task::spawn_blocking(work).await.ok()?.ok()?;
    store.save(note, &hash);
    Some(hash)
}

/// Whether glibc's loader starts the program. Any other would really run when it is asked for its libraries.
fn is_dynamic(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(4096).read_to_end(&mut start));
    read.is_ok()
        && start.starts_with(b"\x7fELF")
        && memchr::memmem::find(&start, b"/ld-linux").is_some()
}

pub async fn describe(toolchains: &Toolchains, subject: ToolInUse<'_>) -> Result<FactsLine> {
    let ToolInUse {
        toolchain,
        install,
        tool,
        file,
        ..
    } = subject;
    let (family, store) = (&toolchain.family, &toolchains.store);
    let mut line = FactsLine {
        toolchain: Some(toolchain.label.clone()),
        ..FactsLine::default()
    };
    if let Some(version) = &toolchain.version {
        line.facts
            .set(FactKind::Toolchain, family, version.to_string());
    }
    if let Some((source, pin)) = install.and_then(|install| install.pin.as_ref()) {
        line.facts.set(
            FactKind::Toolchain,
            format!("{family} build ({source})"),
            &pin.digest()[..12],
        );
        line.pins.insert(source.clone(), pin.clone());
    }
    let Some(file) = file else { return Ok(line) };

    let others = install.into_iter().flat_map(|install| {
        toolchains.families[family]
            .hashed
            .iter()
            .map(|name| install.root.join(name))
    });
    let others = others
        .filter(|_| !subject.is_library)
        .map(|path| (name_of(&path), path));
    let mut files: Vec<_> = others
        .chain([(tool.to_owned(), file.to_owned())])
        .map(|(name, path)| (FactKind::Tool, name, path))
        .collect();
    let mut libraries = Vec::new();
    if !subject.is_library && is_dynamic(file) {
        // The loader lists what it would map, RPATH and LD_PRELOAD included, and stops before the program starts.
        let mut trace = Job {
            env: subject.env.clone(),
            timeout: std::time::Duration::from_secs(10),
            ..Job::new(file, ["--version"])
        };
        trace
            .env
            .insert("LD_TRACE_LOADED_OBJECTS".to_owned(), Some("1".to_owned()));
        let listed = toolchains.workers.run(&trace).await?.stdout;
        libraries.extend(listed.lines().filter_map(|line| {
            Some(PathBuf::from(
                line.rsplit_once(" (0x")?.0.rsplit("=> ").next()?.trim(),
            ))
        }));
    }

    let own = || {
        Job::new(
            &toolchains.workers.program,
            [
                library::MODE,
                "describe",
                "--library",
                &file.to_string_lossy(),
            ],
        )
    };
    if let Some(job) = subject.describe.or_else(|| subject.is_library.then(own)) {
        let steering: Vec<_> = environment::variables()
            .filter(|(name, _)| {
                name.starts_with("LD_") || name.starts_with("JULIA_") || name == "HOME"
            })
            .collect();
        let stamps: Vec<_> = libraries
            .iter()
            .map(PathBuf::as_path)
            .chain([file])
            .map(stamp)
            .collect();
        let note = format!(
            "described/{}",
            digest(
                format!(
                    "{stamps:?} {:?} {:?} {steering:?}",
                    job.args,
                    subject
                        .env
                        .iter()
                        .filter(|(name, _)| variables::steers(name) && *name != "PATH")
                        .collect::<Vec<_>>()
                )
                .as_bytes()
            )
        );
        let said = match store.load::<String>(&note) {
            Some(said) => said,
            None => {
                let ended = toolchains
                    .workers
                    .run(&Job {
                        env: subject.env.clone(),
                        ..job
                    })
                    .await?;
                if ended.succeeded() {
                    store.save(note, &ended.stdout);
                }
                ended.stdout
            }
        };
        libraries.extend(read_description(&said, family, &mut line));
    }

    files.extend(
        libraries
            .into_iter()
            .filter(|path| path.is_absolute())
            .map(|path| (FactKind::Library, name_of(&path), path)),
    );
    for (kind, name, path) in files {
        if let Some(hash) = hash(store, &path).await {
            // A preloaded library and the toolchain's own may share a name; the first is the one in use.
            if line.facts.get(kind, &name).is_none() {
                line.paths
                    .insert(name.clone(), paths::normalize(&path).display().to_string());
                line.facts.set(kind, name, hash);
            }
        }
    }
    Ok(line)
}

fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// Takes the facts from what a tool printed, and returns the libraries that it named.
fn read_description(said: &str, family: &str, line: &mut FactsLine) -> Vec<PathBuf> {
    let mut libraries = Vec::new();
    for text in said.lines().map(str::trim) {
        let version = text
            .split_once("LLVM version ")
            .or(text.split_once("clang version "))
            .and_then(|(_, rest)| rest.split(' ').next());
        if let Some(version) = version {
            line.facts.set(
                FactKind::Toolchain,
                format!("{family} LLVM version"),
                version,
            );
        } else if text.starts_with("Optimized build") || text.starts_with("DEBUG build") {
            line.facts.set(
                FactKind::Toolchain,
                format!("{family} assertions"),
                if text.contains("with assertions") {
                    "on"
                } else {
                    "off"
                },
            );
        }
        match text
            .split_once(": ")
            .map(|(kind, rest)| (kind, rest, rest.split_once(" = ")))
        {
            Some(("library", path, _)) => libraries.push(PathBuf::from(path)),
            Some(("environment", folder, _)) => julia_environment(Path::new(folder), line),
            Some(("toolchain", _, Some((name, value)))) => {
                line.facts
                    .set(FactKind::Toolchain, format!("{family} {name}"), value)
            }
            Some(("tool", _, Some((name, value)))) => {
                line.facts
                    .set(FactKind::Tool, format!("{family} {name}"), value)
            }
            _ => {}
        }
    }
    libraries
}

/// The package versions and preferences of one environment on Julia's load path. The first to name a package wins.
fn julia_environment(folder: &Path, line: &mut FactsLine) {
    let table = |name: &str| {
        std::fs::read_to_string(folder.join(name))
            .ok()?
            .parse::<toml::Table>()
            .ok()
    };
    let series = line.facts.get(FactKind::Toolchain, "julia").map(|version| {
        version
            .rsplit_once('.')
            .map_or(version, |(series, _)| series)
            .to_owned()
    });
    let manifest = [
        format!("Manifest-v{}.toml", series.unwrap_or_default()),
        "JuliaManifest.toml".into(),
        "Manifest.toml".into(),
    ];
    let manifest = manifest
        .iter()
        .find_map(|name| table(name))
        .unwrap_or_default();
    let mut set = |name: String, value: String| {
        if line.facts.get(FactKind::Package, &name).is_none() {
            line.facts.set(FactKind::Package, name, value);
        }
    };
    for (name, entries) in manifest
        .get("deps")
        .and_then(toml::Value::as_table)
        .unwrap_or(&manifest)
    {
        if let Some(version) = entries
            .get(0)
            .and_then(|entry| entry.get("version")?.as_str())
        {
            set(name.clone(), version.to_owned());
        }
    }
    let inline =
        table("Project.toml").and_then(|project| project.get("preferences")?.as_table().cloned());
    for (package, preferences) in table("LocalPreferences.toml")
        .into_iter()
        .chain(inline)
        .flatten()
    {
        for (name, value) in preferences.as_table().into_iter().flatten() {
            let value = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            set(
                format!("{package} preference {name}"),
                if secrets::is_secret(name, &value) {
                    variables::SECRET.to_owned()
                } else {
                    value
                },
            );
        }
    }
}
