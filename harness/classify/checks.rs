//! Holds generated code, and what the compiler reported of it, against a probe's `check:`.

use crate::base::pattern;
use crate::base::text::shorten;
use crate::model::config::Check;
use crate::model::{Finding, Outcome};

/// What there is to look at.
pub struct Evidence<'a> {
    /// PTX, assembly or IR; none if the tool gives no text.
    pub code: Option<&'a str>,
    /// What the probe printed.
    pub printed: &'a str,
    /// What the compiler printed when it was asked for its statistics.
    pub report: &'a str,
}

#[derive(Debug, Default)]
pub struct Checked {
    pub failure: Option<Finding>,
    /// The demands that could not be judged.
    pub notes: Vec<String>,
}

pub fn check<'c>(checks: impl Iterator<Item = &'c Check>, evidence: &Evidence) -> Checked {
    let (mut failures, mut notes) = (Vec::new(), Vec::new());
    for check in checks {
        let (text, what) = if check.printed {
            (Some(evidence.printed), "the output")
        } else {
            (evidence.code, "the code")
        };
        match text {
            Some(text) => failures.extend(patterns(check, text, what)),
            None if patterns(check, "", what).next().is_some()
                || !check.lacks.is_empty()
                || !check.forbids.is_empty() =>
            {
                notes.push(
                    "its patterns were not checked: this tool gives no code as text".to_owned(),
                );
            }
            None => {}
        }
        // ptxas reports these when asked; AMD's assembly carries them in its metadata.
        let bounds = [
            (
                check.registers,
                "registers",
                pattern!(r"Used ([0-9]+) registers|\.vgpr_count: +([0-9]+)"),
            ),
            (
                check.stack,
                "bytes of stack",
                pattern!(r"([0-9]+) bytes stack frame|\.private_segment_fixed_size: +([0-9]+)"),
            ),
            (
                check.spills,
                "spills",
                pattern!(r"([0-9]+) bytes spill stores|\.[sv]gpr_spill_count: +([0-9]+)"),
            ),
        ];
        for (bound, what, reported) in bounds
            .into_iter()
            .filter_map(|(bound, what, reported)| Some((bound?, what, reported)))
        {
            let figures = [
                evidence.report,
                evidence.printed,
                evidence.code.unwrap_or_default(),
            ]
            .into_iter()
            .flat_map(|text| reported.captures_iter(text));
            match figures
                .filter_map(|found| found.get(1).or(found.get(2))?.as_str().parse::<u64>().ok())
                .max()
            {
                Some(used) if used > bound => failures.push((
                    format!("it uses {used} {what}, and the bound is {bound}"),
                    None,
                )),
                Some(_) => {}
                None => notes.push(format!(
                    "its {what} were not checked: this tool does not report them"
                )),
            }
        }
    }
    let details = failures
        .iter()
        .enumerate()
        .flat_map(|(index, (what, line))| (index > 0).then_some(what).into_iter().chain(line))
        .cloned()
        .collect();
    let failure = failures.first().map(|(summary, _)| Finding {
        details,
        ..Finding::stated(Outcome::WrongResult, summary)
    });
    Checked { failure, notes }
}

/// Each demand that the text misses, with the line that offends.
fn patterns<'a>(
    check: &'a Check,
    text: &'a str,
    what: &'a str,
) -> impl Iterator<Item = (String, Option<String>)> {
    let line_at = |at: usize| {
        let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        Some(shorten(
            text[start..].lines().next().unwrap_or_default().trim(),
            160,
        ))
    };
    let absent = check
        .contains
        .iter()
        .filter(|wanted| !text.contains(*wanted))
        .map(String::as_str);
    let unmatched = check
        .matches
        .iter()
        .filter(|wanted| !wanted.0.is_match(text))
        .map(|wanted| wanted.0.as_str());
    let present = check
        .lacks
        .iter()
        .filter_map(|unwanted| Some((unwanted.as_str(), text.find(unwanted)?)));
    let matched = check
        .forbids
        .iter()
        .filter_map(|unwanted| Some((unwanted.0.as_str(), unwanted.0.find(text)?.start())));
    let missing = absent
        .chain(unmatched)
        .map(move |wanted| (format!("{what} lacks `{wanted}`"), None));
    missing.chain(
        present
            .chain(matched)
            .map(move |(unwanted, at)| (format!("{what} holds `{unwanted}`"), line_at(at))),
    )
}
