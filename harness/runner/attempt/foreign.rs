//! Gives a job the stand-ins for programs that its toolchains lack, and sees whether it ran one.

use std::path::PathBuf;

use anyhow::Result;

use super::RunningAttempt;
use crate::model::{Finding, Outcome};
use crate::runner::command::environment::value_in;
use crate::runner::setup::stand_ins::NOTE_VARIABLE;
use crate::worker::{Job, TEMPORARY};

impl RunningAttempt<'_> {
    /// The job with the stand-ins first on its `PATH`, if it needs any.
    pub(in crate::runner) fn with_stand_ins(&self, job: &Job) -> Result<Option<Job>> {
        let cell = self.values.cell;
        let search_path = value_in(&job.env, "PATH").unwrap_or_default();
        let Some(folder) = self
            .runner
            .stand_ins(cell, self.values.setup, &search_path)?
        else {
            return Ok(None);
        };

        let mut job = job.clone();
        let search_path = format!("{}:{search_path}", folder.display());
        job.env.insert("PATH".to_owned(), Some(search_path));
        let note = self.stand_in_note().display().to_string();
        job.env.insert(NOTE_VARIABLE.to_owned(), Some(note));
        Ok(Some(job))
    }

    /// A script may ignore a stand-in's failure, or pass it on as if the compiler had rejected the
    /// probe. Neither is a result. A crash is one, and stays.
    pub(super) fn report_stand_ins(&mut self) {
        let Ok(note) = std::fs::read_to_string(self.stand_in_note()) else {
            return;
        };
        let reason = note.lines().next().unwrap_or_default();

        match self.attempt.outcome {
            Outcome::Pass | Outcome::Rejected | Outcome::WrongResult | Outcome::Broken => {
                self.stop(Finding::stated(Outcome::Unsupported, reason));
            }
            _ => self.attempt.notes.push(reason.to_owned()),
        }
    }

    fn stand_in_note(&self) -> PathBuf {
        self.values.scratch.join(TEMPORARY).join(".missing")
    }
}
