//! The table of message shapes. Each rule has a log in `fixtures/`, under its id.
//!
//! A pattern is matched against one cleaned line and is anchored at its start, so that a phrase inside a
//! user's message never counts. The first rule that matches a line wins. The groups `message`, `stage` and
//! `signal` feed the finding.

use std::sync::OnceLock;

use Role::*;
use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::line;
use crate::model::Outcome::*;
use crate::model::{Outcome, signal};

/// Raised whenever a change here or in the signatures could name an old failure differently. A run that
/// was recorded under another version is classified again when it is opened.
pub const VERSION: u32 = 2;

/// The part that a line plays in the story of one failing process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// A diagnostic after which the process goes on, perhaps to something worse.
    Diagnostic,
    /// The message that the process ends with.
    Last,
    /// As `Last`, after a verifier's complaint.
    Verifier,
    /// An exception or panic, with a message and a stack trace on the lines that follow.
    Exception,
    /// A summing-up, which adds nothing to a diagnostic before it.
    Tally,
    /// A sign of death by a signal. One death leaves several, in the order of these numbers.
    Death(u8),
}

const SIGNAL: &str = "(?<signal>Segmentation fault|Aborted|Bus error|Illegal instruction|\
    Floating point exception|Killed|Terminated|Trace/breakpoint trap|Bad system call|\
    CPU time limit exceeded|File size limit exceeded)";
/// How LLVM's fatal errors start: in its own programs, in clang and in LLVM.jl.
const LLVM: &str =
    r"(?:LLVM ERROR: |(?:\S+: )?(?:fatal )?error: error in backend: |{julia}LLVM error: )";
const JULIA: &str =
    r"(?:ERROR: )?(?:(?:LoadError|InitError|TaskFailedException|nested task error): )*";
/// A program's name or a place in a file, before the first colon.
const PLACE: &str = r#"[^:"]+(?::\d+)*"#;

#[rustfmt::skip]
const TABLE: &[(&str, Role, Outcome, &str)] = &[
    // crossprobe's own library workers, and scripts that want a say.
    ("says-unsupported", Last, Unsupported, r"crossprobe: unsupported: (?<message>.+)"),
    ("says-broken", Last, Broken, r"crossprobe: broken: (?<message>.+)"),
    ("says-out-of-memory", Last, OutOfMemory, r"crossprobe: out-of-memory: (?<message>.+)"),
    ("says-device-fault", Last, DeviceFault, r"crossprobe: device-fault: (?<message>.+)"),
    ("says-wrong-result", Last, WrongResult, r"crossprobe: wrong-result: (?<message>.+)"),
    ("says-fatal-error", Last, FatalError, r"crossprobe: fatal-error: (?<message>.+)"),
    ("says-invalid-ir", Verifier, Rejected, r"crossprobe: rejected: (?<message>the module does not verify)"),
    ("says-rejected", Tally, Rejected, r"crossprobe: rejected: (?<message>.+)"),

    ("llvm-out-of-memory", Last, OutOfMemory, r"{llvm}(?<message>out of memory)"),
    ("edg-out-of-memory", Last, OutOfMemory, r"(?:{place}: )?[Cc]atastrophic error: (?<message>out of memory)$"),
    ("ptxas-out-of-memory", Last, OutOfMemory, r"(?:ptxas|nvcc|nvlink|fatbinary) +(?:fatal|error) *: (?<message>Memory allocation failure|[Oo]ut of memory)"),
    ("gcc-out-of-memory", Last, OutOfMemory, r"(?<message>virtual memory exhausted|\w+: out of memory allocating)"),
    ("bad-alloc", Last, OutOfMemory, r"terminate called after throwing an instance of '(?<message>std::bad_alloc)'"),
    ("loader-out-of-memory", Last, OutOfMemory, r"(?:[^:]+: error while loading shared libraries: )?[^:]+: (?<message>failed to map segment from shared object|cannot map zero-fill pages)"),
    ("julia-out-of-memory", Exception, OutOfMemory, r"{julia}(?<message>OutOfMemoryError\(\)|Out of GPU memory)"),
    ("python-out-of-memory", Exception, OutOfMemory, r"(?:[\w.]+\.)?(?<message>(?:OutOf)?MemoryError)(?::|$)"),
    ("rust-out-of-memory", Last, OutOfMemory, r"(?<message>memory allocation of \d+ bytes failed)$"),
    ("sanitizer-out-of-memory", Last, OutOfMemory, r"==\d+== ?ERROR: (?<message>\w+Sanitizer: (?:out of memory|allocator is out of memory|requested allocation size|hard rss limit))"),

    ("loader-error", Last, Broken, r"[^:]+: (?<message>(?:error while loading shared libraries|symbol lookup error): .+|[^:]+: version `[^']+' not found)"),
    ("command-not-found", Diagnostic, Broken, r"[^:]+: (?:(?:line )?\d+: )?(?:exec: )?(?<message>[^:]+: (?:command )?not found)$"),
    ("disk-full", Last, Broken, r"(?:{llvm}IO failure on output stream|{place}: (?:fatal error: (?:error (?:writing|closing)|cannot write)[^:]*|(?:\w+: )?write error)): (?<message>No space left on device|Disk quota exceeded)"),
    ("host-compiler-refused", Last, Broken, r".*crt/host_config\.h[^ ]*: (?:fatal )?error: (?:#error )?(?:directive: )?-- (?<message>unsupported \w+ version[^.]*)"),
    ("host-compiler-missing", Last, Broken, r"(?:nvcc fatal +|[\w+.-]+: (?:fatal )?error): (?<message>Failed to preprocess host compiler properties|cannot execute .{1,3}cc1plus)"),
    ("cuda-headers-missing", Last, Broken, r"(?:<command-line>|cc1plus): fatal error: (?<message>cuda_runtime\.h: No such file or directory)"),
    ("julia-package-missing", Exception, Broken, r"{julia}ArgumentError: (?<message>Package \S+ (?:\[\S+\] )?(?:not found in current path|is required but does not seem to be installed))"),
    ("python-module-missing", Exception, Broken, r"(?<message>ModuleNotFoundError: .+)"),

    ("unknown-processor", Diagnostic, Unsupported, r"(?<message>'[^']+' is not a recognized processor for this target)"),
    ("unknown-triple", Last, Unsupported, r"{place}: (?:(?:error|warning)?: )*(?<message>(?:unable to get target for|unable to create target:|unknown target triple|No available targets are compatible with triple) .+)"),
    ("nvidia-unknown-arch", Last, Unsupported, r"(?:nvcc|ptxas|nvrtc|libnvvm) *(?:fatal|: error) *: (?<message>Unsupported gpu architecture .+|Value '[^']+' is not defined for option 'gpu-(?:architecture|name|code)'|invalid value for --gpu-architecture.*|-arch=\S+ is an unsupported option)"),
    ("clang-unknown-arch", Last, Unsupported, r"(?:[\w+./-]+: )?error: (?<message>(?:invalid target ID|unknown target CPU) '[^']+'|[Uu]nsupported (?:CUDA|HIP) gpu architecture.*)"),
    ("ocloc-unknown-device", Last, Unsupported, r"(?:Error: )?(?<message>(?:Could not determine device target:|Cannot get HW Info for device|Unknown device ?:) .+)"),
    ("no-device", Last, Unsupported, r"{julia}(?:\w+Error: )?(?:CUDA|HIP) error: (?<message>no (?:CUDA|ROCm)-capable device is detected)"),

    ("broken-module", Verifier, VerifierAbort, r"(?:{llvm}|(?:<unnamed>: )?(?:[Ee]rror: ))?(?<message>Broken (?:module|function)(?: found| after| before))(?:.*compilation aborted|[.!]?$)"),
    ("invalid-module", Verifier, Rejected, r"{place}: .*?(?<message>input module (?:cannot be verified|is broken)|assembly parsed, but does not verify as correct)!?$"),

    ("cannot-select", Last, FatalError, r"{llvm}(?<message>Cannot select: .*)"),
    ("cannot-legalize", Last, FatalError, r"{llvm}(?<message>(?:unable to (?:legalize|translate|map) instruction|cannot select): .*)"),
    ("bad-machine-code", Verifier, FatalError, r"{llvm}(?<message>Found \d+ machine code errors)"),
    ("llvm-error", Last, FatalError, r"{llvm}(?<message>.+)"),
    ("device-assertion", Diagnostic, DeviceFault, r".+: block: \[[\d,]+\], thread: \[[\d,]+\] (?<message>Assertion .+ failed)\.$"),
    ("assertion", Last, FatalError, r"(?:[^:]+: )?(?:[^:]*/)?(?<stage>[^:/]+):\d+: .*: (?<message>Assertion [`'].*' failed)\.$"),
    ("unreachable", Last, FatalError, r"(?<message>UNREACHABLE executed)(?: at (?:.*/)?(?<stage>[^/:]+):\d+)?!$"),
    ("nvidia-internal-error", Last, FatalError, r"(?:{place}: )?(?:error: (?<message>Internal Compiler Error \(.+)|(?<message2>[Ii]nternal error: assertion failed.+))"),
    ("ptxas-internal-error", Last, FatalError, r"(?:ptxas|nvlink)[^:]*(?:fatal|error) *: (?:\(\w+\) )?(?<message>Internal (?:[Cc]ompiler )?[Ee]rror.*)"),
    ("internal-compiler-error", Last, FatalError, r"(?:{place}: |error: )?(?<message>internal compiler error: .+)"),
    ("julia-internal-error", Last, FatalError, r"(?<message>Internal error: (?:encountered unexpected error|during type inference|stack overflow).*|Unreachable reached)"),
    ("gpucompiler-internal-error", Exception, FatalError, r"{julia}(?<message>GPUCompiler\.jl encountered an unexpected internal error)"),
    ("rust-panic", Exception, FatalError, r"thread '[^']*'(?: \(\d+\))? (?<message>panicked) at (?:'.*', )?(?:.*/)?(?<stage>[^/:]+):\d+"),

    ("compute-sanitizer", Diagnostic, DeviceFault, r"========= (?:(?:ERROR|Error): )?(?<message>Invalid __\w+__ \w+ of size \d+|Uninitialized __\w+__ memory read|Race reported|Barrier error|Malloc/Free error)"),
    ("gpu-runtime-fault", Exception, DeviceFault, r"{julia}(?:[\w.]+Error: )?(?:CUDA|HIP) error: (?<message>an illegal (?:memory access|instruction) was encountered|misaligned address|device-side assert triggered|unspecified launch failure)"),
    ("julia-kernel-exception", Exception, DeviceFault, r"{julia}(?<message>KernelException|GPU Kernel Exception|Out of dynamic GPU memory|an? \w+ was thrown during kernel execution)"),
    ("amd-memory-fault", Last, DeviceFault, r"(?:(?<message>Memory access fault by GPU) node-|:0:\S+ *:\d+ ?: .*aborting with error : (?<message2>HSA_STATUS_ERROR_\w+))"),

    ("sanitizer", Death(2), Crash, r"(?:==\d+== ?(?:ERROR|WARNING)|WARNING): (?<message>\w+Sanitizer: (?:detected memory leaks|data race|attempting [\w-]+|[\w-]+))"),
    ("undefined-behaviour", Death(2), Crash, r"(?:[^:]*/)?(?<stage>[^:/]+):\d+:\d+: (?<message>runtime error: .+)"),
    ("libc-abort", Death(0), Crash, r"(?<message>(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): [\w ()>-]+$|double free or corruption|corrupted (?:size vs\. prev_size|double-linked list)|\*\*\* [\w ]+ detected \*\*\*|terminate called .+|pure virtual method called)"),
    ("llvm-crash-banner", Death(1), Crash, r"PLEASE submit a bug report to "),
    ("llvm-stack-dump", Death(2), Crash, r"Stack dump:$"),
    ("julia-signal", Death(3), Crash, r"(?:\[\d+\] )?signal \(?(?<signal>\d+)(?:\.-?\d+)?\)?(?: \(-?\d+\))?: [A-Z]"),
    ("python-signal", Death(3), Crash, r"Fatal Python error: {signal}"),
    ("driver-child-signal", Death(4), Crash, r"[\w+./-]+: (?:fatal )?error: (?:unable to execute command: )?{signal}(?: \(core dumped\)| signal terminated program \S+)?$"),
    ("clang-child-signal", Death(5), Crash, r"[\w+./-]+: error: (?<stage>[\w -]+) command failed (?:due to signal|with exit code 1[3-5]\d)"),
    ("nvcc-child-signal", Death(5), Crash, r#"nvcc error +: '(?:[^']*/)?(?<stage>[^'/]+)' died due to signal (?<signal>\d+)"#),
    ("julia-child-signal", Death(6), Crash, r"{julia}(?:Failed to \w+ PTX code \((?<stage>\w+) received signal (?<signal>\d+)|failed process: .*ProcessSignaled\((?<signal2>\d+))\)"),
    ("python-child-signal", Death(6), Crash, r"subprocess\.CalledProcessError: .* died with <Signals\.\w+: (?<signal>\d+)>"),
    ("shell-signal", Death(7), Crash, r"(?:{signal}(?: \(core dumped\))?$|[^:]+: line \d+: +\d+ {signal2}(?: |$)|g?make(?:\[\d+\])?: \*\*\* \[.*\] {signal3})"),

    ("invalid-ir", Exception, Rejected, r"{julia}(?<message>InvalidIRError: .+)"),
    ("julia-kernel-error", Exception, Rejected, r"{julia}(?<message>(?:KernelError: |GPU compilation of ).+)"),
    ("error-tally", Tally, Rejected, r"(?<message>\d+ (?:catastrophic )?errors? (?:generated|detected in the compilation)|ptxas fatal +: Ptx assembly aborted|[\w+./-]+: error: [\w -]+ command failed with exit code|fatal error: too many errors)"),
    ("julia-exception", Exception, Rejected, r"ERROR: (?:(?:LoadError|InitError): )*(?<message>.+)"),
    ("python-exception", Exception, Rejected, r"(?<message>(?:\w+\.)*[A-Z]\w*(?:Error|Exception)(?:: .*)?)$"),
    ("nvidia-error", Diagnostic, Rejected, r"(?<stage>ptxas|nvcc|nvlink|fatbinary)(?: .*, line \d+;)? (?:error|fatal) *: (?<message>.+)"),
    ("unknown-option", Last, Rejected, r"[^:]+: (?<message>Unknown command line argument '[^']+')"),
    ("llvm-tool-error", Last, Rejected, r"(?:[^:]*/)?(?:llc|opt|llvm-[a-z]+)(?:-\d+)?: (?:.*?: )?error: (?:.*?:\d+:\d+: error: )?(?<message>.+)"),
    ("diagnostic", Diagnostic, Rejected, r"(?:{place} ?: ){0,2}?(?:fatal |catastrophic )?[Ee]rror(?: #[\w-]+)?: (?<message>.+)"),
    ("nvvm-parse-error", Diagnostic, Rejected, r"[^:]+ \(\d+, \d+\): (?<message>parse .+)"),
];

/// A rule that a matrix adds. It is tried before the built-in ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CustomRule {
    /// A regular expression, searched for in each line. The group `message`, or else the whole line,
    /// is the summary and is signed.
    pub pattern: String,
    pub outcome: Outcome,
}

pub(super) struct Rule {
    pub id: &'static str,
    pub role: Role,
    pub outcome: Outcome,
    pattern: String,
    compiled: OnceLock<Regex>,
}

/// What a rule took from a line.
pub(super) struct Hit<'r> {
    pub rule: &'r Rule,
    pub message: Option<String>,
    pub stage: Option<String>,
    pub signal: Option<i32>,
}

/// The built-in rules, after a matrix's own. Patterns are compiled on first use: most cells print nothing.
pub struct Rules {
    rules: Vec<Rule>,
    set: OnceLock<RegexSet>,
}

impl Default for Rules {
    fn default() -> Self {
        Self::with(&[]).expect("no custom rule to be wrong")
    }
}

impl Rules {
    pub fn with(custom: &[CustomRule]) -> Result<Self, regex::Error> {
        let mut rules = Vec::new();
        for rule in custom {
            let pattern = format!("(?u:{})", rule.pattern);
            let compiled = OnceLock::from(Regex::new(&rule.pattern)?);
            rules.push(Rule {
                id: "custom",
                role: Last,
                outcome: rule.outcome,
                pattern,
                compiled,
            });
        }
        rules.extend(TABLE.iter().map(|&(id, role, outcome, pattern)| {
            let pattern = pattern
                .replace("{llvm}", LLVM)
                .replace("{julia}", JULIA)
                .replace("{place}", PLACE)
                .replace("{signal}", SIGNAL)
                .replace("{signal2}", &SIGNAL.replace("<signal>", "<signal2>"))
                .replace("{signal3}", &SIGNAL.replace("<signal>", "<signal3>"));
            Rule {
                id,
                role,
                outcome,
                pattern: format!("^(?:{pattern})"),
                compiled: OnceLock::new(),
            }
        }));
        Ok(Self {
            rules,
            set: OnceLock::new(),
        })
    }

    #[cfg(test)]
    pub(super) fn ids(&self) -> impl Iterator<Item = (&'static str, Outcome)> {
        self.rules.iter().map(|rule| (rule.id, rule.outcome))
    }

    /// The outcome that a raw line of output speaks for, if any.
    pub fn outcome_of_line(&self, raw: &str) -> Option<Outcome> {
        self.first(&line::clean(raw)).map(|rule| rule.outcome)
    }

    fn first(&self, line: &str) -> Option<&Rule> {
        let set = self.set.get_or_init(|| {
            let patterns = self.rules.iter().map(|rule| &rule.pattern);
            let set = RegexSetBuilder::new(patterns)
                .unicode(false)
                .size_limit(usize::MAX)
                .build();
            set.expect("each pattern is valid on its own")
        });
        if !set.is_match(line.as_bytes()) {
            return None;
        }
        set.matches(line.as_bytes())
            .iter()
            .next()
            .map(|index| &self.rules[index])
    }

    pub(super) fn hit(&self, line: &str) -> Option<Hit<'_>> {
        let rule = self.first(line)?;
        let regex = rule.compiled.get_or_init(|| {
            RegexBuilder::new(&rule.pattern)
                .unicode(false)
                .build()
                .expect("a valid built-in pattern")
        });
        let captures = regex.captures(line.as_bytes())?;
        // A pattern cannot name two groups alike, so its alternatives number theirs.
        let group = |name: &str| {
            let found = ["", "2", "3"]
                .iter()
                .find_map(|suffix| captures.name(&format!("{name}{suffix}")))?;
            Some(String::from_utf8_lossy(found.as_bytes()).into_owned())
        };
        Some(Hit {
            rule,
            message: group("message").or_else(|| (rule.id == "custom").then(|| line.to_owned())),
            stage: group("stage"),
            signal: group("signal").and_then(|text| signal::parse(&text)),
        })
    }
}
