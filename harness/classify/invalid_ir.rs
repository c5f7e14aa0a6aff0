//! Boils the `Reason:` blocks of GPUCompiler's `InvalidIRError` down to the kernel lines that caused them.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::signature::normalise;
use crate::base::pattern;

const MAX_REASONS: usize = 2000;
const MAX_FRAMES: usize = 200;
const CAUSES_SHOWN: usize = 6;
const CALLS_SHOWN: usize = 4;

#[derive(Debug, Default)]
struct Reason {
    kind: String,
    callee: Option<String>,
    /// Function and place, innermost first.
    frames: Vec<(String, String)>,
}

/// The usual ways in which a kernel reaches Julia's runtime, most telling first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    ErrorString,
    Slice,
    String,
    Dynamic,
    Allocation,
    Runtime,
}

impl Cause {
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::ErrorString => (
                "an error path that formats a string",
                "assign element by element, or skip the check with @inbounds, so that no message is built",
            ),
            Self::Slice => (
                "an allocating slice",
                "take a view (@view or @views) instead of a copy",
            ),
            Self::String => (
                "building a string",
                "strings live on the host's heap; keep them out of the kernel",
            ),
            Self::Dynamic => (
                "a dynamic call",
                "make the types inferable: pass run-time values as arguments, not as Val or type parameters",
            ),
            Self::Allocation => (
                "a heap allocation",
                "use a tuple or a static array that does not escape",
            ),
            Self::Runtime => (
                "a call into the runtime",
                "the GPU has no Julia runtime; use a device function",
            ),
        }
    }
}

#[derive(Debug, Default)]
pub struct InvalidIr {
    reasons: Vec<Reason>,
    /// The host's own stack trace has begun, and its frames belong to no reason.
    ended: bool,
    in_trace: bool,
}

impl InvalidIr {
    pub fn push(&mut self, line: &str) {
        if let Some(parts) =
            pattern!(r"^Reason: (?:unsupported )?(.*?)(?: \(call to (.*)\))?$").captures(line)
        {
            self.ended = self.reasons.len() >= MAX_REASONS;
            self.in_trace = false;
            if !self.ended {
                let callee = parts.get(2).map(|callee| name(callee.as_str()).to_owned());
                self.reasons.push(Reason {
                    kind: parts[1].to_owned(),
                    callee,
                    frames: Vec::new(),
                });
            }
            return;
        }
        self.ended |= line.starts_with("Hint:") || (line == "Stacktrace:" && self.in_trace);
        self.in_trace |= line == "Stacktrace:";
        let Some(reason) = self.reasons.last_mut().filter(|_| !self.ended) else {
            return;
        };
        if let Some(parts) = pattern!(r"^\[[0-9]+\] (.+?)(?: at (.+))?$").captures(line) {
            if reason.frames.len() < MAX_FRAMES {
                let place = parts.get(2).map_or("", |place| place.as_str());
                reason.frames.push((parts[1].to_owned(), place.to_owned()));
            }
        } else if let (Some(place), Some(frame)) =
            (line.strip_prefix("@ "), reason.frames.last_mut())
        {
            frame.1 = place.trim_end_matches(" [inlined]").to_owned();
        }
    }

    /// What the kernel reached, in an order that does not depend on the compiler's.
    pub fn signed(&self) -> String {
        let reached = self
            .reasons
            .iter()
            .map(|reason| reason.callee.as_ref().unwrap_or(&reason.kind));
        reached
            .map(|text| normalise(text))
            .sorted()
            .dedup()
            .join(",")
    }

    /// A summary, and a few lines: one per kernel line and cause, then the cures.
    pub fn explain(&self) -> Option<(String, Vec<String>)> {
        // Reasons whose trace does not reach the kernel repeat calls that the others lead to.
        let traced = self.reasons.iter().any(Reason::is_traced);
        let mut by_place: BTreeMap<String, Vec<&Reason>> = BTreeMap::new();
        for reason in self
            .reasons
            .iter()
            .filter(|reason| !traced || reason.is_traced())
        {
            by_place.entry(reason.place()).or_default().push(reason);
        }
        let (mut lines, mut causes, mut first) = (Vec::new(), BTreeSet::new(), None);
        for (place, reasons) in by_place.iter().take(CAUSES_SHOWN) {
            let (cause, through) = reasons.iter().map(|reason| reason.cause()).min()?;
            let calls = reasons
                .iter()
                .map(|reason| reason.callee.as_ref().unwrap_or(&reason.kind));
            // The runtime's own functions say the most.
            let calls: Vec<_> = calls
                .unique()
                .sorted_by_key(|call| !call.contains("jl_"))
                .collect();
            let more = calls.len().saturating_sub(CALLS_SHOWN);
            lines.push(format!(
                "{place}: {}{} reaches {}{}",
                cause.words().0,
                through
                    .map(|function| format!(" (through {function})"))
                    .unwrap_or_default(),
                calls.iter().take(CALLS_SHOWN).join(", "),
                if more > 0 {
                    format!(" and {more} more")
                } else {
                    String::new()
                },
            ));
            first.get_or_insert_with(|| format!("{} at {place}", cause.words().0));
            causes.insert(cause);
        }
        if by_place.len() > CAUSES_SHOWN {
            lines.push(format!(
                "and {} more lines of the kernel",
                by_place.len() - CAUSES_SHOWN
            ));
        }
        lines.extend(
            causes
                .iter()
                .map(|cause| format!("hint: {}", cause.words().1)),
        );
        let count = self.reasons.len();
        let plural = if count == 1 { "" } else { "s" };
        Some((
            format!("InvalidIRError: {} ({count} reason{plural})", first?),
            lines,
        ))
    }
}

impl Reason {
    /// GPUCompiler ends a trace early at a function that is called from several places.
    fn is_traced(&self) -> bool {
        self.frames
            .last()
            .is_some_and(|(function, _)| function != "multiple call sites")
    }

    /// The innermost frame in the kernel's own file, which is the file of the outermost frame that is
    /// neither in Base nor in a package.
    fn own_frame(&self) -> Option<usize> {
        let file = |index: usize| {
            self.frames[index]
                .1
                .rsplit_once(':')
                .map_or("", |(file, _)| file)
        };
        let library = pattern!(r"^(?:[A-Za-z.]+ )?\./|/packages/|/stdlib/|^(?:none)?$");
        let indices = 0..self.frames.len();
        let outermost = indices
            .clone()
            .rfind(|&index| !library.is_match(file(index)));
        let outermost = outermost.or(self.frames.len().checked_sub(1))?;
        // Stop at the first call out of that file: callbacks from a library into it are not the kernel's lines.
        (0..=outermost)
            .rev()
            .take_while(|&index| file(index) == file(outermost))
            .last()
    }

    fn place(&self) -> String {
        let Some((function, place)) = self.own_frame().map(|index| &self.frames[index]) else {
            return "an unknown line".to_owned();
        };
        format!(
            "{} in {}",
            place.rsplit(['/', ' ']).next().unwrap_or(place),
            name(function)
        )
    }

    fn cause(&self) -> (Cause, Option<&str>) {
        let inside = &self.frames[..self.own_frame().unwrap_or(0)];
        let outermost = |wanted: &regex::Regex| {
            inside
                .iter()
                .rev()
                .map(|(function, _)| name(function))
                .find(|function| wanted.is_match(function))
        };
        let callee = self.callee.as_deref().unwrap_or("");
        let entry = inside.last().map(|(function, _)| name(function));
        let stringy = pattern!(r"string|sprint|^print|^show|^repr$");
        let formats = outermost(stringy).is_some() || stringy.is_match(callee);
        let thrower = outermost(pattern!(r"throw|error|Error|Mismatch|check"));
        let allocates = pattern!(r"alloc|genericmemory|new_|box").is_match(callee);
        if formats && thrower.is_some() {
            (Cause::ErrorString, outermost(pattern!("throw")).or(thrower))
        } else if outermost(pattern!("^similar$")).is_some()
            && outermost(pattern!("getindex")).is_some()
        {
            (Cause::Slice, entry)
        } else if formats {
            (Cause::String, entry)
        } else if self.kind.contains("dynamic") || callee.contains("apply_generic") {
            (Cause::Dynamic, entry)
        } else {
            (
                if allocates {
                    Cause::Allocation
                } else {
                    Cause::Runtime
                },
                entry,
            )
        }
    }
}

/// A function without its parameters and its place.
fn name(function: &str) -> &str {
    function.split_once('(').map_or(
        function,
        |(name, _)| if name.is_empty() { function } else { name },
    )
}
