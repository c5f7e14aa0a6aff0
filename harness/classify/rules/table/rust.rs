//! Rust programs, and rustc.

use crate::classify::rules::DeathSign::*;
use crate::classify::rules::Role::*;
use crate::classify::rules::{Continuation, Rule, UserText};
use crate::classify::signature;
use crate::model::Outcome::*;

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    Rule::new("rust-out-of-memory", Last, OutOfMemory, r"(?<message>memory allocation of \d+ bytes failed)$"),
    Rule::new("rust-panic", Exception, FatalError, r"thread '[^']*'(?: \(\d+\))? (?:(?<message>panicked at '.*'), |(?<message2>panicked) at )(?:.*/|[A-Z]:.*\\)?(?<stage>[^/:]+):\d+")
        .continuation(Continuation::PanicMessage)
        .user_text(UserText::RustPanic)
        .simplify(signature::panic),
    Rule::new("rustc-signal", Death(SignalHandler), Crash, r"error: (?<stage>rustc) interrupted by (?<signal>SIG[A-Z]+)"),
];
