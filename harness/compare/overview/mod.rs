//! The first screen of a report, which the HTML and the Markdown share.

mod card;
pub mod category;
pub mod series;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::diff::{self, ChangeKind};
use super::history::{self, FactChange};
use crate::base::text::count;
use crate::model::{Outcome, Verdict};
use crate::record::{CellResult, Run, pairing};
use card::Member;

pub use card::{Card, Few, clip};
pub use category::{ChangeCategory, ends_alike};

/// The most causes that one section spells out.
const CARDS: usize = 50;
const NOTES: usize = 20;

/// The latest run of one machine, held against the run before.
pub struct Comparison<'r> {
    /// Its place in [`Overview::runs`].
    pub index: usize,
    pub label: String,
    pub run: &'r Run,
    /// The place of the run that it is compared with.
    pub before: Option<usize>,
    /// For each of its cells: the same cell in that run, and what is to be told.
    pub partners: Vec<Option<&'r CellResult>>,
    pub news: Vec<Option<ChangeCategory>>,
}

pub struct Overview<'r> {
    /// Every run, the baseline included, oldest first.
    pub runs: Vec<&'r Run>,
    pub labels: Vec<String>,
    pub baseline: Option<usize>,
    pub comparisons: Vec<Comparison<'r>>,
}

#[derive(Serialize)]
pub struct Section {
    pub news: ChangeCategory,
    pub title: &'static str,
    pub calm: bool,
    pub cells: usize,
    pub causes: usize,
    /// The widest causes.
    pub cards: Vec<Card>,
}

/// One run that the first screen covers, and what it is compared with.
#[derive(Serialize)]
pub struct RunSummary {
    pub run: String,
    pub when: String,
    pub hosts: Few,
    /// Our words, which `other` completes.
    pub compared: &'static str,
    pub other: Option<String>,
    /// The facts that changed since that run, likeliest cause first.
    pub facts: Vec<FactChange>,
}

#[derive(Serialize)]
pub struct Screen {
    pub title: String,
    pub headline: String,
    /// Nothing needs attention.
    pub good: bool,
    pub subjects: Vec<RunSummary>,
    pub totals: String,
    /// The cells that did not end alike on all the machines that ran them.
    pub disagreeing: usize,
    /// One for each kind of news, empty or not.
    pub sections: Vec<Section>,
    pub notes: Vec<String>,
}

impl<'r> Overview<'r> {
    /// Each machine's latest run is compared with the baseline, or else with that machine's run before.
    pub fn of(given: &'r [Run], baseline: Option<&'r Run>) -> Self {
        let is = |one: &Run, other: &Run| {
            one.header.started == other.header.started
                && one.folder.canonicalize().ok() == other.folder.canonicalize().ok()
        };
        let apart = baseline.filter(|baseline| !given.iter().any(|run| is(run, baseline)));
        let runs = apart
            .into_iter()
            .chain(given)
            .sorted_by_key(|run| series::started(run))
            .collect_vec();
        let baseline = baseline.and_then(|baseline| runs.iter().position(|run| is(run, baseline)));
        let labels = series::labels(&runs);
        let own = (0..runs.len())
            .filter(|index| Some(*index) != baseline || runs.len() == 1)
            .collect_vec();
        let groups = series::group(&own.iter().map(|index| runs[*index]).collect_vec());
        let compare = |group: &Vec<usize>| {
            let mut nights = group.iter().rev().map(|index| own[*index]);
            let index = nights.next()?;
            Some(Comparison::of(
                &runs,
                index,
                baseline.or(nights.next()),
                &labels[index],
            ))
        };
        let comparisons = groups.iter().filter_map(compare).collect();
        Self {
            runs,
            labels,
            baseline,
            comparisons,
        }
    }

    pub fn screen(&self) -> Screen {
        let sections = ChangeCategory::ALL
            .into_iter()
            .map(|news| self.section(news))
            .collect_vec();
        let verdicts = self.cells().map(CellResult::verdict).counts();
        let ran = verdicts
            .keys()
            .flatten()
            .any(|verdict| *verdict != Verdict::Skipped);
        let damaged = self
            .comparisons
            .iter()
            .any(|comparison| !comparison.run.damage.is_empty());
        let told = sections
            .iter()
            .filter(|section| section.cells > 0)
            .filter_map(Section::headline)
            .join(", ");
        let known = sections.iter().map(|section| section.cells).sum::<usize>() > 0;
        let complete = self
            .comparisons
            .iter()
            .all(|comparison| comparison.run.is_complete());
        let headline = match (ran, told.as_str()) {
            (true, "") if !complete => "Incomplete; nothing new in what ran".to_owned(),
            (true, _) if !complete => format!("Incomplete; {told}"),
            (false, "") => "Nothing ran".to_owned(),
            (_, "") if damaged => "Nothing new in what could be read".to_owned(),
            (_, "") if known => "Nothing new".to_owned(),
            (_, "") => "All as expected".to_owned(),
            _ => told,
        };
        let total = |(verdict, number): (&Option<Verdict>, &usize)| match verdict {
            Some(verdict) => format!("{number} {verdict}"),
            None => format!("{number} not run"),
        };
        let names = self
            .comparisons
            .iter()
            .map(|comparison| &comparison.run.header.name);
        Screen {
            title: Few::of(names).join(str::to_owned),
            headline,
            good: ran
                && !damaged
                && sections
                    .iter()
                    .all(|section| section.cells == 0 || section.news >= ChangeCategory::Fixed),
            subjects: self
                .comparisons
                .iter()
                .map(|comparison| self.subject(comparison))
                .collect(),
            totals: format!(
                "{}: {}",
                count(self.cells().count(), "cell"),
                verdicts.iter().sorted().map(total).join(", ")
            ),
            disagreeing: self.disagreeing(),
            sections,
            notes: self.notes(),
        }
    }

    fn cells(&self) -> impl Iterator<Item = &'r CellResult> {
        self.comparisons
            .iter()
            .flat_map(|comparison| &comparison.run.cells)
    }

    fn disagreeing(&self) -> usize {
        let latest = self
            .comparisons
            .iter()
            .map(|comparison| comparison.run)
            .collect_vec();
        if latest.len() < 2 || series::are_shards(&latest) {
            return 0;
        }
        diff::changes(&latest)
            .iter()
            .filter(|change| change.kind < ChangeKind::Added)
            .count()
    }

    fn section(&self, news: ChangeCategory) -> Section {
        let mut causes: IndexMap<_, Vec<_>> = IndexMap::new();
        for comparison in &self.comparisons {
            for index in comparison.news.iter().positions(|told| *told == Some(news)) {
                let member = Member { comparison, index };
                causes.entry(member.cause(news)).or_default().push(member);
            }
        }
        causes.sort_by_key(|(outcome, _), members| {
            (
                outcome.is_some_and(Outcome::is_clean),
                std::cmp::Reverse(members.len()),
            )
        });
        let card = |members: &Vec<Member>| Card::of(news, members, self.comparisons.len() > 1);
        Section {
            news,
            title: news.title(),
            calm: news.is_calm(),
            cells: causes.values().map(Vec::len).sum(),
            causes: causes.len(),
            cards: causes.values().take(CARDS).map(card).collect(),
        }
    }

    fn subject(&self, comparison: &Comparison) -> RunSummary {
        let run = comparison.run;
        let other = comparison.before.map(|before| self.labels[before].clone());
        let recorded = run
            .header
            .options
            .baseline
            .as_deref()
            .and_then(|name| name.trim_end_matches('/').rsplit('/').next());
        let (compared, other) = match (other, recorded) {
            (Some(other), _) if self.baseline.is_some() => {
                ("compared with the baseline", Some(other))
            }
            (Some(other), _) => ("compared with the run before,", Some(other)),
            (None, Some(name)) => (
                "compared, when it ran, with the baseline",
                Some(name.to_owned()),
            ),
            (None, None) => ("compared with what its probes expect (no baseline)", None),
        };
        let facts = comparison
            .before
            .map(|before| history::changed(self.runs[before], run));
        let short = |fact: FactChange| {
            let [before, after] = [fact.before, fact.after].map(|value| Some(clip(&value?, 80)));
            FactChange {
                before,
                after,
                ..fact
            }
        };
        RunSummary {
            run: comparison.label.clone(),
            when: series::when(run),
            hosts: Few::of(series::host(run, "host name")),
            compared,
            other,
            facts: facts.into_iter().flatten().map(short).collect(),
        }
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for (index, run) in self.runs.iter().enumerate() {
            let comparison = self
                .comparisons
                .iter()
                .find(|comparison| comparison.index == index);
            let mut own = comparison.map_or_else(|| run.damage.clone(), |_| run.notes());
            if let Some((comparison, before)) = comparison.and_then(|one| Some((one, one.before?)))
            {
                let dropped =
                    self.runs[before].cells.len() - comparison.partners.iter().flatten().count();
                // Shards each lack most of a whole baseline.
                let alone = self.comparisons.len() == 1 || self.baseline.is_none();
                own.extend((dropped > 0 && alone).then(|| {
                    format!(
                        "it lacks {} that the earlier run, {}, has",
                        count(dropped, "cell"),
                        self.labels[before]
                    )
                }));
            }
            notes.extend(
                own.iter()
                    .map(|note| clip(&format!("{}: {note}", self.labels[index]), 400)),
            );
        }
        if notes.len() > NOTES {
            let more = count(notes.split_off(NOTES).len(), "more note");
            notes.push(format!("and {more}, which crossprobe show prints"));
        }
        notes
    }
}

impl<'r> Comparison<'r> {
    fn of(runs: &[&'r Run], index: usize, before: Option<usize>, label: &str) -> Self {
        let (run, others) = (
            runs[index],
            before.map_or(&[][..], |before| &runs[before].cells),
        );
        let [ours, theirs] =
            [&run.cells[..], others].map(|cells| cells.iter().map(|one| &one.cell).collect_vec());
        let partners = pairing::pair(&ours, &theirs)
            .into_iter()
            .map(|partner| Some(&others[partner?]))
            .collect_vec();
        let news = run
            .cells
            .iter()
            .zip(&partners)
            .map(|(now, partner)| ChangeCategory::of(now, *partner, before.is_some()))
            .collect();
        Self {
            index,
            label: label.to_owned(),
            run,
            before,
            partners,
            news,
        }
    }
}

impl Section {
    fn headline(&self) -> Option<String> {
        match self.news {
            ChangeCategory::New => Some(count(self.cells, "new failure")),
            ChangeCategory::Infrastructure => {
                Some(format!("{} not tested", count(self.cells, "cell")))
            }
            ChangeCategory::Flaky => Some(format!("{} flaky", self.cells)),
            ChangeCategory::Fixed => Some(format!("{} fixed", self.cells)),
            ChangeCategory::Changed | ChangeCategory::Known => None,
        }
    }
}
