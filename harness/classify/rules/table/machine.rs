//! The machine or the installation is at fault, so the probe was not tested.

use crate::classify::rules::Role::*;
use crate::classify::rules::Rule;
use crate::model::Outcome::*;

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    // Memory ran out.
    Rule::new("gcc-out-of-memory", Last, OutOfMemory, r"(?<message>virtual memory exhausted|\w+: out of memory allocating)"),
    Rule::new("bad-alloc", Last, OutOfMemory, r"terminate called after throwing an instance of '(?<message>std::bad_alloc)'"),
    Rule::new("loader-out-of-memory", Last, OutOfMemory, r"(?:[^:]+: error while loading shared libraries: )?[^:]+: (?<message>failed to map segment from shared object|cannot map zero-fill pages)"),

    // Something is missing, or the disk is full.
    Rule::new("loader-error", Last, Broken, r"[^:]+: (?<message>(?:error while loading shared libraries|symbol lookup error): .+|[^:]+: version `[^']+' not found)"),
    Rule::new("command-not-found", Diagnostic, Broken, r"[^:]+: (?:(?:line )?\d+: )?(?:exec: )?(?<message>[^:]+: (?:command )?not found)$")
        .only_with_exit(127),
    Rule::new("disk-full", Last, Broken, r"(?:{llvm}IO failure on output stream|{place}: (?:fatal error: (?:error (?:writing|closing)|cannot write)[^:]*|(?:\w+: )?write error)): (?<message>No space left on device|Disk quota exceeded)"),
];
