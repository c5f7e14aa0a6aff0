//! The supervisor process: it runs one job at a time, and leaves nothing of it alive.
//!
//! Jobs come as JSON lines on its standard input, and results go back likewise. An empty line asks it to
//! quit. The end of its input means that the runner has cancelled the job, or is dead.

use std::fs::File;
use std::io::{self, BufRead, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Pid, Resource, Rlimit, Signal};

use super::capture::Capture;
use super::cgroup::Cgroup;
use super::{End, Job, JobResult, scratch, spawn, tree};
use crate::classify::Rules;
use crate::classify::rules::CustomRule;

pub const MODE: &str = "__supervise";
/// They only wake it. What happens to the job is for the runner to decide, by closing the pipe.
pub const SIGNALS: [i32; 4] = [libc::SIGCHLD, libc::SIGTERM, libc::SIGINT, libc::SIGHUP];
/// How often the tree's memory is read, with a limit and without.
const TICKS: [Duration; 2] = [Duration::from_millis(10), Duration::from_millis(100)];
/// How long to wait for a killed process, which may be stuck in a driver.
const KILL_TIMEOUT: Duration = Duration::from_secs(10);
/// A job that waited for a processor this share of its time was starved.
const STARVED: f64 = 0.2;

pub fn main(arguments: &[String]) -> ExitCode {
    let runner = process::getppid();
    // A worker must not hold what crossprobe's own parent left open, such as a CI agent's pipe.
    let inherited = std::fs::read_dir("/proc/self/fd")
        .into_iter()
        .flatten()
        .flatten();
    for descriptor in inherited
        .filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok())
        .filter(|number| *number > 2)
    {
        // SAFETY: setting a flag on a descriptor touches no memory.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
    let cgroup = arguments
        .get(1)
        .and_then(|parent| Cgroup::enter(Path::new(parent)));
    let served = Supervisor::new(cgroup.as_ref()).and_then(|mut supervisor| supervisor.serve());
    if let Some(cgroup) = cgroup {
        cgroup.leave();
    }
    if served.is_err() {
        // A dying runner closes its pipes a moment before its children get a new parent.
        let orphaned = (0..20).any(|_| {
            std::thread::sleep(Duration::from_millis(5));
            process::getppid() != runner
        });
        if let Some(scratch) = arguments.first().filter(|_| orphaned) {
            scratch::remove_tree(Path::new(scratch));
        }
    }
    ExitCode::SUCCESS
}

struct Supervisor<'a> {
    cgroup: Option<&'a Cgroup>,
    wake: UnixStream,
    rules: (Vec<CustomRule>, Rules),
    buffer: Vec<u8>,
}

/// What has been seen of the running job.
#[derive(Default)]
struct Watch {
    pid: i32,
    status: Option<ExitStatus>,
    cpu_seconds: f64,
    peak_memory: u64,
    ticks: u32,
    overloaded_ticks: u32,
    kernel_kills: Option<u64>,
}

impl<'a> Supervisor<'a> {
    fn new(cgroup: Option<&'a Cgroup>) -> io::Result<Self> {
        // Its own session takes it out of reach of a kill aimed at the runner's group, and takes the terminal away.
        process::setsid()?;
        process::set_child_subreaper(Some(process::getpid()))?;
        rustix::thread::set_name(c"probe-keeper")?;
        let maximum = process::getrlimit(Resource::Core).maximum;
        process::setrlimit(
            Resource::Core,
            Rlimit {
                current: Some(0),
                maximum,
            },
        )?;
        let (wake, waker) = UnixStream::pair()?;
        wake.set_nonblocking(true)?;
        for signal in SIGNALS {
            signal_hook::low_level::pipe::register(signal, waker.try_clone()?)?;
        }
        Ok(Self {
            cgroup,
            wake,
            rules: Default::default(),
            buffer: vec![0; 64 << 10],
        })
    }

    fn serve(&mut self) -> io::Result<()> {
        let mut line = String::new();
        loop {
            line.clear();
            io::stdin().lock().read_line(&mut line)?;
            if line == "\n" {
                return Ok(());
            }
            let ended = self.run(&serde_json::from_str(&line)?)?;
            let mut reply = serde_json::to_vec(&ended)?;
            reply.push(b'\n');
            io::stdout().write_all(&reply)?;
        }
    }

    fn run(&mut self, job: &Job) -> io::Result<JobResult> {
        if self.rules.0 != job.rules {
            self.rules = (
                job.rules.clone(),
                Rules::with(&job.rules).map_err(io::Error::other)?,
            );
        }
        let mut started = match spawn::start(job) {
            Ok(started) => started,
            Err(error) => return Ok(JobResult::bare(End::NotStarted(error.to_string()))),
        };
        let began = Instant::now();
        let mut watch = Watch {
            pid: started.pid,
            ..Watch::default()
        };
        let mut captures = [Capture::default(), Capture::default()];
        let killed = self.follow(job, &mut watch, &mut started.pipes, &mut captures);
        let seconds = began.elapsed().as_secs_f64();
        let stuck = !self.sweep(&mut watch);
        let killed = killed?;
        // Nothing that could write is left, so a pipe holds no more than its own size.
        (0..32)
            .take_while(|_| self.read(&mut started.pipes, &mut captures))
            .count();
        if let Some(Ok(mut file)) = job
            .stderr
            .as_ref()
            .filter(|path| path.is_file())
            .map(File::open)
        {
            while let Ok(count @ 1..) = file.read(&mut self.buffer) {
                captures[1].push(&self.buffer[..count], &self.rules.1);
            }
        }

        let over_limit = job.memory.is_some_and(|limit| watch.peak_memory > limit);
        let end = match (
            killed,
            watch.status.map(|status| (status.code(), status.signal())),
        ) {
            (Some(end), _) => end,
            _ if over_limit => End::OutOfMemory,
            (_, Some((Some(1..), _) | (_, Some(libc::SIGKILL))))
                if watch.was_killed_by_kernel() =>
            {
                End::OutOfMemory
            }
            (_, Some((Some(code), _))) => End::Exit(code),
            (_, Some((_, Some(signal)))) => End::Signal(signal),
            _ => End::Lost,
        };
        let [stdout, stderr] = captures.map(Capture::finish);
        Ok(JobResult {
            end,
            stdout,
            stderr,
            seconds,
            cpu_seconds: watch.cpu_seconds,
            peak_memory: watch.peak_memory,
            stuck,
        })
    }

    /// Waits until the worker exits, or says why it must be killed. The end of its output means nothing.
    fn follow(
        &mut self,
        job: &Job,
        watch: &mut Watch,
        pipes: &mut [Option<PipeReader>; 2],
        captures: &mut [Capture; 2],
    ) -> io::Result<Option<End>> {
        let tick = TICKS[usize::from(job.memory.is_none())];
        let (deadline, mut next_tick) = (Instant::now() + job.timeout, Instant::now() + tick);
        let stdin = io::stdin();
        loop {
            let watched = [stdin.as_fd(), self.wake.as_fd()]
                .into_iter()
                .chain(pipes.iter().flatten().map(AsFd::as_fd));
            let mut watched: Vec<_> = watched
                .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
                .collect();
            let wait = Timespec::try_from(
                deadline
                    .min(next_tick)
                    .saturating_duration_since(Instant::now()),
            );
            match poll(&mut watched, wait.ok().as_ref()) {
                Ok(_) | Err(rustix::io::Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
            let [cancelled, woken] = [0, 1].map(|index| !watched[index].revents().is_empty());
            if cancelled {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
            if woken {
                let _ = self.wake.read(&mut self.buffer);
            }
            watch.reap();
            if watch.status.is_some() {
                return Ok(None);
            }
            self.read(pipes, captures);
            let now = Instant::now();
            if now >= deadline {
                let waited =
                    tree::longest_wait(&self.members()) > STARVED * job.timeout.as_secs_f64();
                return Ok(Some(End::Timeout {
                    starved: waited || 2 * watch.overloaded_ticks > watch.ticks,
                }));
            }
            if now >= next_tick {
                next_tick = now + tick;
                watch.sample(&self.members());
                if job.memory.is_some_and(|limit| watch.peak_memory > limit) {
                    return Ok(Some(End::OutOfMemory));
                }
            }
        }
    }

    /// Reads once from each pipe, and says whether anything came.
    fn read(&mut self, pipes: &mut [Option<PipeReader>; 2], captures: &mut [Capture; 2]) -> bool {
        let mut any = false;
        for (pipe, capture) in pipes.iter_mut().zip(captures) {
            match pipe.as_mut().map(|pipe| pipe.read(&mut self.buffer)) {
                Some(Ok(0)) => *pipe = None,
                Some(Ok(count)) => {
                    capture.push(&self.buffer[..count], &self.rules.1);
                    any = true;
                }
                Some(Err(_)) | None => {}
            }
        }
        any
    }

    fn members(&self) -> Vec<i32> {
        let mut members = tree::descendants(&[]);
        members.extend(self.cgroup.into_iter().flat_map(Cgroup::others));
        members.sort_unstable();
        members.dedup();
        members
    }

    /// Kills and reaps all that is left. False if something would not die.
    fn sweep(&self, watch: &mut Watch) -> bool {
        let began = Instant::now();
        while watch.reap() {
            if began.elapsed() > KILL_TIMEOUT {
                return false;
            }
            let members = self.members();
            // Whole groups first: that stops a process which forks faster than it can be listed.
            let groups = members
                .iter()
                .filter_map(|pid| process::getpgid(Some(Pid::from_raw(*pid)?)).ok());
            for group in groups.filter(|group| *group != process::getpid()) {
                let _ = process::kill_process_group(group, Signal::KILL);
            }
            tree::kill(&members);
            std::thread::sleep(Duration::from_millis(1));
        }
        true
    }
}

impl Watch {
    /// Reaps every child that has ended, and says whether any is left.
    fn reap(&mut self) -> bool {
        loop {
            let mut status = 0;
            // SAFETY: a zeroed `rusage` is valid, and both pointers are to locals.
            let (pid, usage) = unsafe {
                let mut usage: libc::rusage = std::mem::zeroed();
                (
                    libc::wait4(-1, &mut status, libc::WNOHANG | libc::__WALL, &mut usage),
                    usage,
                )
            };
            if pid <= 0 {
                return pid == 0;
            }
            let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
            self.cpu_seconds += seconds(usage.ru_utime) + seconds(usage.ru_stime);
            self.peak_memory = self.peak_memory.max(usage.ru_maxrss as u64 * 1024);
            if pid == self.pid {
                self.status = Some(ExitStatus::from_raw(status));
            }
        }
    }

    fn sample(&mut self, members: &[i32]) {
        self.peak_memory = self.peak_memory.max(tree::resident(members));
        self.kernel_kills = self.kernel_kills.or_else(tree::kernel_kills);
        self.ticks += 1;
        self.overloaded_ticks += u32::from(tree::is_overloaded());
    }

    /// The worker, or a child that a shell reports, died of SIGKILL while the kernel was killing for memory.
    fn was_killed_by_kernel(&self) -> bool {
        let sigkill = self.status.is_some_and(|status| {
            status.signal() == Some(9) || matches!(status.code(), Some(9 | 137))
        });
        sigkill
            && self
                .kernel_kills
                .is_some_and(|before| tree::kernel_kills() > Some(before))
    }
}
