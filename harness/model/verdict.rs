//! Holds an outcome against what was expected of the cell.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Outcome;
use crate::base::text;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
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

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// An outcome, or a class of them, as a probe names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ExpectedOutcome {
    Pass,
    Rejected,
    /// A pass or a rejection.
    Clean,
    /// A verifier abort, a fatal error or a crash.
    Abnormal,
    VerifierAbort,
    FatalError,
    Crash,
    Timeout,
    OutOfMemory,
    DeviceFault,
    WrongResult,
    Unsupported,
}

impl ExpectedOutcome {
    /// `broken` is the one outcome that nobody can want.
    pub fn exactly(outcome: Outcome) -> Option<Self> {
        Some(match outcome {
            Outcome::Pass => Self::Pass,
            Outcome::Rejected => Self::Rejected,
            Outcome::VerifierAbort => Self::VerifierAbort,
            Outcome::FatalError => Self::FatalError,
            Outcome::Crash => Self::Crash,
            Outcome::Timeout => Self::Timeout,
            Outcome::OutOfMemory => Self::OutOfMemory,
            Outcome::DeviceFault => Self::DeviceFault,
            Outcome::WrongResult => Self::WrongResult,
            Outcome::Unsupported => Self::Unsupported,
            Outcome::Broken => return None,
        })
    }

    fn admits(self, outcome: Outcome) -> bool {
        match self {
            Self::Clean => outcome.is_clean(),
            Self::Abnormal => {
                matches!(
                    outcome,
                    Outcome::VerifierAbort | Outcome::FatalError | Outcome::Crash
                )
            }
            _ => Self::exactly(outcome) == Some(self),
        }
    }
}

/// What one attempt showed.
#[derive(Clone, Copy, Debug)]
pub struct Observation<'a> {
    pub outcome: Outcome,
    pub signature: Option<&'a str>,
    pub summary: &'a str,
    pub output: &'a str,
    /// The step that decided, counted from 1.
    pub step: u32,
}

/// A description that an attempt may fit: an expectation, or a known bug.
#[derive(Clone, Copy, Debug, Default)]
pub struct OutcomeMatcher<'a> {
    /// Any failure, when empty.
    pub outcomes: &'a [ExpectedOutcome],
    /// Text that a failure's output must hold.
    pub message: Option<&'a str>,
    pub signature: Option<&'a str>,
    /// The step at which a failure must come.
    pub step: Option<u32>,
    /// The bug does not show every time, so its absence is no fix.
    pub flaky: bool,
}

impl OutcomeMatcher<'_> {
    pub fn fits(&self, seen: &Observation) -> bool {
        let outcome = match self.outcomes {
            [] => seen.outcome != Outcome::Pass && seen.outcome.is_tested(),
            wanted => wanted.iter().any(|wanted| wanted.admits(seen.outcome)),
        };
        // `clean` with a message means: a pass, or that rejection.
        let exempt = seen.outcome == Outcome::Pass && self.outcomes != [ExpectedOutcome::Pass];
        let says = |text: &str| {
            seen.summary.contains(text) || unquoted(seen.output).any(|line| line.contains(text))
        };
        outcome
            && (exempt || self.message.is_none_or(says))
            && (seen.outcome == Outcome::Pass || self.step.is_none_or(|step| step == seen.step))
            && self
                .signature
                .is_none_or(|signature| seen.signature == Some(signature))
    }
}

/// The lines of an output, less the source lines that it quotes: those may hold the expectation itself.
fn unquoted(output: &str) -> impl Iterator<Item = &str> {
    let below = output.lines().skip(1).chain([""]);
    output
        .lines()
        .zip(below)
        .filter(|(_, below)| !text::is_caret(below.trim()))
        .map(|(line, _)| line)
}

/// How the same cell ended in the baseline.
#[derive(Clone, Copy, Debug)]
pub struct BaselineResult<'a> {
    pub outcome: Outcome,
    pub signature: Option<&'a str>,
    /// It missed its expectation, and no `known` entry covered it.
    pub undeclared_failure: bool,
}

/// Everything that a cell is held against.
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
        let plain = |verdict| Judgement {
            verdict,
            by_baseline: false,
        };
        let unsupported = seen.outcome == Outcome::Unsupported;
        if seen.outcome == Outcome::Broken || unsupported && self.required {
            return plain(Verdict::Unexpected);
        }
        if self.known.iter().any(|known| known.fits(seen)) {
            return plain(Verdict::Known);
        }
        if self.expect.fits(seen) {
            let was_failing = self.baseline.is_some_and(|before| {
                before.undeclared_failure && before.outcome.is_tested() && !before.is(seen)
            });
            let gone = was_failing || self.known.iter().any(|known| !known.flaky);
            return plain(if gone {
                Verdict::Fixed
            } else {
                Verdict::Expected
            });
        }
        match self.baseline {
            Some(before) if unsupported && before.outcome.is_tested() => plain(Verdict::Unexpected),
            _ if unsupported => plain(Verdict::Skipped),
            Some(before) if before.is(seen) => Judgement {
                verdict: Verdict::Known,
                by_baseline: true,
            },
            _ => plain(Verdict::Unexpected),
        }
    }

    /// The verdict on a cell from those on its attempts, which are never empty.
    pub fn overall(&self, attempts: &[(Outcome, Verdict)]) -> Verdict {
        let worst = attempts
            .iter()
            .map(|(_, verdict)| *verdict)
            .min()
            .unwrap_or(Verdict::Unexpected);
        let steady = attempts.windows(2).all(|pair| pair[0] == pair[1]);
        let declared = self.known.iter().any(|known| known.flaky)
            || attempts.iter().all(|a| a.1 == Verdict::Known);
        let always_wrong = attempts
            .iter()
            .all(|(_, verdict)| *verdict == Verdict::Unexpected);
        if steady || always_wrong || declared && !worst.is_red() {
            worst
        } else {
            Verdict::Flaky
        }
    }
}

impl BaselineResult<'_> {
    fn is(&self, seen: &Observation) -> bool {
        self.outcome == seen.outcome && self.signature == seen.signature
    }
}

#[cfg(test)]
mod tests {
    use super::Outcome::*;
    use super::*;

    fn seen(outcome: Outcome, output: &str) -> Observation<'_> {
        Observation {
            outcome,
            signature: (outcome != Pass).then_some("sig"),
            summary: "",
            output,
            step: 1,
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

    fn verdict(standard: &Expectations, outcome: Outcome) -> Verdict {
        standard.judge(&seen(outcome, "")).verdict
    }

    #[test]
    fn an_expected_rejection_matches_only_that_rejection() {
        let mut standard = expecting(&[ExpectedOutcome::Rejected]);
        standard.expect.message = Some("InvalidIRError");
        let judge = |outcome, output| standard.judge(&seen(outcome, output)).verdict;
        assert_eq!(
            judge(Rejected, "ERROR: InvalidIRError: x"),
            Verdict::Expected
        );
        assert_eq!(judge(Rejected, "ERROR: UndefVarError"), Verdict::Unexpected);
        assert_eq!(
            judge(
                Rejected,
                "a.ll:1:1: error: x\n; message: InvalidIRError\n  ^"
            ),
            Verdict::Unexpected
        );
        assert_eq!(
            judge(Crash, "ERROR: InvalidIRError: x"),
            Verdict::Unexpected
        );
        assert_eq!(judge(Pass, ""), Verdict::Unexpected);
    }

    #[test]
    fn a_known_bug_is_known_fixed_or_changed() {
        let mut standard = expecting(&[ExpectedOutcome::Pass]);
        standard.known = vec![OutcomeMatcher {
            outcomes: &[ExpectedOutcome::Crash],
            signature: Some("sig"),
            ..OutcomeMatcher::default()
        }];
        assert_eq!(verdict(&standard, Crash), Verdict::Known);
        assert_eq!(verdict(&standard, Pass), Verdict::Fixed);
        assert_eq!(verdict(&standard, FatalError), Verdict::Unexpected);
        assert_eq!(verdict(&standard, Unsupported), Verdict::Skipped);
        assert_eq!(verdict(&standard, Broken), Verdict::Unexpected);
        standard.known[0].signature = Some("another");
        assert_eq!(verdict(&standard, Crash), Verdict::Unexpected);
    }

    #[test]
    fn against_a_baseline_only_changes_fail() {
        let against = |before: Outcome, now| {
            let signature = (before != Pass).then_some("sig");
            let baseline = Some(BaselineResult {
                outcome: before,
                signature,
                undeclared_failure: before != Pass,
            });
            verdict(
                &Expectations {
                    baseline,
                    ..expecting(&[ExpectedOutcome::Pass])
                },
                now,
            )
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
        let standard = expecting(&[ExpectedOutcome::Pass]);
        let (pass, crash) = ((Pass, Verdict::Expected), (Crash, Verdict::Unexpected));
        assert_eq!(standard.overall(&[crash, pass]), Verdict::Flaky);
        assert_eq!(standard.overall(&[crash, crash]), Verdict::Unexpected);
        assert_eq!(standard.overall(&[pass, pass]), Verdict::Expected);
        assert_eq!(
            standard.overall(&[(Crash, Verdict::Known), (Pass, Verdict::Fixed)]),
            Verdict::Flaky
        );
    }
}
