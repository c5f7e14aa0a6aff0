//! `crossprobe toolchains`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result, bail};
use bytesize::ByteSize;
use futures::future::join_all;
use itertools::Itertools;
use serde_json::json;

use super::App;
use crate::base::files::write_atomic;
use crate::base::text::count;
use crate::base::{UserError, paths};
use crate::model::{Origin, Outcome, Pick, Spec, Toolchain, VersionRange};
use crate::plan::{self, Filter, MatrixFile};
use crate::report::page::Tone;
use crate::runner::{Runner, Setup};
use crate::toolchain::environment::host_compiler;
use crate::toolchain::{Install, Lock, Need, Toolchains};

/// Manage the store of toolchains
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Use this matrix's own families and its lock file
    #[arg(long, global = true, value_name = "FILE")]
    matrix: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List what is installed or, for a family or a spec, every version that can be had
    List { spec: Option<Spec> },
    /// Install toolchains; with --matrix and no spec, all that its cells need
    Install {
        specs: Vec<Spec>,
        /// The part that has this tool, instead of the main part
        #[arg(long)]
        tool: Vec<String>,
    },
    /// Print a toolchain's folder, after installing it if need be
    Path {
        spec: Spec,
        /// The part that has this tool, instead of the main part
        #[arg(long)]
        tool: Option<String>,
    },
    /// Remove every installed version that a spec or a family covers
    Remove {
        #[arg(required = true)]
        specs: Vec<Spec>,
    },
    /// Write MATRIX.lock, which pins the versions, builds and hashes of a matrix's toolchains
    Lock {
        #[arg(value_name = "MATRIX")]
        file: PathBuf,
    },
}

pub async fn run(app: &App, args: Args) -> Result<ExitCode> {
    let file = args
        .matrix
        .as_deref()
        .map(|name| app.resources.matrix(name))
        .transpose()?;
    let lock = file
        .as_ref()
        .map(|file| file.beside(Lock::ENDING))
        .filter(|lock| lock.exists());
    let toolchains = app.resources.toolchains(
        &file
            .as_ref()
            .map(|file| file.matrix.families.clone())
            .unwrap_or_default(),
        lock.as_deref(),
    )?;
    match args.command {
        Command::List { spec: None } => installed(app),
        Command::List { spec: Some(spec) } => available(app, &toolchains, spec).await?,
        Command::Install { specs, .. } if specs.is_empty() => {
            let runner = prepare(
                &file.context("name a toolchain, or a matrix with --matrix")?,
                toolchains,
            )
            .await?;
            let pins = runner
                .toolchains
                .used
                .borrow()
                .pins
                .keys()
                .cloned()
                .collect_vec();
            app.print(
                || json!({ "installed": pins }),
                |page| {
                    _ = page.line(
                        Tone::Good,
                        format!("{} ready", count(pins.len(), "install")),
                    )
                },
            );
        }
        Command::Install { specs, tool } => {
            let tools = if tool.is_empty() {
                vec![None]
            } else {
                tool.into_iter().map(Some).collect()
            };
            let work = specs
                .iter()
                .cartesian_product(&tools)
                .map(|(spec, tool)| install(&toolchains, spec, tool.as_ref()));
            let ready: Vec<_> = join_all(work)
                .await
                .into_iter()
                .flatten_ok()
                .try_collect()?;
            let document = || json!({ "toolchains": ready.iter().map(|(label, path)| json!({ "toolchain": label, "path": path })).collect_vec() });
            let rows = ready
                .iter()
                .map(|(label, path)| {
                    vec![
                        (Tone::Plain, label.clone()),
                        (Tone::Faint, path.display().to_string()),
                    ]
                })
                .collect_vec();
            app.print(document, |page| _ = page.table(0, &rows));
        }
        Command::Path { spec, tool } => {
            if matches!(spec.pick, Pick::Range(_)) {
                bail!("{spec} is a range; name one version or series");
            }
            let (label, path) = install(&toolchains, &spec, tool.as_ref())
                .await?
                .pop()
                .context("no such toolchain")?;
            app.print(
                || json!({ "toolchain": label, "path": path }),
                |page| _ = page.line(Tone::Plain, path.to_string_lossy()),
            );
        }
        Command::Remove { specs } => remove(app, &toolchains, &specs).await?,
        Command::Lock { file } => write_lock(app, &app.resources.matrix(&file)?).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn install(
    toolchains: &Toolchains,
    spec: &Spec,
    tool: Option<&String>,
) -> Result<Vec<(String, PathBuf)>> {
    let resolved = toolchains
        .resolve(
            spec,
            tool.map_or(&[], std::slice::from_ref),
            &std::env::current_dir()?,
        )
        .await?;
    let one = |toolchain: Toolchain| async move {
        let install = toolchains
            .provide(&toolchain, tool.map_or(Need::Main, |tool| Need::Tool(tool)))
            .await?;
        let install = install.with_context(|| {
            format!(
                "{} has no {}",
                toolchain.label,
                tool.map_or("folder", String::as_str)
            )
        })?;
        // So that the store is enough, offline, for nvcc to work.
        if install.program("nvcc").is_some() {
            toolchains.host_compiler(&install).await?;
        }
        Ok((toolchain.label, install.root.clone()))
    };
    join_all(resolved.into_iter().map(|(toolchain, _)| one(toolchain)))
        .await
        .into_iter()
        .collect()
}

/// Sets up all that the matrix's cells need, and runs none.
async fn prepare(file: &MatrixFile, toolchains: Toolchains) -> Result<Runner> {
    let cells = plan::expand(file, &Filter::default(), &toolchains)
        .await?
        .cells;
    let runner = Runner::new(toolchains, file.settings(), 1, &cells)?;
    let downloaded = cells.iter().filter(|cell| {
        cell.toolchains()
            .all(|toolchain| toolchain.spec.pick != Pick::System || toolchain.version.is_some())
    });
    let setups = join_all(
        downloaded
            .unique_by(|cell| Setup::key(cell))
            .map(|cell| runner.setup(cell)),
    )
    .await;
    let broken = setups
        .iter()
        .filter_map(|setup| setup.stop.as_ref())
        .filter(|stop| stop.outcome == Outcome::Broken);
    match broken.map(|stop| &stop.summary).unique().join("\n") {
        reasons if reasons.is_empty() => Ok(runner),
        reasons => bail!("{reasons}"),
    }
}

async fn write_lock(app: &App, file: &MatrixFile) -> Result<()> {
    let runner = prepare(file, app.resources.toolchains(&file.matrix.families, None)?).await?;
    // Another machine may need a host compiler that this one does not.
    let accepted = runner
        .toolchains
        .store
        .installs()
        .into_iter()
        .filter(|(manifest, _)| {
            runner.toolchains.used.borrow().pins.contains_key(&format!(
                "{}@{}/{}",
                manifest.family, manifest.version, manifest.source
            ))
        });
    let accepted = accepted.map(|(manifest, folder)| {
        Install::of_folder(&runner.toolchains.families[&manifest.family], &folder)
    });
    for major in accepted
        .filter(|install| install.program("nvcc").is_some())
        .filter_map(|install| host_compiler::newest_accepted(&install))
        .unique()
        .collect_vec()
    {
        runner.toolchains.pin_gcc(major).await?;
    }
    let (lock, path) = (runner.toolchains.used.take(), file.beside(Lock::ENDING));
    write_atomic(
        &path,
        format!("{}\n", serde_json::to_string_pretty(&lock)?).as_bytes(),
    )?;
    let pinned = lock.pins.keys().collect_vec();
    app.print(
        || json!({ "lock": path, "pinned": pinned }),
        |page| {
            page.wrapped(
                Tone::Plain,
                0,
                format!(
                    "{} pins {}",
                    paths::display(&path),
                    pinned.iter().join(", ")
                ),
            );
        },
    );
    Ok(())
}

fn size(folder: &Path) -> u64 {
    walkdir::WalkDir::new(folder)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.path().symlink_metadata().ok())
        .map(|file| file.len())
        .sum()
}

fn installed(app: &App) {
    let installs = app.resources.store.installs().into_iter();
    let installs = installs
        .map(|(manifest, path)| {
            (
                format!("{}@{}", manifest.family, manifest.version),
                manifest.source,
                size(&path),
                path,
            )
        })
        .collect_vec();
    let document = || {
        let rows = installs.iter().map(|(label, part, bytes, path)| json!({ "toolchain": label, "part": part, "bytes": bytes, "path": path }));
        json!({ "store": app.resources.store.root, "toolchains": rows.collect_vec() })
    };
    app.print(document, |page| {
        let row = |(label, part, bytes, _): &(String, String, u64, PathBuf)| vec![(Tone::Plain, label.clone()), (Tone::Faint, part.clone()), (Tone::Plain, ByteSize(*bytes).to_string())];
        page.table(0, &installs.iter().map(row).collect_vec());
        page.line(Tone::Faint, format!("{} in {}", count(installs.len(), "install"), app.resources.store.root.display()));
        page.line(Tone::Faint, "`crossprobe toolchains list llvm` lists what can be had; so do cuda, rocm, julia and cuda-driver");
    });
}

async fn available(app: &App, toolchains: &Toolchains, mut spec: Spec) -> Result<()> {
    if spec.pick == Pick::Any {
        spec.pick = Pick::Range(VersionRange::default());
    }
    let installs = app.resources.store.installs();
    let mut rows = Vec::new();
    for (toolchain, _) in toolchains
        .resolve_all(&spec, &[], &std::env::current_dir()?)
        .await?
    {
        let in_store = installs.iter().find(|(manifest, _)| {
            manifest.family == toolchain.family
                && Some(&manifest.version) == toolchain.version.as_ref()
        });
        rows.push(match toolchain.origin {
            Origin::Missing(reason) => bail!("{reason}"),
            Origin::Folder(path) | Origin::System(path) => (toolchain.label, Some(path)),
            _ => (toolchain.label, in_store.map(|(_, path)| path.clone())),
        });
    }
    let document = || json!({ "toolchains": rows.iter().map(|(label, path)| json!({ "toolchain": label, "path": path })).collect_vec() });
    app.print(document, |page| {
        let row = |(label, path): &(String, Option<PathBuf>)| {
            vec![
                (Tone::Plain, label.clone()),
                (
                    Tone::Faint,
                    path.as_deref().map(paths::display).unwrap_or_default(),
                ),
            ]
        };
        page.table(0, &rows.iter().map(row).collect_vec());
    });
    Ok(())
}

async fn remove(app: &App, toolchains: &Toolchains, specs: &[Spec]) -> Result<()> {
    let installs = app.resources.store.installs().into_iter();
    let installs = installs
        .map(|(manifest, path)| {
            (
                Toolchain::stored(&manifest.family, &manifest.version),
                manifest,
                path,
            )
        })
        .collect_vec();
    if let Some(spec) = specs.iter().find(|spec| {
        !installs
            .iter()
            .any(|(toolchain, ..)| spec.selects(toolchain))
    }) {
        return Err(UserError::new(format!("{spec} is not in the store"))
            .help("`crossprobe toolchains list` shows what is")
            .into());
    }
    let mut removed = Vec::new();
    for (toolchain, manifest, path) in installs
        .iter()
        .filter(|(toolchain, ..)| specs.iter().any(|spec| spec.selects(toolchain)))
    {
        app.resources.store.remove(path).await?;
        toolchains.forget(manifest);
        removed.push(&toolchain.label);
    }
    removed.dedup();
    app.print(
        || json!({ "removed": removed }),
        |page| {
            _ = page.wrapped(
                Tone::Plain,
                0,
                format!("removed {}", removed.iter().join(", ")),
            )
        },
    );
    Ok(())
}
