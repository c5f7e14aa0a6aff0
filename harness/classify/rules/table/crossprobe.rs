//! What crossprobe's own library workers print, and scripts that state their outcome.

use crate::classify::rules::Role::*;
use crate::classify::rules::Rule;
use crate::model::Outcome::*;

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    Rule::new("says-unsupported", Last, Unsupported, r"crossprobe: unsupported: (?<message>.+)"),
    Rule::new("says-broken", Last, Broken, r"crossprobe: broken: (?<message>.+)"),
    Rule::new("says-out-of-memory", Last, OutOfMemory, r"crossprobe: out-of-memory: (?<message>.+)"),
    Rule::new("says-device-fault", Last, DeviceFault, r"crossprobe: device-fault: (?<message>.+)")
        .prefixes_earlier_message(),
    Rule::new("says-wrong-result", Last, WrongResult, r"crossprobe: wrong-result: (?<message>.+)"),
    Rule::new("says-fatal-error", Last, FatalError, r"crossprobe: fatal-error: (?<message>.+)"),
    Rule::new("says-invalid-ir", Verifier, Rejected, r"crossprobe: rejected: (?<message>the module does not verify)"),
    Rule::new("says-rejected", Tally, Rejected, r"crossprobe: rejected: (?<message>.+)"),
];
