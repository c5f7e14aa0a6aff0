//! The differences between another machine and this one: those that can be carried over, and the
//! rest.

use std::cmp::Reverse;

use super::experiment::Comparison;
use super::{Cause, ExplainOptions, Suspect, machine, toolchains};
use crate::model::Change;
use crate::runner::Runner;

const PRELOAD: &str = "LD_PRELOAD";

#[derive(Default)]
pub struct Differences {
    /// Likeliest cause first. The search refers to them by index.
    pub factors: Vec<Factor>,
    /// The differences that cannot be carried over, or only in part.
    pub suspects: Vec<Suspect>,
}

/// A difference, and how to make it here.
pub struct Factor {
    pub cause: Cause,
    pub effect: Effect,
}

pub enum Effect {
    Change(Change),
    /// Uses the recorded build of the toolchain at this index among the cell's.
    RecordedToolchain {
        index: usize,
        changes: Vec<Change>,
    },
    /// Adds a library to `LD_PRELOAD`, which other factors may set too.
    Preload(String),
}

pub async fn gather(
    runner: &Runner,
    comparison: &Comparison<'_>,
    options: &ExplainOptions,
) -> Differences {
    let mut found = machine::differences(runner, comparison, &options.facts).await;
    toolchains::add_differences(runner, comparison, options.tool_is_given, &mut found).await;

    found
        .factors
        .sort_by_key(|factor| Reverse(factor.cause.likelihood()));
    found
        .suspects
        .sort_by_key(|suspect| Reverse(suspect.fact.likelihood()));
    found
}

impl Differences {
    pub fn carry(&mut self, cause: Cause, effect: Effect) {
        self.factors.push(Factor { cause, effect });
    }

    pub fn suspect(&mut self, fact: Cause, reason: impl Into<String>) {
        self.suspects.push(Suspect {
            fact,
            reason: reason.into(),
        });
    }

    pub fn causes(&self, set: &[usize]) -> Vec<Cause> {
        set.iter()
            .map(|&index| self.factors[index].cause.clone())
            .collect()
    }

    /// The index of the factor that swaps in the recorded build of the cell's toolchain at this
    /// position. There is none if both machines have the same build.
    pub fn factor_of_toolchain(&self, position: usize) -> Option<usize> {
        self.factors.iter().position(|factor| match factor.effect {
            Effect::RecordedToolchain { index, .. } => index == position,
            _ => false,
        })
    }

    /// The changes that carry the factors at these indices over.
    pub fn changes(&self, set: &[usize]) -> Vec<Change> {
        let mut changes = Vec::new();
        let mut libraries = Vec::new();
        for &index in set {
            match &self.factors[index].effect {
                Effect::Change(change) => changes.push(change.clone()),
                Effect::RecordedToolchain { changes: own, .. } => changes.extend_from_slice(own),
                Effect::Preload(library) => libraries.push(library.clone()),
            }
        }
        if libraries.is_empty() {
            return changes;
        }

        // The other machine's own LD_PRELOAD goes first, if it is among the changes.
        let sets_preload = |change: &Change| match change {
            Change::InheritedVariable(name, _) => name == PRELOAD,
            _ => false,
        };
        if let Some(index) = changes.iter().position(sets_preload)
            && let Change::InheritedVariable(_, Some(value)) = changes.remove(index)
        {
            libraries.insert(0, value);
        }
        changes.push(Change::InheritedVariable(
            PRELOAD.to_owned(),
            Some(libraries.join(":")),
        ));
        changes
    }
}
