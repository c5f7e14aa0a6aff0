//! Finds what LLVM's verifier objected to, in the lines before its verdict.
//!
//! The verifier prints a sentence and then the IR that it is about. It may do so several times
//! before it gives the verdict, which is the only line that a rule matches.

use std::collections::VecDeque;

use super::line::Line;
use super::signature;
use super::window::Window;
use crate::base::pattern;

/// How many lines of IR after the sentence are key lines.
const KEY_IR_LINES: usize = 2;
/// How many other lines may stand between a complaint and its verdict. Tracebacks do not count.
const MAX_LINES_TO_VERDICT: usize = 200;
/// How many may stand between a complaint and a crash that it is taken to have led to.
const MAX_LINES_TO_CRASH: usize = 3;

#[derive(Debug)]
pub struct Complaint {
    pub text: String,
    /// The function that the offending instruction calls.
    pub callee: Option<String>,
    /// The numbers of the lines that are worth showing.
    pub lines: Vec<usize>,
}

impl Complaint {
    /// The first complaint in the lines that lead up to a verdict.
    pub fn find(before: &VecDeque<Line>) -> Option<Self> {
        let machine_code = before.iter().find_map(Self::of_machine_code);
        machine_code.or_else(|| Self::of_ir(before))
    }

    fn of_machine_code(line: &Line) -> Option<Self> {
        let text = line.text.strip_prefix("*** Bad machine code: ")?;
        Some(Self {
            text: text.trim_end_matches(" ***").to_owned(),
            callee: None,
            lines: vec![line.number],
        })
    }

    fn of_ir(before: &VecDeque<Line>) -> Option<Self> {
        let start = first_sentence(before)?;
        let sentence = &before[start];
        let has_ir = before.get(start + 1).is_some_and(|line| is_ir(&line.text));
        if !has_ir && !sentence.text.ends_with('!') && !is_worded_as_complaint(&sentence.text) {
            return None;
        }
        Some(Self::new(sentence, before.range(start + 1..)))
    }

    /// The complaint that starts at the line being judged, in text that is known to be a
    /// verifier's.
    pub fn at(line: &Line, window: &Window) -> Option<Self> {
        if !Self::starts_at(&line.text, window) && !is_worded_as_complaint(&line.text) {
            return None;
        }
        Some(Self::new(line, window.ahead.iter()))
    }

    /// Whether the text is a sentence of the verifier's, and the next line the IR that it is about.
    pub fn starts_at(text: &str, window: &Window) -> bool {
        let Some(next) = window.next() else {
            return false;
        };

        // This is asked of every line of a log, so the cheap tests come first.
        if text.ends_with('!') {
            return is_ir(&next.text) && !is_ir(text);
        }
        let may_be_ir = next.text.starts_with(['%', '!', '@']) || next.text.starts_with("ptr ");
        may_be_ir && is_worded_as_complaint(text) && is_ir(&next.text)
    }

    fn new<'a>(sentence: &Line, following: impl Iterator<Item = &'a Line>) -> Self {
        let ir: Vec<_> = following
            .filter(|line| !line.text.is_empty())
            .take_while(|line| is_ir(&line.text))
            .collect();

        let mut lines = vec![sentence.number];
        lines.extend(ir.iter().take(KEY_IR_LINES).map(|line| line.number));
        Self {
            text: sentence.text.clone(),
            callee: ir.iter().find_map(|line| signature::callee(&line.text)),
            lines,
        }
    }
}

/// The latest complaint in a log, kept for a verdict that comes only after other lines.
#[derive(Default)]
pub struct EarlierComplaint {
    complaint: Option<Complaint>,
    /// Lines since the verifier's last.
    age: usize,
}

impl EarlierComplaint {
    /// Takes note of a line that no rule matched.
    pub fn watch(&mut self, line: &Line, window: &Window) {
        let is_going_on = self.complaint.is_some() && self.age == 0;
        if Complaint::starts_at(&line.text, window) {
            // Of several complaints in a row, the first counts.
            if !is_going_on {
                self.complaint = Complaint::at(line, window);
                self.age = 0;
            }
            return;
        }

        if self.complaint.is_none() {
            // A sentence without IR is known only by its place, just before an exception.
            if opens_exception(&line.text)
                && window.previous(line).is_some_and(is_worded_as_complaint)
            {
                self.complaint = Complaint::find(&window.behind);
                self.age = MAX_LINES_TO_CRASH + 1;
            }
            return;
        }

        let is_verifiers = is_going_on && is_ir(&line.text);
        if !is_verifiers && !window.is_in_traceback(line) {
            self.age += 1;
        }
        if self.age > MAX_LINES_TO_VERDICT {
            self.forget();
        }
    }

    pub fn take(&mut self) -> Option<Complaint> {
        self.complaint.take()
    }

    /// The complaint, if it is among the last things printed.
    pub fn take_recent(&mut self) -> Option<Complaint> {
        self.take().filter(|_| self.age <= MAX_LINES_TO_CRASH)
    }

    pub fn forget(&mut self) {
        self.complaint = None;
    }
}

fn opens_exception(line: &str) -> bool {
    line.starts_with("Traceback (most recent") || line.contains("Error During Test at ")
}

/// Whether the line is a plain sentence that objects to something, as the verifier's are.
fn is_worded_as_complaint(line: &str) -> bool {
    let objection = pattern!(concat!(
        r"(?i-u)\b(?:must|not|cannot|can't|doesn't|only|should|requires?|expected|missing|non|no",
        r"|invalid|illegal|incorrect|incompatible|inconsistent|malformed|mismatched|wrong|too",
        r"|unsupported|multiple|more than|without|already|outside|exceeds?|needs?)\b"
    ));
    let is_other_text = pattern!(concat!(
        r"^[^A-Za-z'!]|^[^ ]+: |[/=]|[:{]$",
        r"|^(?:raise|assert|if|return|Got exception|Running|Testing|Compiling|Building) "
    ));
    !is_other_text.is_match(line) && !is_ir(line) && objection.is_match(line)
}

/// Walks back through sentences that have IR after them, and returns the index of the earliest.
fn first_sentence(lines: &VecDeque<Line>) -> Option<usize> {
    let mut earliest = None;
    let mut ir_follows = false;
    for (index, line) in lines.iter().enumerate().rev() {
        if is_ir(&line.text) {
            ir_follows = true;
            continue;
        }

        // The sentence nearest to the verdict always counts. One before it must look the part.
        let looks_like_complaint = ir_follows && line.text.ends_with('!');
        if earliest.is_some() && !looks_like_complaint {
            break;
        }
        earliest = Some(index);
        ir_follows = false;
    }
    earliest
}

fn is_ir(line: &str) -> bool {
    let ir = pattern!(concat!(
        r"^(?:[%@!<\[{}]|in function ",
        r"|(?:ptr|i[0-9]+|b?float|half|double|void|label|token|metadata|ret|br|store",
        r"|call|tail|invoke|switch|unreachable|fence|define|declare|resume|musttail)(?:[ *,]|$))"
    ));
    ir.is_match(line)
}
