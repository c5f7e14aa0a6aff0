//! Python's exceptions: whose words they hold, and where Triton puts its reason.

use crate::base::{pattern, text};
use crate::classify::line::Line;
use crate::classify::window::Window;

/// The first line of an exception.
pub struct Exception<'a> {
    /// The type, with its module if it has one.
    name: &'a str,
    /// The message, without the types of further exceptions that it quotes.
    pub text: &'a str,
}

impl<'a> Exception<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let shape = pattern!(concat!(
            r"^((?:\w+\.)*[A-Z]\w*(?:Error|Exception))",
            r"(?:: (?:[\w.]+(?:Error|Exception): )*(.*))?$"
        ));
        let parts = shape.captures(line)?;
        Some(Self {
            name: parts.get(1)?.as_str(),
            text: parts.get(2).map_or("", |text| text.as_str()),
        })
    }

    /// Whether a user's code chose the words, to judge by the type and by where it was raised.
    pub fn is_users_own(&self, window: &Window) -> bool {
        if self.name == "AssertionError" || self.name.starts_with("__main__.") {
            return true;
        }

        let site = window.raising_site();
        let installed = pattern!(r"-packages[/\\]|[/\\]\.?venv[/\\]|[/\\]lib[/\\]python|\.pyx");
        if installed.is_match(site.file) {
            return false;
        }

        let raise = site
            .source
            .iter()
            .find(|line| pattern!(r"(?:^|[:;] )raise ").is_match(line));
        if self.name.contains('.') {
            // A package that is not installed may be the user's, or a checkout of a library.
            return raise.is_some_and(|raise| !self.text.is_empty() && raise.contains(self.text));
        }

        // Compiled code raises `RuntimeError`, or a type of its own. XLA starts with a status.
        let is_plain = pattern!(r"^(?:Value|Type|Key|Index|Name|Attribute|NotImplemented)Error$");
        let has_status = pattern!(r"^(?:INTERNAL|RESOURCE_EXHAUSTED): ").is_match(self.text);
        let is_typed_in = site.source.is_empty() && site.file.contains("\"<");
        raise.is_some() || is_typed_in || (is_plain.is_match(self.name) && !has_status)
    }
}

/// What follows the heading of Triton's `CompilationError`: the kernel's source, a caret, and
/// perhaps the reason.
pub struct Excerpt {
    pub last_line: usize,
    pub reason: Option<String>,
}

pub fn triton_excerpt(heading: &Line, window: &Window) -> Option<Excerpt> {
    if !pattern!(r"CompilationError: at \d+:\d+:").is_match(&heading.text) {
        return None;
    }

    let mut following = window.ahead.iter();
    let caret = following.find(|line| text::is_caret(&line.text))?;
    let Some(reason) = following.next().filter(|line| !line.text.is_empty()) else {
        return Some(Excerpt {
            last_line: caret.number,
            reason: None,
        });
    };

    // Some releases print the `repr` of the exception that others print in a traceback.
    let repr = pattern!(r#"^(\w+)\(['"](.*)['"]\)$"#);
    Some(Excerpt {
        last_line: reason.number,
        reason: Some(repr.replace(&reason.text, "$1: $2").into_owned()),
    })
}
