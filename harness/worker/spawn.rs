//! Starting one worker, from a supervisor.

use std::fs::File;
use std::io::{self, PipeReader};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::{self, Rlimit, getrlimit, setrlimit};

use super::{Job, library, supervisor};
use crate::model::{Limit, Resource};

pub struct Started {
    pub pid: i32,
    /// The standard output and the standard error, unless they go to files.
    pub pipes: [Option<PipeReader>; 2],
}

fn kernel_name(resource: Resource) -> process::Resource {
    match resource {
        Resource::Stack => process::Resource::Stack,
        Resource::AddressSpace => process::Resource::As,
        Resource::Data => process::Resource::Data,
        Resource::FileSize => process::Resource::Fsize,
        Resource::LockedMemory => process::Resource::Memlock,
        Resource::OpenFiles => process::Resource::Nofile,
        Resource::Processes => process::Resource::Nproc,
        Resource::CpuTime => process::Resource::Cpu,
    }
}

/// This process's soft limit, and the hard limit up to which it could be raised.
pub fn current_limit(resource: Resource) -> (Limit, Limit) {
    let limit = getrlimit(kernel_name(resource));
    (
        Limit::of(resource, limit.current),
        Limit::of(resource, limit.maximum),
    )
}

pub fn start(job: &Job) -> io::Result<Started> {
    let named =
        |path: &Path, error: io::Error| io::Error::other(format!("{}: {error}", path.display()));
    let input = job.stdin.as_deref().unwrap_or(Path::new("/dev/null"));
    let stdin = File::open(input)
        .map_err(|error| named(input, error))?
        .into();
    let sink = |file: &Option<PathBuf>| -> io::Result<(_, OwnedFd)> {
        match file {
            Some(path) => Ok((
                None,
                File::create(path)
                    .map_err(|error| named(path, error))?
                    .into(),
            )),
            None => io::pipe().map(|(reader, writer)| (Some(reader), writer.into())),
        }
    };
    let (output, stdout) = sink(&job.stdout)?;
    let is_shared = job.stderr.is_some() && job.stderr == job.stdout;
    let (errors, stderr) = if is_shared {
        (None, stdout.try_clone()?)
    } else {
        sink(&job.stderr)?
    };
    let streams = [stdin, stdout, stderr];
    let pid = match &job.preload {
        Some(path) if library::preload(path) => fork(job, streams)?,
        _ => execute(job, streams).map_err(|error| named(&job.program, error))?,
    };
    let pipes = [output, errors];
    for pipe in pipes.iter().flatten() {
        rustix::io::ioctl_fionbio(pipe, true)?;
    }
    Ok(Started { pid, pipes })
}

fn execute(job: &Job, [stdin, stdout, stderr]: [OwnedFd; 3]) -> io::Result<i32> {
    let mut command = Command::new(&job.program);
    // Its own group keeps a `kill 0` away from the supervisor.
    command
        .args(&job.args)
        .stdin(stdin)
        .stdout(stdout)
        .stderr(stderr)
        .process_group(0);
    if let Some(folder) = &job.folder {
        command.current_dir(folder);
    }
    if job.clean {
        command.env_clear();
    }
    for (name, value) in &job.env {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    let mut limits = Vec::new();
    for (resource, limit) in &job.limits {
        let maximum = getrlimit(kernel_name(*resource)).maximum;
        if maximum.is_some_and(|maximum| limit.amount().is_none_or(|amount| amount > maximum)) {
            return Err(io::Error::other(format!(
                "the limit `{}` cannot be raised to {limit} here",
                resource.name()
            )));
        }
        limits.push((
            kernel_name(*resource),
            Rlimit {
                current: limit.amount(),
                maximum,
            },
        ));
    }
    // A hook costs a full fork, so only a job with limits has one.
    if !limits.is_empty() {
        // SAFETY: the hook makes system calls only, and allocates nothing.
        unsafe {
            command.pre_exec(move || {
                limits
                    .iter()
                    .try_for_each(|(name, limit)| Ok(setrlimit(*name, *limit)?))
            })
        };
    }
    Ok(command.spawn()?.id() as i32)
}

/// Becomes a library worker in a fresh copy of this process, which has the library loaded and has never
/// compiled anything.
fn fork(job: &Job, [stdin, stdout, stderr]: [OwnedFd; 3]) -> io::Result<i32> {
    // SAFETY: a supervisor has one thread, so the child may go on running ordinary code.
    match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        0 => {}
        pid => return Ok(pid),
    }
    let prepare = || -> io::Result<()> {
        process::setpgid(None, None)?;
        rustix::stdio::dup2_stdin(&stdin)?;
        rustix::stdio::dup2_stdout(&stdout)?;
        rustix::stdio::dup2_stderr(&stderr)?;
        job.folder.iter().try_for_each(std::env::set_current_dir)
    };
    // SAFETY: the child has one thread, so nothing reads the environment meanwhile; it never returns.
    unsafe {
        if prepare().is_err() {
            libc::_exit(126);
        }
        for signal in supervisor::SIGNALS {
            libc::signal(signal, libc::SIG_DFL);
        }
        for (name, value) in &job.env {
            match value {
                Some(value) => std::env::set_var(name, value),
                None => std::env::remove_var(name),
            }
        }
    }
    library::main(&job.args[1..])
}
