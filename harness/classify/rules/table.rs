//! The built-in rules. The first one that matches a line wins, so their order matters.
//!
//! To add a rule, put it under its topic, above any wider pattern that would take its line, and
//! save a real log as `fixtures/ID.log`. [`Rule`] describes the properties that a rule can have.
//!
//! A pattern is matched against one cleaned line. It is anchored at the start, so a phrase inside a
//! user's message never counts. The groups `message`, `stage` and `signal` feed the finding. A
//! pattern cannot use a name twice, so further alternatives write `message2` and `message3`.

use super::rule::DeathSign::*;
use super::rule::Role::*;
use super::rule::{Continuation, Rule, Signing, UserText};
use crate::classify::frames::FrameStyle;
use crate::classify::signature;
use crate::model::Outcome::*;

/// `{signal}`: how the C library describes a signal.
const SIGNAL: &str = "(?<signal>Segmentation fault|Aborted|Bus error|Illegal instruction|\
    Floating point exception|Killed|Terminated|Trace/breakpoint trap|Bad system call|\
    CPU time limit exceeded|File size limit exceeded)";
/// `{llvm}`: how LLVM's fatal errors start: in its own programs, in clang and in LLVM.jl.
const LLVM: &str =
    r"(?:LLVM ERROR: |(?:\S+: )?(?:fatal )?error: error in backend: |{julia}LLVM error: )";
/// `{julia}`: what Julia prints before an exception's type.
const JULIA: &str =
    r"(?:ERROR: )?(?:(?:LoadError|InitError|TaskFailedException|nested task error): )*";
/// `{place}`: a program's name or a place in a file, before the first colon.
const PLACE: &str = r#"[^:"]+(?::\d+)*"#;

/// A pattern of the table as a regular expression: anchored, and with its placeholders filled in.
pub fn expand(pattern: &str) -> String {
    let expanded = pattern
        .replace("{llvm}", LLVM)
        .replace("{julia}", JULIA)
        .replace("{place}", PLACE)
        .replace("{signal}", SIGNAL)
        .replace("{signal2}", &SIGNAL.replace("<signal>", "<signal2>"))
        .replace("{signal3}", &SIGNAL.replace("<signal>", "<signal3>"));
    format!("^(?:{expanded})")
}

#[rustfmt::skip]
pub const BUILT_IN: &[Rule] = &[
    // crossprobe's own library workers, and scripts that state their outcome.
    Rule::new("says-unsupported", Last, Unsupported, r"crossprobe: unsupported: (?<message>.+)"),
    Rule::new("says-broken", Last, Broken, r"crossprobe: broken: (?<message>.+)"),
    Rule::new("says-out-of-memory", Last, OutOfMemory, r"crossprobe: out-of-memory: (?<message>.+)"),
    Rule::new("says-device-fault", Last, DeviceFault, r"crossprobe: device-fault: (?<message>.+)")
        .prefixes_earlier_message(),
    Rule::new("says-wrong-result", Last, WrongResult, r"crossprobe: wrong-result: (?<message>.+)"),
    Rule::new("says-fatal-error", Last, FatalError, r"crossprobe: fatal-error: (?<message>.+)"),
    Rule::new("says-invalid-ir", Verifier, Rejected, r"crossprobe: rejected: (?<message>the module does not verify)"),
    Rule::new("says-rejected", Tally, Rejected, r"crossprobe: rejected: (?<message>.+)"),

    // Memory ran out.
    Rule::new("llvm-out-of-memory", Last, OutOfMemory, r"{llvm}(?<message>out of memory)"),
    Rule::new("edg-out-of-memory", Last, OutOfMemory, r"(?:{place}: )?[Cc]atastrophic error: (?<message>out of memory)$"),
    Rule::new("ptxas-out-of-memory", Last, OutOfMemory, r"(?:ptxas|nvcc|nvlink|fatbinary) +(?:fatal|error) *: (?<message>Memory allocation failure|[Oo]ut of memory)"),
    Rule::new("gcc-out-of-memory", Last, OutOfMemory, r"(?<message>virtual memory exhausted|\w+: out of memory allocating)"),
    Rule::new("bad-alloc", Last, OutOfMemory, r"terminate called after throwing an instance of '(?<message>std::bad_alloc)'"),
    Rule::new("loader-out-of-memory", Last, OutOfMemory, r"(?:[^:]+: error while loading shared libraries: )?[^:]+: (?<message>failed to map segment from shared object|cannot map zero-fill pages)"),
    Rule::new("julia-out-of-memory", Exception, OutOfMemory, r"{julia}(?<message>OutOfMemoryError\(\)|Out of GPU memory)"),
    Rule::new("python-out-of-memory", Exception, OutOfMemory, r"(?:[\w.]+\.)?(?<message>(?:OutOf)?MemoryError)(?::|$)")
        .user_text(UserText::PythonException),
    Rule::new("rust-out-of-memory", Last, OutOfMemory, r"(?<message>memory allocation of \d+ bytes failed)$"),
    Rule::new("sanitizer-out-of-memory", Last, OutOfMemory, r"==\d+== ?ERROR: (?<message>\w+Sanitizer: (?:out of memory|allocator is out of memory|requested allocation size|hard rss limit))"),

    // The machine or the installation is at fault, so the probe was not tested.
    Rule::new("loader-error", Last, Broken, r"[^:]+: (?<message>(?:error while loading shared libraries|symbol lookup error): .+|[^:]+: version `[^']+' not found)"),
    Rule::new("command-not-found", Diagnostic, Broken, r"[^:]+: (?:(?:line )?\d+: )?(?:exec: )?(?<message>[^:]+: (?:command )?not found)$")
        .only_with_exit(127),
    Rule::new("disk-full", Last, Broken, r"(?:{llvm}IO failure on output stream|{place}: (?:fatal error: (?:error (?:writing|closing)|cannot write)[^:]*|(?:\w+: )?write error)): (?<message>No space left on device|Disk quota exceeded)"),
    Rule::new("host-compiler-refused", Last, Broken, r".*crt/host_config\.h[^ ]*: (?:fatal )?error: (?:#error )?(?:directive: )?-- (?<message>unsupported \w+ version[^.]*)"),
    Rule::new("host-compiler-missing", Last, Broken, r"(?:nvcc fatal +|[\w+.-]+: (?:fatal )?error): (?<message>Failed to preprocess host compiler properties|cannot execute .{1,3}cc1plus)"),
    Rule::new("cuda-headers-missing", Last, Broken, r"(?:<command-line>|cc1plus): fatal error: (?<message>cuda_runtime\.h: No such file or directory)"),
    Rule::new("julia-package-missing", Exception, Broken, r"{julia}ArgumentError: (?<message>Package \S+ (?:\[\S+\] )?(?:not found in current path|is required but does not seem to be installed))"),
    Rule::new("python-module-missing", Exception, Broken, r"(?<message>ModuleNotFoundError: .+)")
        .user_text(UserText::PythonException),

    // The toolchain does not know the target, or there is no device.
    Rule::new("unknown-processor", Diagnostic, Unsupported, r"(?<message>'[^']+' is not a recognized processor for this target)"),
    Rule::new("unknown-triple", Last, Unsupported, r"{place}: (?:(?:error|warning)?: )*(?<message>(?:unable to get target for|unable to create target:|unknown target triple|No available targets are compatible with triple) .+)"),
    Rule::new("nvidia-unknown-arch", Last, Unsupported, r"(?:nvcc|ptxas|nvrtc|libnvvm) *(?:fatal|: error) *: (?<message>Unsupported gpu architecture .+|Value '[^']+' is not defined for option 'gpu-(?:architecture|name|code)'|invalid value for --gpu-architecture.*|-arch=\S+ is an unsupported option)"),
    Rule::new("clang-unknown-arch", Last, Unsupported, r"(?:[\w+./-]+: )?error: (?<message>(?:invalid target ID|unknown target CPU) '[^']+'|[Uu]nsupported (?:CUDA|HIP) gpu architecture.*)"),
    Rule::new("ocloc-unknown-device", Last, Unsupported, r"(?:Error: )?(?<message>(?:Could not determine device target:|Cannot get HW Info for device|Unknown device ?:) .+)"),
    Rule::new("no-device", Last, Unsupported, r"{julia}(?:\w+Error: )?(?:CUDA|HIP) error: (?<message>no (?:CUDA|ROCm)-capable device is detected)"),

    // LLVM's verifier found invalid IR.
    Rule::new("broken-module", Verifier, VerifierAbort, r"(?:{llvm}|(?:<unnamed>: )?(?:[Ee]rror: ))?(?<message>Broken (?:module|function)(?: found| after| before))(?:.*compilation aborted|[.!]?$)"),
    Rule::new("invalid-module", Verifier, Rejected, r"{place}: .*?(?<message>input module (?:cannot be verified|is broken)|assembly parsed, but does not verify as correct)!?$")
        .continuation(Continuation::VerifierComplaint),

    // LLVM's fatal errors. `llvm-error` takes whichever the rules above it leave.
    Rule::new("cannot-select", Last, FatalError, r"{llvm}(?<message>Cannot select: .*)")
        .trace(FrameStyle::Native)
        .simplify(signature::selection),
    Rule::new("cannot-legalize", Last, FatalError, r"{llvm}(?<message>(?:unable to (?:legalize|translate|map) instruction|cannot select): .*)")
        .simplify(signature::legalisation)
        .signing(Signing::MessageAlone),
    Rule::new("bad-machine-code", Verifier, FatalError, r"{llvm}(?<message>Found \d+ machine code errors)"),
    Rule::new("llvm-error", Last, FatalError, r"{llvm}(?<message>.+)")
        .trace(FrameStyle::Native),

    // Failed assertions. One in a kernel would also match `assertion`, so it comes first.
    Rule::new("device-assertion", Diagnostic, DeviceFault, r".+: block: \[[\d,]+\], thread: \[[\d,]+\] (?<message>Assertion .+ failed)\.$"),
    Rule::new("assertion", Last, FatalError, r"(?:[^:]+: )?(?:[^:]*/)?(?<stage>[^:/]+):\d+: .*: (?<message>Assertion [`'].*' failed)\.$"),
    Rule::new("unreachable", Last, FatalError, r"(?<message>UNREACHABLE executed)(?: at (?:.*/)?(?<stage>[^/:]+):\d+)?!$")
        .continuation(Continuation::PreviousLine),

    // Internal errors of other compilers.
    Rule::new("nvidia-internal-error", Last, FatalError, r"(?:{place}: )?(?:error: (?<message>Internal Compiler Error \(.+)|(?<message2>[Ii]nternal error: assertion failed.+))"),
    Rule::new("ptxas-internal-error", Last, FatalError, r"(?:ptxas|nvlink)[^:]*(?:fatal|error) *: (?:\(\w+\) )?(?<message>Internal (?:[Cc]ompiler )?[Ee]rror.*)"),
    Rule::new("internal-compiler-error", Last, FatalError, r"(?:{place}: |error: )?(?<message>internal compiler error: .+)"),
    Rule::new("julia-internal-error", Last, FatalError, r"(?<message>Internal error: (?:encountered unexpected error|during type inference|stack overflow).*|Unreachable reached)"),
    Rule::new("gpucompiler-internal-error", Exception, FatalError, r"{julia}(?<message>GPUCompiler\.jl encountered an unexpected internal error)"),
    Rule::new("rust-panic", Exception, FatalError, r"thread '[^']*'(?: \(\d+\))? (?<message>panicked) at (?:'.*', )?(?:.*/)?(?<stage>[^/:]+):\d+")
        .continuation(Continuation::PanicMessage)
        .user_text(UserText::RustPanic),

    // A kernel failed on the device.
    Rule::new("compute-sanitizer", Diagnostic, DeviceFault, r"========= (?:(?:ERROR|Error): )?(?<message>Invalid __\w+__ \w+ of size \d+|Uninitialized __\w+__ memory read|Race reported|Barrier error|Malloc/Free error)"),
    Rule::new("gpu-runtime-fault", Exception, DeviceFault, r"{julia}(?:[\w.]+Error: )?(?:CUDA|HIP) error: (?<message>an illegal (?:memory access|instruction) was encountered|misaligned address|device-side assert triggered|unspecified launch failure)"),
    Rule::new("julia-kernel-exception", Exception, DeviceFault, r"{julia}(?<message>KernelException|GPU Kernel Exception|Out of dynamic GPU memory|an? \w+ was thrown during kernel execution)"),
    Rule::new("amd-memory-fault", Last, DeviceFault, r"(?:(?<message>Memory access fault by GPU) node-|:0:\S+ *:\d+ ?: .*aborting with error : (?<message2>HSA_STATUS_ERROR_\w+))"),

    // A crash, as the dying process reports it.
    Rule::new("sanitizer", Death(CrashReport), Crash, r"(?:==\d+== ?(?:ERROR|WARNING)|WARNING): (?<message>\w+Sanitizer: (?:detected memory leaks|data race|attempting [\w-]+|[\w-]+))")
        .signing(Signing::SanitizerReport),
    Rule::new("undefined-behaviour", Death(CrashReport), Crash, r"(?:[^:]*/)?(?<stage>[^:/]+):\d+:\d+: (?<message>runtime error: .+)")
        .signing(Signing::SanitizerReport),
    Rule::new("libc-abort", Death(LibcMessage), Crash, r"(?<message>(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): [\w ()>-]+$|double free or corruption|corrupted (?:size vs\. prev_size|double-linked list)|\*\*\* [\w ]+ detected \*\*\*|terminate called .+|pure virtual method called)"),
    Rule::new("llvm-crash-banner", Death(CrashBanner), Crash, r"PLEASE submit a bug report to ")
        .boilerplate(),
    Rule::new("llvm-stack-dump", Death(CrashReport), Crash, r"Stack dump:$"),
    Rule::new("julia-signal", Death(SignalHandler), Crash, r"(?:\[\d+\] )?signal \(?(?<signal>\d+)(?:\.-?\d+)?\)?(?: \(-?\d+\))?: [A-Z]")
        .trace(FrameStyle::Julia),
    Rule::new("python-signal", Death(SignalHandler), Crash, r"Fatal Python error: {signal}"),

    // A crash, as a driver, a script or a shell reports it of its child.
    Rule::new("driver-child-signal", Death(DriverError), Crash, r"[\w+./-]+: (?:fatal )?error: (?:unable to execute command: )?{signal}(?: \(core dumped\)| signal terminated program \S+)?$"),
    Rule::new("clang-child-signal", Death(DriverSummary), Crash, r"[\w+./-]+: error: (?<stage>[\w -]+) command failed (?:due to signal|with exit code 1[3-5]\d)"),
    Rule::new("nvcc-child-signal", Death(DriverSummary), Crash, r#"nvcc error +: '(?:[^']*/)?(?<stage>[^'/]+)' died due to signal (?<signal>\d+)"#),
    Rule::new("julia-child-signal", Death(ParentException), Crash, r"{julia}(?:Failed to \w+ PTX code \((?<stage>\w+) received signal (?<signal>\d+)|failed process: .*ProcessSignaled\((?<signal2>\d+))\)")
        .user_text(UserText::Never),
    Rule::new("python-child-signal", Death(ParentException), Crash, r"subprocess\.CalledProcessError: .* died with <Signals\.\w+: (?<signal>\d+)>"),
    Rule::new("shell-signal", Death(ShellMessage), Crash, r"(?:{signal}(?: \(core dumped\))?$|[^:]+: line \d+: +\d+ {signal2}(?: |$)|g?make(?:\[\d+\])?: \*\*\* \[.*\] {signal3})"),

    // GPUCompiler refused a kernel.
    Rule::new("invalid-ir", Exception, Rejected, r"{julia}(?<message>InvalidIRError: .+)")
        .continuation(Continuation::InvalidIrReasons),
    Rule::new("julia-kernel-error", Exception, Rejected, r"{julia}(?<message>(?:KernelError: |GPU compilation of ).+)")
        .continuation(Continuation::KernelError),

    // Ordinary errors. These patterns are the widest, so they come last.
    Rule::new("error-tally", Tally, Rejected, r"(?<message>\d+ (?:catastrophic )?errors? (?:generated|detected in the compilation)|ptxas fatal +: Ptx assembly aborted|[\w+./-]+: error: [\w -]+ command failed with exit code|fatal error: too many errors)"),
    Rule::new("julia-exception", Exception, Rejected, r"ERROR: (?:(?:LoadError|InitError): )*(?<message>.+)")
        .continuation(Continuation::JuliaException),
    Rule::new("python-exception", Exception, Rejected, r"(?<message>(?:\w+\.)*[A-Z]\w*(?:Error|Exception)(?:: .*)?)$")
        .user_text(UserText::PythonException),
    Rule::new("nvidia-error", Diagnostic, Rejected, r"(?<stage>ptxas|nvcc|nvlink|fatbinary)(?: .*, line \d+;)? (?:error|fatal) *: (?<message>.+)"),
    Rule::new("unknown-option", Last, Rejected, r"[^:]+: (?<message>Unknown command line argument '[^']+')"),
    Rule::new("llvm-tool-error", Last, Rejected, r"(?:[^:]*/)?(?:llc|opt|llvm-[a-z]+)(?:-\d+)?: (?:.*?: )?error: (?:.*?:\d+:\d+: error: )?(?<message>.+)"),
    Rule::new("diagnostic", Diagnostic, Rejected, r"(?:{place} ?: ){0,2}?(?:fatal |catastrophic )?[Ee]rror(?: #[\w-]+)?: (?<message>.+)"),
    Rule::new("nvvm-parse-error", Diagnostic, Rejected, r"[^:]+ \(\d+, \d+\): (?<message>parse .+)"),
];
