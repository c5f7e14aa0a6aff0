//! The step of a cell that runs on a GPU: its lease, its sanitizer, and the health check after it.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::attempt::RunningAttempt;
use super::command::Placeholders;
use crate::model::toolchain::{DRIVER, JIT};
use crate::model::variant::Sanitizer;
use crate::model::{Cell, Finding, Outcome, Vendor};
use crate::worker::gpu::{self, Gpu, Lease};
use crate::worker::{End, Job, JobResult, library};

pub const SANITIZER: &str = "compute-sanitizer";
pub const NO_GPU: &str = "this machine has no GPU for it";
const HEALTH_TIMEOUT: Duration = Duration::from_secs(30);

/// The library that launches a vendor's kernels.
pub struct Runtime {
    /// The family that has it, and its name among that family's tools.
    pub family: &'static str,
    pub tool: &'static str,
    /// What to load when no toolchain of the cell has it.
    system_library: &'static str,
}

const HIP: Runtime = Runtime {
    family: "rocm",
    tool: "libamdhip64",
    system_library: "libamdhip64.so",
};
const CUDA: Runtime = Runtime {
    family: DRIVER,
    tool: JIT,
    system_library: "libcuda.so.1",
};

impl Runtime {
    pub fn of(vendor: Option<Vendor>) -> Self {
        if vendor == Some(Vendor::Amd) {
            HIP
        } else {
            CUDA
        }
    }

    fn library(&self, values: &Placeholders) -> String {
        match &values.setup.runtime {
            Some(library) => library.display().to_string(),
            None => self.system_library.to_owned(),
        }
    }
}

/// The finding of a cell that has no GPU to run on.
pub fn no_device(why: &str) -> Finding {
    Finding::stated(Outcome::Unsupported, format!("no device: {why}"))
}

/// The command that loads the cell's code on a GPU, and launches it if the probe says how.
pub fn launch_words(values: &Placeholders) -> Result<Option<Vec<String>>> {
    let cell = values.cell;
    let launch = &cell.probe.config.launch;
    let is_jit = &*cell.tool == JIT;
    if launch.is_none() && !is_jit {
        return Ok(None);
    }

    let code = if is_jit {
        values.probe.path()
    } else {
        values.out()
    };
    let mut words = vec![
        values.program.display().to_string(),
        library::MODE.to_owned(),
        "device".to_owned(),
        "--library".to_owned(),
        Runtime::of(cell.vendor()).library(values),
        code.display().to_string(),
    ];
    if cell.vendor() == Some(Vendor::Amd)
        && let Some(target) = &cell.target
    {
        words.push("--target".to_owned());
        words.push(target.to_string());
    }
    if let Some(launch) = launch {
        words.push("--launch".to_owned());
        words.push(serde_json::to_string(launch)?);
    }
    Ok(Some(words))
}

/// The GPUs of the cell's target or, if there are none, those of its vendor.
fn suitable<'g>(gpus: &'g [Gpu], cell: &Cell) -> Vec<&'g Gpu> {
    let is_vendor = |gpu: &&Gpu| cell.vendor().is_none_or(|vendor| vendor == gpu.vendor);
    let is_target = |gpu: &&Gpu| match (&gpu.target, &cell.target) {
        (Some(own), Some(wanted)) => own.selects(wanted),
        _ => false,
    };

    let of_vendor = gpus.iter().filter(is_vendor).collect_vec();
    let of_target = of_vendor.iter().copied().filter(is_target).collect_vec();
    if of_target.is_empty() {
        of_vendor
    } else {
        of_target
    }
}

impl RunningAttempt<'_> {
    /// Runs the job with one GPU to itself, and leaves it as it ran. `None` means that it could
    /// not run, and the attempt says why.
    pub(super) async fn start_on_device(&mut self, job: &mut Job) -> Result<Option<JobResult>> {
        let cell = self.values.cell;
        let workers = self.runner.workers();
        let gpus = suitable(workers.gpus().await, cell);
        if gpus.is_empty() && job.program == workers.program {
            // The driver itself says why there is none.
            return Ok(Some(workers.run(job).await?));
        }

        let Some(lease) = self.lease_healthy(&gpus).await? else {
            let why = gpus.first().and_then(|gpu| self.sickness(gpu));
            self.attempt.no_device = true;
            self.stop(no_device(why.as_deref().unwrap_or(NO_GPU)));
            return Ok(None);
        };
        lease.gpu.show_to(job);

        if let Some(sanitizer) = cell.variant.as_ref().and_then(|variant| variant.sanitizer)
            && !self.wrap_in_sanitizer(job, sanitizer)
        {
            let reason = format!("{} has no {SANITIZER}", cell.toolchain.label);
            self.stop(Finding::stated(Outcome::Unsupported, reason));
            return Ok(None);
        }

        let guarded = self.with_stand_ins(job)?;
        let ended = workers.run(guarded.as_ref().unwrap_or(job)).await?;
        if self.may_have_harmed_gpu(&ended) {
            self.check_health(&lease.gpu).await?;
        }
        Ok(Some(ended))
    }

    /// Why the GPU is no longer used, if it is not.
    fn sickness(&self, gpu: &Gpu) -> Option<String> {
        self.runner.sick.borrow().get(&gpu.id).cloned()
    }

    async fn lease_healthy(&self, gpus: &[&Gpu]) -> Result<Option<Lease>> {
        loop {
            let healthy = gpus.iter().filter(|gpu| self.sickness(gpu).is_none());
            let healthy = healthy.map(|gpu| (*gpu).clone()).collect_vec();
            if healthy.is_empty() {
                return Ok(None);
            }

            let lease = gpu::lease(&healthy).await?;
            // It may have failed under the cell that held it.
            if self.sickness(&lease.gpu).is_none() {
                return Ok(Some(lease));
            }
        }
    }

    /// Returns false if there is no sanitizer.
    fn wrap_in_sanitizer(&self, job: &mut Job, sanitizer: Sanitizer) -> bool {
        let of_toolchain = self.values.setup.program(SANITIZER, None);
        let Some(program) = of_toolchain.or_else(|| which::which(SANITIZER).ok()) else {
            return false;
        };

        let tool = sanitizer.to_string();
        let options = [
            "--tool",
            &tool,
            "--error-exitcode",
            "99",
            "--report-api-errors",
            "no",
        ];
        let mut args = Vec::from(options.map(str::to_owned));
        args.push(job.program.display().to_string());
        args.append(&mut job.args);

        job.program = program;
        job.args = args;
        true
    }

    fn may_have_harmed_gpu(&self, ended: &JobResult) -> bool {
        let rules = &self.runner.rules;
        let is_fault = |line: &str| rules.outcome_of_line(line) == Some(Outcome::DeviceFault);
        ended.stuck || !matches!(ended.end, End::Exit(_)) || ended.output().lines().any(is_fault)
    }

    /// Takes the GPU out of use if it no longer runs a trivial kernel.
    async fn check_health(&mut self, gpu: &Gpu) -> Result<()> {
        let workers = self.runner.workers();
        // The machine's own driver is asked, so that a bad companion cannot condemn a good GPU.
        let runtime = if gpu.vendor == Vendor::Amd {
            HIP.library(&self.values)
        } else {
            CUDA.system_library.to_owned()
        };

        let args = [library::MODE, "health", "--library", &runtime];
        let mut job = Job::new(&workers.program, args);
        job.timeout = HEALTH_TIMEOUT;
        gpu.show_to(&mut job);
        for name in ["CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT"] {
            job.env.insert(name.to_owned(), None);
        }

        let health = workers.run(&job).await?;
        if health.succeeded() || health.stderr.contains("is not installed") {
            return Ok(());
        }

        let why = format!(
            "{} failed its health check after {}: {}",
            gpu.name,
            self.values.cell.id,
            health.error_message()
        );
        tracing::warn!("{why}");
        self.attempt.notes.push(why.clone());
        self.runner.sick.borrow_mut().insert(gpu.id.clone(), why);
        Ok(())
    }
}
