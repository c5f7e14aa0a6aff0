//! Cuts a stream of lines into episodes, one per failing process, in bounded memory.

use super::complaint::Complaint;
use super::episode::Episode;
use super::line::{self, Line};
use super::rules::{Continuation, Hit, Role, UserText};
use super::window::Window;
use super::{Rules, signature};
use crate::base::{pattern, text};
use crate::model::{Finding, Outcome, ProcessStatus};

/// How many of its last lines are the key lines of a failure that no rule explains.
const UNEXPLAINED_KEY_LINES: usize = 3;
const UNEXPLAINED_MESSAGE_LENGTH: usize = 160;
/// Stands in for a Julia exception whose text is the user's, to find the rule for such exceptions.
const PLAIN_JULIA_EXCEPTION: &str = "ERROR: thrown";

pub struct Scanner<'r> {
    rules: &'r Rules,
    window: Window,
    /// The episode that the next line may still belong to.
    open: Option<Episode>,
    finished: Vec<Episode>,
    /// The lines up to this number are a user's own text.
    user_text_until: usize,
    /// The process exited as Python does after an uncaught exception.
    exited_with_one: bool,
}

impl<'r> Scanner<'r> {
    pub fn new(rules: &'r Rules, status: Option<ProcessStatus>) -> Self {
        Self {
            rules,
            window: Window::default(),
            open: None,
            finished: Vec::new(),
            user_text_until: 0,
            exited_with_one: status == Some(ProcessStatus::Exit(1)),
        }
    }

    pub fn push(&mut self, number: usize, raw: &str) {
        // A progress display overwrites itself with carriage returns. Each state counts as a line.
        for part in raw.trim_end_matches(['\r', '\n']).split('\r') {
            let text = line::clean(part);
            self.window.ahead.push_back(Line { number, text });
            if self.window.is_full() {
                self.judge_next_line();
            }
        }
    }

    /// Judges the lines that are left at the end of the log.
    pub fn end(&mut self) {
        while !self.window.ahead.is_empty() {
            self.judge_next_line();
        }
        self.close_episode();
    }

    /// The episodes that have finished since the last call.
    pub fn take_finished(&mut self) -> Vec<Episode> {
        std::mem::take(&mut self.finished)
    }

    /// A non-zero exit that no rule explains. The last thing printed is the best account of it.
    pub fn unexplained_exit(&self, code: i32, tool: &str) -> Finding {
        let exit = format!("exit {code}");
        let unmatched = &self.window.behind;
        let Some(last) = unmatched.back() else {
            let summary = format!("{exit}, with no message");
            return Finding::signed(Outcome::Rejected, &[tool, &exit], true, summary);
        };

        // A closing pointer to the manual does not say what went wrong.
        let telling = unmatched
            .iter()
            .rfind(|line| !line.text.starts_with("See http"));
        let message = text::shorten(&telling.unwrap_or(last).text, UNEXPLAINED_MESSAGE_LENGTH);
        let summary = format!("{exit}: {message}");
        let normalised = signature::normalise(&last.text);
        let last_lines = unmatched.range(unmatched.len().saturating_sub(UNEXPLAINED_KEY_LINES)..);
        Finding {
            line: Some(last.number),
            key_lines: last_lines.map(|line| line.number).collect(),
            ..Finding::signed(Outcome::Rejected, &[&exit, &normalised], false, summary)
        }
    }

    fn judge_next_line(&mut self) {
        let Some(line) = self.window.ahead.pop_front() else {
            return;
        };
        if line.text.is_empty() || text::is_caret(&line.text) {
            return;
        }
        if let Some(open) = &mut self.open
            && open.claim(&line)
        {
            return;
        }

        if self.window.caret_follows() {
            // This is quoted source, which neither reports a failure nor separates two.
            self.window.remember(line);
        } else if let Some(hit) = self.match_rules(&line) {
            self.add_matched(&line, hit);
        } else {
            self.add_unmatched(line);
        }
    }

    /// Applies the rules to the line, unless it is a user's own text. If the line starts an
    /// exception, this also notes how far its message goes.
    fn match_rules(&mut self, line: &Line) -> Option<Hit> {
        if line.number <= self.user_text_until || self.window.is_traceback_source(line) {
            return None;
        }

        let hit = self.rules.hit(&line.text)?;
        match hit.rule.user_text {
            UserText::JuliaError => self.check_julia_error(line, hit),
            UserText::PythonException => self.check_python_exception(line, hit),
            UserText::RustPanic => {
                self.user_text_until = self.window.end_of_panic().unwrap_or(line.number + 1);
                Some(hit)
            }
            UserText::Never => Some(hit),
        }
    }

    /// Julia's `error("...")` throws whatever text it is given, on any number of lines. Such a line
    /// is an ordinary exception, whichever rule it matches, unless it reports a device fault.
    fn check_julia_error(&mut self, line: &Line, hit: Hit) -> Option<Hit> {
        if !line.text.starts_with("ERROR: ") || hit.rule.outcome == Outcome::DeviceFault {
            return Some(hit);
        }
        let Some(end) = self.window.end_of_julia_error_call() else {
            return Some(hit);
        };

        self.user_text_until = end;
        let message = pattern!(r"^ERROR: (?:LoadError: )*").replace(&line.text, "");
        Some(Hit {
            message: Some(message.into_owned()),
            ..self.rules.hit(PLAIN_JULIA_EXCEPTION)?
        })
    }

    /// `SomeError: text` is an exception only after a traceback, or in a Julia test set, which
    /// prints exceptions in the same form.
    fn check_python_exception(&mut self, line: &Line, hit: Hit) -> Option<Hit> {
        if !self.window.follows_python_traceback() {
            return self.window.follows_julia_test().then_some(hit);
        }

        // Nothing marks the end of the message. If the process then exited, it is the log's end.
        self.user_text_until = match self.window.nearby_end_of_log() {
            Some(end) if self.exited_with_one => end,
            _ => line.number,
        };
        Some(hit)
    }

    fn add_matched(&mut self, line: &Line, mut hit: Hit) {
        let rule = hit.rule;
        let complaint = match rule.role {
            Role::Verifier => Complaint::find(&self.window.behind),
            _ => None,
        };
        if rule.continuation == Some(Continuation::PreviousLine)
            && let Some(reason) = self.window.previous(line)
        {
            hit.message = hit.message.map(|message| format!("{message}: {reason}"));
        }
        self.window.behind.clear();

        if self.open.as_ref().is_some_and(|open| !open.accepts(&rule)) {
            self.close_episode();
        }
        let episode = self.open.get_or_insert_with(|| Episode::new(rule.outcome));
        episode.add(line.number, hit, complaint);
    }

    fn add_unmatched(&mut self, line: Line) {
        if let Some(open) = &mut self.open {
            open.add_unmatched(&line);
            if open.is_over() {
                self.close_episode();
            }
        }
        self.window.remember(line);
    }

    fn close_episode(&mut self) {
        if let Some(episode) = self.open.take() {
            self.finished.push(episode);
        }
    }
}
