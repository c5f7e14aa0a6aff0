//! Driving `llvm-reduce` and C-Vise.
//!
//! Their test is a small script that hands each candidate to this process through a named pipe. So a candidate
//! is judged exactly as the input was, and the best so far is known whenever the reducer ends or is killed.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use futures::TryStreamExt;
use rustix::fs::{CWD, Mode, mkfifoat};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe;

use super::judge::Judge;
use crate::base::quote;
use crate::diagnose::reduce::split_header;
use crate::model::{Cell, FactKind, Pick, Spec, Version, VersionRange};
use crate::runner::Runner;
use crate::toolchain::Need;
use crate::worker::Job;

const LLVM_REDUCE: &str = "llvm-reduce";
/// The last LLVM that writes typed pointers, which libNVVM needs, and the first whose reducer takes `-j`.
const TYPED_POINTERS: u32 = 14;
/// The time budget is kept by the caller.
const NO_TIMEOUT: Duration = Duration::from_secs(30 * 24 * 3600);

pub struct Reducer {
    pub name: String,
    program: PathBuf,
    /// Everything before the input's name.
    arguments: Vec<String>,
    input: String,
}

impl Reducer {
    /// The `llvm-reduce` of the oldest LLVM involved, since a newer one writes IR that an older one cannot read.
    pub async fn for_ir(judge: &Judge<'_>) -> Result<Self> {
        let (runner, mut versions) = (judge.runner, Vec::new());
        for cell in std::iter::once(&judge.cell).chain(&judge.passing) {
            versions.extend(llvm_major(runner, cell).await.map(|major| (major, cell)));
        }
        let (major, cell) = versions.into_iter().min_by_key(|(major, _)| *major).unzip();
        let own = runner
            .setup(cell.unwrap_or(&judge.cell))
            .await
            .program(LLVM_REDUCE, None);
        let (name, program) = match own {
            Some(program) => (LLVM_REDUCE.to_owned(), program),
            None => install_llvm_reduce(runner, major).await?,
        };
        let kind = judge.cell.probe.kind();
        let mut arguments = vec!["--test=./test.sh".to_owned()];
        arguments.extend(
            major
                .is_none_or(|major| major >= TYPED_POINTERS)
                .then(|| format!("-j={}", runner.jobs)),
        );
        arguments.extend((kind == "bc").then(|| "--write-tmp-files-as-bitcode".to_owned()));
        Ok(Self {
            name,
            program,
            arguments,
            input: format!("input.{kind}"),
        })
    }

    pub fn for_cpp(judge: &Judge) -> Result<Self> {
        let program = which::which("cvise")
            .ok()
            .context("`cvise` is not on PATH")?;
        let jobs = judge.runner.jobs.to_string();
        let arguments = ["--n", &jobs, "--tidy", "--skip-key-off", "./test.sh"]
            .map(str::to_owned)
            .into();
        // Its passes that parse the source go by the file's ending, and know neither CUDA's nor HIP's.
        let input = if judge.cell.probe.kind() == "cl" {
            "input.cl"
        } else {
            "input.cpp"
        };
        Ok(Self {
            name: "C-Vise".to_owned(),
            program,
            arguments,
            input: input.to_owned(),
        })
    }

    /// Offers the judge every candidate that the reducer makes from the best so far.
    /// Returns the reducer's complaint if it gave up.
    pub async fn run(&self, judge: &Judge<'_>) -> Result<Option<String>> {
        let workers = &judge.runner.toolchains.workers;
        let scratch = workers.folders.scratch()?;
        let (folder, best) = (&scratch.0, judge.best.borrow().clone());
        let (header, body) = match std::str::from_utf8(&best).map(split_header) {
            Ok((header, body)) => (header, body.into_bytes()),
            Err(_) => (String::new(), best),
        };
        fs_err::write(folder.join(&self.input), body)?;
        fs_err::write(folder.join("test.sh"), self.script(folder))?;
        fs_err::set_permissions(folder.join("test.sh"), PermissionsExt::from_mode(0o700))?;
        mkfifoat(CWD, folder.join("queue"), Mode::RUSR | Mode::WUSR)?;
        let queue = pipe::OpenOptions::new()
            .read_write(true)
            .open_receiver(folder.join("queue"))?;
        let askers =
            futures::stream::try_unfold(BufReader::new(queue).lines(), async |mut lines| {
                anyhow::Ok(lines.next_line().await?.map(|line| (line, lines)))
            });
        let serving = askers.try_for_each_concurrent(judge.runner.jobs, |asker| {
            reply(judge, &header, folder.join(asker))
        });
        let job = Job {
            folder: Some(folder.clone()),
            env: [("TMPDIR".to_owned(), Some(folder.display().to_string()))].into(),
            timeout: NO_TIMEOUT,
            ..Job::new(&self.program, self.arguments.iter().chain([&self.input]))
        };
        tokio::select! {
            served = serving => served.map(|()| None),
            ended = workers.run(&job) => ended.map(|ended| (!ended.succeeded()).then(|| ended.error_message())),
        }
    }

    /// llvm-reduce names the candidate; C-Vise leaves it in the working folder.
    fn script(&self, folder: &Path) -> String {
        format!(
            "#!/bin/sh\n\
             folder={}\n\
             own=$(mktemp -d \"$folder/ask.XXXXXX\") && cp \"${{1:-{}}}\" \"$own/candidate\" || exit 1\n\
             mkfifo \"$own/reply\" && exec 3<>\"$own/reply\" || exit 1\n\
             echo \"${{own##*/}}\" >\"$folder/queue\"\n\
             read -r status <&3\n\
             exit \"$status\"\n",
            quote(&folder.to_string_lossy()),
            self.input
        )
    }
}

async fn reply(judge: &Judge<'_>, header: &str, asker: PathBuf) -> Result<()> {
    // A test that the reducer has cancelled no longer holds its pipe open.
    if let Ok(reply) = pipe::OpenOptions::new().open_sender(asker.join("reply")) {
        let candidate = fs_err::read(asker.join("candidate"))?;
        let fails = judge
            .offer([header.as_bytes(), &without_origin(candidate)].concat())
            .await?;
        let _ = reply
            .writable()
            .await
            .and_then(|()| reply.try_write(if fails { b"0\n" } else { b"1\n" }));
    }
    Ok(fs_err::remove_dir_all(asker)?)
}

/// LLVM starts what it prints with the name of the file that it read, which here is a scratch file.
fn without_origin(candidate: Vec<u8>) -> Vec<u8> {
    let names_file = |line: &&[u8]| {
        line.starts_with(b"; ModuleID = ") || line.starts_with(b"source_filename = ")
    };
    candidate
        .split_inclusive(|byte| *byte == b'\n')
        .skip_while(names_file)
        .flatten()
        .copied()
        .collect()
}

async fn llvm_major(runner: &Runner, cell: &Cell) -> Option<u32> {
    let (setup, name) = (
        runner.setup(cell).await,
        format!("{} LLVM version", cell.toolchain.family),
    );
    let stated = setup
        .facts
        .iter()
        .find_map(|line| line.facts.get(FactKind::Toolchain, &name));
    let stated = stated.and_then(|version| version.split('.').next()?.parse().ok());
    let own = cell
        .toolchain
        .version
        .as_ref()
        .filter(|_| cell.toolchain.family == "llvm");
    stated
        .or(own.map(|version| version.parts()[0]))
        .or((&*cell.tool == "libnvvm").then_some(TYPED_POINTERS))
}

/// From the newest upstream release that is not newer than `major`.
async fn install_llvm_reduce(runner: &Runner, major: Option<u32>) -> Result<(String, PathBuf)> {
    let to = major.and_then(|major| major.to_string().parse::<Version>().ok());
    let spec = Spec {
        family: "llvm".to_owned(),
        pick: Pick::Range(VersionRange { from: None, to }),
    };
    let toolchains = &runner.toolchains;
    let found = toolchains
        .resolve(&spec, &[LLVM_REDUCE.to_owned()], &toolchains.store.root)
        .await?;
    let Some((toolchain, _)) = found.into_iter().rfind(|(_, tool)| tool.is_some()) else {
        bail!("no {spec} with {LLVM_REDUCE} is to be had")
    };
    let install = toolchains
        .provide(&toolchain, Need::Tool(LLVM_REDUCE))
        .await?;
    let program = install.and_then(|install| install.program(LLVM_REDUCE));
    let program = program.with_context(|| format!("{} has no {LLVM_REDUCE}", toolchain.label))?;
    Ok((format!("{LLVM_REDUCE} of {}", toolchain.label), program))
}
