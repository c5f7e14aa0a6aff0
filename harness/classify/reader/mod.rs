//! Decides what one line reports. It passes over a user's own text, and looks inside exceptions
//! for the cause that they carry.

mod python;

use self::python::Exception;
use super::Rules;
use super::complaint::Complaint;
use super::line::Line;
use super::rules::{Carrier, DeathSign, Hit, Role, UserText};
use super::window::Window;
use super::wrapper::Wrapper;
use crate::base::pattern;
use crate::model::Outcome;

/// Stands in for a Julia exception whose text is the user's, to find the rule for such exceptions.
const PLAIN_JULIA_EXCEPTION: &str = "ERROR: thrown";

pub struct Reader<'r> {
    rules: &'r Rules,
    /// No rule may match the lines up to this number: they are a user's own text, or are read.
    skip_until: usize,
    /// The process exited as Python does after an uncaught exception.
    exited_with_one: bool,
}

impl<'r> Reader<'r> {
    pub fn new(rules: &'r Rules, exited_with_one: bool) -> Self {
        Self {
            rules,
            skip_until: 0,
            exited_with_one,
        }
    }

    /// The failure that the line reports. If the line starts an exception, this also notes how far
    /// its message goes.
    pub fn read(&mut self, line: &Line, window: &Window) -> Option<Hit> {
        if line.number <= self.skip_until {
            return None;
        }
        if window.is_traceback_source(line) {
            return self.read_after_frame(line, window);
        }
        let Some(hit) = self.rules.hit(&line.text) else {
            return self.rules.reported_phrase(&line.text);
        };

        let mut hit = match hit.rule.user_text {
            UserText::JuliaError => match self.users_julia_error(line, &hit, window) {
                Some(plain) => return Some(plain),
                None => self.look_inside(line, hit, window),
            },
            UserText::PythonException => self.read_python_exception(line, hit, window)?,
            UserText::RustPanic => self.read_panic(line, hit, window),
            UserText::Never => self.look_inside(line, hit, window),
        };

        if line.text.starts_with("ERROR: ") {
            hit.carrier = Some(Carrier::Julia);
        }
        hit.is_nested = pattern!(r"^(?:caused by|nested task error): ").is_match(&line.text);
        Some(hit)
    }

    /// Julia's `error("...")` throws whatever text it is given, on any number of lines. Such a line
    /// is an ordinary exception, whichever rule it matches, unless it reports a device fault.
    fn users_julia_error(&mut self, line: &Line, hit: &Hit, window: &Window) -> Option<Hit> {
        let is_exception = line.text.starts_with("ERROR: ") || window.follows_julia_test();
        if !is_exception || hit.rule.outcome == Outcome::DeviceFault {
            return None;
        }
        self.skip_until = window.end_of_julia_error_call()?;

        let message = pattern!(r"^ERROR: (?:LoadError: )*").replace(&line.text, "");
        Some(Hit {
            message: Some(message.into_owned()),
            ..self.rules.hit(PLAIN_JULIA_EXCEPTION)?
        })
    }

    /// The cause that the line carries, or else the line's own hit.
    fn look_inside(&mut self, line: &Line, mut hit: Hit, window: &Window) -> Hit {
        let cause = match hit.rule.carrier {
            Some(Carrier::Cpp) => return self.read_cpp_exception(hit, window),
            Some(Carrier::Julia) => self.rules.phrase(&line.text),
            Some(Carrier::Message) => self.cause_in_message(line, &hit, window),
            Some(Carrier::Python) | None => return hit,
        };
        if let Some(cause) = cause {
            return cause;
        }

        self.note_wrapper(&mut hit, window);
        hit
    }

    fn cause_in_message(&mut self, line: &Line, hit: &Hit, window: &Window) -> Option<Hit> {
        if hit.rule.role == Role::Diagnostic {
            // An error about a place in a source file may quote anything, as `#error` does.
            let names_source = pattern!(r"[:(]\d+(?:,\d+)?\)? ?: (?:\w+ )?[Ee]rror");
            if names_source.is_match(&line.text) {
                return None;
            }
            return self.rules.phrase(&line.text);
        }

        // absl may print the status that failed its check on a line of its own.
        let status = window
            .next()
            .filter(|next| next.text.starts_with("Status: "));
        let Some(status) = status else {
            return self.rules.phrase(&line.text);
        };
        self.skip_until = status.number;
        self.rules.phrase(&status.text)
    }

    /// Marks a message that is a wrapper. One that only leads in to the next line is completed.
    fn note_wrapper(&self, hit: &mut Hit, window: &Window) {
        let Some(message) = &hit.message else {
            return;
        };
        hit.wrapper = Wrapper::of(message);

        let lead_in = pattern!(r"^On worker \d+:$|Failed in \w+ mode pipeline.*");
        let Some(start) = lead_in.find(message).map(|found| found.start()) else {
            return;
        };
        let mut following = window.ahead.iter().map(|line| &line.text);
        let Some(reason) = following.find(|text| !text.is_empty() && !lead_in.is_match(text))
        else {
            return;
        };

        let reason_hit = self.rules.hit(reason);
        if reason_hit.is_none_or(|hit| hit.rule.user_text == UserText::PythonException) {
            hit.message = Some(format!("{}{reason}", &message[..start]));
            hit.wrapper = None;
        }
    }

    /// The runtime names the type of an uncaught exception, and then gives its `what()`.
    fn read_cpp_exception(&mut self, mut hit: Hit, window: &Window) -> Hit {
        let mut message = hit.message.take().unwrap_or_default();
        let mut what = "";
        if let Some(next) = window.next()
            && let Some(text) = next.text.strip_prefix("what():")
        {
            self.skip_until = next.number;
            what = text.trim_start();
            message = format!("{message}: {what}");
        } else if let Some(parts) = pattern!(r"exception of type [^ ]+: (.*)").captures(&message) {
            what = parts.get(1).map_or("", |text| text.as_str());
        }

        // These types are for a caller's mistakes, so no library reports a compiler or a GPU so.
        let is_users = pattern!(r"std::(?:logic_error|invalid_argument|domain_error|out_of_range)");
        if !is_users.is_match(&message)
            && let Some(mut cause) = self.cause_in(what)
        {
            cause.carrier = Some(Carrier::Cpp);
            return cause;
        }

        if message.trim_end().ends_with(':') {
            hit.wrapper = Some(Wrapper::Heading);
        }
        hit.message = Some(message);
        hit
    }

    /// A failure, graver than an ordinary error, that the text of a library's exception reports.
    fn cause_in(&self, text: &str) -> Option<Hit> {
        let whole_line = self.rules.hit(text).filter(|hit| {
            let is_grave = !matches!(hit.rule.outcome, Outcome::Rejected | Outcome::Broken);
            // "Aborted" and "Killed" mean a signal only from a shell.
            is_grave && hit.rule.role != Role::Death(DeathSign::ShellMessage)
        });
        whole_line.or_else(|| self.rules.phrase(text))
    }

    fn read_panic(&mut self, line: &Line, mut hit: Hit, window: &Window) -> Hit {
        // Older releases of Rust put the message on the same line, and newer ones on the next.
        let is_on_next_line = hit.message.as_deref() == Some("panicked");
        let last_line = line.number + usize::from(is_on_next_line);
        self.skip_until = window.end_of_panic().unwrap_or(last_line);

        let message = match window.next() {
            Some(next) if is_on_next_line => format!("panicked: {}", next.text),
            _ => (hit.rule.simplify)(hit.message.as_deref().unwrap_or_default()),
        };
        hit.wrapper = Wrapper::of(&message);
        hit
    }

    /// The line after a traceback's frame is source code, unless Python has none to show, as for
    /// compiled code. Then it may be a library's exception that carries a cause.
    fn read_after_frame(&mut self, line: &Line, window: &Window) -> Option<Hit> {
        let exception = Exception::parse(&line.text)?;
        if exception.is_users_own(window) {
            return None;
        }

        let hit = self.rules.hit(&line.text)?;
        let hit = self.read_python_exception(line, hit, window)?;
        let says_more = hit.rule.outcome != Outcome::Rejected || hit.wrapper.is_some();
        says_more.then_some(hit)
    }

    /// `SomeError: text` is an exception after a traceback, or in a Julia test set, which prints
    /// exceptions in the same form. Anywhere else only a cause that it carries counts.
    fn read_python_exception(&mut self, line: &Line, mut hit: Hit, window: &Window) -> Option<Hit> {
        let exception = Exception::parse(&line.text);
        let of_library = exception.filter(|exception| !exception.is_users_own(window));
        let is_raised = window.follows_python_traceback();

        let mut counts = is_raised || window.follows_julia_test();
        if let Some(exception) = of_library {
            let may_carry = hit.rule.outcome == Outcome::Rejected || !counts;
            if may_carry && let Some(cause) = self.cause_in(exception.text) {
                hit = cause;
                counts = true;
            } else if hit.rule.carrier.is_some() {
                self.note_wrapper(&mut hit, window);
                if Complaint::starts_at(exception.text, window) {
                    hit.wrapper = Some(Wrapper::Heading);
                }
                counts |= hit.rule.outcome != Outcome::Rejected;
            }
        }
        if !counts {
            return None;
        }
        hit.carrier = Some(Carrier::Python);

        if let Some(excerpt) = python::triton_excerpt(line, window) {
            self.skip_until = excerpt.last_line;
            hit.wrapper = Some(Wrapper::Closing);
            if excerpt.reason.is_some() {
                hit.message = excerpt.reason;
                hit.wrapper = None;
            }
        } else if is_raised && hit.wrapper != Some(Wrapper::Heading) && self.exited_with_one {
            // Nothing marks the end of the message. The process then exited, so it is the log's.
            self.skip_until = window.nearby_end_of_log().unwrap_or(line.number);
        }
        Some(hit)
    }
}
