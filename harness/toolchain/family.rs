//! A family of toolchains, as `families.yaml` and matrices describe it.

use std::collections::BTreeMap;
use std::ops::Index;
use std::path::{Component, Path};

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::UserError;
use crate::base::yaml::Document;
use crate::model::{
    Pattern, ProbeConfig, Spec, Step, Timeout, Vendor, Version, VersionRange, Words,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Family {
    pub about: Option<String>,
    /// How many numbers of a version name its series; two, when left out.
    pub series: Option<u32>,
    /// Where its versions are downloaded from. Each source is installed when a cell first needs one of its tools.
    pub sources: Vec<Source>,
    /// How to find it on the machine, and how to read the version of a folder.
    pub local: Local,
    /// Each tool, with the ways in which it is used.
    pub tools: IndexMap<String, Vec<Recipe>>,
    /// Further programs that an install may have, and that are never taken from `PATH` in its place.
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

/// Conda packages, wheels or an archive. `{version}`, `{series}` and `{next_series}` are replaced in each.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Source {
    pub name: String,
    /// The versions that it is used for.
    pub versions: VersionRange,
    pub conda: Vec<String>,
    pub wheels: Vec<String>,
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
    /// For `@system`, in this order: variables that name its folder, a program on `PATH`, usual folders.
    pub variables: Vec<String>,
    pub program: Option<String>,
    pub paths: Vec<String>,
    /// Globs of side-by-side installs, which ranges also see.
    pub others: Vec<String>,
    /// Ways to read a folder's version; the first that works counts.
    pub version: Vec<VersionProbe>,
}

/// A pattern, whose groups are the version's parts, for a command's output, a file's text or a file's name.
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
    /// Other toolchains that the commands use. `{FAMILY}` is the folder of each.
    pub needs: Vec<Spec>,
    pub run: Vec<Step>,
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

impl Source {
    pub fn provides(&self, tool: &str) -> bool {
        self.provides.is_empty() || self.names(tool)
    }

    fn names(&self, tool: &str) -> bool {
        let fits = |name: &String| {
            name.strip_suffix('*')
                .map_or(name == tool, |start| tool.starts_with(start))
        };
        !tool.contains(['/', '.']) && self.provides.iter().any(fits)
            || self.provides.iter().any(|name| name == tool)
    }

    fn validate(&self) -> Result<(), String> {
        let kinds = [
            !self.conda.is_empty(),
            !self.wheels.is_empty(),
            self.url.is_some(),
        ];
        let inside = |path: &String| {
            Path::new(path)
                .components()
                .all(|part| matches!(part, Component::Normal(_)))
        };
        if kinds.iter().filter(|given| **given).count() != 1 {
            Err("a source has exactly one of `conda`, `wheels` and `url`".to_owned())
        } else if self.url.is_some() && self.sha256.is_empty() {
            Err("an archive needs its hash: sha256: { VERSION: HASH }".to_owned())
        } else if let Some(hash) = self
            .sha256
            .values()
            .find(|hash| hex::decode(hash).map_or(true, |bytes| bytes.len() != 32))
        {
            Err(format!(
                "`{hash}` is not a SHA-256 of 64 hexadecimal digits"
            ))
        } else if !is_name(&self.name) || !self.links.keys().chain(self.symbols.keys()).all(inside)
        {
            Err("a source's name and files must be plain relative names".to_owned())
        } else {
            Ok(())
        }
    }
}

fn is_name(name: &str) -> bool {
    !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c))
}

impl Family {
    pub fn series_of(&self, version: &Version) -> Version {
        version.truncated(self.series.unwrap_or(2) as usize)
    }

    /// The tools that take this kind of probe.
    pub fn recipes<'f>(&'f self, kind: &str) -> impl Iterator<Item = (&'f String, &'f Recipe)> {
        let all = self
            .tools
            .iter()
            .flat_map(|(name, uses)| uses.iter().map(move |used| (name, used)));
        all.filter(move |(_, used)| {
            used.probes
                .iter()
                .any(|probe| probe.trim_start_matches('.') == kind)
        })
    }

    pub fn vendors(&self) -> Vec<Vendor> {
        self.tools
            .values()
            .flatten()
            .flat_map(|used| used.vendors.clone())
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

#[derive(Clone, Debug)]
pub struct Families {
    all: IndexMap<String, Family>,
    nothing: Family,
}

impl Families {
    /// The built-in families, and a matrix's own.
    pub fn with(own: &IndexMap<String, Family>) -> Result<Self, UserError> {
        static BUILT_IN: std::sync::LazyLock<IndexMap<String, Family>> =
            std::sync::LazyLock::new(|| {
                let read = Document::parse("families.yaml", include_str!("families.yaml"))
                    .and_then(|document| document.read());
                read.unwrap_or_else(|error| panic!("the built-in families are valid: {error}"))
            });
        let mut all = BUILT_IN.clone();
        for (name, family) in own {
            let invalid = |problem: &str| {
                UserError::new(format!("in the family `{name}`: {problem}")).about(name)
            };
            if !is_name(name) || name == Spec::HOST {
                return Err(invalid(
                    "its name must be in lower case, digits, `-` and `_`, and not `host`",
                ));
            }
            let mut family = family.clone();
            for (index, source) in family.sources.iter_mut().enumerate() {
                if source.name.is_empty() {
                    source.name = format!("source{}", index + 1);
                }
                source.validate().map_err(|problem| invalid(&problem))?;
            }
            if family
                .tools
                .values()
                .flatten()
                .any(|used| !used.probes.is_empty() && used.run.is_empty())
            {
                return Err(invalid("a tool that takes probes needs `run`"));
            }
            all.insert(name.clone(), family);
        }
        Ok(Self {
            all,
            nothing: Family::default(),
        })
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
        let unknown = UserError::unknown(
            "toolchain family",
            &spec.family,
            self.all.keys().map(String::as_str),
        );
        let name = spec.family.trim_end_matches(|c: char| c.is_ascii_digit());
        let (family, version) = (name.trim_end_matches('-'), &spec.family[name.len()..]);
        Err(if self.all.contains_key(family) {
            unknown.help(format!("did you mean `{family}@{version}`?"))
        } else {
            unknown
        })
    }

    /// Finds a family or a tool that does not exist.
    pub fn check(&self, keys: &ProbeConfig) -> Result<(), UserError> {
        keys.specs().try_for_each(|spec| {
            self.check_spec(spec)
                .map_err(|error| error.about(spec.to_string()))
        })?;
        let tools = || {
            self.all
                .values()
                .flat_map(|family| family.tools.keys())
                .map(String::as_str)
        };
        match keys
            .tools
            .iter()
            .find(|tool| !tools().contains(tool.as_str()))
        {
            Some(tool) => Err(UserError::unknown("tool", tool, tools()).about(tool.clone())),
            None => Ok(()),
        }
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
