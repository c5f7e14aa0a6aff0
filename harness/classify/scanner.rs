//! Cuts a stream of lines into episodes, one per failing process, in bounded memory.

use std::collections::VecDeque;

use super::episode::{Complaint, Episode};
use super::rules::{Hit, Role};
use super::{Rules, line, signature};
use crate::base::{pattern, text};
use crate::model::{Finding, Outcome};

/// How many unmatched lines are remembered, to find a verifier's complaint among them.
const RECENT: usize = 48;
/// An episode is over after this many unrelated lines.
const MAX_GAP: usize = 24;
/// How many lines after an exception's first may still be its message.
const MESSAGE_LINES: usize = 16;
/// How many lines at the very end may be the rest of a Python exception's message.
const LAST_WORDS: usize = 4;

pub struct Scanner<'r> {
    rules: &'r Rules,
    /// Lines not yet judged. What follows a line can show it to be quoted source or a user's message.
    ahead: VecDeque<(usize, String)>,
    recent: VecDeque<(usize, String)>,
    open: Option<Episode<'r>>,
    /// Lines up to this one are a user's own text.
    quoted_until: usize,
    /// The process exited as one does after an exception.
    orderly: bool,
    pub finished: Vec<Episode<'r>>,
}

impl<'r> Scanner<'r> {
    pub fn new(rules: &'r Rules, orderly: bool) -> Self {
        let (ahead, recent) = (VecDeque::new(), VecDeque::new());
        Self {
            rules,
            ahead,
            recent,
            open: None,
            quoted_until: 0,
            orderly,
            finished: Vec::new(),
        }
    }

    pub fn push(&mut self, number: usize, raw: &str) {
        // A progress display overwrites itself with carriage returns; each state is a line of its own.
        for part in raw.trim_end_matches(['\r', '\n']).split('\r') {
            self.ahead.push_back((number, line::clean(part)));
            if self.ahead.len() > MESSAGE_LINES {
                self.step();
            }
        }
    }

    pub fn end(&mut self) {
        while !self.ahead.is_empty() {
            self.step();
        }
        self.finished.extend(self.open.take());
    }

    /// A non-zero exit that no rule explains. The last thing printed is the best account of it.
    pub fn unexplained_exit(&self, code: i32, tool: &str) -> Finding {
        let exit = format!("exit {code}");
        let Some((number, last)) = self.recent.back() else {
            let summary = format!("{exit}, with no message");
            return Finding::signed(Outcome::Rejected, &[tool, &exit], true, summary);
        };
        let summary = format!("{exit}: {}", text::shorten(last, 160));
        Finding {
            line: Some(*number),
            key_lines: self
                .recent
                .iter()
                .rev()
                .take(3)
                .rev()
                .map(|(number, _)| *number)
                .collect(),
            ..Finding::signed(
                Outcome::Rejected,
                &[&exit, &signature::normalise(last)],
                false,
                summary,
            )
        }
    }

    fn step(&mut self) {
        let Some((number, line)) = self.ahead.pop_front().filter(|(_, line)| !line.is_empty())
        else {
            return;
        };
        let takes =
            |open: &mut Episode| open.take_trace(number, &line) || open.take_reason(number, &line);
        if text::is_caret(&line) || self.open.as_mut().is_some_and(takes) {
            return;
        }
        let above_caret = self
            .ahead
            .front()
            .is_some_and(|(_, next)| text::is_caret(next));
        let in_traceback = self
            .recent
            .back()
            .is_some_and(|(at, last)| at + 1 == number && last.starts_with("File \""));
        let quoted = above_caret || in_traceback || number <= self.quoted_until;
        let hit = if quoted { None } else { self.rules.hit(&line) };
        if let Some(hit) = hit.and_then(|hit| self.vouch(hit, number, &line)) {
            return self.take(number, hit);
        }
        if let Some(open) = self.open.as_mut().filter(|_| !above_caret) {
            open.take_context(number, &line);
            if open.gap > MAX_GAP {
                self.finished.extend(self.open.take());
            }
        }
        if self.recent.len() == RECENT {
            self.recent.pop_front();
        }
        self.recent.push_back((number, line));
    }

    /// Sets an exception's own message apart from what a compiler printed.
    fn vouch(&mut self, hit: Hit<'r>, number: usize, line: &str) -> Option<Hit<'r>> {
        let id = hit.rule.id;
        if id.starts_with("python-") && hit.rule.role == Role::Exception || id == "rust-panic" {
            let traceback = self
                .recent
                .iter()
                .rev()
                .take(4)
                .any(|(_, line)| line.starts_with("File \""));
            if id != "rust-panic" && !traceback {
                // Julia's test sets print exceptions in the same form.
                let in_test = self.recent.back().is_some_and(|(_, last)| {
                    last.starts_with("Got exception outside") || last.starts_with("Expression: ")
                });
                return in_test.then_some(hit);
            }
            // A panic says where its message ends. Python's runs to the end, if the process then exited.
            let is_after =
                |line: &str| line.starts_with("note: run with") || line == "stack backtrace:";
            self.quoted_until = match (
                self.ahead.iter().find(|(_, line)| is_after(line)),
                self.ahead.back(),
            ) {
                (after, _) if id == "rust-panic" => after.map_or(number + 1, |(end, _)| *end),
                (_, Some((end, _))) if self.orderly && self.ahead.len() <= LAST_WORDS => *end,
                _ => number,
            };
        } else if line.starts_with("ERROR: ") && id != "julia-child-signal" {
            // Julia's `error("...")` throws whatever text it is given, on any number of lines.
            let mut rest = self
                .ahead
                .iter()
                .take_while(|(_, line)| !line.starts_with("ERROR: "));
            let end = rest
                .find(|(_, line)| line == "Stacktrace:")
                .map(|(end, _)| *end);
            if let (Some(end), Some((_, top))) = (end, rest.next())
                && top.starts_with("[1] error(")
                && hit.rule.outcome != Outcome::DeviceFault
            {
                self.quoted_until = end;
                let mut plain = self.rules.hit("ERROR: thrown")?;
                plain.message = Some(
                    pattern!(r"^ERROR: (?:LoadError: )*")
                        .replace(line, "")
                        .into_owned(),
                );
                return Some(plain);
            }
        }
        Some(hit)
    }

    fn take(&mut self, number: usize, mut hit: Hit<'r>) {
        let (role, outcome) = (hit.rule.role, hit.rule.outcome);
        let complaint = (role == Role::Verifier).then(|| self.complaint()).flatten();
        if hit.rule.id == "unreachable"
            && let Some((_, reason)) = self.recent.back().filter(|(at, _)| at + 1 == number)
        {
            hit.message = Some(format!("UNREACHABLE executed: {reason}"));
        }
        self.recent.clear();
        if !self.open.as_ref().is_some_and(|open| belongs(open, &hit)) {
            self.finished.extend(self.open.take());
        }
        let open = self.open.get_or_insert_with(|| Episode::new(outcome));
        open.add(number, hit);
        if open.line == Some(number) && !matches!(role, Role::Death(_)) {
            open.complaint = complaint;
        }
        open.ended |= outcome == Outcome::Rejected
            && matches!(role, Role::Last | Role::Verifier | Role::Tally);
    }

    /// The verifier prints a sentence, then the IR that it is about; several such, then its verdict.
    fn complaint(&self) -> Option<Complaint> {
        let machine = self.recent.iter().find_map(|(number, line)| {
            let text = line
                .strip_prefix("*** Bad machine code: ")?
                .trim_end_matches(" ***");
            Some(Complaint {
                text: text.to_owned(),
                callee: None,
                lines: vec![*number],
            })
        });
        let is_ir = |line: &str| {
            pattern!(concat!(
                r"^(?:[%@!<\[{}]|in function |(?:ptr|i[0-9]+|b?float|half|double|void|label|token|metadata|ret|br|store",
                r"|call|tail|invoke|switch|unreachable|fence|define|declare|resume|musttail)(?:[ *,]|$))"
            ))
            .is_match(line)
        };
        // Walk back through sentences that have IR after them; the earliest is the first complaint.
        let (mut first, mut saw_ir) = (None, true);
        for (index, (_, line)) in self.recent.iter().enumerate().rev() {
            if is_ir(line) {
                saw_ir = true;
            } else if saw_ir && (first.is_none() || line.ends_with('!')) {
                (first, saw_ir) = (Some(index), false);
            } else {
                break;
            }
        }
        machine.or_else(|| {
            let text = self.recent[first?].1.clone();
            let about: Vec<_> = self
                .recent
                .range(first? + 1..)
                .take_while(|(_, line)| is_ir(line))
                .collect();
            if about.is_empty() && !text.ends_with('!') {
                return None;
            }
            let callee = about.iter().find_map(|(_, line)| signature::callee(line));
            let lines = self
                .recent
                .range(first?..)
                .take(1 + about.len().min(2))
                .map(|(at, _)| *at)
                .collect();
            Some(Complaint {
                text,
                callee,
                lines,
            })
        })
    }
}

/// Whether the line comes from the same process as the open episode.
fn belongs(open: &Episode, hit: &Hit) -> bool {
    let goes_on = open.role() == Some(Role::Diagnostic)
        && open.death.is_none()
        && !open.ended
        && open.gap == 0;
    match hit.rule.role {
        Role::Tally => open.gap <= 12 && (!open.ended || open.gap == 0),
        Role::Death(_) if open.outcome == Outcome::Rejected => goes_on,
        Role::Death(order) => {
            // clang prints its version and where it saved the sources before a shell has its say.
            let reach = if open.death.is_some() && order > 3 {
                12
            } else {
                2
            };
            // A process prints one trace, so a second one is another process's.
            let second_trace = order <= 3 && open.has_trace();
            open.death.is_none_or(|seen| order > seen)
                && !second_trace
                && !open.ended
                && open.gap <= reach
        }
        _ if open.outcome == Outcome::DeviceFault => {
            hit.rule.outcome == Outcome::DeviceFault && !open.ended
        }
        _ if open.outcome == Outcome::Rejected => goes_on && hit.rule.outcome != Outcome::Rejected,
        _ => goes_on,
    }
}
