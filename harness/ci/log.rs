//! A job's log: the service's own markers, around text that cannot act as one.

use std::io::Write;

use super::Service;
use super::failures::{grouped, title};
use crate::base::text::{count, inert, plain};
use crate::record::Run;
use crate::report::test_case;

/// Buildkite shows only the last 2 MB of a log.
const GROUPS: usize = 50;
const GROUP_BYTES: usize = 16 << 10;

pub struct Log {
    pub service: Service,
    /// The standard output is taken by a JSON document. Both services read either stream.
    pub on_stderr: bool,
}

impl Log {
    /// The line is written as it is, so only this module's siblings may make one.
    pub(super) fn raw(&self, line: &str) {
        let _ = if self.on_stderr {
            writeln!(std::io::stderr(), "{line}")
        } else {
            writeln!(std::io::stdout(), "{line}")
        };
    }

    /// A folded group for each failure, with its output. What is printed next is not folded.
    pub fn failures(&self, run: &Run) {
        let grouped = grouped(run);
        for cells in grouped.iter().take(GROUPS) {
            let heading = plain(&title(cells))
                .replace('\n', " ")
                .replace("##[", r"##\[");
            self.raw(&match self.service {
                // Buildkite would look for the name of an emoji between two colons.
                Service::Buildkite => format!(
                    "--- {}",
                    heading.replace("::", " ").replace(':', "\u{a789}")
                ),
                Service::Github => format!("::group::{}", heading.replace('%', "%25")),
            });
            test_case::explanation(run, cells[0], GROUP_BYTES)
                .lines()
                .for_each(|line| self.raw(&inert(line)));
            if self.service == Service::Github {
                self.raw("::endgroup::");
            }
        }
        if self.service == Service::Buildkite {
            self.raw("+++ Results");
        }
        if grouped.len() > GROUPS {
            self.raw(&format!(
                "{} cut from the log; the run has them",
                count(grouped.len() - GROUPS, "more failure")
            ));
        }
    }
}
