//! A matrix as a test binary: one test per cell, for `cargo test` and cargo-nextest.
//!
//! A process has one set of workers, on one thread. So libtest-mimic runs on other threads, and each of its
//! tests asks this one to run a cell.

use std::path::Path;
use std::process::ExitCode;
use std::sync::mpsc;

use anyhow::{Result, bail};
use clap::Parser;
use futures::StreamExt;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use libtest_mimic::{Arguments, Completion, Failed, Trial};

use crate::base::text;
use crate::cli::{App, Global};
use crate::model::{Attempt, Cell, Verdict};
use crate::plan::bless::{self, Blessed};
use crate::plan::{self, Filter, MatrixFile};
use crate::record::{CellResult, Header, RunOptions};
use crate::report::progress::Progress;
use crate::report::test_case;
use crate::runner::Runner;
use crate::toolchain::{Lock, Toolchains};
use crate::worker::gpu::Gpu;

/// What libtest exits with when it cannot run its tests.
const TROUBLE: u8 = 101;
const OUTPUT_SHOWN: usize = 64 << 10;

/// A cell's index, and where its result goes.
type Order = (usize, mpsc::Sender<Result<Completion, Failed>>);

/// The command line is libtest's, so these come from their variables alone.
#[derive(Parser)]
struct Variables {
    #[command(flatten)]
    global: Global,
}

pub fn main(matrix: &Path) -> ExitCode {
    let (arguments, progress) = (Arguments::from_args(), Progress::default());
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let app = App::new(
            &Variables::try_parse_from(["crossprobe"])?.global,
            &progress,
        )?;
        let result = runtime.block_on(serve(&app, matrix, arguments));
        app.resources.shut_down();
        result
    };
    run().unwrap_or_else(|error: anyhow::Error| {
        progress.say(format!(
            "error: {}",
            crate::base::secrets::mask().text(&format!("{error:#}"))
        ));
        ExitCode::from(TROUBLE)
    })
}

async fn serve(app: &App, matrix: &Path, arguments: Arguments) -> Result<ExitCode> {
    let file = app.resources.matrix(matrix)?;
    let lock = Some(file.beside(Lock::ENDING)).filter(|lock| lock.exists());
    let toolchains = app
        .resources
        .toolchains(&file.matrix.families, lock.as_deref())?;
    let blessed = Blessed::read(&file.beside(bless::ENDING))?;
    let cells = cells(&file, &toolchains, &arguments).await?;

    let (orders, ordered) = unbounded();
    let (mut trials, mut chosen) = (Vec::new(), Vec::new());
    for (index, cell) in cells.iter().enumerate() {
        let trial = trial(cell, index, orders.clone())
            .with_ignored_flag(is_ignored(cell, &toolchains).await);
        chosen.extend((!arguments.is_filtered_out(&trial)).then(|| cell.clone()));
        trials.push(trial);
    }
    drop(orders);
    // nextest would take "0 passed" for a pass.
    if chosen.is_empty()
        && arguments.exact
        && !arguments.list
        && std::env::var_os("NEXTEST").is_some()
    {
        bail!(
            "the matrix has lost this cell since it was listed; `crossprobe toolchains lock` pins its versions"
        );
    }

    let jobs = arguments
        .test_threads
        .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    let runner = Runner::new(toolchains, file.settings(), jobs.max(1), &chosen)?;
    let header = Header {
        matrix: Some(matrix.display().to_string()),
        ..Header::new(&file, RunOptions::default())
    };
    let tests = std::thread::spawn(move || libtest_mimic::run(&arguments, trials).exit_code());
    let answer = async |(index, reply): Order| {
        let result = test(&runner, &header, &blessed, &cells[index]).await;
        let _ = reply.send(
            result.unwrap_or_else(|error| Err(runner.mask.text(&format!("{error:#}")).into())),
        );
    };
    ordered.for_each_concurrent(None, answer).await;
    Ok(tests.join().unwrap_or(ExitCode::from(TROUBLE)))
}

/// nextest starts a process for each test, and that need not resolve the other probes' toolchains.
async fn cells(
    file: &MatrixFile,
    toolchains: &Toolchains,
    arguments: &Arguments,
) -> Result<Vec<Cell>> {
    let exact = arguments.filter.as_ref().filter(|_| arguments.exact);
    if let Some((probe, _)) = exact.and_then(|name| name.split_once("::")) {
        let filter = Filter {
            probe: vec![probe.to_owned()],
            ..Filter::default()
        };
        if let Ok(plan) = plan::expand(file, &filter, toolchains).await {
            return Ok(plan.cells);
        }
    }
    Ok(plan::expand(file, &Filter::default(), toolchains)
        .await?
        .cells)
}

/// A cell that needs a GPU which this machine lacks, unless the matrix requires one.
async fn is_ignored(cell: &Cell, toolchains: &Toolchains) -> bool {
    let fits = |gpu: &Gpu| {
        cell.target
            .as_ref()
            .is_none_or(|target| target.vendor() == Some(gpu.vendor))
    };
    cell.needs_device()
        && !cell.expectations(&[], true).required
        && !toolchains.workers.gpus().await.iter().any(fits)
}

fn trial(cell: &Cell, index: usize, orders: UnboundedSender<Order>) -> Trial {
    Trial::ignorable_test(text::plain(&cell.id).replace('\n', " "), move || {
        let (reply, result) = mpsc::channel();
        orders.unbounded_send((index, reply))?;
        result.recv()?
    })
}

async fn test(
    runner: &Runner,
    header: &Header,
    blessed: &Blessed,
    cell: &Cell,
) -> Result<Result<Completion, Failed>> {
    let tried = runner.attempt(cell).await?;
    let standard = cell.expectations(blessed.of(cell), tried.attempt.no_device);
    let verdict = standard
        .judge(&tried.attempt.observation(&tried.output))
        .verdict;
    let attempts = vec![Attempt {
        verdict,
        last: Some(verdict),
        ..tried.attempt
    }];
    let recorded = CellResult {
        cell: cell.clone(),
        attempts,
    };
    Ok(match verdict {
        Verdict::Skipped => Ok(Completion::ignored_with(text::inert(&test_case::headline(
            &recorded,
        )))),
        Verdict::Expected | Verdict::Known => Ok(Completion::Completed),
        _ => {
            let explanation = test_case::explain(header, &recorded, &tried.output, OUTPUT_SHOWN);
            Err(explanation
                .lines()
                .map(text::inert)
                .collect::<Vec<_>>()
                .join("\n")
                .into())
        }
    })
}
