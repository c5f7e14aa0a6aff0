//! The matrix file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pool::Pools;
use crate::base::error::FileSpan;
use crate::base::paths::{self, display};
use crate::base::yaml::Document;
use crate::base::{UserError, files, is_default};
use crate::classify::Rules;
use crate::classify::rules::CustomRule;
use crate::model::config::{Known, Requirement};
use crate::model::limits::validate_limits;
use crate::model::{
    Env, Limits, Outcome, ProbeConfig, Selector, Size, Spec, Target, Timeout, Variant, Words, probe,
};
use crate::toolchain::{Families, Family};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Matrix {
    /// What reports call it; the file's name, when left out.
    pub name: Option<String>,
    pub toolchains: Vec<ToolchainEntry>,
    /// Companions for every cell.
    pub with: Vec<Spec>,
    pub targets: Vec<Target>,
    /// Tools to use instead of the default one, wherever they take a probe.
    pub tools: Vec<String>,
    pub variants: IndexMap<String, Variant>,
    /// Files and globs, relative to the matrix, each alone or with the keys of a header.
    pub probes: Vec<ProbeConfig>,
    /// Cells to leave out.
    pub exclude: Vec<Selector>,
    /// Known bugs, beyond those that probes declare.
    pub known: Vec<Known>,
    pub timeout: Option<Timeout>,
    pub memory: Option<Size>,
    pub limits: Limits,
    pub env: Env,
    pub flags: Words,
    /// The Julia project of every `.jl` probe.
    pub project: Option<String>,
    pub require: Vec<Requirement>,
    /// Toolchain families of one's own.
    pub families: IndexMap<String, Family>,
    /// Classifier rules of one's own.
    pub rules: Vec<CustomRule>,
    /// Secret variables that workers may have. Their values are still never recorded.
    pub secrets: Vec<String>,
    /// Variables whose values the run should record; `*` is a wildcard.
    pub record: Vec<String>,
    /// The kinds of machine that `crossprobe ci` sends cells to.
    pub pools: Pools,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct ToolchainEntry {
    #[serde(alias = "toolchain")]
    pub on: Spec,
    /// Companions for this toolchain's cells.
    #[serde(default)]
    pub with: Vec<Spec>,
}

/// What a matrix says for all of its cells, and a run must keep so that they can be run again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    pub families: IndexMap<String, Family>,
    pub rules: Vec<CustomRule>,
    pub secrets: Vec<String>,
    pub record: Vec<String>,
}

/// A matrix with its origin: a file, or the arguments of `try`.
#[derive(Debug)]
pub struct MatrixFile {
    pub matrix: Matrix,
    /// The folder that relative paths start from.
    pub root: Arc<Path>,
    /// None for `try`, whose arguments override what the probes' headers say.
    pub path: Option<PathBuf>,
    pub text: Option<String>,
    document: Option<Document>,
}

impl MatrixFile {
    pub fn read(path: &Path) -> Result<Self> {
        if probe::KINDS.contains(&probe::kind(path).as_str()) {
            let error = UserError::new(format!("{} is a probe, not a matrix", path.display()));
            return Err(error
                .help(format!("crossprobe try {} --on SPEC", path.display()))
                .into());
        }
        let text = files::read_settings(path)?;
        let document = Document::parse(&display(path), &text)?;
        let path = paths::normalize(&std::path::absolute(path)?);
        let root = path.parent().context("the matrix is in no folder")?.into();
        let file = Self {
            matrix: document.read()?,
            root,
            path: Some(path),
            text: Some(text),
            document: Some(document),
        };
        file.validated()
    }

    /// A matrix made from command-line arguments, rooted in the current folder.
    pub fn from_arguments(matrix: Matrix) -> Result<Self> {
        let root = std::env::current_dir()
            .context("cannot find the current folder")?
            .into();
        Self {
            matrix,
            root,
            path: None,
            text: None,
            document: None,
        }
        .validated()
    }

    pub fn name(&self) -> String {
        let stem = self
            .path
            .as_ref()
            .and_then(|path| path.file_stem())
            .map(|stem| stem.to_string_lossy().into_owned());
        self.matrix
            .name
            .clone()
            .or(stem)
            .unwrap_or_else(|| "try".to_owned())
    }

    pub fn settings(&self) -> Settings {
        let Matrix {
            families,
            rules,
            secrets,
            record,
            ..
        } = self.matrix.clone();
        Settings {
            families,
            rules,
            secrets,
            record,
        }
    }

    /// The file beside the matrix with this ending, such as its lock file.
    pub fn beside(&self, ending: &str) -> PathBuf {
        self.path
            .clone()
            .unwrap_or_else(|| self.root.join("crossprobe"))
            .with_extension(ending)
    }

    /// Where the matrix has this text.
    pub fn find(&self, text: &str) -> Option<FileSpan> {
        self.document.as_ref()?.find(text)
    }

    /// The keys that every probe starts from.
    pub fn defaults(&self) -> ProbeConfig {
        let Matrix {
            with,
            known,
            timeout,
            memory,
            limits,
            env,
            flags,
            project,
            require,
            ..
        } = self.matrix.clone();
        ProbeConfig {
            with,
            known,
            timeout,
            memory,
            limits,
            env,
            flags,
            project,
            require,
            ..ProbeConfig::default()
        }
    }

    fn validated(mut self) -> Result<Self> {
        self.matrix
            .variants
            .iter_mut()
            .for_each(|(name, variant)| variant.name.clone_from(name));
        self.problem()
            .map_err(|error| error.locate(|text| self.find(text)))?;
        Ok(self)
    }

    fn problem(&self) -> Result<(), UserError> {
        let matrix = &self.matrix;
        let families = Families::with(&matrix.families)?;
        if matrix.probes.is_empty() {
            let error = UserError::new("the matrix names no probes")
                .help("add a line such as: probes: [probes/*.ll]");
            return Err(error.about("probes"));
        }
        if matrix.probes.iter().any(|entry| entry.file.is_none()) {
            return Err(UserError::new("an entry of `probes` has no `file`").about("probes"));
        }
        let named = matrix
            .toolchains
            .iter()
            .flat_map(|entry| entry.with.iter().chain([&entry.on]));
        let excluded = matrix
            .exclude
            .iter()
            .flat_map(|selector| selector.on.iter().chain(&selector.with));
        matrix.pools.validate()?;
        let routed = matrix.pools.0.values().flat_map(|pool| &pool.on);
        let own = ProbeConfig {
            toolchains: named.chain(excluded).chain(routed).cloned().collect(),
            tools: matrix.tools.clone(),
            ..self.defaults()
        };
        for keys in matrix.probes.iter().chain([&own]) {
            keys.validate()?;
            families.check(keys)?;
        }
        matrix
            .variants
            .values()
            .try_for_each(|variant| validate_limits(&variant.limits))?;
        if matrix.exclude.iter().any(is_default) {
            return Err(
                UserError::new("an empty exclusion would leave out every cell").about("exclude"),
            );
        }
        let selected = matrix
            .exclude
            .iter()
            .map(|selector| &selector.variant)
            .chain(matrix.known.iter().map(|known| &known.variant));
        if let Some(name) = selected
            .flatten()
            .find(|name| !matrix.variants.contains_key(*name))
        {
            return Err(UserError::unknown(
                "variant",
                name,
                matrix.variants.keys().map(String::as_str),
            )
            .about(name.clone()));
        }
        for rule in &matrix.rules {
            let error = match Rules::with(std::slice::from_ref(rule)) {
                Err(error) => UserError::new(format!(
                    "this rule's pattern is not a regular expression: {error}"
                )),
                Ok(_) if rule.outcome == Outcome::Pass => {
                    UserError::new("a rule cannot make a pass: exit 0 does")
                }
                Ok(_) => continue,
            };
            return Err(error.about(rule.pattern.clone()));
        }
        Ok(())
    }
}
