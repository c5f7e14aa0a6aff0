//! A user's error, shown where it was made.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use itertools::Itertools;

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

    /// Keeps a place that it already has, which is the more exact one.
    pub fn at(self, place: Option<FileSpan>) -> Self {
        Self {
            place: self.place.or(place.map(Box::new)),
            ..self
        }
    }

    /// Names the text that is at fault. Whoever has the file then finds it with [`Self::locate`].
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
        let help = match nearest(name, known.iter().copied()) {
            _ if name.contains('\u{a0}') => {
                "it holds a no-break space; type an ordinary one".to_owned()
            }
            Some(near) => format!("did you mean `{near}`?"),
            None if known.is_empty() => "there are none".to_owned(),
            None => format!("expected one of: {}", known.iter().take(40).join(", ")),
        };
        Self::new(format!("unknown {what} `{name}`")).help(help)
    }
}

pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name: String = name.to_lowercase().chars().take(200).collect();
    let scored = known.into_iter().map(|other| {
        (
            strsim::damerau_levenshtein(&name, &other.to_lowercase()),
            other,
        )
    });
    scored
        .min()
        .filter(|(distance, other)| *distance <= (other.len() / 3).max(1))
        .map(|(_, other)| other)
}

impl fmt::Display for UserError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(FileSpan {
            file,
            line,
            text,
            columns,
        }) = self.place.as_deref()
        {
            let byte = |column| {
                text.char_indices()
                    .nth(column)
                    .map_or(text.len(), |(at, _)| at)
            };
            let span = AnnotationKind::Primary.span(byte(columns.start)..byte(columns.end));
            let snippet = Snippet::source(text.as_str())
                .line_start(*line)
                .path(file.as_str())
                .annotation(span);
            write!(
                f,
                "\n{}",
                Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)])
            )?;
        }
        self.help
            .iter()
            .try_for_each(|help| write!(f, "\nhelp: {help}"))
    }
}

impl std::error::Error for UserError {}
