//! A user's mistake, shown with the line on which it was made and a way to fix it.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use itertools::Itertools;

/// The most names that a help line lists.
const MAX_NAMES_LISTED: usize = 40;
/// Only this many characters of a name are compared, since the time grows with its length.
const MAX_COMPARED_LENGTH: usize = 200;

#[derive(Debug, Clone)]
pub struct UserError {
    message: String,
    help: Option<String>,
    place: Option<Box<FileSpan>>,
    /// The text to point at, for an error that is found after its file was parsed.
    culprit: Option<String>,
}

/// A stretch of one line of a file.
#[derive(Debug, Clone)]
pub struct FileSpan {
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    pub text: String,
    /// In characters, from 0.
    pub columns: Range<usize>,
}

impl UserError {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            help: None,
            place: None,
            culprit: None,
        }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    /// Gives it a place, unless it has one already: the first is the more exact.
    pub fn at(self, place: Option<FileSpan>) -> Self {
        Self {
            place: self.place.or(place.map(Box::new)),
            ..self
        }
    }

    /// Names the text that is at fault. A caller that has the file finds it with [`Self::locate`].
    pub fn about(self, text: impl Into<String>) -> Self {
        Self {
            culprit: Some(text.into()),
            ..self
        }
    }

    /// Points at the text that [`Self::about`] named.
    pub fn locate(self, find: impl FnOnce(&str) -> Option<FileSpan>) -> Self {
        let place = self.culprit.as_deref().and_then(find);
        self.at(place)
    }

    pub fn without_place(self) -> Self {
        Self {
            place: None,
            ..self
        }
    }

    /// A name that is not one of `known`, with the nearest of those as a suggestion.
    pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<_> = known.into_iter().unique().collect();
        let help = if name.contains('\u{a0}') {
            "it holds a no-break space; type an ordinary one".to_owned()
        } else if let Some(near) = nearest(name, known.iter().copied()) {
            format!("did you mean `{near}`?")
        } else if known.is_empty() {
            "there are none".to_owned()
        } else {
            let names = known.iter().take(MAX_NAMES_LISTED).join(", ");
            format!("expected one of: {names}")
        };
        Self::new(format!("unknown {what} `{name}`")).help(help)
    }
}

/// The known name that is most like `name`, if it is close enough to be what was meant.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name: String = name
        .to_lowercase()
        .chars()
        .take(MAX_COMPARED_LENGTH)
        .collect();
    let edits_to = |other: &str| strsim::damerau_levenshtein(&name, &other.to_lowercase());

    let scored = known.into_iter().map(|other| (edits_to(other), other));
    let (edits, closest) = scored.min()?;

    let allowed_edits = (closest.len() / 3).max(1);
    if edits > allowed_edits {
        return None;
    }
    Some(closest)
}

impl FileSpan {
    /// The line, with carets under the span.
    fn render(&self) -> String {
        let bytes = self.byte_offset(self.columns.start)..self.byte_offset(self.columns.end);
        let snippet = Snippet::source(self.text.as_str())
            .line_start(self.line)
            .path(self.file.as_str())
            .annotation(AnnotationKind::Primary.span(bytes));

        let group = Group::with_level(Level::ERROR).element(snippet);
        Renderer::plain().render(&[group])
    }

    fn byte_offset(&self, column: usize) -> usize {
        match self.text.char_indices().nth(column) {
            Some((offset, _)) => offset,
            None => self.text.len(),
        }
    }
}

impl fmt::Display for UserError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(place) = &self.place {
            write!(f, "\n{}", place.render())?;
        }
        if let Some(help) = &self.help {
            write!(f, "\nhelp: {help}")?;
        }
        Ok(())
    }
}

impl std::error::Error for UserError {}
