//! The keys of a probe's header, which a matrix can also give to a file.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Cell;
use super::launch::Launch;
use super::limits::validate_limits;
use super::verdict::{ExpectedOutcome, OutcomeMatcher};
use super::{Env, Limits, Pattern, Selector, Size, Spec, Target, Timeout, Words};
use crate::base::{UserError, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProbeConfig {
    /// In a matrix: the file or glob that these keys are for.
    #[serde(skip_serializing_if = "is_default")]
    pub file: Option<String>,
    /// The probe's name in cell ids, instead of its path.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// What the probe guards.
    #[serde(skip_serializing_if = "is_default")]
    pub about: Option<String>,
    /// Which of the matrix's toolchains it runs on.
    #[serde(skip_serializing_if = "is_default")]
    pub toolchains: Vec<Spec>,
    /// Companions. Several of one family make several cells.
    #[serde(skip_serializing_if = "is_default")]
    pub with: Vec<Spec>,
    #[serde(skip_serializing_if = "is_default")]
    pub targets: Vec<Target>,
    #[serde(skip_serializing_if = "is_default")]
    pub tools: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub flags: Words,
    #[serde(skip_serializing_if = "is_default")]
    pub env: Env,
    /// Files or globs that the probe reads, to be kept in the run.
    #[serde(skip_serializing_if = "is_default")]
    pub files: Vec<String>,
    /// The folder of a Julia project.
    #[serde(skip_serializing_if = "is_default")]
    pub project: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<Timeout>,
    /// The most resident memory that the cell's processes may hold together.
    #[serde(skip_serializing_if = "is_default")]
    pub memory: Option<Size>,
    #[serde(skip_serializing_if = "is_default")]
    pub limits: Limits,
    /// A command, or a list of steps, instead of the tool's own.
    #[serde(skip_serializing_if = "is_default")]
    pub run: Vec<Step>,
    /// A file for the first step to read as its standard input.
    #[serde(skip_serializing_if = "is_default")]
    pub stdin: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub expect: Option<Expect>,
    #[serde(skip_serializing_if = "is_default")]
    pub known: Vec<Known>,
    #[serde(skip_serializing_if = "is_default")]
    pub check: Vec<Check>,
    #[serde(skip_serializing_if = "is_default")]
    pub launch: Option<Launch>,
    /// The probe has its own `main`, or is a script, and needs a GPU.
    #[serde(skip_serializing_if = "is_default")]
    pub device: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub require: Vec<Requirement>,
    /// The probe needs an LLVM that was built with assertions, and is `unsupported` on any other.
    #[serde(skip_serializing_if = "is_default")]
    pub assertions: bool,
}

/// Something whose absence is unexpected, instead of a reason to skip.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Requirement {
    /// A GPU, for the cells that need one.
    Device,
    /// The tool and the target.
    Support,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub run: Words,
    /// Another toolchain for this step. It becomes a companion of the cell.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on: Option<Spec>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stdin: Option<String>,
    /// A file in the working folder that takes the standard output.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stdout: Option<String>,
    /// A file that takes the standard error, which may be the same one. It is classified all the same.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stderr: Option<String>,
    /// The step checks what earlier ones wrote, so its failure is a `wrong-result`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checks: bool,
}

impl Step {
    pub fn of<S: Into<String>>(words: impl IntoIterator<Item = S>) -> Self {
        Self {
            run: Words(words.into_iter().map(Into::into).collect()),
            ..Self::default()
        }
    }

    pub fn program(&self) -> &str {
        self.run.0.first().map_or("", String::as_str)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Expect {
    pub outcome: Vec<ExpectedOutcome>,
    /// Text that the output must hold.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
    /// The step that must be the one to fail, counted from 1. The `checks` steps after it then still run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: Option<u32>,
}

impl Expect {
    pub fn of(outcome: impl Into<Vec<ExpectedOutcome>>) -> Self {
        Self {
            outcome: outcome.into(),
            message: None,
            step: None,
        }
    }
}

/// A declared bug: where it shows, and how.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Known {
    #[serde(skip_serializing_if = "is_default")]
    pub probe: Vec<String>,
    #[serde(alias = "toolchain", skip_serializing_if = "is_default")]
    pub on: Vec<Spec>,
    #[serde(skip_serializing_if = "is_default")]
    pub with: Vec<Spec>,
    #[serde(skip_serializing_if = "is_default")]
    pub tool: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub target: Vec<Target>,
    #[serde(skip_serializing_if = "is_default")]
    pub variant: Vec<String>,
    /// Any failure, when left out.
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: Vec<ExpectedOutcome>,
    #[serde(skip_serializing_if = "is_default")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub signature: Option<String>,
    /// It does not show every time, so a pass is no fix.
    #[serde(skip_serializing_if = "is_default")]
    pub flaky: bool,
    /// A note or a link, for people.
    #[serde(skip_serializing_if = "is_default")]
    pub about: Option<String>,
}

impl Known {
    pub fn applies_to(&self, cell: &Cell) -> bool {
        self.selector().selects(cell)
    }

    fn selector(&self) -> Selector {
        let Self {
            probe,
            on,
            with,
            tool,
            target,
            variant,
            ..
        } = self.clone();
        Selector {
            probe,
            on,
            with,
            tool,
            target,
            variant,
            device: None,
        }
    }

    pub fn shape(&self) -> OutcomeMatcher<'_> {
        let (message, signature) = (self.message.as_deref(), self.signature.as_deref());
        OutcomeMatcher {
            outcomes: &self.outcome,
            message,
            signature,
            step: None,
            flaky: self.flaky,
        }
    }
}

/// Demands on the generated code: PTX, assembly or IR.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Check {
    /// Only on these toolchains.
    #[serde(skip_serializing_if = "is_default")]
    pub on: Vec<Spec>,
    /// Only for these targets.
    #[serde(skip_serializing_if = "is_default")]
    pub target: Vec<Target>,
    /// Look at what the probe printed, instead of at the code.
    #[serde(skip_serializing_if = "is_default")]
    pub printed: bool,
    /// Text that must be there.
    #[serde(skip_serializing_if = "is_default")]
    pub contains: Vec<String>,
    /// Text that must not.
    #[serde(skip_serializing_if = "is_default")]
    pub lacks: Vec<String>,
    /// Regular expressions that must match.
    #[serde(skip_serializing_if = "is_default")]
    pub matches: Vec<Pattern>,
    /// Regular expressions that must not.
    #[serde(skip_serializing_if = "is_default")]
    pub forbids: Vec<Pattern>,
    /// The most registers per thread.
    #[serde(skip_serializing_if = "is_default")]
    pub registers: Option<u64>,
    /// The most bytes of stack per thread.
    #[serde(skip_serializing_if = "is_default")]
    pub stack: Option<u64>,
    /// The most spills: bytes stored for NVIDIA, registers for AMD.
    #[serde(skip_serializing_if = "is_default")]
    pub spills: Option<u64>,
}

impl ProbeConfig {
    /// These keys with `later` laid over them. Flags, variables, files, bugs and checks add up.
    pub fn merged_with(&self, later: &Self) -> Self {
        fn either<T: Clone + Default + PartialEq>(earlier: &T, later: &T) -> T {
            if is_default(later) {
                earlier.clone()
            } else {
                later.clone()
            }
        }
        fn both<T: Clone>(earlier: &[T], later: &[T]) -> Vec<T> {
            [earlier, later].concat()
        }
        let other_family =
            |spec: &&Spec| later.with.iter().all(|other| other.family != spec.family);
        Self {
            file: None,
            name: either(&self.name, &later.name),
            about: either(&self.about, &later.about),
            toolchains: either(&self.toolchains, &later.toolchains),
            with: self
                .with
                .iter()
                .filter(other_family)
                .chain(&later.with)
                .cloned()
                .collect(),
            targets: either(&self.targets, &later.targets),
            tools: either(&self.tools, &later.tools),
            flags: Words(both(&self.flags.0, &later.flags.0)),
            env: self.env.merged_with(&later.env),
            files: both(&self.files, &later.files),
            project: either(&self.project, &later.project),
            timeout: later.timeout.or(self.timeout),
            memory: later.memory.or(self.memory),
            limits: self
                .limits
                .clone()
                .into_iter()
                .chain(later.limits.clone())
                .collect(),
            // A tool that is asked for by name replaces a command.
            run: if later.tools.is_empty() {
                either(&self.run, &later.run)
            } else {
                later.run.clone()
            },
            stdin: either(&self.stdin, &later.stdin),
            expect: either(&self.expect, &later.expect),
            known: both(&self.known, &later.known),
            check: both(&self.check, &later.check),
            launch: either(&self.launch, &later.launch),
            device: self.device || later.device,
            require: both(&self.require, &later.require),
            assertions: self.assertions || later.assertions,
        }
    }

    pub fn needs_device(&self) -> bool {
        self.device || self.launch.is_some()
    }

    /// Every toolchain that the keys name.
    pub fn specs(&self) -> impl Iterator<Item = &Spec> {
        let known = self
            .known
            .iter()
            .flat_map(|known| known.on.iter().chain(&known.with));
        let checks = self.check.iter().flat_map(|check| &check.on);
        self.toolchains
            .iter()
            .chain(&self.with)
            .chain(self.run.iter().flat_map(|step| &step.on))
            .chain(known)
            .chain(checks)
    }

    /// Finds what no single key shows.
    pub fn validate(&self) -> Result<(), UserError> {
        let at = |text: &str, error: UserError| Err(error.about(text));
        if let Some(step) = self
            .run
            .iter()
            .find(|step| step.program().is_empty() || step.program().starts_with(['-', '<']))
        {
            let error = UserError::new(format!(
                "a step must start with a program, not with `{}`",
                step.program()
            ));
            return at(
                "run",
                error.help("each item of a `run` list is a whole command: run: llc -O2 {file}"),
            );
        }
        if self
            .expect
            .as_ref()
            .is_some_and(|expect| expect.outcome.is_empty())
        {
            return at("expect", UserError::new("`expect` names no outcome"));
        }
        let step = self.expect.as_ref().and_then(|expect| expect.step);
        if let Some(step) = step
            .filter(|step| *step == 0 || !self.run.is_empty() && *step as usize > self.run.len())
        {
            return at(
                "step",
                UserError::new(format!("there is no step {step}; steps are counted from 1")),
            );
        }
        let bare = Check::default();
        if self.check.iter().any(|check| {
            Check {
                on: vec![],
                target: vec![],
                printed: false,
                ..check.clone()
            } == bare
        }) {
            return at(
                "check",
                UserError::new("this check demands nothing")
                    .help("give `contains`, `lacks` or a bound"),
            );
        }
        if let Some(problem) = self
            .launch
            .as_ref()
            .and_then(|launch| launch.validate().err())
        {
            return at("launch", UserError::new(problem));
        }
        validate_limits(&self.limits)
    }
}

impl Check {
    pub fn applies_to(&self, cell: &Cell) -> bool {
        let selector = Selector {
            on: self.on.clone(),
            target: self.target.clone(),
            ..Selector::default()
        };
        selector.selects(cell)
    }
}
