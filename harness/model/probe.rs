//! A probe: a source file, the files that belong to it, and how to run it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ProbeConfig;
use crate::base::{digest, is_default, paths};

/// The extensions of probes.
pub const KINDS: [&str; 10] = [
    "ll", "bc", "mir", "cu", "ptx", "hip", "cl", "jl", "py", "sh",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProbeFile {
    /// Relative to the root.
    pub path: String,
    pub digest: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub executable: bool,
}

#[derive(Clone, Debug)]
pub struct Probe {
    pub name: String,
    /// The folder that `{root}` stands for, and that the files' paths start from.
    pub root: Arc<Path>,
    /// The probe itself, then what it includes.
    pub files: Vec<ProbeFile>,
    pub config: Arc<ProbeConfig>,
    /// One of its files has a byte order mark or line ends that its compiler would refuse.
    pub needs_cleaning: bool,
    /// The programs of toolchains that its script or its command names.
    pub programs: Vec<String>,
    /// What a reader of its cells should know, such as that a `RUN:` line was left out.
    pub notes: Vec<String>,
}

impl Probe {
    pub fn path(&self) -> PathBuf {
        self.path_of(&self.files[0])
    }

    /// Where one of its files is.
    pub fn path_of(&self, file: &ProbeFile) -> PathBuf {
        let path = self.root.join(&file.path);
        if file.path.starts_with('.') {
            paths::normalize(&path)
        } else {
            path
        }
    }

    /// The file's extension.
    pub fn kind(&self) -> String {
        kind(Path::new(&self.files[0].path))
    }

    pub fn is_script(&self) -> bool {
        ["sh", "py"].contains(&self.kind().as_str())
    }

    /// It is run, and not only compiled.
    pub fn is_program(&self) -> bool {
        self.is_script() || self.kind() == "jl"
    }

    /// A copy of the probe that is run in another way.
    pub fn with_config(&self, config: ProbeConfig) -> Arc<Self> {
        Arc::new(Self {
            config: Arc::new(config),
            ..self.clone()
        })
    }

    pub fn folder(&self) -> PathBuf {
        let mut path = self.path();
        path.pop();
        path
    }

    /// One digest for the probe and all that it includes.
    pub fn digest(&self) -> String {
        let joined: String = self.files.iter().map(|file| &*file.digest).collect();
        digest(joined.as_bytes())
    }
}

/// The path's extension, in lower case.
pub fn kind(path: &Path) -> String {
    let extension = path.extension().unwrap_or_default();
    extension.to_string_lossy().to_lowercase()
}

/// Every word that a user gave for the probe's commands and variables.
pub fn typed_words(config: &ProbeConfig) -> Vec<String> {
    let mut words = Vec::new();
    for step in &config.run {
        words.extend_from_slice(&step.run.0);
        words.extend_from_slice(step.stdin.as_slice());
    }
    words.extend_from_slice(&config.flags.0);
    words.extend_from_slice(config.stdin.as_slice());
    words.extend(config.env.set.values().flatten().cloned());
    words
}
