//! `crossprobe call`: the worker that drives a vendor's library.
//!
//! Libraries are loaded at run time and only here, so one binary starts on a machine with none, and a
//! library that aborts takes only its own cell with it. A process compiles once: NVRTC keeps state.

/// Calls a C function of a [`Library`], given the types of its parameters and of its result.
///
/// Every use is `unsafe`: the types must be those of the vendor's header, and the pointers valid for it.
macro_rules! call {
    ($library:expr, $name:expr, ($($argument:expr => $type:ty),*) $(-> $result:ty)?) => {
        $library.symbol::<unsafe extern "C" fn($($type),*) $(-> $result)?>($name)?($($argument),*)
    };
}

mod comgr;
mod device;
mod llvm;
mod nvvm;
mod rtc;

use std::ffi::{CStr, CString, c_char};
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{Parser, ValueEnum};

use crate::base::glob;
use crate::model::{Outcome, Target};

pub use llvm::preload;

pub const MODE: &str = "call";
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Action {
    Libllvm,
    Nvrtc,
    Libnvvm,
    Hiprtc,
    Comgr,
    /// Load code through the CUDA driver or the HIP runtime, and run it if `--launch` is given
    Device,
    /// Check that the GPU still works
    Health,
    /// List NVIDIA's GPUs as JSON
    Gpus,
    /// Print the library's version, and the files that loading it maps
    Describe,
}

/// Drive a vendor's library, as a cell does
#[derive(Parser)]
#[command(name = "crossprobe call", no_binary_name = true)]
struct Call {
    action: Action,
    file: Option<PathBuf>,
    #[arg(long, default_value = "libcuda.so.1")]
    library: PathBuf,
    #[arg(long, default_value = "native")]
    target: Target,
    #[arg(short, long, default_value = "/dev/null")]
    out: PathBuf,
    /// Write PTX or assembly instead of an object
    #[arg(long)]
    text: bool,
    /// The `launch` key of a probe, as JSON
    #[arg(long)]
    launch: Option<String>,
    #[arg(last = true)]
    flags: Vec<String>,
}

/// How a call ended, when not with a pass. It is printed in a form that the classifier has a rule for.
struct Stop(Outcome, String);

type Step<T = ()> = Result<T, Stop>;

impl From<std::io::Error> for Stop {
    fn from(error: std::io::Error) -> Self {
        Self(Outcome::Broken, error.to_string())
    }
}

pub fn main(arguments: &[String]) -> ! {
    // SAFETY: restoring default actions. Rust's own handler would swallow a signal that LLVM raises again.
    unsafe {
        libc::signal(libc::SIGSEGV, libc::SIG_DFL);
        libc::signal(libc::SIGBUS, libc::SIG_DFL);
    }
    let call = Call::parse_from(arguments);
    let result = match call.action {
        Action::Libllvm => llvm::compile(&call),
        Action::Nvrtc | Action::Hiprtc => rtc::compile(&call),
        Action::Libnvvm => nvvm::compile(&call),
        Action::Comgr => comgr::compile(&call),
        Action::Device => device::run(&call),
        Action::Health => device::check_health(&call),
        Action::Gpus => device::list(&call),
        Action::Describe => describe(&call),
    };
    if let Err(Stop(outcome, message)) = &result {
        eprintln!("crossprobe: {outcome}: {message}");
    }
    let _ = std::io::stdout().flush();
    // SAFETY: flushes C's streams, where a kernel's printf ends up, and skips the library's destructors.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(i32::from(result.is_err()))
    }
}

fn describe(call: &Call) -> Step {
    let library = Library::open(&call.library)?;
    if let Some(version) = llvm::version(&library) {
        println!("LLVM version {version}");
    }
    let maps = std::fs::read_to_string("/proc/self/maps")?;
    let files = maps
        .lines()
        .filter_map(|line| line.find('/').map(|at| &line[at..]));
    for file in files
        .filter(|file| file.contains(".so"))
        .collect::<std::collections::BTreeSet<_>>()
    {
        println!("library: {file}");
    }
    Ok(())
}

impl Call {
    fn path(&self) -> Step<&Path> {
        self.file
            .as_deref()
            .ok_or_else(|| Stop(Outcome::Broken, "no input file".to_owned()))
    }

    fn source(&self) -> Step<Vec<u8>> {
        Ok(fs_err::read(self.path()?)?)
    }

    fn name(&self) -> Step<CString> {
        Ok(c_text(
            &self
                .path()?
                .file_name()
                .unwrap_or_default()
                .to_string_lossy(),
        ))
    }

    /// Lets a source that is compiled from memory include the files beside it.
    fn include_flag(&self) -> Step<String> {
        Ok(format!(
            "-I{}",
            std::path::absolute(self.path()?)?
                .with_file_name("")
                .display()
        ))
    }

    fn write(&self, bytes: &[u8]) -> Step {
        Ok(fs_err::write(&self.out, bytes)?)
    }
}

/// A shared library that stays loaded until the process ends.
struct Library(std::mem::ManuallyDrop<libloading::Library>);

impl Library {
    fn open(path: &Path) -> Step<Self> {
        // SAFETY: running a vendor library's initialisers is the point, and a crash ends only this worker.
        let library = unsafe { libloading::Library::new(path) }.map_err(|error| {
            let short = error.to_string().contains("failed to map segment");
            Stop(
                if short {
                    Outcome::OutOfMemory
                } else {
                    Outcome::Broken
                },
                error.to_string(),
            )
        })?;
        Ok(Self(std::mem::ManuallyDrop::new(library)))
    }

    /// Loads first the libraries beside it that it would look for by name, and could find elsewhere.
    fn open_with(path: &Path, siblings: &str) -> Step<Self> {
        let found = path
            .parent()
            .and_then(|folder| glob::paths(folder, siblings).ok());
        found
            .into_iter()
            .flatten()
            .try_for_each(|sibling| Self::open(&sibling).map(drop))?;
        Self::open(path)
    }

    /// # Safety
    /// `F` must be the function's type.
    unsafe fn symbol<F: Copy>(&self, name: &str) -> Step<F> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        let symbol = unsafe { self.0.get::<F>(name.as_bytes()) };
        symbol
            .map(|symbol| *symbol)
            .map_err(|_| Stop(Outcome::Unsupported, format!("the library has no {name}")))
    }
}

fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "")).unwrap_or_default()
}

/// Strings, and the array of pointers to them that C takes.
struct Options {
    pointers: Vec<*const c_char>,
    _texts: Vec<CString>,
}

impl Options {
    fn new<S: AsRef<str>>(texts: impl IntoIterator<Item = S>) -> Self {
        let texts: Vec<_> = texts
            .into_iter()
            .map(|text| c_text(text.as_ref()))
            .collect();
        Self {
            pointers: texts.iter().map(|text| text.as_ptr()).collect(),
            _texts: texts,
        }
    }
}

/// # Safety
/// The pointer must be null, or point to a C string.
unsafe fn text_at(pointer: *const c_char) -> String {
    // SAFETY: as the caller vouches.
    if pointer.is_null() {
        String::new()
    } else {
        unsafe { CStr::from_ptr(pointer) }
            .to_string_lossy()
            .into_owned()
    }
}

/// Passes a library's log on, as the compiler's own output.
fn print_log(log: &[u8]) {
    let log = String::from_utf8_lossy(without_nul(log));
    if !log.trim().is_empty() {
        eprintln!("{}", log.trim_end());
    }
}

fn without_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|byte| *byte == 0).next().unwrap_or_default()
}

type Handle = *mut std::ffi::c_void;

/// Reads through a pair of functions `NAMESize(program, &size)` and `NAME(program, buffer)`.
///
/// # Safety
/// `program` must be a live handle of the library, and the functions must have those types.
unsafe fn fetch(library: &Library, name: &str, program: Handle) -> Step<Vec<u8>> {
    let mut size = 0usize;
    // SAFETY: as the caller vouches; the buffer has the size that the library asked for, and a byte more.
    unsafe {
        call!(library, &format!("{name}Size"), (program => Handle, &mut size => *mut usize) -> i32);
        let mut buffer = vec![0u8; size + 1];
        if size > 0 {
            call!(library, name, (program => Handle, buffer.as_mut_ptr() => *mut u8) -> i32);
        }
        buffer.truncate(size);
        Ok(buffer)
    }
}
