//! Judges an outcome against what was expected of the cell.

mod matcher;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Outcome;

pub use matcher::{ExpectedOutcome, Observation, OutcomeMatcher};

// The order matters: the worst verdict is the smallest.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Unexpected,
    Flaky,
    Fixed,
    Known,
    Expected,
    Skipped,
}

impl Verdict {
    /// Whether it makes a run fail.
    pub fn is_red(self) -> bool {
        matches!(self, Self::Unexpected | Self::Flaky | Self::Fixed)
    }
}

/// How the same cell ended in the baseline.
#[derive(Clone, Copy, Debug)]
pub struct BaselineResult<'a> {
    pub outcome: Outcome,
    pub signature: Option<&'a str>,
    /// It missed its expectation, and no `known` entry covered it.
    pub undeclared_failure: bool,
}

/// Everything that a cell is judged by.
#[derive(Clone, Debug, Default)]
pub struct Expectations<'a> {
    pub expect: OutcomeMatcher<'a>,
    /// The known bugs that apply to this cell.
    pub known: Vec<OutcomeMatcher<'a>>,
    pub baseline: Option<BaselineResult<'a>>,
    /// `unsupported` is not acceptable.
    pub required: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Judgement {
    pub verdict: Verdict,
    /// Only the baseline made the failure known.
    pub by_baseline: bool,
}

impl Expectations<'_> {
    pub fn judge(&self, seen: &Observation) -> Judgement {
        if let Some(verdict) = self.verdict_unless_undeclared_failure(seen) {
            return Judgement {
                verdict,
                by_baseline: false,
            };
        }

        let by_baseline = self.baseline.is_some_and(|before| before.ended_like(seen));
        let verdict = if by_baseline {
            Verdict::Known
        } else {
            Verdict::Unexpected
        };
        Judgement {
            verdict,
            by_baseline,
        }
    }

    /// None if the probe was tested, missed its expectation, and no known bug covers that.
    fn verdict_unless_undeclared_failure(&self, seen: &Observation) -> Option<Verdict> {
        let is_unsupported = seen.outcome == Outcome::Unsupported;
        if seen.outcome == Outcome::Broken || (is_unsupported && self.required) {
            return Some(Verdict::Unexpected);
        }

        if self.known.iter().any(|known| known.fits(seen)) {
            return Some(Verdict::Known);
        }

        if self.expect.fits(seen) {
            if self.should_have_failed(seen) {
                return Some(Verdict::Fixed);
            }
            return Some(Verdict::Expected);
        }

        if is_unsupported {
            // Losing the support that the baseline had is a regression.
            let was_tested = self
                .baseline
                .is_some_and(|before| before.outcome.is_tested());
            if was_tested {
                return Some(Verdict::Unexpected);
            }
            return Some(Verdict::Skipped);
        }
        None
    }

    /// Whether a known bug or the baseline predicted a failure that this attempt does not show.
    fn should_have_failed(&self, seen: &Observation) -> bool {
        let has_steady_bug = self.known.iter().any(|known| !known.flaky);
        let failed_in_baseline = self.baseline.is_some_and(|before| {
            before.undeclared_failure && before.outcome.is_tested() && !before.ended_like(seen)
        });
        has_steady_bug || failed_in_baseline
    }

    /// The verdict on a cell from those on its attempts, which are never empty.
    pub fn overall(&self, attempts: &[(Outcome, Verdict)]) -> Verdict {
        let verdicts = || attempts.iter().map(|(_, verdict)| *verdict);
        let all_are = |wanted| verdicts().all(|verdict| verdict == wanted);
        let worst = verdicts().min().unwrap_or(Verdict::Unexpected);

        let is_steady = attempts.windows(2).all(|pair| pair[0] == pair[1]);
        if is_steady || all_are(Verdict::Unexpected) {
            return worst;
        }

        let may_vary = self.known.iter().any(|known| known.flaky) || all_are(Verdict::Known);
        if may_vary && !worst.is_red() {
            worst
        } else {
            Verdict::Flaky
        }
    }
}

impl BaselineResult<'_> {
    fn ended_like(&self, seen: &Observation) -> bool {
        self.outcome == seen.outcome && self.signature == seen.signature
    }
}

#[cfg(test)]
mod tests {
    use super::Outcome::*;
    use super::*;

    /// Every failure in these tests has the same signature.
    fn signature(outcome: Outcome) -> Option<&'static str> {
        if outcome == Pass { None } else { Some("sig") }
    }

    fn seen(outcome: Outcome, output: &str) -> Observation<'_> {
        Observation {
            outcome,
            signature: signature(outcome),
            summary: "",
            output,
            step: 1,
            status: None,
        }
    }

    fn expecting(outcomes: &[ExpectedOutcome]) -> Expectations<'_> {
        Expectations {
            expect: OutcomeMatcher {
                outcomes,
                ..OutcomeMatcher::default()
            },
            ..Expectations::default()
        }
    }

    fn verdict(expectations: &Expectations, outcome: Outcome) -> Verdict {
        expectations.judge(&seen(outcome, "")).verdict
    }

    #[test]
    fn an_expected_rejection_matches_only_that_rejection() {
        let mut expectations = expecting(&[ExpectedOutcome::Rejected]);
        expectations.expect.message = Some("InvalidIRError");
        let judge = |outcome, output| expectations.judge(&seen(outcome, output)).verdict;

        let message = "ERROR: InvalidIRError: x";
        let only_quoted = "a.ll:1:1: error: x\n; message: InvalidIRError\n  ^";
        assert_eq!(judge(Rejected, message), Verdict::Expected);
        assert_eq!(judge(Rejected, "ERROR: UndefVarError"), Verdict::Unexpected);
        assert_eq!(judge(Rejected, only_quoted), Verdict::Unexpected);
        assert_eq!(judge(Crash, message), Verdict::Unexpected);
        assert_eq!(judge(Pass, ""), Verdict::Unexpected);
    }

    #[test]
    fn a_known_bug_is_known_fixed_or_changed() {
        let mut expectations = expecting(&[ExpectedOutcome::Pass]);
        expectations.known = vec![OutcomeMatcher {
            outcomes: &[ExpectedOutcome::Crash],
            signature: Some("sig"),
            ..OutcomeMatcher::default()
        }];
        assert_eq!(verdict(&expectations, Crash), Verdict::Known);
        assert_eq!(verdict(&expectations, Pass), Verdict::Fixed);
        assert_eq!(verdict(&expectations, FatalError), Verdict::Unexpected);
        assert_eq!(verdict(&expectations, Unsupported), Verdict::Skipped);
        assert_eq!(verdict(&expectations, Broken), Verdict::Unexpected);
        expectations.known[0].signature = Some("another");
        assert_eq!(verdict(&expectations, Crash), Verdict::Unexpected);
    }

    #[test]
    fn against_a_baseline_only_changes_fail() {
        let against = |before: Outcome, now| {
            let mut expectations = expecting(&[ExpectedOutcome::Pass]);
            expectations.baseline = Some(BaselineResult {
                outcome: before,
                signature: signature(before),
                undeclared_failure: before != Pass,
            });
            verdict(&expectations, now)
        };

        assert_eq!(against(Crash, Crash), Verdict::Known);
        assert_eq!(against(Crash, Pass), Verdict::Fixed);
        assert_eq!(against(Rejected, VerifierAbort), Verdict::Unexpected);
        assert_eq!(against(Pass, Unsupported), Verdict::Unexpected);
        assert_eq!(against(Unsupported, Unsupported), Verdict::Skipped);
        assert_eq!(against(Broken, Broken), Verdict::Unexpected);
        assert_eq!(against(Broken, Pass), Verdict::Expected);
    }

    #[test]
    fn attempts_that_disagree_are_flaky() {
        let expectations = expecting(&[ExpectedOutcome::Pass]);
        let pass = (Pass, Verdict::Expected);
        let crash = (Crash, Verdict::Unexpected);

        assert_eq!(expectations.overall(&[crash, pass]), Verdict::Flaky);
        assert_eq!(expectations.overall(&[crash, crash]), Verdict::Unexpected);
        assert_eq!(expectations.overall(&[pass, pass]), Verdict::Expected);
        assert_eq!(
            expectations.overall(&[(Crash, Verdict::Known), (Pass, Verdict::Fixed)]),
            Verdict::Flaky
        );
    }
}
