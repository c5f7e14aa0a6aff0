//! The commands that an attempt ran, and how to write them for a shell.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::base::{quote, secrets};
use crate::model::Limits;
use crate::worker::Job;

/// What an attempt did. A path in its working folder is written `./name`, so the commands can be
/// repeated in any empty folder.
#[derive(Clone, Debug, Default)]
pub struct Transcript {
    pub limits: Limits,
    /// The user's files that were linked into the working folder: each link's name, and its target.
    pub links: Vec<(String, PathBuf)>,
    pub commands: Vec<Invocation>,
}

/// One program that was started.
#[derive(Clone, Debug)]
pub struct Invocation {
    pub program: String,
    pub args: Vec<String>,
    /// It started from no variables at all.
    pub clean: bool,
    /// The variables that were set or unset, without those that only keep the attempt private.
    pub env: BTreeMap<String, Option<String>>,
    pub stdin: Option<String>,
    pub stdout: Option<String>,
    pub stderr: Option<String>,
}

impl Transcript {
    /// `symbolizer` is crossprobe's caching stand-in, which a repeat by hand does not need.
    pub(super) fn new(
        jobs: Vec<Job>,
        links: Vec<(String, PathBuf)>,
        folder: &Path,
        symbolizer: Option<&Path>,
    ) -> Self {
        let limits = jobs.first().map(|job| job.limits.clone());
        let folder = folder.to_string_lossy();
        let commands = jobs
            .into_iter()
            .map(|job| Invocation::new(job, &folder, symbolizer));

        Self {
            limits: limits.unwrap_or_default(),
            links,
            commands: commands.collect(),
        }
    }

    /// The shell commands that set the limits and make the links. `word` quotes a path.
    pub fn preparation(&self, word: &dyn Fn(&str) -> String) -> Vec<String> {
        let mut lines = Vec::new();
        for (resource, limit) in &self.limits {
            lines.push(resource.shell_command(*limit));
        }
        for (name, target) in &self.links {
            let target = word(&target.to_string_lossy());
            lines.push(format!("ln -s {target} {}", word(&format!("./{name}"))));
        }
        lines
    }

    /// One line for a shell on this machine.
    pub fn to_shell(&self) -> String {
        let mut lines = self.preparation(&quote);
        for command in &self.commands {
            let mut words = command.env_prefix(&|name, value| Some(assignment(name, value)));
            words.push(quote(&command.program));
            words.extend(command.args.iter().map(|argument| quote(argument)));
            words.extend(command.redirections(&quote));
            lines.push(words.join(" "));
        }
        lines.join(" && ")
    }
}

/// `NAME=VALUE` for a shell, which fills in this process's `PATH` and any secret by itself.
fn assignment(name: &str, value: &str) -> String {
    if name == "PATH" {
        let inherited = std::env::var("PATH").unwrap_or_default();
        if let Some(added) = value.strip_suffix(&inherited) {
            return format!("PATH={}\"$PATH\"", quote(added));
        }
    }
    if secrets::is_secret(name, value) {
        return format!("{name}=\"${name}\"");
    }
    quote(&format!("{name}={value}"))
}

impl Invocation {
    fn new(job: Job, folder: &str, symbolizer: Option<&Path>) -> Self {
        let inside = format!("{folder}/");
        let relative = |text: &str| text.replace(&inside, "./");
        let relative_path = |path: PathBuf| relative(&path.to_string_lossy());

        let mut env = job.env;
        env.retain(|name, value| {
            let value = value.as_deref().unwrap_or_default();
            let is_private = value.starts_with(folder) && name != "CROSSPROBE_OUT";
            !is_private && symbolizer != Some(Path::new(value))
        });
        for value in env.values_mut().flatten() {
            *value = relative(value);
        }

        Self {
            program: relative_path(job.program),
            args: job.args.iter().map(|argument| relative(argument)).collect(),
            clean: job.clean,
            env,
            stdin: job.stdin.map(relative_path),
            stdout: job.stdout.map(relative_path),
            stderr: job.stderr.map(relative_path),
        }
    }

    /// The words `env ...` that give the program its variables, or nothing if it needs none.
    /// `assign` writes `NAME=VALUE`, or leaves the variable out.
    pub fn env_prefix(&self, assign: &dyn Fn(&str, &str) -> Option<String>) -> Vec<String> {
        let mut options = Vec::new();
        let mut assignments = Vec::new();
        if self.clean {
            options.push("-i".to_owned());
        }
        for (name, value) in &self.env {
            match value {
                Some(value) => assignments.extend(assign(name, value)),
                None => options.push(format!("-u {}", quote(name))),
            }
        }

        if options.is_empty() && assignments.is_empty() {
            return Vec::new();
        }
        let program = ["env".to_owned()];
        program
            .into_iter()
            .chain(options)
            .chain(assignments)
            .collect_vec()
    }

    /// Such as `< in`, `> out` and `2>&1`. `word` quotes a path.
    pub fn redirections(&self, word: &dyn Fn(&str) -> String) -> Vec<String> {
        let mut words = Vec::new();
        if let Some(file) = &self.stdin {
            words.push(format!("< {}", word(file)));
        }
        if let Some(file) = &self.stdout {
            words.push(format!("> {}", word(file)));
        }
        match &self.stderr {
            Some(_) if self.stderr == self.stdout => words.push("2>&1".to_owned()),
            Some(file) => words.push(format!("2> {}", word(file))),
            None => {}
        }
        words
    }
}
