//! Turns a finished episode into a finding: a summary for people, and a signature.

use itertools::Itertools;

use super::Episode;
use crate::base::pattern;
use crate::base::text::shorten;
use crate::classify::invalid_ir::InvalidIr;
use crate::classify::rules::{Continuation, Role, Signing};
use crate::classify::signature::normalise;
use crate::model::{Finding, Outcome, signal};

const SUMMARY_LENGTH: usize = 200;
/// Follows the summary of a SIGKILL, which leaves no word of its reason.
const KILL_REMARK: &str = " (running out of memory is the usual reason)";

/// What a signature is the hash of. The order of the parts counts, and so do empty ones.
struct SignatureInput {
    parts: Vec<String>,
    /// The parts say too little to tell this failure from another.
    weak: bool,
}

impl SignatureInput {
    fn strong(parts: Vec<String>) -> Self {
        Self { parts, weak: false }
    }
}

impl Episode {
    /// `tool` is the name of what ran, where the caller knows it.
    pub fn finding(&self, tool: &str) -> Finding {
        let message = self.simplified_message();
        let frames = self.dump.trace.top();

        let explanation = self.invalid_ir.as_ref().and_then(InvalidIr::explain);
        let (summary, details) = match explanation {
            Some(explanation) => (explanation.summary, explanation.details),
            None => (self.summary(&message, frames.first()), Vec::new()),
        };
        let mut summary = shorten(&summary, SUMMARY_LENGTH);
        if self.outcome == Outcome::Crash && self.signal == signal::parse("KILL") {
            summary += KILL_REMARK;
        }

        let input = if self.outcome == Outcome::Crash {
            self.crash_signature(&message, tool)
        } else {
            self.message_signature(&message)
        };
        let parts: Vec<_> = input.parts.iter().map(String::as_str).collect();

        let pass = self.dump.pass.as_ref().or(self.failed_pass.as_ref());
        let stage = pass.or(self.source.as_ref());
        let complaint = self.complaint.as_ref();
        Finding {
            rule: self.rule.map(|rule| rule.id.to_owned()),
            line: self.line,
            stage: stage.or(self.child.as_ref()).cloned(),
            complaint: complaint.map(|complaint| shorten(&complaint.text, SUMMARY_LENGTH)),
            frames,
            details,
            key_lines: self.all_key_lines(),
            ..Finding::signed(self.outcome, &parts, input.weak, summary)
        }
    }

    pub(super) fn simplified_message(&self) -> String {
        match (self.rule, &self.message) {
            (Some(rule), Some(message)) => (rule.simplify)(message),
            (Some(rule), None) if self.detail.is_some() => (rule.simplify)(""),
            _ => String::new(),
        }
    }

    fn signing(&self) -> Signing {
        self.rule.map_or(Signing::ByOutcome, |rule| rule.signing)
    }

    fn all_key_lines(&self) -> Vec<usize> {
        let mut lines = self.key_lines.clone();
        if let Some(complaint) = &self.complaint {
            lines.extend(&complaint.lines);
        }
        lines.into_iter().sorted().dedup().collect()
    }

    fn summary(&self, message: &str, top_frame: Option<&String>) -> String {
        if self.outcome == Outcome::Crash {
            return match &self.complaint {
                Some(complaint) if self.dump.trace.is_empty() => {
                    self.crash_summary(&complaint.text, top_frame)
                }
                Some(complaint) => {
                    let crash = self.crash_summary(message, top_frame);
                    format!("{crash} after: {}", complaint.text)
                }
                None => self.crash_summary(message, top_frame),
            };
        }

        let mut parts = Vec::new();
        if let Some(pass) = &self.failed_pass {
            parts.push(format!("{pass} failed"));
        } else if self.is_failed_pass() {
            parts.push("an MLIR pass failed".to_owned());
        }
        if !message.is_empty() {
            parts.push(message.to_owned());
        }
        if let Some(complaint) = &self.complaint {
            parts.push(complaint.text.clone());
        } else if let Some(detail) = &self.detail {
            parts.push(detail.clone());
        }
        parts.join(": ")
    }

    fn is_failed_pass(&self) -> bool {
        self.rule
            .is_some_and(|rule| rule.continuation == Some(Continuation::FailedPass))
    }

    /// Whether the message fits any number of unrelated failures.
    fn says_too_little(&self, message: &str) -> bool {
        let generic = pattern!(concat!(
            r"^(?:Some tests did not pass",
            r"|terminate called (?:without|recursively|after [^']*'std::\w+'$))"
        ));
        self.signing() == Signing::Weak || self.wrapping.own.is_some() || generic.is_match(message)
    }

    fn crash_summary(&self, message: &str, top_frame: Option<&String>) -> String {
        let place = top_frame
            .or(self.dump.pass.as_ref())
            .or(self.child.as_ref());
        if self.signing() == Signing::SanitizerReport {
            return match place {
                Some(place) => format!("{message} in {place}"),
                None => message.to_owned(),
            };
        }

        let what = if self.dump.trace.is_overflow() {
            "stack overflow".to_owned()
        } else if let Some(number) = self.signal {
            signal::name(number)
        } else {
            "crash".to_owned()
        };

        let is_unplaced = self.dump.trace.is_empty() || self.dump.trace.is_python();
        if is_unplaced && !message.is_empty() {
            return match &self.child {
                Some(child) => format!("{what} in {child} after: {message}"),
                None => format!("{what} after: {message}"),
            };
        }
        if let Some(place) = place {
            format!("{what} in {place}")
        } else if message.is_empty() {
            format!("{what}, with no message")
        } else {
            format!("{what} after: {message}")
        }
    }

    fn crash_signature(&self, message: &str, tool: &str) -> SignatureInput {
        let dump = &self.dump;
        let weak = self.says_too_little(message);
        let message = normalise(message);

        // Below Julia's top level there is only its interpreter, which every script has.
        let mut parts: Vec<_> = dump
            .trace
            .stable_names()
            .into_iter()
            .take_while(|name| *name != "top-level scope")
            .map(str::to_owned)
            .collect();

        // Python's frames show only who called the code that died, so its own words say more. They
        // are also the same whether or not the fault handler is on.
        let has_words = !message.is_empty() && !weak;
        if dump.trace.is_python() && (has_words || self.complaint.is_some()) {
            parts.clear();
        }

        if self.signing() == Signing::SanitizerReport {
            parts.push(message);
            parts.push(or_empty(&self.source));
            return SignatureInput::strong(parts);
        }

        let is_overflow = dump.trace.is_overflow();
        if is_overflow || !parts.is_empty() || dump.pass.is_some() {
            let overflow = if is_overflow { "overflow" } else { "" };
            parts.push(or_empty(&dump.program));
            parts.push(or_empty(&dump.pass));
            parts.push(overflow.to_owned());
            return SignatureInput::strong(parts);
        }

        // Nothing says where it crashed. That leaves the signal, and the message or the program.
        let signal = self
            .signal
            .map(signal::class)
            .unwrap_or_default()
            .to_string();
        if !message.is_empty() {
            let parts = vec![signal, message];
            return SignatureInput { parts, weak };
        }
        if let Some(complaint) = &self.complaint {
            return SignatureInput::strong(vec![signal, normalise(&complaint.text)]);
        }
        let program = dump.program.as_deref().unwrap_or(tool);
        SignatureInput {
            parts: vec![signal, program.to_owned()],
            weak: true,
        }
    }

    /// The signature of any failure but a crash.
    fn message_signature(&self, message: &str) -> SignatureInput {
        if let Some(invalid_ir) = &self.invalid_ir {
            let reached = invalid_ir.signature_text();
            if !reached.is_empty() {
                return SignatureInput::strong(vec![reached]);
            }
        }

        // The pass is left out. Whether a verifier aborts, and so prints one, depends on the build
        // and on debug info.
        if let Some(complaint) = &self.complaint {
            let parts = vec![normalise(&complaint.text), or_empty(&complaint.callee)];
            return SignatureInput::strong(parts);
        }

        // A fatal error that does not say where it happened is placed by its stack dump.
        let mut parts = vec![normalise(message), or_empty(&self.source)];
        let names_its_place = self.source.is_some() || self.signing() == Signing::MessageAlone;
        if self.outcome == Outcome::FatalError && !names_its_place {
            parts.push(or_empty(&self.dump.program));
            parts.push(or_empty(&self.dump.pass));
        }
        if message.is_empty() {
            parts.push(or_empty(&self.failed_pass));
        }

        // A verdict without its complaint fits any number of failures.
        let weak = self.has_role(Role::Verifier) || self.says_too_little(message);
        SignatureInput { parts, weak }
    }
}

fn or_empty(part: &Option<String>) -> String {
    part.clone().unwrap_or_default()
}
