//! The runner's side of the supervisors.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::sync::OnceCell;

use super::cgroup::{self, Cgroup};
use super::gpu::{self, Gpu};
use super::scratch::{Folders, remove_tree};
use super::{End, Job, JobResult, supervisor, symbolizer, tree};
use crate::base::secrets;

/// How long the supervisors get to kill their trees and leave.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);
/// Slurm and systemd cancel a job by signalling each of its processes, in any order. A worker's death is held
/// back this long, so that the runner's own signal comes first and no cancelled cell is recorded as a crash.
const SIGNAL_LAG: Duration = Duration::from_millis(500);
/// Idle supervisors that may keep a library loaded, beyond one per processor.
const SPARE_LOADED: usize = 4;

/// Runs jobs, each under a supervisor. How many run at once is the caller's affair.
pub struct Workers {
    /// This program, which is also the supervisor and the library worker.
    pub program: PathBuf,
    pub folders: Folders,
    cgroup: Option<PathBuf>,
    idle: Mutex<Vec<Link>>,
    children: Mutex<Vec<Child>>,
    gpus: OnceCell<Vec<Gpu>>,
}

/// The pipes to one supervisor. Dropping them makes it kill its job and exit.
struct Link {
    pid: u32,
    jobs: pipe::Sender,
    results: BufReader<pipe::Receiver>,
    preload: Option<PathBuf>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Workers {
    pub fn new() -> Result<Self> {
        // The workers of a supervisor that gets killed then come here, instead of to init.
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        Ok(Self {
            program: std::env::current_exe().context("cannot find this program's own file")?,
            folders: Folders::new()?,
            cgroup: cgroup::delegated(),
            idle: Mutex::default(),
            children: Mutex::default(),
            gpus: OnceCell::new(),
        })
    }

    /// What holds the workers in, for the record.
    pub fn containment(&self) -> &'static str {
        if self.cgroup.is_some() {
            "subreaper and cgroup v2"
        } else {
            "subreaper"
        }
    }

    /// A stand-in for this `llvm-symbolizer` that runs it once for each distinct stack.
    pub fn caching_symbolizer(&self, real: &Path) -> Result<PathBuf> {
        Ok(symbolizer::install(
            self.folders.root(),
            &self.program,
            real,
        )?)
    }

    /// The GPUs that workers can use.
    pub async fn gpus(&self) -> &[Gpu] {
        self.gpus.get_or_init(|| gpu::usable(self)).await
    }

    /// Returns once the job's processes are all gone. Dropping the future kills them.
    pub async fn run(&self, job: &Job) -> Result<JobResult> {
        tracing::debug!(program = %job.program.display(), "starting");
        let mut request = serde_json::to_vec(job).context("a path is not UTF-8")?;
        request.push(b'\n');
        let mut link = loop {
            let (mut link, fresh) = self.link(job.preload.as_ref())?;
            match link.jobs.write_all(&request).await {
                Ok(()) => break link,
                Err(error) if fresh => return Err(error).context("a supervisor did not start"),
                Err(_) => self.reap_supervisor(link.pid),
            }
        };
        let mut reply = String::new();
        // A worker can stop its supervisor with a signal, and then nobody else keeps the time.
        let limit = job.timeout + Duration::from_secs(30);
        let answered = tokio::time::timeout(limit, link.results.read_line(&mut reply)).await;
        let ended = match serde_json::from_str::<JobResult>(&reply) {
            Ok(ended) => {
                if !ended.stuck {
                    self.return_to_pool(link);
                }
                ended
            }
            Err(_) => {
                self.reap_supervisor(link.pid);
                JobResult::bare(if answered.is_ok() {
                    End::Lost
                } else {
                    End::Timeout { starved: false }
                })
            }
        };
        if ended.end.may_be_cancellation() {
            tokio::time::sleep(SIGNAL_LAG).await;
        }
        Ok(ended)
    }

    fn link(&self, preload: Option<&PathBuf>) -> Result<(Link, bool)> {
        let mut idle = locked(&self.idle);
        if let Some(index) = idle
            .iter()
            .rposition(|link| link.preload.as_ref() == preload)
        {
            return Ok((idle.remove(index), false));
        }
        let mut command = Command::new(&self.program);
        command
            .arg(supervisor::MODE)
            .arg(self.folders.root())
            .args(&self.cgroup);
        for (name, _) in secrets::in_environment() {
            command.env_remove(name);
        }
        let mut children = locked(&self.children);
        let spawned = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn();
        let mut child = spawned.context("cannot start a supervisor")?;
        let jobs =
            pipe::Sender::from_owned_fd(child.stdin.take().map(OwnedFd::from).context("no pipe")?)?;
        let results = pipe::Receiver::from_owned_fd(
            child.stdout.take().map(OwnedFd::from).context("no pipe")?,
        )?;
        let link = Link {
            pid: child.id(),
            jobs,
            results: BufReader::new(results),
            preload: preload.cloned(),
        };
        children
            .retain_mut(|child| !matches!(child.try_wait(), Ok(Some(status)) if status.success()));
        children.push(child);
        Ok((link, true))
    }

    fn return_to_pool(&self, link: Link) {
        let mut idle = locked(&self.idle);
        let loaded = link.preload.is_some();
        idle.push(link);
        if loaded {
            let room = std::thread::available_parallelism().map_or(1, usize::from) + SPARE_LOADED;
            let mut loaded = (0..idle.len()).filter(|index| idle[*index].preload.is_some());
            if let (Some(oldest), true) = (loaded.next(), loaded.count() >= room) {
                idle.remove(oldest).dismiss();
            }
        }
    }

    /// Clears up after a supervisor that died or stopped answering.
    fn reap_supervisor(&self, pid: u32) {
        let mut children = locked(&self.children);
        if let Some(index) = children.iter().position(|child| child.id() == pid) {
            let mut child = children.swap_remove(index);
            let _ = child.kill().and_then(|()| child.wait());
        }
        let cgroup = self.cgroup.as_ref().map(|parent| Cgroup::of(parent, pid));
        cgroup.iter().for_each(Cgroup::kill);
        let spared: Vec<_> = children.iter().map(|child| child.id() as i32).collect();
        for _ in 0..500 {
            let orphans = tree::descendants(&spared);
            if orphans.is_empty() {
                break;
            }
            tree::kill(&orphans);
            std::thread::sleep(Duration::from_millis(1));
            for orphan in orphans
                .into_iter()
                .filter_map(rustix::process::Pid::from_raw)
            {
                let _ =
                    rustix::process::waitpid(Some(orphan), rustix::process::WaitOptions::NOHANG);
            }
        }
        cgroup.iter().for_each(|cgroup| _ = cgroup.remove());
    }

    /// Ends every supervisor. Jobs must have finished, or been dropped.
    pub fn shut_down(&self) {
        locked(&self.idle).drain(..).for_each(Link::dismiss);
        let began = Instant::now();
        let running = |child: &mut Child| matches!(child.try_wait(), Ok(None));
        while locked(&self.children).iter_mut().any(running) && began.elapsed() < SHUTDOWN_TIMEOUT {
            std::thread::sleep(Duration::from_micros(500));
        }
        let failed = |child: &mut Child| {
            (!matches!(child.try_wait(), Ok(Some(status)) if status.success())).then(|| child.id())
        };
        let failed: Vec<_> = locked(&self.children)
            .iter_mut()
            .filter_map(failed)
            .collect();
        failed.into_iter().for_each(|pid| self.reap_supervisor(pid));
        remove_tree(self.folders.root());
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.shut_down();
    }
}

impl Link {
    fn dismiss(self) {
        // If this fails, the closing of the pipe says the same.
        let _ = rustix::io::write(&self.jobs, b"\n");
    }
}
