//! A bundle's `report.md`, ready to paste into an upstream tracker.

use anyhow::Result;
use itertools::Itertools;

use crate::diagnose::bisect::Bisection;
use crate::diagnose::bundle::{self, Bundle, Reproduces, script};
use crate::diagnose::{Case, CaseStatus};
use crate::model::FactKind;
use crate::report::markdown::{code, fenced, inline};

/// A longer input is only referred to.
const MAX_SOURCE_BYTES: usize = 8000;
/// How many of the output's last lines are shown if it has no key line.
const LAST_LINES: usize = 10;
/// Words in the names of the host's facts that a maintainer asks for.
const HOST_FACTS: [&str; 5] = ["distribution", "kernel", "libc", "gpus", "driver"];

/// Writes the report into the case's bundle, if it has one.
pub fn write(case: &Case) -> Result<()> {
    let Some(bundle) = &case.bundle else {
        return Ok(());
    };

    let sections = [
        ("What happens", what_happens(case, bundle)),
        ("To reproduce", to_reproduce(bundle)),
        ("Which versions", which_versions(case, bundle)),
        ("Environment", environment(bundle)),
    ];
    let mut text = format!("# {}\n", inline(&title(bundle)));
    for (heading, body) in sections {
        text += &format!("\n## {heading}\n\n{}\n", body.trim_end());
    }
    bundle::write_file(&bundle.folder.join("report.md"), &text)
}

/// The case's bisection, if that was about the failure in the bundle.
pub(super) fn bisection<'a>(case: &'a Case, bundle: &Bundle) -> Option<&'a Bisection> {
    let bisection = case.report.bisection.as_ref()?;
    let agrees = bisection.agrees_with(&bundle.cell.toolchain.label, bundle.finding.outcome);
    agrees.then_some(bisection)
}

pub(super) fn describe_check(reproduces: Reproduces) -> &'static str {
    match reproduces {
        Reproduces::Exactly => "The script was run, and failed in the same way.",
        Reproduces::Outcome => {
            "The script was run, and did NOT show the failure: it had the same outcome under \
             another signature."
        }
        Reproduces::No => {
            "The script was run, and did NOT show the failure: it lacks something that crossprobe's \
             run had."
        }
    }
}

fn title(bundle: &Bundle) -> String {
    let cell = &bundle.cell;
    // A label would name the folder of a toolchain that was built on this machine.
    let mut toolchains = cell.toolchains().map(|toolchain| match &toolchain.version {
        Some(version) => format!("{} {version}", toolchain.family),
        None => toolchain.family.clone(),
    });

    let mut title = format!("{} of {}", cell.tool, toolchains.join(" with "));
    if let Some(target) = &cell.target {
        title += &format!(" for {target}");
    }
    bundle
        .script
        .without_paths(&format!("{title}: {}", bundle.finding.summary))
}

fn what_happens(case: &Case, bundle: &Bundle) -> String {
    let finding = &bundle.finding;
    let quoted = |text: &str| code(&bundle.script.without_paths(text));

    let mut items = vec![format!(
        "Outcome: {}, {}",
        finding.outcome,
        quoted(&finding.summary)
    )];
    if case.report.status == Some(CaseStatus::Flaky) {
        items.push("It does not happen every time.".to_owned());
    }
    if let Some(complaint) = &finding.complaint {
        items.push(format!("The verifier's complaint: {}", quoted(complaint)));
    }
    if let Some(stage) = &finding.stage {
        items.push(format!("Stage: {}", quoted(stage)));
    }
    if !finding.frames.is_empty() {
        let frames = finding.frames.iter().map(|frame| code(frame)).join(", ");
        items.push(format!("Top frames: {frames}"));
    }
    items.extend(finding.details.iter().map(|detail| quoted(detail)));
    for (name, value) in &bundle.script.variables {
        items.push(format!(
            "It happens only with {}",
            quoted(&format!("{name}={value}"))
        ));
    }
    items.push(format!(
        "crossprobe's signature: {}",
        code(&finding.signature)
    ));

    let lines = key_lines(bundle);
    if lines.trim().is_empty() {
        return format!("{}\nIt prints nothing.", list(items));
    }
    format!(
        "{}\nThe key lines of `output.txt`:\n\n{}",
        list(items),
        fenced(&lines)
    )
}

fn key_lines(bundle: &Bundle) -> String {
    let lines = bundle.output.lines().collect_vec();
    let numbers = &bundle.finding.key_lines;
    if numbers.is_empty() {
        return lines.iter().tail(LAST_LINES).join("\n");
    }
    numbers
        .iter()
        .filter_map(|number| lines.get(number.checked_sub(1)?))
        .join("\n")
}

fn to_reproduce(bundle: &Bundle) -> String {
    let script = &bundle.script;
    let name = code(bundle.cell.probe.files[0].path.trim_start_matches("../"));
    let mut text = match std::str::from_utf8(&bundle.source) {
        Ok(source) if source.len() <= MAX_SOURCE_BYTES => format!("{name}:\n\n{}", fenced(source)),
        _ => format!("The input is {name}, in the folder `{}`.\n", script::INPUT),
    };

    let commands = [script.exports(), script.commands.clone()]
        .concat()
        .join("\n");
    text += &format!("\n{}\n", fenced(&commands.replace("\"$here\"/", "")));

    text += &format!("{} does this. ", code(&script.usage()));
    for caveat in &script.caveats {
        text += &format!("{} ", inline(caveat));
    }
    text + describe_check(bundle.reproduces)
}

fn which_versions(case: &Case, bundle: &Bundle) -> String {
    let reduction = case.report.reduction.as_ref();
    let mut text = String::new();
    for toolchain in reduction.iter().flat_map(|reduction| &reduction.passes_on) {
        text += &format!("It passes on {}.\n\n", inline(toolchain));
    }
    let Some(bisection) = bisection(case, bundle) else {
        return text + "No range of versions was searched.";
    };

    text += &inline(&bisection.answer);
    if reduction.is_some() {
        text += " (This is of the input before it was reduced.)";
    }

    text += "\n\n| Version | Outcome | Cause |\n|---|---|---|\n";
    for version in &bisection.versions {
        let outcome = match version.outcome {
            Some(outcome) => outcome.name(),
            None if version.untested.is_some() => "untested",
            None => continue,
        };
        let summary = bundle
            .script
            .without_paths(version.summary.as_deref().unwrap_or_default());
        text += &format!(
            "| {} | {outcome} | {} |\n",
            inline(&version.toolchain),
            inline(&summary)
        );
    }

    let warnings = bisection.warnings.iter().map(|warning| inline(warning));
    format!("{text}\n{}", list(warnings))
}

fn environment(bundle: &Bundle) -> String {
    let mut text = "| Fact | Value |\n|---|---|\n".to_owned();
    for (kind, name, value) in bundle.facts.iter().flat_map(|facts| facts.iter()).unique() {
        if interests_a_maintainer(kind, name) {
            let value = bundle.script.without_paths(value);
            text += &format!("| {} | {} |\n", inline(name), inline(&value));
        }
    }
    text
}

fn interests_a_maintainer(kind: FactKind, name: &str) -> bool {
    match kind {
        // A build's digest means nothing to others, and LLVM's LLVM version only repeats its
        // version.
        FactKind::Toolchain => !name.contains(" build (") && name != "llvm LLVM version",
        FactKind::Tool => name == "host compiler",
        FactKind::Package => true,
        FactKind::Host => name
            .to_lowercase()
            .split(' ')
            .any(|word| HOST_FACTS.contains(&word)),
        _ => false,
    }
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items
        .into_iter()
        .map(|item| format!("- {item}\n"))
        .collect()
}
