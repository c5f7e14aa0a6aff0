//! The shell script of a bundle: what a cell ran, with no crossprobe and no path of this machine in it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::base::text::plain;
use crate::base::{paths, quote};
use crate::model::{Cell, Finding, Vendor};
use crate::runner::Setup;

pub const NAME: &str = "reproduce.sh";
/// The bundle's folder of the probe and its includes.
pub const INPUT: &str = "input";
const HERE: &str = "here";
const DRIVER: &str = "driver.c";
const COMMON: &str = include_str!("drivers/common.c");
/// For each library tool, a C program that makes the calls which `crossprobe call` makes.
const DRIVERS: [(&str, &str); 5] = [
    ("libllvm", include_str!("drivers/libllvm.c")),
    ("nvrtc", include_str!("drivers/rtc.c")),
    ("hiprtc", include_str!("drivers/rtc.c")),
    ("libnvvm", include_str!("drivers/libnvvm.c")),
    ("comgr", include_str!("drivers/comgr.c")),
];

/// A toolchain's folder, and the variable that stands for it.
struct ToolchainFolder {
    variable: String,
    label: String,
    root: PathBuf,
    /// Its folders that go on `PATH` and on `LD_LIBRARY_PATH`.
    searched: Vec<(&'static str, PathBuf)>,
}

pub struct Script {
    places: Vec<ToolchainFolder>,
    folder: PathBuf,
    pub commands: Vec<String>,
    /// Further files of the bundle that the commands use.
    pub files: Vec<(String, String)>,
    /// Variables that the failure needs.
    pub variables: Vec<(String, String)>,
    /// Where the script differs from what crossprobe ran.
    pub caveats: Vec<String>,
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl Script {
    /// `command` is that of an attempt at the cell, whose probe lies in the bundle's `folder`.
    pub fn new(
        cell: &Cell,
        setup: &Setup,
        command: &str,
        folder: &Path,
        crossprobe: &Path,
    ) -> Result<Self> {
        let mut script = Self {
            places: places(setup),
            folder: folder.to_owned(),
            commands: Vec::new(),
            files: Vec::new(),
            variables: Vec::new(),
            caveats: Vec::new(),
        };
        if let Some(project) = &cell.probe.config.project {
            let project =
                script.word(&paths::normalize(&cell.probe.root.join(project)).to_string_lossy());
            script.commands.push(format!(
                "cp -R {project} project && export JULIA_PROJECT=\"$PWD/project\""
            ));
            script
                .commands
                .push("julia -e 'import Pkg; Pkg.instantiate()'".to_owned());
        }
        let words = shlex::split(command).context("the cell's command cannot be read")?;
        for step in words
            .split(|word| word == "&&")
            .filter(|step| !step.is_empty())
        {
            let start = step
                .iter()
                .position(|word| word.starts_with('/') || word.starts_with("./"));
            let (settings, call) = step.split_at(start.filter(|_| step[0] == "env").unwrap_or(0));
            let call = match Path::new(&call[0]) == crossprobe {
                true => script.library_call(cell, call),
                false => Some(script.program_call(setup, call)?),
            };
            let line = call.map(|call| {
                script
                    .settings(setup, settings)
                    .into_iter()
                    .chain(call)
                    .join(" ")
            });
            script.commands.extend(line);
        }
        if !cell.probe.config.check.is_empty() {
            script
                .caveats
                .push("The script does not check the generated code.".to_owned());
        }
        Ok(script)
    }

    /// The variables that name the toolchains' folders, with their values on this machine.
    pub fn places(&self) -> impl Iterator<Item = (&str, &Path)> {
        self.places
            .iter()
            .map(|place| (&*place.variable, &*place.root))
    }

    /// The cell's own variables. What leads to the toolchains is set once, at the top.
    fn settings(&self, setup: &Setup, words: &[String]) -> Vec<String> {
        let setting = |word: &String| match word.split_once('=') {
            Some((name, _)) if name == "PATH" || setup.env.contains_key(name) => None,
            Some(("LD_LIBRARY_PATH", _)) if !setup.libraries.is_empty() => None,
            Some((name, value)) if value == format!("${name}") => {
                Some(format!("{name}=\"${name}\""))
            }
            _ => Some(self.word(word)),
        };
        Some(words.iter().filter_map(setting).collect_vec())
            .filter(|words| words.len() > 1)
            .unwrap_or_default()
    }

    fn program_call(&mut self, setup: &Setup, call: &[String]) -> Result<Vec<String>> {
        let (program, mut words) = (Path::new(&call[0]), Vec::new());
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        let found = setup
            .program(&name, None)
            .or_else(|| which::which(&*name).ok());
        words.push(if found.as_deref() == Some(program) {
            quote(&name)
        } else {
            self.word(&call[0])
        });
        for word in &call[1..] {
            words.push(match &setup.helper {
                Some(helper) if helper == Path::new(word) => {
                    self.files
                        .push(("Crossprobe.jl".to_owned(), fs_err::read_to_string(helper)?));
                    format!("\"${HERE}\"/Crossprobe.jl")
                }
                _ if ["<", ">", "2>", "2>&1"].contains(&word.as_str()) => word.clone(),
                _ => self.word(word),
            });
        }
        Ok(words)
    }

    /// `crossprobe call TOOL --library L --target T FILE -o OUT -- FLAGS`, as a call of the C program.
    fn library_call(&mut self, cell: &Cell, call: &[String]) -> Option<Vec<String>> {
        let driver = DRIVERS
            .iter()
            .find(|(tool, _)| call.get(2).is_some_and(|action| action == tool));
        let (Some((tool, source)), [_, _, _, _, library, _, _, file, rest @ ..], Some(target)) =
            (driver, call, &cell.target)
        else {
            self.caveats.push(
                "The script does not load or launch the kernel on a GPU, as crossprobe did."
                    .to_owned(),
            );
            return None;
        };
        self.files
            .push((DRIVER.to_owned(), format!("{COMMON}\n{source}")));
        self.caveats.push(format!(
            "{tool} is a library. The script builds {DRIVER}, which makes the calls that crossprobe made."
        ));
        self.commands.push(format!(
            "${{CC:-cc}} -std=gnu99 \"${HERE}\"/{DRIVER} -o driver -ldl"
        ));
        let cpu = if target.vendor() == Some(Vendor::Intel) {
            ""
        } else {
            target.cpu()
        };
        let own =
            [library, file, target.triple(), cpu, &target.features()].map(|word| self.word(word));
        let flags = rest
            .iter()
            .skip_while(|word| *word != "--")
            .skip(1)
            .map(|flag| self.word(flag));
        Some(
            ["./driver".to_owned()]
                .into_iter()
                .chain(own)
                .chain(flags)
                .collect(),
        )
    }

    fn roots(&self) -> impl Iterator<Item = (&str, String)> {
        let all = [(HERE, &*self.folder)].into_iter().chain(self.places());
        // A toolchain such as `/usr` holds much that is not its own, and is the same on every machine.
        all.filter(|(_, root)| root.components().count() > 2)
            .map(|(name, root)| (name, root.display().to_string()))
    }

    /// A word for the shell, with variables in place of this machine's folders.
    fn word(&self, word: &str) -> String {
        let is_whole = |after: &str| after.is_empty() || after.starts_with(['/', ':', ' ']);
        let split = |(name, root): (&str, String)| {
            let (before, after) = word
                .split_once(&root)
                .filter(|(_, after)| is_whole(after))?;
            let part = |part: &str| {
                if part.is_empty() {
                    String::new()
                } else {
                    self.word(part)
                }
            };
            Some(format!("{}\"${name}\"{}", part(before), part(after)))
        };
        self.roots().find_map(split).unwrap_or_else(|| quote(word))
    }

    /// A compiler's output, likewise.
    pub fn without_paths(&self, output: &str) -> String {
        let output = self.roots().fold(output.to_owned(), |text, (name, root)| {
            text.replace(&root, &format!("${name}"))
        });
        let home = dirs::home_dir().filter(|home| home.parent().is_some());
        home.map_or(output.clone(), |home| {
            output.replace(&format!("{}/", home.display()), "~/")
        })
    }

    /// How a stranger starts it.
    pub fn usage(&self) -> String {
        self.places
            .iter()
            .map(|place| format!("{}=/path/to/{} ", place.variable, place.label))
            .collect::<String>()
            + "sh "
            + NAME
    }

    pub fn exports(&self) -> impl Iterator<Item = String> {
        self.variables
            .iter()
            .map(|(name, value)| format!("export {name}={}", self.word(value)))
    }

    pub fn text(&self, finding: &Finding) -> String {
        let expected = format!("It should end in {}: {}", finding.outcome, finding.summary);
        let usage = format!("Usage: {}", self.usage());
        let on_path = (!self.places.is_empty())
            .then(|| "Programs that are on PATH need no variable.".to_owned());
        let comments = [expected, usage]
            .into_iter()
            .chain(on_path)
            .chain(self.caveats.clone());
        let mut lines = vec!["#!/bin/sh".to_owned()];
        lines.extend(comments.map(|comment| format!("# {}", plain(&comment).replace('\n', " "))));
        lines.extend([
            "set -e".to_owned(),
            format!("{HERE}=$(cd \"$(dirname \"$0\")\" && pwd)"),
        ]);
        for ToolchainFolder {
            variable,
            label,
            root,
            searched,
        } in self.places.iter().rev()
        {
            if self
                .commands
                .iter()
                .any(|command| command.contains(&format!("\"${variable}\"")))
            {
                lines.push(format!(
                    ": \"${{{variable}:?set it to the folder of {label}}}\""
                ));
            }
            let export = |(name, folder): &(&str, PathBuf)| {
                let inside = folder
                    .strip_prefix(root)
                    .map(|inside| quote(&format!("/{}", inside.display())))
                    .ok()?;
                Some(format!(
                    "  export {name}=\"${variable}\"{inside}\"${{{name}:+:${name}}}\""
                ))
            };
            lines.push(format!("if [ -n \"${variable}\" ]; then"));
            lines.push(format!("  {variable}=$(cd \"${variable}\" && pwd)"));
            lines.extend(searched.iter().rev().filter_map(export));
            lines.push("fi".to_owned());
        }
        lines.extend(self.exports());
        lines.push("cd \"$(mktemp -d)\"".to_owned());
        lines.extend(self.commands.iter().cloned());
        lines.join("\n") + "\n"
    }
}

fn places(setup: &Setup) -> Vec<ToolchainFolder> {
    let mut places: Vec<ToolchainFolder> = Vec::new();
    let word = |text: &str| text.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    for (index, (toolchain, install)) in setup.installs.iter().enumerate() {
        let earlier = setup.installs[..index]
            .iter()
            .filter(|(other, _)| other.family == toolchain.family)
            .count();
        let number = if earlier == 0 {
            String::new()
        } else {
            (earlier + 1).to_string()
        };
        let programs = setup.path.iter().map(|folder| ("PATH", folder.clone()));
        let libraries = setup
            .libraries
            .iter()
            .map(|folder| ("LD_LIBRARY_PATH", folder.clone()));
        let version = toolchain
            .version
            .as_ref()
            .map(|version| format!("-{version}"))
            .unwrap_or_default();
        places.push(ToolchainFolder {
            variable: format!(
                "{}{number}_ROOT",
                word(&toolchain.family).replace('-', "_").to_uppercase()
            ),
            label: word(&format!("{}{version}", toolchain.family)),
            root: install.root.clone(),
            searched: programs
                .chain(libraries)
                .filter(|(_, folder)| folder.starts_with(&install.root))
                .collect(),
        });
    }
    places
}
