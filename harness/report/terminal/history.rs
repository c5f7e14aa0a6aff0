//! A history, as the terminal shows it.

use std::collections::HashMap;

use itertools::Itertools;

use crate::base::text::count;
use crate::compare::history::failures::{Failure, State};
use crate::compare::history::jumps::{Jump, Measure};
use crate::compare::history::{FactChange, History};
use crate::compare::overview::{clip, series};
use crate::record::Run;
use crate::report::page::{Page, Tone};

/// What is shown unless all is asked for: entries of a list, and cells or facts of one entry.
const ENTRIES: usize = 20;
const PARTS: usize = 4;

pub struct View<'h, 'r> {
    history: &'h History<'r>,
    runs: &'h [&'r Run],
    /// Short names, by the runs' full ones.
    labels: HashMap<&'r str, String>,
    all: bool,
}

impl<'h, 'r> View<'h, 'r> {
    pub fn new(history: &'h History<'r>, runs: &'h [&'r Run], all: bool) -> Self {
        let labels = runs
            .iter()
            .map(|run| run.name.as_str())
            .zip(series::labels(runs))
            .collect();
        Self {
            history,
            runs,
            labels,
            all,
        }
    }

    pub fn draw(&self, page: &mut Page) {
        self.nights(page);
        let History {
            failures,
            flakes,
            jumps,
            ..
        } = self.history;
        let title = "failures, one mark for each run (x failed, . did not, ? not tested)";
        self.list(page, title, failures, |page, failure| {
            self.failure(page, failure)
        });
        self.list(page, "flaky cells", flakes, |page, flake| {
            let (outcome, failed, attempts) = (flake.outcome, flake.failed, flake.attempts);
            let rate = format!(
                "  {:>3.0}% {outcome} ({failed} of {attempts} attempts)  ",
                flake.rate * 100.0
            );
            page.add(Tone::Caution, rate).line(Tone::Plain, flake.cell);
        });
        self.list(page, "jumps in time or memory", jumps, |page, jump| {
            self.jump(page, jump)
        });
        let failing = failures
            .iter()
            .filter(|failure| failure.state == State::Failing)
            .count();
        let parts = [
            count(failures.len(), "failure"),
            format!("{failing} of them in the latest run"),
            count(flakes.len(), "flaky cell"),
            count(jumps.len(), "jump"),
        ];
        page.wrapped(
            Tone::Strong,
            0,
            format!("{}: {}", count(self.runs.len(), "run"), parts.join(", ")),
        );
    }

    /// The cells whose id held this text on any night, night by night.
    pub fn draw_cells(&self, page: &mut Page, part: &str) {
        let tracks = self.history.tracks.iter().filter(|track| {
            track
                .iter()
                .any(|seen| seen.recorded.cell.id.contains(part))
        });
        self.list(page, "cells", &tracks.collect_vec(), |page, track| {
            page.line(Tone::Plain, &track[track.len() - 1].recorded.cell.id);
            let rows = track.iter().map(|seen| {
                let (result, (alike, attempts)) = (seen.result, seen.recorded.rate());
                let rate = if attempts > 1 {
                    format!(" {alike}/{attempts}")
                } else {
                    String::new()
                };
                vec![
                    (
                        Tone::Plain,
                        self.labels[self.runs[seen.night].name.as_str()].clone(),
                    ),
                    (Tone::Faint, seen.recorded.cell.column()),
                    (
                        Tone::of(seen.recorded.verdict()),
                        format!("{}{rate}", result.outcome),
                    ),
                    (Tone::Plain, Measure::Seconds.show(result.seconds)),
                    (Tone::Plain, Measure::Memory.show(result.peak_memory as f64)),
                    (Tone::Faint, clip(result.summary(), 50)),
                ]
            });
            page.table(2, &rows.collect_vec());
        });
    }

    fn list<T>(&self, page: &mut Page, title: &str, entries: &[T], draw: impl Fn(&mut Page, &T)) {
        if entries.is_empty() {
            return;
        }
        page.wrapped(Tone::Strong, 0, title);
        let shown = if self.all {
            entries.len()
        } else {
            entries.len().min(ENTRIES)
        };
        entries[..shown].iter().for_each(|entry| draw(page, entry));
        if shown < entries.len() {
            page.line(
                Tone::Faint,
                format!("  and {} more; --all has them", entries.len() - shown),
            );
        }
        page.end();
    }

    fn parts(
        &self,
        page: &mut Page,
        indent: usize,
        tone: Tone,
        parts: impl ExactSizeIterator<Item = String>,
    ) {
        let hidden = if self.all {
            0
        } else {
            parts.len().saturating_sub(PARTS)
        };
        for part in parts.take(if self.all { usize::MAX } else { PARTS }) {
            page.wrapped(tone, indent, part);
        }
        if hidden > 0 {
            page.wrapped(Tone::Faint, indent, format!("and {hidden} more"));
        }
    }

    fn facts(&self, page: &mut Page, indent: usize, facts: &[FactChange]) {
        let value = |value: &Option<String>| {
            value.as_ref().map_or("(unset)".to_owned(), |value| {
                clip(value, if self.all { usize::MAX } else { 60 })
            })
        };
        let line = |fact: &FactChange| {
            format!(
                "changed: {} {}: {} -> {}",
                fact.kind,
                fact.name,
                value(&fact.before),
                value(&fact.after)
            )
        };
        self.parts(page, indent, Tone::Caution, facts.iter().map(line));
    }

    fn nights(&self, page: &mut Page) {
        page.line(Tone::Strong, "runs, oldest first");
        for (night, run) in self.history.runs.iter().zip(self.runs) {
            let unfinished = if night.unfinished > 0 {
                format!(", {} not run", night.unfinished)
            } else {
                String::new()
            };
            let totals = format!(
                "{}, {} failing{unfinished}",
                count(night.cells, "cell"),
                night.failing
            );
            page.add(Tone::Faint, format!("  {}  ", series::when(run)))
                .add(Tone::Plain, &self.labels[night.run])
                .line(Tone::Faint, format!("  {totals}"));
            self.facts(page, 4, &night.facts);
            self.parts(
                page,
                4,
                Tone::Caution,
                run.damage.iter().map(|damage| format!("note: {damage}")),
            );
        }
        page.end();
    }

    fn failure(&self, page: &mut Page, failure: &Failure) {
        let mark =
            |count: &Option<usize>| count.map_or('?', |count| if count > 0 { 'x' } else { '.' });
        let (first, last) = (
            &self.labels[failure.first_seen],
            &self.labels[failure.last_seen],
        );
        let since = match failure.not_in {
            Some(_) => format!("first seen in {first}"),
            None => format!("there since its cells first ran, in {first}"),
        };
        let (tone, fate) = match failure.state {
            State::Failing if failure.not_in.is_some() => (Tone::Bad, "still failing".to_owned()),
            State::Failing => (Tone::Caution, "still failing".to_owned()),
            State::Untested => (Tone::Caution, format!("not tested since {last}")),
            State::Gone => (Tone::Good, format!("gone after {last}")),
        };
        let strip: String = failure.counts.iter().map(mark).collect();
        page.wrapped(
            tone,
            2,
            format!("[{strip}] {}: {}", failure.outcome, failure.summary),
        );
        page.wrapped(Tone::Plain, 4, format!("{since}; {fate}"));
        self.parts(
            page,
            4,
            Tone::Faint,
            failure.cells.iter().map(|cell| (*cell).to_owned()),
        );
        if failure.probe_changed {
            page.wrapped(Tone::Caution, 4, "changed: the probe itself");
        } else if failure.not_in.is_some() && failure.facts.is_empty() {
            page.wrapped(Tone::Plain, 4, "no recorded fact changed that night");
        }
        self.facts(page, 4, &failure.facts);
    }

    fn jump(&self, page: &mut Page, jump: &Jump) {
        let when = match &jump.version_before {
            Some(before) => format!("against {before}"),
            None => format!("in {}", self.labels[jump.run]),
        };
        let (from, to) = (jump.measure.show(jump.from), jump.measure.show(jump.to));
        page.add(
            Tone::Caution,
            format!("  {:.1}x  {from} -> {to} {when}  ", jump.to / jump.from),
        )
        .line(Tone::Plain, jump.cell);
    }
}
