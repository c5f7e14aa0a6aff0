//! Chooses the one finding of a failed test, from what its runner says and what it printed.

use crate::base::text::shorten;
use crate::classify::groups::Group;
use crate::classify::output::Output;
use crate::model::{Finding, Outcome};

const SUMMARY_LENGTH: usize = 200;

/// A failure as the runner states it, such as an assertion that did not hold.
#[derive(Default)]
pub struct Stated {
    pub line: usize,
    pub summary: String,
    /// What sets it apart from the test's other failures, and holds no value of this run. If it is
    /// empty the signature is weak.
    pub identity: String,
    pub file: Option<String>,
}

impl Stated {
    /// The finding. `test` goes into its signature, so it must not depend on the machine.
    pub fn signed(self, outcome: Outcome, test: &str) -> Group {
        let parts = ["test", test, &self.identity];
        let summary = shorten(&self.summary, SUMMARY_LENGTH);
        let finding = Finding {
            line: Some(self.line),
            key_lines: vec![self.line],
            ..Finding::signed(outcome, &parts, self.identity.is_empty(), summary)
        };
        Group {
            file: self.file,
            ..Group::of(finding)
        }
    }
}

/// The gravest failure of one test.
pub fn gravest(groups: impl IntoIterator<Item = Group>) -> Option<Group> {
    groups.into_iter().min_by_key(|group| group.rank(None))
}

/// Reports the group as the failure of `test`.
pub fn report(mut group: Group, test: &str, outside: &mut Output) {
    group.finding.test = Some(shorten(test, MAX_NAME_LENGTH));
    group.count = 1;
    group.lines.truncate(1);
    outside.add(group);
}

const MAX_NAME_LENGTH: usize = 1000;

/// Reports what was printed among tests, by one that may have passed. Ordinary errors are dropped,
/// but a crash is never hidden.
pub fn report_unowned(groups: impl IntoIterator<Item = Group>, outside: &mut Output) {
    for group in groups {
        if group.is_grave() {
            outside.add(group);
        }
    }
}

/// The last part of a path, which is the same on every machine.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
