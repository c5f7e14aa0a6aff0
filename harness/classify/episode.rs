//! The lines of one failing process, gathered until they can be turned into a finding.

use itertools::Itertools;

use super::frames::Trace;
use super::invalid_ir::InvalidIr;
use super::rules::{Hit, Role, Rule};
use super::signature;
use crate::base::pattern;
use crate::base::text::shorten;
use crate::model::{Finding, Outcome, signal};

const KEY_LINES: usize = 8;
const SUMMARY_LENGTH: usize = 200;

/// What a verifier objected to, from the lines before its verdict.
#[derive(Debug)]
pub struct Complaint {
    pub text: String,
    pub callee: Option<String>,
    pub lines: Vec<usize>,
}

pub struct Episode<'r> {
    /// The rule that names the outcome; none for a death that only the status shows.
    pub rule: Option<&'r Rule>,
    pub outcome: Outcome,
    pub line: Option<usize>,
    pub message: Option<String>,
    pub complaint: Option<Complaint>,
    pub signal: Option<i32>,
    /// The latest sign of death that was seen.
    pub death: Option<u8>,
    /// The process is known to have ended, so nothing that follows belongs to it.
    pub ended: bool,
    /// Unrelated lines since the last one that belonged.
    pub gap: usize,
    /// Where a rule says that the failure happened, such as an assertion's file.
    source: Option<String>,
    /// A child that a driver names. Under another shell the driver would not, so it is never signed.
    child: Option<String>,
    pass: Option<String>,
    program: Option<String>,
    trace: Trace,
    in_julia_trace: bool,
    invalid_ir: Option<InvalidIr>,
    key_lines: Vec<usize>,
}

impl<'r> Episode<'r> {
    pub fn new(outcome: Outcome) -> Self {
        Self {
            rule: None,
            outcome,
            line: None,
            message: None,
            complaint: None,
            signal: None,
            death: None,
            ended: false,
            gap: 0,
            source: None,
            child: None,
            pass: None,
            program: None,
            trace: Trace::default(),
            in_julia_trace: false,
            invalid_ir: None,
            key_lines: Vec::new(),
        }
    }

    pub fn role(&self) -> Option<Role> {
        self.rule.map(|rule| rule.role)
    }

    pub fn has_trace(&self) -> bool {
        !self.trace.is_empty()
    }

    pub fn is(&self, id: &str) -> bool {
        self.rule.is_some_and(|rule| rule.id == id)
    }

    /// Adds a line that a rule matched. It takes over the episode if its outcome wins.
    pub fn add(&mut self, number: usize, hit: Hit<'r>) {
        let Hit {
            rule,
            message,
            stage,
            signal,
        } = hit;
        let wins = self.rule.is_none() || rule.outcome.precedence() < self.outcome.precedence();
        self.gap = 0;
        self.signal = self.signal.or(signal);
        if wins && !rule.id.starts_with("llvm-crash") || signal.is_some() {
            self.mark(number);
        }
        if wins {
            (self.rule, self.outcome, self.line) = (Some(rule), rule.outcome, Some(number));
            self.invalid_ir = (rule.id == "invalid-ir").then(InvalidIr::default);
            // A crash keeps the error before it: without a trace, nothing else sets it apart.
            self.message = message.or(self.message.take());
        } else if let (Some(name), Some(said), "says-device-fault") =
            (message, &self.message, rule.id)
        {
            // The driver's name for a fault comes after the kernel's own words.
            self.message = Some(format!("{name}: {said}"));
        }
        match rule.role {
            Role::Death(order) => {
                self.death = Some(order);
                self.in_julia_trace = rule.id == "julia-signal";
                if order > 3 {
                    self.child = stage
                } else {
                    self.source = stage.or(self.source.take())
                }
            }
            _ if wins => self.source = stage,
            _ => {}
        }
    }

    fn mark(&mut self, number: usize) {
        if self.key_lines.len() < KEY_LINES {
            self.key_lines.push(number);
        }
    }

    /// Takes the reason from a line that follows a message which gives none.
    pub fn take_reason(&mut self, number: usize, line: &str) -> bool {
        let (Some(at), Some(said)) = (self.line, &self.message) else {
            return false;
        };
        let is_next = at + 1 == number;
        let is_open = self.is("julia-exception") && said.ends_with(':') && number <= at + 6;
        if is_next && self.is("julia-kernel-error") && line.starts_with("KernelError: ") {
            self.message = Some(line.to_owned());
        } else if is_next && self.is("invalid-module") && said.starts_with("assembly parsed") {
            self.complaint = Some(Complaint {
                text: line.to_owned(),
                callee: None,
                lines: Vec::new(),
            });
        } else if is_open
            && let Some(reason) = pattern!(r"(?:^#.* ── |^<string>:.*: error: )(.+)").captures(line)
        {
            self.message = Some(format!("{said} {}", &reason[1]));
        } else {
            return false;
        }
        self.mark(number);
        true
    }

    /// Takes a line of a crash's stack dump, which no rule may match.
    pub fn take_trace(&mut self, number: usize, line: &str) -> bool {
        if self.death.is_none() && !self.is("llvm-error") && !self.is("cannot-select")
            || self.gap > 4
        {
            return false;
        }
        if let Some(entry) = pattern!(r"^[0-9]+\.[ \t]+(.*)").captures(line) {
            self.take_dump_entry(number, &entry[1]);
        } else if line.starts_with("Allocations: ") {
            self.in_julia_trace = false;
        } else if !line.starts_with("in expression starting at ") {
            let had_frames = !self.trace.is_empty();
            if !self.trace.push(line, self.in_julia_trace) {
                return false;
            }
            if !had_frames && self.in_julia_trace && self.outcome == Outcome::Crash {
                self.mark(number);
            }
        }
        self.gap = 0;
        true
    }

    fn take_dump_entry(&mut self, number: usize, entry: &str) {
        if let Some(command) = entry.strip_prefix("Program arguments: ") {
            let program = pattern!(
                r"^(?:(?:[^ ]| [^-])*?/)?([A-Za-z][A-Za-z_+-]*?)(?:\+\+)?(?:-[0-9.]+)?(?: -| [^/]*$|$)"
            );
            self.program = program.captures(command).map(|parts| parts[1].to_owned());
        } else if let Some(pass) =
            pattern!(r#"^Running pass (?:'(.+?)'|"([^"<(]+))"#).captures(entry)
        {
            self.pass = pass
                .get(1)
                .or(pass.get(2))
                .map(|name| name.as_str().to_owned());
            if !entry.contains("Pass Manager") {
                self.mark(number);
            }
        } else if entry.contains("current parser token") {
            self.pass = Some("parser".to_owned());
        }
    }

    /// Takes a line that continues the message, or counts it as unrelated.
    pub fn take_context(&mut self, number: usize, line: &str) {
        if let Some(invalid_ir) = &mut self.invalid_ir {
            invalid_ir.push(line);
        }
        let continues = pattern!(concat!(
            r"^(?:(?:0x[0-9a-f]+|t[0-9]+): |In function: |Stack dump without|Allocation failed|Buffer allocation",
            r"|'[^']+' is not a recognized|>>> |[0-9]+ \||\||[^ ]+: (?:note|remark): |what\(\):|==[0-9]+==|=========",
            r"|(?:READ|WRITE|Direct leak) of |Stacktrace:|Reason: |Hint: |\[[0-9]+\] |@ |in expression starting)"
        ));
        if self.is("rust-panic") && self.line == Some(number - 1) {
            self.message = Some(format!("panicked: {line}"));
            self.mark(number);
        } else if self.gap == 0
            && self
                .message
                .as_ref()
                .is_some_and(|said| said.contains("' Basic Block `"))
        {
            // libNVVM says where, then quotes the instruction, and only then says what.
            if !line.starts_with("context:") {
                self.message = Some(line.to_owned());
            }
            self.mark(number);
        } else if let Some(nested) = line
            .strip_prefix("nested task error: ")
            .filter(|_| self.is("julia-exception"))
        {
            self.message = Some(format!("TaskFailedException: {nested}"));
            self.mark(number);
        } else if continues.is_match(line) {
            self.gap = 0;
            self.ended |= self.role() == Some(Role::Exception) && line.starts_with("in expression");
        } else {
            self.gap += 1;
        }
    }

    /// `tool` is the name of what ran, where the caller knows it.
    pub fn finding(&self, tool: &str) -> Finding {
        let message = self.message.as_deref().unwrap_or_default();
        let message = match self.rule.map(|rule| rule.id) {
            Some("cannot-select") => signature::selection(message),
            Some("cannot-legalize") => signature::legalisation(message),
            _ => message.trim_start_matches("<unknown>:0:0: ").to_owned(),
        };
        let explained = self.invalid_ir.as_ref().and_then(InvalidIr::explain);
        let frames = self.trace.top();
        let summary = match (&explained, &self.complaint) {
            (Some((summary, _)), _) => summary.clone(),
            (_, Some(complaint)) => format!("{message}: {}", complaint.text),
            _ if self.outcome == Outcome::Crash => self.crash_summary(&message, frames.first()),
            _ => message.clone(),
        };
        let (parts, weak) = self.signed(&message, tool);
        let parts: Vec<_> = parts.iter().map(String::as_str).collect();
        let complaint_lines = self.complaint.iter().flat_map(|complaint| &complaint.lines);
        Finding {
            rule: self.rule.map(|rule| rule.id.to_owned()),
            line: self.line,
            stage: self
                .pass
                .clone()
                .or_else(|| self.source.clone())
                .or_else(|| self.child.clone()),
            complaint: self
                .complaint
                .as_ref()
                .map(|complaint| shorten(&complaint.text, SUMMARY_LENGTH)),
            frames,
            details: explained.map(|(_, details)| details).unwrap_or_default(),
            key_lines: complaint_lines
                .chain(&self.key_lines)
                .copied()
                .sorted()
                .dedup()
                .collect(),
            ..Finding::signed(
                self.outcome,
                &parts,
                weak,
                shorten(&summary, SUMMARY_LENGTH),
            )
        }
    }

    fn crash_summary(&self, message: &str, frame: Option<&String>) -> String {
        let reported = self.is("sanitizer") || self.is("undefined-behaviour");
        let what = match self.signal {
            _ if reported => message.to_owned(),
            _ if self.trace.is_overflow() => "stack overflow".to_owned(),
            Some(number) => signal::name(number),
            None => "crash".to_owned(),
        };
        let place = frame.or(self.pass.as_ref()).or(self.child.as_ref());
        match place {
            Some(place) if reported || !self.trace.is_empty() || message.is_empty() => {
                format!("{what} in {place}")
            }
            _ if reported => what,
            _ if message.is_empty() => format!("{what}, with no message"),
            _ => format!("{what} after: {message}"),
        }
    }

    /// The parts of the signature, and whether they say too little.
    fn signed(&self, message: &str, tool: &str) -> (Vec<String>, bool) {
        let text = |part: &Option<String>| part.clone().unwrap_or_default();
        let normal = signature::normalise(message);
        if self.outcome == Outcome::Crash {
            // Below Julia's top level there is only its interpreter, which every script has.
            let frames = self
                .trace
                .signed()
                .into_iter()
                .take_while(|name| *name != "top-level scope");
            let mut parts: Vec<_> = frames.map(str::to_owned).collect();
            if self.is("sanitizer") || self.is("undefined-behaviour") {
                parts.extend([normal, text(&self.source)]);
            } else if self.trace.is_overflow() || !parts.is_empty() || self.pass.is_some() {
                let overflow = if self.trace.is_overflow() {
                    "overflow"
                } else {
                    ""
                };
                parts.extend([text(&self.program), text(&self.pass), overflow.to_owned()]);
            } else {
                let signal = self
                    .signal
                    .map(signal::class)
                    .unwrap_or_default()
                    .to_string();
                let weak = normal.is_empty();
                let who = self.program.clone().unwrap_or_else(|| tool.to_owned());
                return (vec![signal, if weak { who } else { normal }], weak);
            }
            return (parts, false);
        }
        if let Some(reasons) = self
            .invalid_ir
            .as_ref()
            .map(InvalidIr::signed)
            .filter(|text| !text.is_empty())
        {
            return (vec![reasons], false);
        }
        if let Some(complaint) = &self.complaint {
            // Whether the verifier's failure aborts, and so prints a pass, depends on the build and on debug info.
            return (
                vec![
                    signature::normalise(&complaint.text),
                    text(&complaint.callee),
                ],
                false,
            );
        }
        // These messages name their own place; the same ones come with and without a stack dump.
        let placed = self.source.is_some()
            || self.is("cannot-legalize")
            || self.outcome != Outcome::FatalError;
        let mut parts = vec![normal, text(&self.source)];
        if !placed {
            parts.extend([text(&self.program), text(&self.pass)]);
        }
        (
            parts,
            self.role() == Some(Role::Verifier) || message.starts_with("Some tests did not pass"),
        )
    }
}
