//! A family of toolchains, as `families.yaml` and matrices describe it.

use std::collections::BTreeMap;
use std::ops::Index;
use std::path::{Component, Path};
use std::sync::LazyLock;

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::yaml::Document;
use crate::base::{UserError, is_default};
use crate::model::{
    Pattern, ProbeConfig, Spec, Step, Timeout, Vendor, Version, VersionRange, Words,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Family {
    pub about: Option<String>,
    /// How many numbers of a version name its series; two, when left out.
    pub series: Option<u32>,
    /// Where its versions are downloaded from. A source is installed when a cell first needs it.
    pub sources: Vec<Source>,
    /// How to find it on the machine, and how to read the version of a folder.
    pub local: Local,
    /// Each tool, with the ways in which it is used.
    pub tools: IndexMap<String, Vec<Recipe>>,
    /// Further programs that an install may have. They are never taken from `PATH` instead.
    pub programs: Vec<String>,
    /// Its folders of programs; `bin` and the top folder, when left out.
    pub bin: Vec<String>,
    /// Folders that go first on `LD_LIBRARY_PATH`.
    pub libraries: Vec<String>,
    /// Files whose hashes are among a run's facts, beside the tools' own.
    pub hashed: Vec<String>,
    /// Variables for its workers; `{toolchain}` is its folder.
    pub env: BTreeMap<String, String>,
    /// The timeout of its cells, where neither matrix nor probe gives one.
    pub timeout: Option<Timeout>,
}

/// Conda packages, wheels or an archive. Each may hold `{version}`, `{series}` and `{next_series}`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Source {
    pub name: String,
    /// The versions that it is used for.
    pub versions: VersionRange,
    pub conda: Vec<String>,
    pub wheels: Vec<String>,
    /// For a wheel that is numbered in its own way: its version, by the toolchain's version.
    #[serde(skip_serializing_if = "is_default")]
    pub wheel_versions: BTreeMap<String, BTreeMap<Version, Version>>,
    /// The address of a tar or zip archive.
    pub url: Option<String>,
    /// The archive's SHA-256, by version. These are the versions that it has.
    pub sha256: BTreeMap<Version, String>,
    /// The package whose versions it has; the first one, when left out.
    pub index: Option<String>,
    /// The tools and programs that it brings; `*` may end a name. All of them, when left out.
    pub provides: Vec<String>,
    /// It adds tools to versions, and no versions to ranges.
    pub extra: bool,
    /// It is the part that a cell gets when this family is its companion.
    pub companion: bool,
    /// Leading folders to drop from the paths in a wheel or archive.
    pub strip: u32,
    /// Unpack only the files that match this glob.
    pub only: Option<String>,
    /// Symbolic links to add, where the files have nothing of that name.
    pub links: BTreeMap<String, String>,
    /// Files to write from data that a library exports, as `SYMBOL` and `SYMBOL_size`.
    pub symbols: BTreeMap<String, Symbol>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Symbol {
    pub library: String,
    pub symbol: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Local {
    /// For `@system`, in this order: variables that name its folder, a program on `PATH`, usual
    /// folders.
    pub variables: Vec<String>,
    pub program: Option<String>,
    pub paths: Vec<String>,
    /// Globs of side-by-side installs, which ranges also see.
    pub others: Vec<String>,
    /// Ways to read a folder's version; the first that works counts.
    pub version: Vec<VersionProbe>,
}

/// Reads a version from a command's output, a file's text or a file's name. The pattern's groups
/// are the parts of the version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct VersionProbe {
    #[serde(default)]
    pub run: Words,
    pub file: Option<String>,
    pub name: Option<String>,
    pub pattern: Pattern,
}

/// How a tool compiles some kinds of probe for some vendors.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Recipe {
    /// File extensions.
    pub probes: Vec<String>,
    /// None, if the command names no target.
    pub vendors: Vec<Vendor>,
    pub versions: VersionRange,
    /// Used only when it is asked for, or when the family has no other tool for the probe.
    pub on_request: bool,
    /// For a library: globs that find it, which give `{library}`.
    pub library: Vec<String>,
    /// The library can be loaded once, and a worker forked from that process for each cell.
    #[serde(skip_serializing_if = "is_default")]
    pub preload: bool,
    /// Other toolchains that the commands use. `{FAMILY}` is the folder of each.
    pub needs: Vec<Spec>,
    pub run: Vec<Step>,
    /// A step that compiles the device code alone to `{out}`, where `run` compiles host code too.
    /// It runs before a launch, and after `run` has failed; if it fails too, its failure counts.
    #[serde(skip_serializing_if = "is_default")]
    pub code: Option<Step>,
    /// The extension of `{out}`.
    pub out: Option<String>,
    /// The steps for a probe with its own `main`.
    pub main: Vec<Step>,
    /// Steps that write the generated code as text to `{listing}`, for checks.
    pub listing: Vec<Step>,
    /// A command that prints the version of the tool's LLVM.
    pub describe: Words,
    /// The text of a known-good probe, or of several of which one must pass.
    pub good: Vec<String>,
}

impl Recipe {
    /// Whether it compiles probes with this extension.
    pub fn takes(&self, kind: &str) -> bool {
        let mut kinds = self.probes.iter();
        kinds.any(|taken| taken.trim_start_matches('.') == kind)
    }

    /// Whether it can be used for a target of this vendor, or for a cell with no target.
    pub fn suits(&self, vendor: Option<Vendor>) -> bool {
        self.vendors.is_empty() || vendor.is_none_or(|vendor| self.vendors.contains(&vendor))
    }
}

impl Source {
    pub fn provides(&self, tool: &str) -> bool {
        self.provides.is_empty() || self.names(tool)
    }

    /// Whether `provides` lists the tool. A `*` never matches a path or a file name.
    fn names(&self, tool: &str) -> bool {
        let is_plain = !tool.contains(['/', '.']);
        self.provides
            .iter()
            .any(|name| match name.strip_suffix('*') {
                Some(start) => is_plain && tool.starts_with(start),
                None => name == tool,
            })
    }

    fn validate(&self) -> Result<(), String> {
        let kinds = [
            !self.conda.is_empty(),
            !self.wheels.is_empty(),
            self.url.is_some(),
        ];
        if kinds.iter().filter(|given| **given).count() != 1 {
            return Err("a source has exactly one of `conda`, `wheels` and `url`".to_owned());
        }

        if self.url.is_some() && self.sha256.is_empty() {
            return Err("an archive needs its hash: sha256: { VERSION: HASH }".to_owned());
        }
        if let Some(hash) = self.sha256.values().find(|hash| !is_sha256(hash)) {
            return Err(format!(
                "`{hash}` is not a SHA-256 of 64 hexadecimal digits"
            ));
        }

        let mut files = self.links.keys().chain(self.symbols.keys());
        if !is_name(&self.name) || !files.all(|path| stays_inside(path)) {
            return Err("a source's name and files must be plain relative names".to_owned());
        }
        Ok(())
    }
}

fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.chars().all(|c| c.is_ascii_hexdigit())
}

fn stays_inside(path: &str) -> bool {
    let mut parts = Path::new(path).components();
    parts.all(|part| matches!(part, Component::Normal(_)))
}

fn is_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
    !name.is_empty() && name.chars().all(is_allowed)
}

impl Family {
    /// A matrix's own family, checked, and with a name for each source.
    fn completed(mut self, name: &str) -> Result<Self, String> {
        if !is_name(name) || name == Spec::HOST {
            let rule = "its name must be in lower case, digits, `-` and `_`, and not `host`";
            return Err(rule.to_owned());
        }

        for (index, source) in self.sources.iter_mut().enumerate() {
            if source.name.is_empty() {
                source.name = format!("source{}", index + 1);
            }
            source.validate()?;
        }

        for recipe in self.tools.values().flatten() {
            if !recipe.probes.is_empty() && recipe.run.is_empty() {
                return Err("a tool that takes probes needs `run`".to_owned());
            }
        }
        Ok(self)
    }

    pub fn series_of(&self, version: &Version) -> Version {
        version.truncated(self.series.unwrap_or(2) as usize)
    }

    /// The recipes that take this kind of probe, each with the name of its tool.
    pub fn recipes<'f>(&'f self, kind: &str) -> impl Iterator<Item = (&'f String, &'f Recipe)> {
        self.tools
            .iter()
            .flat_map(|(tool, recipes)| recipes.iter().map(move |recipe| (tool, recipe)))
            .filter(move |(_, recipe)| recipe.takes(kind))
    }

    pub fn vendors(&self) -> Vec<Vendor> {
        self.tools
            .values()
            .flatten()
            .flat_map(|recipe| recipe.vendors.clone())
            .unique()
            .collect()
    }

    /// Whether the tool or program is one of this family's.
    pub fn knows(&self, name: &str) -> bool {
        self.tools.contains_key(name)
            || self.programs.iter().any(|program| program == name)
            || self.sources.iter().any(|source| source.names(name))
    }
}

static BUILT_IN: LazyLock<IndexMap<String, Family>> = LazyLock::new(|| {
    let document = Document::parse("families.yaml", include_str!("families.yaml"));
    let families = document.and_then(|document| document.read());
    families.unwrap_or_else(|error| panic!("the built-in families are valid: {error}"))
});

/// Every family that a command knows, by name.
#[derive(Clone, Debug)]
pub struct Families {
    all: IndexMap<String, Family>,
    /// What an unknown name stands for.
    nothing: Family,
}

impl Families {
    /// The built-in families, and a matrix's own.
    pub fn with(own: &IndexMap<String, Family>) -> Result<Self, UserError> {
        let mut all = BUILT_IN.clone();
        for (name, family) in own {
            let family = family.clone().completed(name).map_err(|problem| {
                UserError::new(format!("in the family `{name}`: {problem}")).about(name)
            })?;
            all.insert(name.clone(), family);
        }
        Ok(Self {
            all,
            nothing: Family::default(),
        })
    }

    pub(super) fn is_built_in(&self, name: &str) -> bool {
        BUILT_IN.get(name) == self.all.get(name)
    }

    /// The versions that a spec covers. A matrix's own `cuda` numbers its versions as it likes, so
    /// NVIDIA's names for releases do not apply to it.
    pub(super) fn range_of(&self, spec: &Spec) -> Option<VersionRange> {
        if self.is_built_in(&spec.family) {
            spec.range()
        } else {
            spec.range_as_written()
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Family)> {
        self.all.iter()
    }

    /// Whether some toolchain has a program of this name.
    pub fn knows(&self, program: &str) -> bool {
        self.iter()
            .any(|(name, family)| name != Spec::HOST && family.knows(program))
    }

    /// Whether some tool takes this kind of probe.
    pub fn takes(&self, kind: &str) -> bool {
        self.all
            .values()
            .any(|family| family.recipes(kind).next().is_some())
    }

    pub fn check_spec(&self, spec: &Spec) -> Result<(), UserError> {
        if self.all.contains_key(&spec.family) {
            return Ok(());
        }
        let names = self.all.keys().map(String::as_str);
        let error = UserError::unknown("toolchain family", &spec.family, names);

        // `llvm19` and `llvm-19` are likely meant as `llvm@19`.
        let name = spec.family.trim_end_matches(|c: char| c.is_ascii_digit());
        let version = &spec.family[name.len()..];
        let family = name.trim_end_matches('-');
        if self.all.contains_key(family) {
            return Err(error.help(format!("did you mean `{family}@{version}`?")));
        }
        Err(error)
    }

    /// Finds a family or a tool that does not exist.
    pub fn check(&self, config: &ProbeConfig) -> Result<(), UserError> {
        for spec in config.specs() {
            self.check_spec(spec)
                .map_err(|error| error.about(spec.to_string()))?;
        }

        for tool in &config.tools {
            if !self.tool_names().contains(tool.as_str()) {
                return Err(UserError::unknown("tool", tool, self.tool_names()).about(tool.clone()));
            }
        }
        Ok(())
    }

    fn tool_names(&self) -> impl Iterator<Item = &str> {
        let tools = self.all.values().flat_map(|family| family.tools.keys());
        tools.map(String::as_str)
    }
}

/// A family that is not defined has no tools and no sources.
impl Index<&str> for Families {
    type Output = Family;

    fn index(&self, name: &str) -> &Family {
        self.all.get(name).unwrap_or(&self.nothing)
    }
}

impl Index<&String> for Families {
    type Output = Family;

    fn index(&self, name: &String) -> &Family {
        &self[name.as_str()]
    }
}
