//! Tests generated code, and the compiler's statistics about it, against a probe's `check:`.

use itertools::Itertools;
use regex::Regex;

use super::signature::normalise;
use crate::base::pattern;
use crate::base::text::shorten;
use crate::model::config::Check;
use crate::model::findings::Overrun;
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
    /// One for each demand that is not met.
    pub failures: Vec<Finding>,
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

pub fn check(checks: &[&Check], evidence: &Evidence) -> Checked {
    let mut violations = Vec::new();
    let mut notes = Vec::new();

    for check in checks {
        if check.printed {
            violations.extend(check_patterns(check, evidence.printed));
        } else if let Some(code) = evidence.code {
            violations.extend(check_patterns(check, code));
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
                    description: Overrun {
                        used,
                        unit,
                        bound: limit,
                    }
                    .to_string(),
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
        failures: findings(violations, checks),
        notes,
    }
}

fn findings(violations: Vec<Violation>, checks: &[&Check]) -> Vec<Finding> {
    if violations.is_empty() {
        return Vec::new();
    }
    let ambiguous = ambiguous_descriptions(checks);

    let mut findings: Vec<Finding> = Vec::new();
    for Violation { description, line } in violations {
        let mut finding = Finding::stated(Outcome::WrongResult, &description);
        finding.details = Vec::from_iter(line);
        if ambiguous.contains(&description) {
            finding.test = Some(description);
        }
        if !findings.iter().any(|earlier| earlier.covers(&finding)) {
            findings.push(finding);
        }
    }
    findings
}

/// A signature drops numbers and paths, so `.align 4` and `.align 8` have the same one. This lists
/// the violations that would share theirs with another. Each is set apart as a test of its own.
fn ambiguous_descriptions(checks: &[&Check]) -> Vec<String> {
    let mut descriptions = Vec::new();
    for check in checks {
        let name = text_name(check);
        let required = check.contains.iter().map(String::as_str);
        for wanted in required.chain(check.matches.iter().map(|regex| regex.0.as_str())) {
            descriptions.push(lacks(name, wanted));
        }
        let forbidden = check.lacks.iter().map(String::as_str);
        for unwanted in forbidden.chain(check.forbids.iter().map(|regex| regex.0.as_str())) {
            descriptions.push(holds(name, unwanted));
        }
    }

    let distinct = descriptions.into_iter().unique();
    let by_signature = distinct.into_group_map_by(|description| normalise(description));
    let shared = by_signature.into_values().filter(|group| group.len() > 1);
    shared.flatten().collect()
}

/// The findings in one that release 0.1 recorded, whose details listed all further violations.
pub fn split(joined: &Finding) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut current = Finding {
        details: Vec::new(),
        ..joined.clone()
    };
    for detail in &joined.details {
        let is_description = pattern!("^the (?:code|output) (?:lacks|holds) `").is_match(detail)
            || Overrun::parse(detail).is_some();
        if is_description {
            findings.push(current);
            current = Finding::stated(Outcome::WrongResult, detail);
        } else {
            current.details.push(detail.clone());
        }
    }
    findings.push(current);
    findings
}

/// What messages call the text that the check looks at.
fn text_name(check: &Check) -> &'static str {
    if check.printed {
        "the output"
    } else {
        "the code"
    }
}

fn lacks(name: &str, wanted: &str) -> String {
    format!("{name} lacks `{wanted}`")
}

fn holds(name: &str, unwanted: &str) -> String {
    format!("{name} holds `{unwanted}`")
}

/// Whether the check has a pattern that some text could violate.
fn needs_text(check: &Check) -> bool {
    let requires_something = !check_patterns(check, "").is_empty();
    requires_something || !check.lacks.is_empty() || !check.forbids.is_empty()
}

fn check_patterns(check: &Check, text: &str) -> Vec<Violation> {
    let name = text_name(check);
    let missing = |wanted: &str| Violation {
        description: lacks(name, wanted),
        line: None,
    };
    let present = |unwanted: &str, offset: usize| Violation {
        description: holds(name, unwanted),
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
