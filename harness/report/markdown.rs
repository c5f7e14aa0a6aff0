//! The first screen as Markdown, for a pull request, an issue, an annotation or a step summary.

use anyhow::Result;
use itertools::Itertools;

use super::saved::Saved;
use crate::base::text::{count, plain};
use crate::compare::history::FactChange;
use crate::compare::overview::{Card, ChangeCategory, Few, Overview, RunSummary, Screen, Section};
use crate::record::Run;

const FACTS: usize = 3;
const CUT: &str = "_Cut to fit; the HTML report has the rest._\n";

/// Text that stays text within a line: no markup, link, mention or reference comes of it.
pub fn inline(text: &str) -> String {
    let mut escaped = String::new();
    let mut previous = ' ';
    let text = plain(text);
    for (at, c) in text.char_indices() {
        let starts_link = match c {
            '@' => !previous.is_alphanumeric(),
            ':' => text[at..].starts_with("://"),
            '.' => text[..at].ends_with("www"),
            _ => c == '#',
        };
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '\n' | '\t' => escaped.push(' '),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' => escaped.extend(['\\', c]),
            '-' | '+' | '=' if at == 0 => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
        // GitHub finds mentions and references after it has undone the escapes.
        if starts_link {
            escaped.push_str("&#8203;");
        }
        previous = c;
    }
    escaped
}

/// A run of backticks that the text does not hold.
fn ticks(text: &str, least: usize) -> String {
    "`".repeat(
        text.split(|c| c != '`')
            .map(|run| run.len() + 1)
            .fold(least, usize::max),
    )
}

/// Text as a code span, outside a table.
pub fn code(text: &str) -> String {
    let text = plain(text).replace('\n', " ");
    let (ticks, pad) = (
        ticks(&text, 1),
        if text.is_empty() || text.contains('`') {
            " "
        } else {
            ""
        },
    );
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// Text as a block that it cannot end. It must start a line, and it ends with a line end.
pub fn fenced(text: &str) -> String {
    let text = plain(text);
    let fence = ticks(&text, 3);
    format!("{fence}text\n{}\n{fence}\n", text.trim_end_matches('\n'))
}

/// The first screen in at most `limit` bytes. What matters least is cut first, and the text says so.
pub fn render(runs: &[Run], baseline: Option<&Run>, limit: usize) -> Result<String> {
    let screen = Overview::of(runs, baseline).screen();
    let mut room = Room::for_all(&screen);
    let mut text = write(&screen, &room);
    while text.len() > limit && room.shrink() {
        text = write(&screen, &room) + CUT;
    }
    if text.len() > limit {
        let shorter = [format!("**{}**\n\n{CUT}", screen.headline), CUT.to_owned()];
        text = shorter
            .into_iter()
            .find(|text| text.len() <= limit)
            .unwrap_or_default();
    }
    Ok(text)
}

/// How much of the screen is written.
struct Room {
    /// For each section: its cards, and how many of those come with output and a command.
    cards: Vec<(ChangeCategory, usize, usize)>,
    context: bool,
}

impl Room {
    fn for_all(screen: &Screen) -> Self {
        let all = |section: &Section| {
            let full = if section.calm || section.category == ChangeCategory::Fixed {
                0
            } else {
                section.cards.len()
            };
            (section.category, section.cards.len(), full)
        };
        Self {
            cards: screen.sections.iter().map(all).collect(),
            context: true,
        }
    }

    /// Gives up the least important thing that is left, if there is any.
    fn shrink(&mut self) -> bool {
        let calm = self
            .cards
            .iter_mut()
            .rfind(|(news, cards, _)| news.is_calm() && *cards > 0);
        if let Some((_, cards, _)) = calm {
            *cards -= 1;
        } else if let Some((.., full)) = self
            .cards
            .iter_mut()
            .filter(|(.., full)| *full > 0)
            .max_by_key(|one| one.2)
        {
            *full -= 1;
        } else if let Some((_, cards, _)) = self
            .cards
            .iter_mut()
            .filter(|(_, cards, _)| *cards > 0)
            .max_by_key(|one| one.1)
        {
            *cards -= 1;
        } else {
            return std::mem::take(&mut self.context);
        }
        true
    }
}

fn write(screen: &Screen, room: &Room) -> String {
    let mark = if screen.good { "✅" } else { "❌" };
    let mut text = format!(
        "## {mark} {}: {}\n\n",
        inline(&screen.title),
        screen.headline
    );
    text.extend(screen.subjects.iter().filter(|_| room.context).map(subject));
    text += &format!("{}.\n\n", screen.totals);
    if screen.disagreeing > 0 {
        text += &format!(
            "{} ended differently between machines.\n\n",
            count(screen.disagreeing, "cell")
        );
    }
    for (section, (_, cards, full)) in screen
        .sections
        .iter()
        .zip(&room.cards)
        .filter(|(section, _)| section.cells > 0)
    {
        let heading = format!(
            "{}: {}, {}",
            section.title,
            count(section.cells, "cell"),
            count(section.causes, "cause")
        );
        let mut body = section.cards[..*cards]
            .iter()
            .enumerate()
            .map(|(index, one)| card(one, index < *full))
            .join("");
        if section.causes > *cards {
            body += &format!("- {} not shown\n", count(section.causes - cards, "cause"));
        }
        text += &if section.calm {
            format!("<details><summary>{heading}</summary>\n\n{body}\n</details>\n\n")
        } else {
            format!("### {heading}\n\n{body}\n")
        };
    }
    if room.context && !screen.notes.is_empty() {
        text += &format!(
            "### Notes\n\n{}\n",
            screen
                .notes
                .iter()
                .map(|note| format!("- Of {}\n", inline(note)))
                .join("")
        );
    }
    text
}

fn subject(subject: &RunSummary) -> String {
    let RunSummary {
        run,
        when,
        hosts,
        compared,
        other,
        facts,
    } = subject;
    let hosts = if hosts.shown.is_empty() {
        String::new()
    } else {
        format!(" on {}", hosts.join(code))
    };
    let other = other
        .as_ref()
        .map(|other| format!(" {}", code(other)))
        .unwrap_or_default();
    let mut text = format!(
        "{} ({}{hosts}), {compared}{other}.",
        code(run),
        inline(when)
    );
    if !facts.is_empty() {
        let value = |value: &Option<String>| value.as_deref().map_or("unset".to_owned(), code);
        let fact = |fact: &FactChange| {
            format!(
                "{} {} ({} → {})",
                fact.kind,
                code(&fact.name),
                value(&fact.before),
                value(&fact.after)
            )
        };
        let more = if facts.len() > FACTS {
            format!(" and {} more", facts.len() - FACTS)
        } else {
            String::new()
        };
        text += &format!(
            " Changed since then: {}{more}.",
            facts.iter().take(FACTS).map(fact).join(", ")
        );
    }
    text + "\n\n"
}

fn card(card: &Card, full: bool) -> String {
    let outcome = card.outcome.map_or("not run", |outcome| outcome.name());
    let remark = card
        .remark
        .as_ref()
        .map(|remark| format!(" ({remark})"))
        .unwrap_or_default();
    let list = |word: &str, few: &Few| {
        if few.shown.is_empty() {
            String::new()
        } else {
            format!("{word}{}", few.join(code))
        }
    };
    let places = [
        ("", &card.probes),
        (" on ", &card.toolchains),
        (" for ", &card.targets),
        (" in ", &card.runs),
    ];
    let places = places.map(|(word, few)| list(word, few)).concat();
    let mut text = format!(
        "- **{outcome}**{remark}: {}\\\n  {places}\n",
        code(&card.summary)
    );
    if full {
        let lines = card
            .key_lines
            .iter()
            .cloned()
            .chain([format!("$ {}", card.repeat)])
            .join("\n");
        text.extend(fenced(&lines).lines().map(|line| format!("  {line}\n")));
    }
    text
}

/// The verdicts of `explain` and the boundaries of `bisect`, to follow the first screen.
pub fn saved(saved: &Saved) -> String {
    let mut text = String::new();
    for explanation in &saved.explanations {
        text += &format!("### Explained: {}\n\n", inline(&explanation.status));
        text.extend(
            explanation
                .answer
                .iter()
                .map(|answer| fenced(answer) + "\n"),
        );
        for (role, facts) in [
            ("Cause", &explanation.causes),
            ("Suspect", &explanation.suspects),
        ] {
            text.extend(
                facts
                    .iter()
                    .map(|fact| format!("- {role}: {} {}\n", inline(&fact.kind), code(&fact.name))),
            );
        }
        text += &format!("- Cells: {}\n\n", Few::of(&explanation.cells).join(code));
    }
    for bisection in &saved.bisections {
        text += &format!(
            "### Bisected {}\n\n",
            bisection
                .cell
                .as_deref()
                .or(bisection.probe.as_deref())
                .map(code)
                .unwrap_or_default()
        );
        for boundary in &bisection.boundaries {
            let untested = boundary.untested.filter(|number| *number > 0);
            let untested = untested
                .map(|number| format!(", with {} untested between", count(number, "version")));
            let (before, after) = (code(&boundary.before), code(&boundary.after));
            text += &format!(
                "- **{}** on {before}, **{}** on {after}{}\n",
                boundary.from,
                boundary.to,
                untested.unwrap_or_default()
            );
        }
        text.extend(
            bisection
                .warnings
                .iter()
                .map(|warning| format!("- Warning: {}\n", inline(warning))),
        );
        text += if bisection.boundaries.is_empty() {
            "No boundary was found.\n\n"
        } else {
            "\n"
        };
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_stays_text() {
        assert_eq!(inline("<b>[a](b)|*c*\n"), r"&lt;b&gt;\[a\](b)\|\*c\* ");
        assert_eq!(
            inline("@team llvm@19 #1"),
            r"@&#8203;team llvm@19 \#&#8203;1"
        );
        assert_eq!(code("a`b\nc"), "`` a`b c ``");
        assert_eq!(
            fenced("a\n````\n\x1b[31mb\n"),
            "`````text\na\n````\nb\n`````\n"
        );
    }
}
