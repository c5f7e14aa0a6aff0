//! Text for the terminal. Whatever is added to a page is made safe, so no reporter can forget to.

use std::io::Write;

use console::{Style, Term};

use crate::base::text;
use crate::model::Verdict;

/// How text is shown where colour is allowed. Nothing depends on colour alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Caution,
    Bad,
}

impl Tone {
    pub fn of(verdict: Option<Verdict>) -> Self {
        match verdict {
            Some(Verdict::Expected) => Self::Good,
            Some(Verdict::Known) => Self::Caution,
            Some(Verdict::Skipped) | None => Self::Faint,
            Some(_) => Self::Bad,
        }
    }

    fn style(self) -> Style {
        let style = Style::new().force_styling(true);
        match self {
            Self::Plain => style,
            Self::Strong => style.bold(),
            Self::Faint => style.dim(),
            Self::Good => style.green(),
            Self::Caution => style.yellow(),
            Self::Bad => style.red().bold(),
        }
    }
}

/// Whether the stream is a person's terminal. Buildkite runs jobs in one, so CI is asked about too.
pub fn is_interactive(term: &Term) -> bool {
    let is_set = |name| {
        std::env::var(name)
            .is_ok_and(|value| !["", "0", "false"].contains(&value.to_lowercase().as_str()))
    };
    let is_plain = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var("TERM").is_ok_and(|term| term == "dumb");
    term.is_term()
        && !is_plain
        && !["CI", "BUILDKITE", "GITHUB_ACTIONS"]
            .into_iter()
            .any(is_set)
}

/// With no window to fit, a sentence stays on one line, where grep finds it.
const UNWRAPPED: usize = 1000;

pub struct Page {
    text: String,
    colour: bool,
    /// The columns that a line may fill.
    pub width: usize,
    prose_width: usize,
}

impl Default for Page {
    fn default() -> Self {
        let term = Term::stdout();
        let given = std::env::var("COLUMNS")
            .ok()
            .and_then(|columns| columns.parse().ok());
        let window = term
            .size_checked()
            .map(|(_, columns)| usize::from(columns))
            .filter(|_| term.is_term())
            .or(given);
        let width = window.unwrap_or(120).max(30);
        Self {
            text: String::new(),
            colour: is_interactive(&term),
            width,
            prose_width: window.map_or(UNWRAPPED, |_| width),
        }
    }
}

impl Page {
    /// Adds to the current line.
    pub fn add(&mut self, tone: Tone, words: impl AsRef<str>) -> &mut Self {
        let words = text::plain(words.as_ref());
        if self.colour && tone != Tone::Plain {
            self.text
                .push_str(&tone.style().apply_to(words).to_string());
        } else {
            self.text.push_str(&words);
        }
        self
    }

    pub fn end(&mut self) -> &mut Self {
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
        self
    }

    pub fn line(&mut self, tone: Tone, words: impl AsRef<str>) -> &mut Self {
        self.add(tone, words).end()
    }

    /// Prose, wrapped to the window, with every line indented.
    pub fn wrapped(&mut self, tone: Tone, indent: usize, words: impl AsRef<str>) -> &mut Self {
        let mut line = String::new();
        for word in words.as_ref().split(' ') {
            if !line.is_empty()
                && indent
                    + console::measure_text_width(&line)
                    + 1
                    + console::measure_text_width(word)
                    > self.prose_width
            {
                self.add(Tone::Plain, " ".repeat(indent))
                    .line(tone, std::mem::take(&mut line));
            }
            line.extend([if line.is_empty() { "" } else { " " }, word]);
        }
        self.add(Tone::Plain, " ".repeat(indent)).line(tone, line)
    }

    /// A line of a compiler's output, behind a bar, cut to the window.
    pub fn quoted(&mut self, indent: usize, line: &str) -> &mut Self {
        let line = text::plain(line).replace('\t', " ");
        let line = console::truncate_str(&line, self.prose_width.saturating_sub(indent + 2), "...");
        self.add(Tone::Faint, format!("{}| ", " ".repeat(indent)))
            .line(Tone::Plain, line)
    }

    /// Rows in aligned columns.
    pub fn table(&mut self, indent: usize, rows: &[Vec<(Tone, String)>]) -> &mut Self {
        let size = |words: &str| console::measure_text_width(&text::plain(words));
        let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
        let widths: Vec<_> = (0..columns)
            .map(|column| {
                rows.iter()
                    .filter_map(|row| Some(size(&row.get(column)?.1)))
                    .max()
                    .unwrap_or(0)
            })
            .collect();
        for row in rows {
            self.add(Tone::Plain, " ".repeat(indent));
            for ((tone, words), width) in row.iter().zip(&widths) {
                self.add(*tone, words.replace('\n', " "))
                    .add(Tone::Plain, " ".repeat(width - size(words) + 2));
            }
            self.end();
        }
        self
    }

    /// Writes it to the standard output. A reader that has gone away is no error.
    pub fn print(&self) {
        let mut out = std::io::BufWriter::new(std::io::stdout().lock());
        let _ = self
            .text
            .lines()
            .try_for_each(|line| writeln!(out, "{}", text::inert(line)));
    }
}
