//! The cells that have the same news for the same cause, in words.

use itertools::Itertools;
use serde::Serialize;

use super::{ChangeCategory, Comparison};
use crate::base::text;
use crate::model::{Attempt, Outcome};
use crate::record::CellResult;
use crate::record::RepeatCommand;

const NAMES: usize = 6;
const KEY_LINES: usize = 5;
const LINE: usize = 240;

/// A cell of one of the latest runs.
#[derive(Clone, Copy)]
pub struct Member<'o, 'r> {
    pub comparison: &'o Comparison<'r>,
    pub index: usize,
}

impl<'r> Member<'_, 'r> {
    fn now(&self) -> &'r CellResult {
        &self.comparison.run.cells[self.index]
    }

    fn before(&self) -> Option<&'r Attempt> {
        self.comparison.partners[self.index]?.result()
    }

    /// The attempt that the news is about: for a fix, the failure that is gone.
    fn subject(&self, news: ChangeCategory) -> Option<&'r Attempt> {
        let gone = self
            .before()
            .filter(|before| news == ChangeCategory::Fixed && before.finding.is_some());
        gone.or(self.now().result())
    }

    /// Equal for the cells of one card. Cells with no failure to share are grouped by probe.
    pub fn cause(&self, news: ChangeCategory) -> (Option<Outcome>, &'r str) {
        let name =
            |subject: &'r Attempt| subject.signature().unwrap_or(&self.now().cell.probe.name);
        (self.now().outcome(), self.subject(news).map_or("", name))
    }
}

/// The first few of some names.
#[derive(Serialize)]
pub struct Few {
    pub shown: Vec<String>,
    pub more: usize,
}

impl Few {
    pub fn of(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names = names
            .into_iter()
            .map(|name| clip(name.as_ref(), LINE))
            .unique()
            .collect_vec();
        Self {
            more: names.len().saturating_sub(NAMES),
            shown: names.into_iter().take(NAMES).collect(),
        }
    }

    /// Each name as `show` writes it, with commas between.
    pub fn join(&self, show: impl Fn(&str) -> String) -> String {
        let more = if self.more > 0 {
            format!(" and {} more", self.more)
        } else {
            String::new()
        };
        format!(
            "{}{more}",
            self.shown.iter().map(|name| show(name)).join(", ")
        )
    }
}

#[derive(Serialize)]
pub struct Card {
    /// None for cells that did not finish.
    pub outcome: Option<Outcome>,
    pub summary: String,
    pub signature: Option<String>,
    /// In our own words: how it ended before, or what to do.
    pub remark: Option<String>,
    pub cells: usize,
    pub probes: Few,
    pub toolchains: Few,
    /// Targets, then variants.
    pub targets: Few,
    /// Empty unless the first screen covers several runs.
    pub runs: Few,
    pub key_lines: Vec<String>,
    pub repeat: String,
    /// The run's index, and the id of the card's first cell.
    pub first: (usize, String),
}

impl Card {
    pub fn of(news: ChangeCategory, members: &[Member], several: bool) -> Self {
        let first = members[0];
        let (run, now, subject) = (first.comparison.run, first.now(), first.subject(news));
        let cells = || members.iter().map(|member| &member.now().cell);
        let targets = cells().filter_map(|cell| Some(cell.target.as_ref()?.name()));
        let summary = match subject.map(Attempt::summary) {
            None => "The run ended before these cells did".to_owned(),
            Some("") if news == ChangeCategory::Fixed => "A known failure is gone".to_owned(),
            Some("") if news == ChangeCategory::Changed => "It passes now".to_owned(),
            Some("") => format!(
                "It passed, and it expects {}",
                now.cell.describe_expectation()
            ),
            Some(summary)
                if news == ChangeCategory::Fixed
                    && first
                        .before()
                        .is_some_and(|before| before.finding.is_some()) =>
            {
                format!("Gone: {summary}")
            }
            Some(summary) => summary.to_owned(),
        };
        let key_lines = subject
            .filter(|_| news != ChangeCategory::Fixed)
            .and_then(|subject| {
                let (finding, output) = (subject.finding.as_ref()?, run.output(subject).ok()?);
                let folder = format!("{}/", now.cell.probe.folder().display());
                let lines = output
                    .lines()
                    .zip(1..)
                    .filter(|(_, number)| finding.key_lines.contains(number));
                let short = |line: &str| {
                    if folder.len() > 2 {
                        line.replace(&folder, "")
                    } else {
                        line.to_owned()
                    }
                };
                Some(
                    lines
                        .take(KEY_LINES)
                        .map(|(line, _)| clip(&short(line), LINE))
                        .collect_vec(),
                )
            });
        Self {
            outcome: now.outcome(),
            key_lines: key_lines
                .filter(|lines| *lines != [summary.as_str()])
                .unwrap_or_default(),
            summary: clip(&summary, LINE),
            signature: subject
                .and_then(Attempt::signature)
                .map(|signature| clip(signature, LINE)),
            remark: remark(news, members),
            cells: members.len(),
            probes: Few::of(cells().map(|cell| &cell.probe.name)),
            toolchains: Few::of(cells().map(|cell| cell.column())),
            targets: Few::of(
                targets.chain(cells().filter_map(|cell| cell.variant_name().map(String::as_str))),
            ),
            runs: Few::of(
                members
                    .iter()
                    .filter(|_| several)
                    .map(|member| &member.comparison.label),
            ),
            repeat: RepeatCommand::of(&run.header, &now.cell).to_string(),
            first: (first.comparison.index, now.cell.id.clone()),
        }
    }
}

fn remark(news: ChangeCategory, members: &[Member]) -> Option<String> {
    let was = |member: &Member| match (member.before(), member.now().result()) {
        (Some(before), Some(now))
            if before.outcome == now.outcome && before.signature() != now.signature() =>
        {
            Some(format!("another {}", before.outcome))
        }
        (Some(before), _) => Some(before.outcome.to_string()),
        (None, _) => member.comparison.before.map(|_| "not run".to_owned()),
    };
    let was =
        Some(members.iter().filter_map(was).unique().join(" or ")).filter(|was| !was.is_empty());
    let results = || members.iter().filter_map(|member| member.now().result());
    match news {
        ChangeCategory::Flaky => {
            let rates = members.iter().map(|member| member.now().rate());
            let (alike, all) = rates.fold((0, 0), |sum, rate| (sum.0 + rate.0, sum.1 + rate.1));
            Some(format!("in {alike} of {all} attempts"))
        }
        ChangeCategory::Known => results()
            .any(|result| result.by_baseline || result.verdict.is_red())
            .then(|| "not declared, but it failed alike before".to_owned()),
        ChangeCategory::Fixed if was.is_none() => {
            Some("drop its known entry, or run again with --bless".to_owned())
        }
        _ => was.map(|was| format!("was {was}")),
    }
}

/// The text without control characters, cut to about `limit` bytes.
pub fn clip(words: &str, limit: usize) -> String {
    let words = text::plain(words);
    if words.len() <= limit {
        words.into_owned()
    } else {
        format!("{}…", &words[..words.floor_char_boundary(limit)])
    }
}
