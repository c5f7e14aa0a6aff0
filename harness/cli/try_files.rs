//! `crossprobe try`

use std::process::ExitCode;

use anyhow::Result;

use super::{App, execute};
use crate::base::quote;
use crate::base::yaml::Document;
use crate::model::config::Expect;
use crate::model::verdict::ExpectedOutcome;
use crate::model::{Env, ProbeConfig, Size, Spec, Step, Target, Timeout, Words};
use crate::plan::matrix::ToolchainEntry;
use crate::plan::{Filter, Matrix, MatrixFile};

/// Run probe files on some toolchains, with no matrix
#[derive(clap::Args)]
pub struct Args {
    /// Probe files, folders or globs
    #[arg(required_unless_present = "on", value_name = "FILE")]
    files: Vec<String>,
    /// A toolchain, such as llvm@19, cuda@12.6..13.2, rocm@system or llvm@./build
    #[arg(long, value_name = "SPEC", num_args = 1..)]
    on: Vec<String>,
    #[command(flatten)]
    probe: ProbeArgs,
    /// The outcome to expect instead of a pass, such as rejected or clean
    #[arg(long, value_name = "OUTCOME", value_delimiter = ',', value_parser = wanted)]
    expect: Vec<ExpectedOutcome>,
    #[command(flatten)]
    running: crate::runner::run::RunRequest,
}

/// The keys of a probe's header that the command line can give, and that then override the header.
#[derive(clap::Args, Clone, Default)]
pub struct ProbeArgs {
    /// A target, such as sm_80, gfx90a, spirv64 or native
    #[arg(long, value_delimiter = ',')]
    pub target: Vec<Target>,
    /// A tool other than the default one, such as opt, libllvm or nvrtc
    #[arg(long, value_delimiter = ',', conflicts_with = "command")]
    pub tool: Vec<String>,
    /// A companion toolchain
    #[arg(long, value_name = "SPEC")]
    pub with: Vec<Spec>,
    /// Flags for the tool, in one string
    #[arg(long, allow_hyphen_values = true, value_parser = words)]
    pub flags: Vec<Words>,
    /// Set a variable for the workers, or unset it if it has no `=`
    #[arg(long, value_name = "NAME[=VALUE]")]
    pub env: Vec<String>,
    /// The Julia project of the probes
    #[arg(long, value_name = "DIR")]
    pub project: Option<String>,
    /// How long a cell may take [default: 60s]
    #[arg(long, value_name = "TIME")]
    pub timeout: Option<Timeout>,
    /// The most resident memory of a cell, such as 4GiB
    #[arg(long, value_name = "SIZE")]
    pub memory: Option<Size>,
    /// A command instead of the tool's own, with {file}, {out}, {target}, {triple} and {root}
    #[arg(last = true)]
    pub command: Vec<String>,
}

fn words(text: &str) -> Result<Words, &'static str> {
    shlex::split(text).map(Words).ok_or("a quote is not closed")
}

fn wanted(text: &str) -> Result<ExpectedOutcome, String> {
    Document::parse("--expect", text)
        .and_then(|document| document.read())
        .map_err(|error| error.without_place().to_string())
}

impl ProbeArgs {
    pub fn keys(&self) -> ProbeConfig {
        let variable = |text: &String| {
            text.split_once('=')
                .map_or((text.clone(), None), |(name, value)| {
                    (name.to_owned(), Some(value.to_owned()))
                })
        };
        ProbeConfig {
            targets: self.target.clone(),
            tools: self.tool.iter().map(|tool| tool.to_lowercase()).collect(),
            with: self.with.clone(),
            flags: Words(
                self.flags
                    .iter()
                    .flat_map(|flags| flags.0.clone())
                    .collect(),
            ),
            env: Env {
                clean: false,
                set: self.env.iter().map(variable).collect(),
            },
            project: self.project.clone(),
            timeout: self.timeout,
            memory: self.memory,
            run: if self.command.is_empty() {
                Vec::new()
            } else {
                vec![Step::of(&self.command)]
            },
            ..ProbeConfig::default()
        }
    }

    /// The matrix of these files on these toolchains.
    pub fn matrix(&self, files: &[String], on: &[Spec], keys: ProbeConfig) -> Result<MatrixFile> {
        MatrixFile::from_arguments(Matrix {
            toolchains: on
                .iter()
                .map(|spec| ToolchainEntry {
                    on: spec.clone(),
                    with: Vec::new(),
                })
                .collect(),
            probes: files
                .iter()
                .map(|file| ProbeConfig {
                    file: Some(file.clone()),
                    ..keys.clone()
                })
                .collect(),
            ..Matrix::default()
        })
    }

    /// The arguments that are not a cell's axes, to repeat any one cell with.
    pub fn shared(&self) -> Vec<String> {
        let flags = self.flags.iter().map(|flags| {
            format!(
                "--flags={}",
                flags
                    .0
                    .iter()
                    .map(|flag| quote(flag))
                    .collect::<Vec<_>>()
                    .join(" ")
            )
        });
        let env = self.env.iter().map(|variable| format!("--env={variable}"));
        let project = self
            .project
            .iter()
            .map(|project| format!("--project={project}"));
        let limits = self
            .timeout
            .iter()
            .map(|timeout| format!("--timeout={timeout}"))
            .chain(
                self.memory
                    .iter()
                    .map(|memory| format!("--memory={memory}")),
            );
        let command = self
            .command
            .first()
            .map(|_| "--".to_owned())
            .into_iter()
            .chain(self.command.iter().cloned());
        flags
            .chain(env)
            .chain(project)
            .chain(limits)
            .chain(command)
            .collect()
    }
}

pub async fn run(app: &App, args: Args) -> Result<ExitCode> {
    let expect = (!args.expect.is_empty()).then(|| Expect::of(args.expect.clone()));
    // `--on` takes several specs, so it also takes the files that are typed after it.
    let is_file =
        |word: &&String| word.parse::<Spec>().is_err() && std::path::Path::new(word).exists();
    let (late, specs): (Vec<_>, Vec<_>) = args.on.iter().partition(is_file);
    let on = specs
        .iter()
        .flat_map(|specs| specs.split(','))
        .map(str::parse)
        .collect::<Result<Vec<Spec>, _>>();
    let files: Vec<_> = args.files.iter().chain(late).cloned().collect();
    anyhow::ensure!(on.is_err() || !files.is_empty(), "name a probe file to try");
    let mut file = args.probe.matrix(
        &files,
        &on.map_err(anyhow::Error::msg)?,
        ProbeConfig {
            expect,
            ..args.probe.keys()
        },
    )?;
    let mut planned =
        crate::runner::run::plan(&app.resources, &args.running, &mut file, &Filter::default())
            .await?;
    planned.header.arguments = args.probe.shared();
    execute::execute(app, &args.running, planned).await
}
