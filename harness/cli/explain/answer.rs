//! Putting what the experiments showed into words, and into a command.

use itertools::Itertools;

use super::{Case, Inquiry};
use crate::base::quote;
use crate::base::text::count;
use crate::diagnose::explain::factors::{self, Change, Differences};
use crate::diagnose::explain::search::{End, REPEATS, Search};
use crate::diagnose::explain::{Cause, Explanation, Status, Suspect};

fn bare(status: Status, cells: Vec<String>, answer: String) -> Explanation {
    Explanation {
        cells,
        status,
        causes: Vec::new(),
        suspects: Vec::new(),
        experiments: 1,
        ruled_out: Vec::new(),
        answer,
        command: None,
    }
}

pub fn same_here(cases: &[Case]) -> Explanation {
    let outcomes = cases
        .iter()
        .map(|case| case.here.outcome)
        .counts()
        .into_iter()
        .sorted();
    let outcomes = outcomes
        .map(|(outcome, number)| format!("{number} {outcome}"))
        .join(", ");
    let meaning = match cases.iter().any(|case| case.here.outcome.is_tested()) {
        true => "so the machines' differences are not the cause",
        false => "and so was tested on neither machine",
    };
    let answer = format!(
        "{} ended here as recorded ({outcomes}), {meaning}",
        count(cases.len(), "cell")
    );
    bare(
        Status::SameHere,
        cases
            .iter()
            .map(|case| case.recorded.cell.id.clone())
            .collect(),
        answer,
    )
}

pub fn flaky_there(case: &Case, others: impl Iterator<Item = String>) -> Explanation {
    let (alike, attempts) = case.recorded.rate();
    let answer = format!(
        "it was flaky on the other machine: {} in {alike} of {attempts} attempts, with nothing changed",
        case.there.outcome
    );
    bare(
        Status::Flaky,
        std::iter::once(case.recorded.cell.id.clone())
            .chain(others)
            .collect(),
        answer,
    )
}

impl Inquiry<'_> {
    pub(super) fn answer(
        &self,
        case: &Case,
        differences: &Differences,
        search: &Search,
    ) -> Explanation {
        let causes = |set: &[usize]| {
            set.iter()
                .map(|index| differences.factors[*index].cause.clone())
                .collect_vec()
        };
        let phrase = |set: &[usize]| causes(set).iter().map(|cause| cause.phrase()).join(" and ");
        let (from, to) = match (case.here.outcome, case.there.outcome) {
            (here, there) if here == there => (
                format!("one {here}"),
                format!("another, {}", case.there.signature().unwrap_or_default()),
            ),
            (here, there) => (here.to_string(), there.to_string()),
        };
        // What could be carried only in part is a suspect still.
        let is_suspect = |cause: &Cause| {
            differences
                .suspects
                .iter()
                .any(|suspect| (suspect.fact.kind, &suspect.fact.name) == (cause.kind, &cause.name))
        };
        let ruled_out = causes(&search.ruled_out)
            .into_iter()
            .filter(|cause| !is_suspect(cause))
            .collect_vec();
        let experiments = count(search.experiments, "experiment");
        let (status, answer) = match &search.end {
            End::Proven { causes, another } => {
                let (verb, pronoun) = if causes.len() == 1 {
                    ("alone turns", "it")
                } else {
                    ("together turn", "them")
                };
                let also = if another.is_empty() {
                    String::new()
                } else {
                    format!(". So does {}", phrase(another))
                };
                let others = count(ruled_out.len(), "other difference");
                let evidence = format!(
                    "{REPEATS} of {REPEATS} with {pronoun}, 0 of {REPEATS} without; {others} ruled out in {experiments}"
                );
                (
                    Status::Proven,
                    format!(
                        "{} {verb} {from} into {to} ({evidence}){also}",
                        phrase(causes)
                    ),
                )
            }
            End::FlakyHere { agreed } => (
                Status::Flaky,
                format!(
                    "it is flaky here: {from} in {agreed} of {REPEATS} runs, with nothing changed"
                ),
            ),
            End::FlakyAnswer {
                causes,
                with,
                without,
                runs,
            } => {
                let evidence = format!(
                    "{with} of {runs} runs with {}, and {without} of {runs} without",
                    phrase(causes)
                );
                (
                    Status::Flaky,
                    format!("it is flaky, so nothing is proven: {to} came in {evidence}"),
                )
            }
            End::NotReproduced => {
                let ruled_out = count(ruled_out.len(), "difference");
                (
                    Status::NotReproduced,
                    format!(
                        "nothing that can be carried over turns {from} into {to} ({ruled_out} ruled out in {experiments})"
                    ),
                )
            }
        };
        let mut explanation = bare(status, vec![case.recorded.cell.id.clone()], answer);
        (explanation.experiments, explanation.ruled_out) = (search.experiments, ruled_out);
        match &search.end {
            End::Proven { causes: proven, .. } => {
                (explanation.causes, explanation.command) = (
                    causes(proven),
                    Some(self.command(case, differences, proven)),
                );
            }
            End::NotReproduced => {
                let untested = (0..differences.factors.len())
                    .filter(|index| !search.ruled_out.contains(index));
                let reason = |index| {
                    if search.breakers.contains(&index) {
                        "carried here, it gives a third outcome"
                    } else {
                        "the search gave up before it"
                    }
                };
                let untested = untested.map(|index| Suspect {
                    fact: differences.factors[index].cause.clone(),
                    reason: reason(index).to_owned(),
                });
                let all = differences.suspects.iter().cloned().chain(untested);
                explanation.suspects = all
                    .sorted_by_key(|suspect| std::cmp::Reverse(suspect.fact.likelihood()))
                    .collect();
            }
            End::FlakyHere { .. } | End::FlakyAnswer { .. } => {}
        }
        explanation
    }

    /// A `replay` of the very experiment that proved the causes.
    fn command(&self, case: &Case, differences: &Differences, causes: &[usize]) -> String {
        let factors = || causes.iter().map(|index| &differences.factors[*index]);
        let (cell, recorded) = (factors::apply(&case.cell, factors()), &case.recorded.cell);
        let mut words = [
            "crossprobe",
            "replay",
            &self.run.name,
            "--cell",
            &recorded.id,
        ]
        .map(str::to_owned)
        .to_vec();
        let mut add = |flag: &str, value: String| words.extend([flag.to_owned(), value]);
        // Left unnamed, a toolchain is the recorded build.
        let is_carried = |place| {
            factors()
                .any(|factor| matches!(factor.change, Change::Toolchain(carried, ..) if carried == place))
        };
        let differs = |place| {
            differences.factors.iter().any(
                |factor| matches!(factor.change, Change::Toolchain(other, ..) if other == place),
            )
        };
        for (place, toolchain) in cell.toolchains().enumerate() {
            if !is_carried(place)
                && (differs(place) || recorded.toolchains().nth(place) != Some(toolchain))
            {
                add("--on", toolchain.exact_spec());
            }
        }
        cell.target
            .iter()
            .filter(|target| recorded.target.as_ref() != Some(target))
            .for_each(|target| add("--target", target.to_string()));
        if cell.tool != recorded.tool {
            add("--tool", cell.tool.to_string());
        }
        cell.inherited.env.iter().for_each(|(name, value)| {
            add(
                "--env",
                value
                    .as_ref()
                    .map_or(name.clone(), |value| format!("{name}={value}")),
            )
        });
        cell.inherited
            .limits
            .iter()
            .for_each(|(resource, limit)| add("--limit", format!("{}={limit}", resource.name())));
        for factor in factors() {
            if let Change::Flag(flag) = &factor.change {
                add("--flag", flag.clone());
            }
        }
        self.args
            .recorded
            .root
            .iter()
            .for_each(|root| add("--root", root.display().to_string()));
        words
            .iter()
            .map(|word| quote(word))
            .chain(["--yes".to_owned()])
            .join(" ")
    }
}
