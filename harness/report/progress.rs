//! What is happening now, on the standard error: bars on a terminal, and plain lines anywhere else.

use std::collections::HashMap;
use std::io::Write;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::page;
use crate::base::text;
use crate::model::ProgressEvent;
use crate::model::{Attempt, Events, TaskProgress, Verdict};

/// How often a log without bars is told how far a run has come.
const LOG_EVERY: Duration = Duration::from_secs(15);
/// Failures that are named as they happen; the report has them all.
const NAMED_LIVE: usize = 50;

#[derive(Clone)]
pub struct Progress {
    bars: Option<MultiProgress>,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template)
        .unwrap_or_else(|_| ProgressStyle::default_bar())
        .progress_chars("=> ")
}

impl Default for Progress {
    fn default() -> Self {
        Self {
            bars: page::is_interactive(&console::Term::stderr()).then(MultiProgress::new),
        }
    }
}

impl Progress {
    /// Prints lines above the bars.
    pub fn say(&self, words: impl AsRef<str>) {
        let lines: String = text::plain(words.as_ref())
            .lines()
            .map(|line| format!("{}\n", text::inert(line)))
            .collect();
        let write = || drop(std::io::stderr().write_all(lines.as_bytes()));
        self.bars
            .as_ref()
            .map_or_else(write, |bars| bars.suspend(write));
    }

    fn bar(&self, template: &str, length: u64) -> ProgressBar {
        self.bars.as_ref().map_or_else(ProgressBar::hidden, |bars| {
            let bar = bars.add(ProgressBar::new(length).with_style(style(template)));
            bar.enable_steady_tick(Duration::from_millis(120));
            bar
        })
    }

    /// Shows the events that are sent to the value it returns.
    pub fn events(&self) -> Events {
        let progress = self.clone();
        let show_task = self.task_display();
        let tally = Mutex::new(None);
        Events::new(move |event| {
            let mut tally = tally.lock().unwrap_or_else(PoisonError::into_inner);
            match event {
                ProgressEvent::Message(message) => progress.say(message),
                ProgressEvent::Task(title, step) => show_task(title, step),
                ProgressEvent::RunStarted { cells } => *tally = Some(progress.cells(cells)),
                ProgressEvent::CellFinished(attempt, verdict) => {
                    if let Some(tally) = &*tally {
                        tally.finished(attempt, verdict);
                    }
                }
                ProgressEvent::RunFinished => *tally = None,
            }
        })
    }

    /// Shows installs and other set-up.
    fn task_display(&self) -> Arc<dyn Fn(&str, TaskProgress) + Send + Sync> {
        let (progress, open) = (self.clone(), Mutex::new(HashMap::new()));
        Arc::new(move |title, news| {
            let mut open = open.lock().unwrap_or_else(PoisonError::into_inner);
            match (news, open.get(title)) {
                (TaskProgress::Started, _) => {
                    if progress.bars.is_none() {
                        progress.say(title);
                    }
                    let bar = progress
                        .bar("{spinner} {msg}", 0)
                        .with_message(text::plain(title).into_owned());
                    open.insert(title.to_owned(), bar);
                }
                (TaskProgress::Bytes { done, total }, Some(bar)) => {
                    bar.set_style(style(if total.is_some() {
                        "{spinner} {msg:44} [{bar:16}] {bytes}/{total_bytes}"
                    } else {
                        "{spinner} {msg:44} {bytes}"
                    }));
                    bar.set_length(total.unwrap_or(0));
                    bar.set_position(done.max(bar.position()));
                }
                (TaskProgress::Finished { ok }, Some(bar)) => {
                    bar.finish_and_clear();
                    progress.say(format!(
                        "{title}: {} after {:.0} s",
                        if ok { "done" } else { "failed" },
                        bar.elapsed().as_secs_f64()
                    ));
                    open.remove(title);
                }
                _ => {}
            }
        })
    }

    /// Counts a run's cells as they finish.
    pub fn cells(&self, total: usize) -> Tally {
        let bar = self.bar(
            "{spinner} [{bar:24}] {pos}/{len} cells  {elapsed}  {msg}",
            total as u64,
        );
        Tally {
            progress: self.clone(),
            bar,
            total,
            state: Mutex::new((0, 0, Instant::now())),
        }
    }
}

/// Takes tracing's lines.
impl Write for Progress {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.say(crate::base::secrets::mask().text(&String::from_utf8_lossy(bytes)));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub struct Tally {
    progress: Progress,
    bar: ProgressBar,
    total: usize,
    /// Cells finished, those of them that are red, and when the log last heard.
    state: Mutex<(usize, usize, Instant)>,
}

impl Tally {
    pub fn finished(&self, attempt: &Attempt, verdict: Verdict) {
        let (done, red, logged) = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        *done += 1;
        self.bar.inc(1);
        tracing::info!(
            "{}: {} ({verdict}) in {:.2} s",
            attempt.cell,
            attempt.outcome,
            attempt.seconds
        );
        if verdict.is_red() {
            *red += 1;
            self.bar.set_message(format!("{red} to look at"));
            if *red <= NAMED_LIVE {
                self.progress
                    .say(format!("{verdict} {}: {}", attempt.outcome, attempt.cell));
            }
        }
        if self.progress.bars.is_none() && logged.elapsed() > LOG_EVERY {
            *logged = Instant::now();
            self.progress.say(format!(
                "{done} of {} cells done, {red} to look at",
                self.total
            ));
        }
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
