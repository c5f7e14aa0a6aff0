//! Tests generated code, and the compiler's statistics about it, against a probe's `check:`.

use regex::Regex;

use crate::base::pattern;
use crate::base::text::shorten;
use crate::model::config::Check;
use crate::model::{Finding, Outcome};

const QUOTED_LINE_LENGTH: usize = 160;

/// What there is to look at.
pub struct Evidence<'a> {
    /// PTX, assembly or IR. There is none if the tool gives no text.
    pub code: Option<&'a str>,
    /// What the probe printed.
    pub printed: &'a str,
    /// What the compiler printed when it was asked for its statistics.
    pub report: &'a str,
}

#[derive(Debug, Default)]
pub struct Checked {
    pub failure: Option<Finding>,
    /// The checks that could not be made.
    pub notes: Vec<String>,
}

/// One requirement that is not met.
struct Violation {
    description: String,
    /// The line that holds something unwanted.
    line: Option<String>,
}

/// An upper bound on a resource that kernels use.
struct Bound {
    limit: Option<u64>,
    unit: &'static str,
    /// Matches the figure as ptxas reports it (group 1), or as AMD's assembly states it (group 2).
    figure: &'static Regex,
}

pub fn check<'c>(checks: impl Iterator<Item = &'c Check>, evidence: &Evidence) -> Checked {
    let mut violations = Vec::new();
    let mut notes = Vec::new();

    for check in checks {
        if check.printed {
            violations.extend(check_patterns(check, evidence.printed, "the output"));
        } else if let Some(code) = evidence.code {
            violations.extend(check_patterns(check, code, "the code"));
        } else if needs_text(check) {
            notes.push("its patterns were not checked: this tool gives no code as text".to_owned());
        }

        for Bound {
            limit,
            unit,
            figure,
        } in bounds(check)
        {
            let Some(limit) = limit else {
                continue;
            };
            match largest_figure(figure, evidence) {
                Some(used) if used > limit => violations.push(Violation {
                    description: format!("it uses {used} {unit}, and the bound is {limit}"),
                    line: None,
                }),
                Some(_) => {}
                None => notes.push(format!(
                    "its {unit} were not checked: this tool does not report them"
                )),
            }
        }
    }

    Checked {
        failure: finding(violations),
        notes,
    }
}

/// The first violation is the summary. The others, and all offending lines, are the details.
fn finding(violations: Vec<Violation>) -> Option<Finding> {
    let mut text = Vec::new();
    for violation in violations {
        text.push(violation.description);
        if let Some(line) = violation.line {
            text.push(line);
        }
    }

    let (summary, details) = text.split_first()?;
    Some(Finding {
        details: details.to_vec(),
        ..Finding::stated(Outcome::WrongResult, summary)
    })
}

/// Whether the check has a pattern that some text could violate.
fn needs_text(check: &Check) -> bool {
    let requires_something = !check_patterns(check, "", "").is_empty();
    requires_something || !check.lacks.is_empty() || !check.forbids.is_empty()
}

/// `name` is what messages call the text.
fn check_patterns(check: &Check, text: &str, name: &str) -> Vec<Violation> {
    let missing = |wanted: &str| Violation {
        description: format!("{name} lacks `{wanted}`"),
        line: None,
    };
    let present = |unwanted: &str, offset: usize| Violation {
        description: format!("{name} holds `{unwanted}`"),
        line: Some(shorten(line_at(text, offset), QUOTED_LINE_LENGTH)),
    };

    let mut violations = Vec::new();
    for wanted in &check.contains {
        if !text.contains(wanted) {
            violations.push(missing(wanted));
        }
    }
    for wanted in &check.matches {
        if !wanted.0.is_match(text) {
            violations.push(missing(wanted.0.as_str()));
        }
    }
    for unwanted in &check.lacks {
        if let Some(offset) = text.find(unwanted) {
            violations.push(present(unwanted, offset));
        }
    }
    for unwanted in &check.forbids {
        if let Some(found) = unwanted.0.find(text) {
            violations.push(present(unwanted.0.as_str(), found.start()));
        }
    }
    violations
}

fn line_at(text: &str, offset: usize) -> &str {
    let start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
    text[start..].lines().next().unwrap_or_default().trim()
}

fn bounds(check: &Check) -> [Bound; 3] {
    [
        Bound {
            limit: check.registers,
            unit: "registers",
            figure: pattern!(r"Used ([0-9]+) registers|\.vgpr_count: +([0-9]+)"),
        },
        Bound {
            limit: check.stack,
            unit: "bytes of stack",
            figure: pattern!(r"([0-9]+) bytes stack frame|\.private_segment_fixed_size: +([0-9]+)"),
        },
        Bound {
            limit: check.spills,
            unit: "spills",
            figure: pattern!(r"([0-9]+) bytes spill stores|\.[sv]gpr_spill_count: +([0-9]+)"),
        },
    ]
}

/// The largest figure of any kernel, wherever it is reported.
fn largest_figure(figure: &Regex, evidence: &Evidence) -> Option<u64> {
    let code = evidence.code.unwrap_or_default();
    [evidence.report, evidence.printed, code]
        .into_iter()
        .flat_map(|text| figure.captures_iter(text))
        .filter_map(|found| found.get(1).or(found.get(2)))
        .filter_map(|digits| digits.as_str().parse().ok())
        .max()
}
