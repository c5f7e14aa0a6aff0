//! The first stage: seeing a failure on this machine.

use anyhow::{Result, bail};

use super::{Answer, Case, CaseStatus, Oracle};
use crate::base::quote;
use crate::runner::Runner;

/// How many attempts each cell gets before it is said to pass.
const MAX_ATTEMPTS: usize = 5;

/// Finds the first case that fails here, and returns its index. Fails if no case can be tested.
///
/// The cases take turns, so that a steady failure in the last one is found in the first round.
pub async fn first_failure(runner: &Runner, cases: &mut [Case]) -> Result<Option<usize>> {
    let mut obstacles = Vec::new();
    let mut passing: Vec<usize> = (0..cases.len()).collect();

    for round in 0..MAX_ATTEMPTS {
        for index in std::mem::take(&mut passing) {
            let case = &mut cases[index];
            let reply = Oracle::any_failure().ask(runner, &case.cell).await?;
            let attempt = &reply.attempt.attempt;
            let ending = format!("{}: {}", attempt.outcome, attempt.summary());

            match reply.answer {
                Answer::Reproduces => {
                    runner.say(format!("{}: {ending}", case.cell.id));
                    case.set_failure(reply.attempt, round > 0);
                    return Ok(Some(index));
                }
                Answer::Untestable => obstacles.push(format!("{} is {ending}", case.cell.id)),
                Answer::Absent | Answer::AnotherFailure => passing.push(index),
            }
        }
    }

    if passing.is_empty() {
        bail!("{}", obstacles.join("\n"));
    }
    for obstacle in obstacles {
        runner.say(format!("note: {obstacle}"));
    }
    for &index in &passing {
        cases[index].report.status = Some(CaseStatus::NotReproduced);
    }
    note_recorded_failure(runner, &cases[passing[0]]);
    Ok(None)
}

/// For a case that passes here: tells the user if its run recorded a failure.
pub fn note_recorded_failure(runner: &Runner, case: &Case) {
    let Some(recorded) = &case.recorded else {
        return;
    };
    if let Some(outcome) = recorded.result().outcome()
        && outcome.is_failure()
    {
        runner.say(format!(
            "note: the run recorded {outcome}, so something differs here; `crossprobe explain {}` \
             finds what, and --env or --flags then carries it over",
            quote(&recorded.run.name)
        ));
    }
}
