//! The step of a cell that runs on a GPU: its lease, its sanitizer, and the health check after a fault.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::attempt::RunningAttempt;
use super::command::Placeholders;
use super::setup::SANITIZER;
use crate::model::toolchain::JIT;
use crate::model::{Finding, Outcome, Vendor};
use crate::worker::gpu::{self, Gpu};
use crate::worker::{End, Job, JobResult, library};

/// How the summary of a cell that found no GPU starts.
pub const NO_DEVICE: &str = "no device";
const HEALTH_TIMEOUT: Duration = Duration::from_secs(30);

fn runtime(values: &Placeholders, vendor: Option<Vendor>) -> String {
    let system = if vendor == Some(Vendor::Amd) {
        "libamdhip64.so"
    } else {
        "libcuda.so.1"
    };
    values
        .setup
        .runtime
        .as_ref()
        .map_or(system.to_owned(), |library| library.display().to_string())
}

/// The command that loads the cell's code on a GPU, and launches it if the probe says how.
pub fn launch_words(values: &Placeholders) -> Result<Option<Vec<String>>> {
    let (cell, launch) = (values.cell, values.cell.probe.config.launch.as_ref());
    let is_jit = &*cell.tool == JIT;
    if launch.is_none() && !is_jit {
        return Ok(None);
    }
    let [program, code] = [
        values.program,
        &if is_jit {
            values.probe.path()
        } else {
            values.out()
        },
    ]
    .map(|path| path.display().to_string());
    let words = [
        &program,
        library::MODE,
        "device",
        "--library",
        &runtime(values, cell.vendor()),
        &code,
    ]
    .map(str::to_owned);
    let launch = launch
        .map(serde_json::to_string)
        .transpose()?
        .into_iter()
        .flat_map(|launch| ["--launch".to_owned(), launch]);
    Ok(Some(words.into_iter().chain(launch).collect()))
}

impl RunningAttempt<'_> {
    /// Runs the job with one GPU to itself. `None` means that it could not, and the attempt says why.
    pub(super) async fn on_device(&mut self, mut job: Job) -> Result<Option<(Job, JobResult)>> {
        let (cell, runner) = (self.values.cell, self.runner);
        let workers = &runner.toolchains.workers;
        let fitting = workers
            .gpus()
            .await
            .iter()
            .filter(|gpu| cell.vendor().is_none_or(|vendor| vendor == gpu.vendor))
            .collect_vec();
        if fitting.is_empty() && job.program == workers.program {
            // The driver itself says why there is none.
            return Ok(Some((job.clone(), workers.run(&job).await?)));
        }
        let is_target = |gpu: &&Gpu| {
            gpu.target
                .as_ref()
                .zip(cell.target.as_ref())
                .is_some_and(|(own, target)| own.selects(target))
        };
        let preferred = if fitting.iter().any(is_target) {
            fitting.iter().copied().filter(is_target).collect()
        } else {
            fitting
        };
        let lease = loop {
            let well = preferred
                .iter()
                .filter(|gpu| !runner.sick.borrow().contains_key(&gpu.id))
                .map(|gpu| (*gpu).clone())
                .collect_vec();
            if well.is_empty() {
                let why = preferred
                    .first()
                    .and_then(|gpu| runner.sick.borrow().get(&gpu.id).cloned());
                return Ok(self
                    .without_device(&why.unwrap_or("this machine has no GPU for it".to_owned())));
            }
            let lease = gpu::lease(&well).await?;
            // It may have fallen sick under the cell that held it.
            if !runner.sick.borrow().contains_key(&lease.gpu.id) {
                break lease;
            }
        };
        // A cell that chooses its own devices, or none, is left to.
        job.env
            .entry(lease.gpu.variable().to_owned())
            .or_insert(Some(lease.gpu.id.clone()));
        if let Some(sanitizer) = cell.variant.as_ref().and_then(|variant| variant.sanitizer) {
            let Some(program) = self
                .values
                .setup
                .program(SANITIZER, None)
                .or_else(|| which::which(SANITIZER).ok())
            else {
                self.attempt.set_finding(Some(Finding::stated(
                    Outcome::Unsupported,
                    format!("{} has no {SANITIZER}", cell.toolchain.label),
                )));
                return Ok(None);
            };
            let tool = format!("{sanitizer:?}").to_lowercase();
            let own = [
                "--tool",
                &tool,
                "--error-exitcode",
                "99",
                "--report-api-errors",
                "no",
            ]
            .map(str::to_owned);
            let checked = std::mem::replace(&mut job.program, program)
                .display()
                .to_string();
            job.args.splice(..0, own.into_iter().chain([checked]));
        }
        let ended = workers.run(&job).await?;
        let faulted = ended
            .output()
            .lines()
            .any(|line| runner.rules.outcome_of_line(line) == Some(Outcome::DeviceFault));
        if faulted || ended.stuck || !matches!(ended.end, End::Exit(_)) {
            // The machine's own driver is asked, so that a bad companion cannot condemn a good GPU.
            let library = if lease.gpu.vendor == Vendor::Amd {
                runtime(&self.values, Some(Vendor::Amd))
            } else {
                "libcuda.so.1".to_owned()
            };
            let mut check = Job {
                timeout: HEALTH_TIMEOUT,
                ..Job::new(
                    &workers.program,
                    [library::MODE, "health", "--library", &library],
                )
            };
            check
                .env
                .insert(lease.gpu.variable().to_owned(), Some(lease.gpu.id.clone()));
            check.env.extend(
                ["CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT"].map(|name| (name.to_owned(), None)),
            );
            let health = workers.run(&check).await?;
            if !health.succeeded() && !health.stderr.contains("is not installed") {
                let why = format!(
                    "{} failed its health check after {}: {}",
                    lease.gpu.name,
                    cell.id,
                    health.error_message()
                );
                tracing::warn!("{why}");
                self.attempt.notes.push(why.clone());
                runner.sick.borrow_mut().insert(lease.gpu.id.clone(), why);
            }
        }
        Ok(Some((job, ended)))
    }

    fn without_device<T>(&mut self, why: &str) -> Option<T> {
        (self.attempt.no_device, self.attempt.classified) = (true, false);
        self.attempt.set_finding(Some(Finding::stated(
            Outcome::Unsupported,
            format!("{NO_DEVICE}: {why}"),
        )));
        None
    }
}
