//! What one cell has to tell a reader who saw the run before.

use serde::Serialize;

use crate::model::{Attempt, Outcome, Verdict};
use crate::record::CellResult;

/// In the order of the first screen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeCategory {
    New,
    /// The probe was not put to the compiler, and should have been.
    Infrastructure,
    Flaky,
    Fixed,
    /// Another outcome, which the probe also allows.
    Changed,
    Known,
}

impl ChangeCategory {
    pub const ALL: [Self; 6] = [
        Self::New,
        Self::Infrastructure,
        Self::Flaky,
        Self::Fixed,
        Self::Changed,
        Self::Known,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::New => "New failures",
            Self::Infrastructure => "Broken infrastructure",
            Self::Flaky => "Flaky",
            Self::Fixed => "Fixed",
            Self::Changed => "Changed, and still as expected",
            Self::Known => "Known failures",
        }
    }

    /// It asks nothing of the reader, and is folded away.
    pub fn is_calm(self) -> bool {
        self >= Self::Changed
    }

    /// `before` is the same cell in the run compared with, if there is such a run (`compared`) and it has one.
    /// Without that run, the verdicts stand as they were recorded.
    pub fn of(now: &CellResult, before: Option<&CellResult>, compared: bool) -> Option<Self> {
        let (Some(result), Some(verdict)) = (now.result(), now.verdict()) else {
            return Some(Self::Infrastructure);
        };
        let earlier = before
            .and_then(CellResult::result)
            .filter(|earlier| earlier.outcome.is_tested());
        if !result.outcome.is_tested() {
            let lost = result.outcome == Outcome::Broken
                || verdict == Verdict::Unexpected
                || earlier.is_some() && verdict == Verdict::Skipped;
            return lost
                .then_some(Self::Infrastructure)
                .or((verdict == Verdict::Known).then_some(Self::Known));
        }
        let same = earlier.is_some_and(|earlier| ends_alike(earlier, result));
        match verdict {
            Verdict::Flaky => Some(Self::Flaky),
            Verdict::Fixed => Some(Self::Fixed),
            Verdict::Unexpected => Some(if same { Self::Known } else { Self::New }),
            Verdict::Known => Some(if result.by_baseline && compared && !same {
                Self::New
            } else {
                Self::Known
            }),
            Verdict::Expected | Verdict::Skipped if same || earlier.is_none() => None,
            Verdict::Expected | Verdict::Skipped => match before?.verdict()? {
                // A bug that comes and goes is not fixed by staying away once.
                Verdict::Flaky => None,
                _ if now
                    .cell
                    .expectations(&[], false)
                    .known
                    .iter()
                    .any(|known| known.flaky) =>
                {
                    None
                }
                Verdict::Unexpected | Verdict::Known => Some(Self::Fixed),
                _ => Some(Self::Changed),
            },
        }
    }
}

pub fn ends_alike(one: &Attempt, other: &Attempt) -> bool {
    one.outcome == other.outcome && one.signature() == other.signature()
}
