//! The Markdown bug report of a bundle.

use std::path::Path;

use itertools::Itertools;
use serde::Serialize;

use super::bisect::{Bisected, Version};
use crate::base::quote;
use crate::diagnose::bundle::script::{self, Script};
use crate::model::{Cell, FactKind, Facts, Finding, Outcome, Toolchain};
use crate::report::markdown::{code, fenced, inline};
use crate::report::page::{Page, Tone};

/// A longer input is only referred to.
const MAX_SHOWN: usize = 8000;
/// Lines of output that are shown where none is a key line.
const LAST_LINES: usize = 10;
/// The facts of the machine that a maintainer asks for.
const HOST_FACTS: [&str; 5] = ["distribution", "kernel", "libc", "gpus", "driver"];

/// How the script ended when it was tried.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reproduces {
    No,
    /// With the same outcome, and other words.
    Outcome,
    /// With the same signature.
    Exactly,
}

impl Reproduces {
    fn sentence(self) -> &'static str {
        match self {
            Self::Exactly => "The script was run, and failed in the same way.",
            Self::Outcome => {
                "The script was run, and had the same outcome under another signature."
            }
            Self::No => {
                "The script was run, and did NOT show the failure: it lacks something that crossprobe's run had."
            }
        }
    }
}

pub struct BugReport<'a> {
    /// With its probe in the bundle.
    pub cell: &'a Cell,
    pub finding: &'a Finding,
    pub output: &'a str,
    pub content: &'a [u8],
    pub facts: Vec<&'a Facts>,
    pub script: &'a Script,
    pub reproduces: Reproduces,
    pub is_flaky: bool,
    pub boundary: Option<&'a Bisected>,
    pub is_reduced: bool,
    pub passes_on: &'a [String],
}

#[derive(Serialize)]
pub struct Bundled {
    folder: String,
    signature: String,
    outcome: Outcome,
    reproduces: Reproduces,
    boundary: Option<String>,
    /// The inherited variables that the script has to set.
    variables: Vec<String>,
    caveats: Vec<String>,
    /// How to run the script on this machine.
    command: String,
}

impl BugReport<'_> {
    pub fn markdown(&self) -> String {
        let (cell, finding) = (self.cell, self.finding);
        let target = cell
            .target
            .as_ref()
            .map(|target| format!(" for {target}"))
            .unwrap_or_default();
        let title = format!(
            "{} of {}{target}: {}",
            cell.tool,
            toolchain_names(cell),
            finding.summary
        );
        let sections = [
            ("What happens", self.cause()),
            ("To reproduce", self.steps()),
            ("Which versions", self.boundary()),
            ("Environment", self.environment()),
        ];
        let sections =
            sections.map(|(heading, text)| format!("## {heading}\n\n{}\n", text.trim_end()));
        format!(
            "# {}\n\n{}",
            inline(&self.script.without_paths(&title)),
            sections.join("\n")
        )
    }

    fn cause(&self) -> String {
        let finding = self.finding;
        let shown = |text: &str| code(&self.script.without_paths(text));
        let mut items = vec![format!(
            "Outcome: {}, {}",
            finding.outcome,
            shown(&finding.summary)
        )];
        items.extend(
            self.is_flaky
                .then(|| "It does not happen every time.".to_owned()),
        );
        items.extend(
            finding
                .complaint
                .iter()
                .map(|text| format!("The verifier's complaint: {}", shown(text))),
        );
        items.extend(
            finding
                .stage
                .iter()
                .map(|stage| format!("Stage: {}", shown(stage))),
        );
        if !finding.frames.is_empty() {
            items.push(format!(
                "Top frames: {}",
                finding.frames.iter().map(|frame| code(frame)).join(", ")
            ));
        }
        items.extend(finding.details.iter().map(|detail| shown(detail)));
        let needed = self
            .script
            .variables
            .iter()
            .map(|(name, value)| shown(&format!("{name}={value}")));
        items.extend(needed.map(|variable| format!("It happens only with {variable}")));
        items.push(format!(
            "crossprobe's signature: {}",
            code(&finding.signature)
        ));
        let numbered = self.output.lines().zip(1..);
        let lines = match &finding.key_lines[..] {
            [] => self.output.lines().tail(LAST_LINES).join("\n"),
            keys => numbered
                .filter(|(_, number)| keys.contains(number))
                .map(|(line, _)| line)
                .join("\n"),
        };
        let output = match lines.trim() {
            "" => "It prints nothing.".to_owned(),
            _ => format!("The key lines of `output.txt`:\n\n{}", fenced(&lines)),
        };
        format!("{}\n{output}", list(items))
    }

    fn steps(&self) -> String {
        let name = code(self.cell.probe.files[0].path.trim_start_matches("../"));
        let input = match std::str::from_utf8(self.content)
            .ok()
            .filter(|text| text.len() <= MAX_SHOWN)
        {
            Some(text) => format!("{name}:\n\n{}", fenced(text)),
            None => format!("The input is {name}, in the folder `{}`.\n", script::INPUT),
        };
        let commands = self
            .script
            .exports()
            .chain(self.script.commands.iter().cloned())
            .join("\n");
        let caveats = self
            .script
            .caveats
            .iter()
            .map(|caveat| format!("{} ", inline(caveat)))
            .join("");
        format!(
            "{input}\n{}\n{} does this. {caveats}{}",
            fenced(&commands.replace("\"$here\"/", "")),
            code(&self.script.usage()),
            self.reproduces.sentence()
        )
    }

    fn boundary(&self) -> String {
        let passes = self
            .passes_on
            .iter()
            .map(|toolchain| format!("It passes on {}.\n\n", inline(toolchain)))
            .join("");
        let Some(found) = self.boundary else {
            return passes + "No range of versions was searched.";
        };
        let with = if self.is_reduced {
            " (This is of the input before it was reduced.)"
        } else {
            ""
        };
        let row = |version: &Version| {
            let outcome = version
                .outcome
                .map(Outcome::name)
                .or(version.untested.as_ref().map(|_| "untested"))?;
            let summary = self
                .script
                .without_paths(version.summary.as_deref().unwrap_or_default());
            Some(format!(
                "| {} | {outcome} | {} |\n",
                inline(&version.toolchain),
                inline(&summary)
            ))
        };
        format!(
            "{passes}{}{with}\n\n| Version | Outcome | Cause |\n|---|---|---|\n{}\n{}",
            inline(&found.answer),
            found.versions.iter().filter_map(row).join(""),
            list(found.warnings.iter().map(|warning| inline(warning)))
        )
    }

    fn environment(&self) -> String {
        let is_wanted = |(kind, name, _): &(FactKind, &str, &str)| match kind {
            FactKind::Toolchain => !name.contains(" build (") && *name != "llvm LLVM version",
            FactKind::Tool => *name == "host compiler",
            FactKind::Package => true,
            FactKind::Host => name
                .to_lowercase()
                .split(' ')
                .any(|word| HOST_FACTS.contains(&word)),
            _ => false,
        };
        let facts = self
            .facts
            .iter()
            .flat_map(|facts| facts.iter())
            .filter(is_wanted)
            .unique();
        let row = |(_, name, value)| {
            format!(
                "| {} | {} |\n",
                inline(name),
                inline(&self.script.without_paths(value))
            )
        };
        format!("| Fact | Value |\n|---|---|\n{}", facts.map(row).join(""))
    }

    pub fn summary(&self, folder: &Path) -> Bundled {
        let places = self
            .script
            .places()
            .map(|(name, root)| format!("{name}={} ", quote(&root.to_string_lossy())));
        Bundled {
            folder: folder.display().to_string(),
            signature: self.finding.signature.clone(),
            outcome: self.finding.outcome,
            reproduces: self.reproduces,
            boundary: self.boundary.map(|found| found.answer.clone()),
            variables: self
                .script
                .variables
                .iter()
                .map(|(name, _)| name.clone())
                .collect(),
            caveats: self.script.caveats.clone(),
            command: format!(
                "{}sh {}",
                places.collect::<String>(),
                quote(&folder.join(script::NAME).to_string_lossy())
            ),
        }
    }
}

/// Without the folders of this machine.
fn toolchain_names(cell: &Cell) -> String {
    let name = |toolchain: &std::sync::Arc<Toolchain>| match &toolchain.version {
        Some(version) => format!("{} {version}", toolchain.family),
        None => toolchain.family.clone(),
    };
    cell.toolchains().map(name).join(" with ")
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items
        .into_iter()
        .map(|item| format!("- {item}\n"))
        .collect()
}

impl Bundled {
    pub fn draw(&self, page: &mut Page) {
        page.line(
            Tone::Strong,
            format!(
                "{}: report.md, {}, output.txt and {}/",
                self.folder,
                script::NAME,
                script::INPUT
            ),
        );
        let tone = if self.reproduces == Reproduces::No {
            Tone::Bad
        } else {
            Tone::Plain
        };
        page.wrapped(tone, 2, self.reproduces.sentence());
        if !self.variables.is_empty() {
            page.wrapped(
                Tone::Plain,
                2,
                format!("It sets {}, which the failure needs; the values stand in the bundle, so read it before you send it.", self.variables.join(", ")),
            );
        }
        for caveat in &self.caveats {
            page.wrapped(Tone::Plain, 2, caveat);
        }
        match &self.boundary {
            Some(boundary) => page.wrapped(Tone::Plain, 2, boundary),
            None => page.wrapped(
                Tone::Faint,
                2,
                "It names no boundary; `crossprobe bundle --bisect RANGE` finds one.",
            ),
        };
        page.add(Tone::Faint, "  try it: ")
            .line(Tone::Plain, &self.command);
    }
}
