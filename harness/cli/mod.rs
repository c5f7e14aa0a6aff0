//! The command line: one file per command.

pub mod app;
mod bisect;
mod bundle;
pub mod ci;
mod classify;
mod completions;
mod diff;
mod doctor;
mod execute;
mod explain;
pub mod fetch;
pub mod history;
mod init;
pub mod merge;
mod reduce;
mod replay;
pub mod report;
mod run;
mod schema;
mod show;
mod subject;
mod toolchains;
mod try_files;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use crate::report::json;
use crate::report::progress::Progress;

pub use app::App;

const STACK: usize = 16 << 20;
/// crossprobe could not do its job.
const TROUBLE: u8 = 2;
/// `git bisect run` reads every status from 1 to 127 as an answer, and stops at this one.
const TROUBLE_FOR_GIT: u8 = 255;

/// Runs probe kernels across CUDA, ROCm, LLVM and Julia versions, and says how each one ended
#[derive(Parser)]
#[command(
    name = "crossprobe",
    version,
    after_help = "Start with `crossprobe run`, which runs a built-in tour."
)]

struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Everywhere")]
pub struct Global {
    /// Print one JSON document on stdout, and nothing else
    #[arg(long, global = true)]
    pub json: bool,
    /// Say more on stderr; twice for more still. RUST_LOG overrides it
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// The folder for toolchains and caches [default: ~/.cache/crossprobe]
    #[arg(long, global = true, env = "CROSSPROBE_STORE", value_name = "DIR")]
    pub store: Option<PathBuf>,
    /// Use only the toolchains that the store already has
    #[arg(long, global = true, env = "CROSSPROBE_OFFLINE", value_parser = clap::builder::FalseyValueParser::new())]
    pub offline: bool,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is one per process")]
enum Command {
    Run(run::Args),
    Try(try_files::Args),
    Show(show::Args),
    Classify(classify::Args),
    Diff(diff::Args),
    Explain(explain::Args),
    Bisect(bisect::Args),
    Reduce(reduce::Args),
    Bundle(bundle::Args),
    Replay(replay::Args),
    Report(report::Args),
    History(history::Args),
    Merge(merge::Args),
    Fetch(fetch::Args),
    Ci(ci::Args),
    Toolchains(toolchains::Args),
    Doctor(doctor::Args),
    Init(init::Args),
    Schema(schema::Args),
    Completions(completions::Args),
}

impl Command {
    async fn run(self, app: &App) -> Result<ExitCode> {
        match self {
            Self::Run(args) => run::run(app, args).await,
            Self::Try(args) => try_files::run(app, args).await,
            Self::Show(args) => show::run(app, args).await,
            Self::Classify(args) => classify::run(app, args),
            Self::Diff(args) => diff::run(app, args).await,
            Self::Explain(args) => explain::run(app, args).await,
            Self::Bisect(args) => bisect::run(app, args).await,
            Self::Reduce(args) => reduce::run(app, args).await,
            Self::Bundle(args) => bundle::run(app, args).await,
            Self::Replay(args) => replay::run(app, args).await,
            Self::Report(args) => report::run(app, args).await,
            Self::History(args) => history::run(app, args).await,
            Self::Merge(args) => merge::run(app, args).await,
            Self::Fetch(args) => fetch::run(app, args).await,
            Self::Ci(args) => ci::run(app, args).await,
            Self::Init(args) => init::run(app, args),
            Self::Schema(args) => Ok(schema::run(args)),
            Self::Completions(args) => Ok(completions::run(app, args)),
            Self::Toolchains(args) => toolchains::run(app, args).await,
            Self::Doctor(args) => doctor::run(app, args).await,
        }
    }
}

/// Exit 0 for a yes, and 1 for a no.
fn answer(yes: bool) -> ExitCode {
    ExitCode::from(u8::from(!yes))
}

pub fn main() -> ExitCode {
    // A small `ulimit -s` is meant for the workers, which inherit it, and must not overflow crossprobe's own stack.
    let thread = std::thread::Builder::new()
        .name("main".to_owned())
        .stack_size(STACK)
        .spawn(start);
    thread.map_or_else(
        |_| start(),
        |thread| thread.join().unwrap_or(ExitCode::from(TROUBLE)),
    )
}

fn start() -> ExitCode {
    let own_arguments: Vec<_> = std::env::args_os()
        .take_while(|argument| argument != "--")
        .collect();
    let trouble = if own_arguments.iter().any(|argument| {
        ["--git", "--like", "--build"]
            .iter()
            .any(|flag| argument == flag)
    }) {
        TROUBLE_FOR_GIT
    } else {
        TROUBLE
    };
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return ExitCode::from(if error.use_stderr() { trouble } else { 0 });
        }
    };
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report_panic(panic);
        std::process::exit(trouble.into());
    }));
    let progress = Progress::default();
    log_to(&progress, cli.global.verbose);
    serve(cli.command, &cli.global, &progress).unwrap_or_else(|error| {
        let message = crate::base::secrets::mask()
            .text(&format!("{error:#}"))
            .into_owned();
        progress.say(format!("error: {message}"));
        if cli.global.json {
            json::print(&serde_json::json!({ "error": message }));
        }
        ExitCode::from(trouble)
    })
}

fn serve(command: Command, global: &Global, progress: &Progress) -> Result<ExitCode> {
    // One thread is enough to feed the supervisors, and wakes no other to do it.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(async {
        let app = App::new(global, progress)?;
        let result = command.run(&app).await;
        app.resources.shut_down();
        app.resources
            .cancel
            .signal()
            .map_or(result, |signal| Ok(ExitCode::from(128 + signal as u8)))
    });
    // A download that was cancelled need not be waited for.
    runtime.shutdown_background();
    result
}

fn log_to(progress: &Progress, verbose: u8) {
    let level = [
        "crossprobe=warn",
        "crossprobe=info",
        "crossprobe=debug,info",
    ][usize::from(verbose).min(2)];
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(level));
    let progress = progress.clone();
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(move || progress.clone())
        .with_ansi(false)
        .with_target(verbose > 1)
        .without_time()
        .init();
}
