//! The differences between another machine and this one: those that can be carried over, and the suspects.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::{Cause, Suspect};
use crate::base::paths;
use crate::model::facts::{is_noise, variables};
use crate::model::{Cell, FactKind, Facts, Limit, Resource, Target, Toolchain, Variant};

/// Each attempt has its own, or the other machine's would only send a compiler to the wrong place.
const NEVER_CARRIED: [&str; 2] = ["HOME", "TMPDIR"];
const MEANINGLESS: [&str; 4] = ["_", "PWD", "OLDPWD", "SHLVL"];

/// A difference, and how to make it here.
#[derive(Clone, Debug)]
pub struct Factor {
    pub cause: Cause,
    pub change: Change,
}

#[derive(Clone, Debug)]
pub enum Change {
    Variable(String, Option<String>),
    Limit(Resource, Limit),
    /// The toolchain at this place among the cell's, the first being its own, with the tool that it ran.
    Toolchain(usize, Arc<Toolchain>, Arc<str>),
    Companion(Arc<Toolchain>),
    Tool(Arc<str>),
    Target(Option<Target>),
    Flag(String),
    Preload(String),
}

#[derive(Clone, Debug, Default)]
pub struct Differences {
    pub factors: Vec<Factor>,
    pub suspects: Vec<Suspect>,
}

impl Differences {
    pub fn carry(&mut self, cause: Cause, change: Change) {
        self.factors.push(Factor { cause, change });
    }

    pub fn suspect(&mut self, fact: Cause, reason: impl Into<String>) {
        self.suspects.push(Suspect {
            fact,
            reason: reason.into(),
        });
    }

    pub fn rank(&mut self) {
        self.factors
            .sort_by_key(|factor| std::cmp::Reverse(factor.cause.likelihood()));
        self.suspects
            .sort_by_key(|suspect| std::cmp::Reverse(suspect.fact.likelihood()));
    }
}

/// The facts that two sets do not agree on.
pub fn differing<'f>(there: &'f Facts, here: &'f Facts) -> impl Iterator<Item = Cause> {
    let names = there
        .iter()
        .chain(here.iter())
        .map(|(kind, name, _)| (kind, name))
        .sorted()
        .dedup();
    names
        .map(|(kind, name)| Cause::new(kind, name, there.get(kind, name), here.get(kind, name)))
        .filter(|fact| fact.there != fact.here)
}

/// What this machine can say of a difference.
pub struct Here<'a> {
    /// A variable's real value.
    pub variable: &'a dyn Fn(&str) -> Option<String>,
    /// The path that stands here for one of the other machine's, if any does.
    pub path: &'a dyn Fn(&str) -> Option<String>,
    pub hard_limit: &'a dyn Fn(Resource) -> Limit,
    /// Whether the probe or the matrix names the variable, which then matters although it is a secret or noise.
    pub is_named: &'a dyn Fn(&str) -> bool,
}

/// The differences in variables, limits and hardware.
pub fn of_machines(there: &Facts, own: &Facts, here: &Here) -> Differences {
    let mut found = Differences::default();
    for fact in differing(there, own) {
        match (
            fact.kind,
            Resource::ALL
                .iter()
                .find(|(_, name, ..)| *name == fact.name),
        ) {
            (FactKind::Env, _) => variable(&mut found, fact, here),
            (FactKind::Limit, Some((resource, ..))) => {
                match fact.there.as_deref().map(str::parse::<Limit>) {
                    Some(Ok(limit))
                        if (here.hard_limit)(*resource).amount().is_none_or(|hard| {
                            limit.amount().is_some_and(|wanted| wanted <= hard)
                        }) =>
                    {
                        found.carry(fact, Change::Limit(*resource, limit));
                    }
                    _ => found.suspect(fact, "it is above this machine's hard limit"),
                }
            }
            _ if is_noise(fact.kind, &fact.name)
                || ["containment", "CI system", "locale"].contains(&fact.name.as_str()) => {}
            _ => found.suspect(fact, "it belongs to the machine, and cannot be carried"),
        }
    }
    found
}

fn variable(found: &mut Differences, fact: Cause, here: &Here) {
    let (name, own) = (fact.name.clone(), (here.variable)(&fact.name));
    // A secret reaches no worker on either machine, unless the matrix asks for it.
    let is_secret = |value: &Option<String>| {
        value
            .as_deref()
            .is_none_or(|value| value == variables::SECRET)
    };
    let same = own.as_ref().is_some_and(|own| {
        [own.clone(), variables::withheld(&name, own)]
            .iter()
            .any(|form| Some(form) == fact.there.as_ref())
    });
    if same
        || is_secret(&fact.there) && is_secret(&fact.here) && !(here.is_named)(&name)
        || MEANINGLESS.contains(&name.as_str())
        || name.starts_with("CROSSPROBE_")
    {
        return;
    }
    match fact.there.clone() {
        _ if NEVER_CARRIED.contains(&name.as_str()) => found.suspect(
            fact,
            "it names a folder of that machine, and is never carried",
        ),
        None => found.carry(fact, Change::Variable(name, None)),
        Some(value)
            if variables::is_noise(&name)
                && !variables::is_real(&value)
                && !(here.is_named)(&name) => {}
        Some(value) if value == variables::SECRET => found.suspect(fact, "it is a secret there"),
        Some(value) if !variables::is_real(&value) => {
            found.suspect(fact, format!("its value was withheld; run there with `--record {name}`, or put `record: [{name}]` in the matrix"));
        }
        Some(value) if value.contains(char::REPLACEMENT_CHARACTER) => {
            found.suspect(fact, "its value is not UTF-8, and was not recorded exactly")
        }
        Some(mut value) => {
            let recorded = value.clone();
            let (paths, mut missing) = (paths_in(&name, &recorded), Vec::new());
            for path in &paths {
                match (here.path)(path) {
                    Some(own) => value = value.replace(path, &own),
                    None => missing.push(path),
                }
            }
            // A search path is worth trying with only some of its folders; any other value needs all.
            if missing.is_empty() || name.ends_with("PATH") && missing.len() < paths.len() {
                found.carry(fact.clone(), Change::Variable(name, Some(value)));
            }
            missing.first().into_iter().for_each(|path| {
                found.suspect(fact.clone(), format!("{path} does not exist here"))
            });
        }
    }
}

/// The absolute paths that a value consists of. Flags that merely hold one are left as they are.
pub fn paths_in<'v>(name: &str, value: &'v str) -> Vec<&'v str> {
    let separators: &[char] = if name == "LD_PRELOAD" {
        &[':', ' ']
    } else {
        &[':']
    };
    value
        .split(separators)
        .filter(|part| part.starts_with('/') && !part.starts_with("//"))
        .unique()
        .collect()
}

/// The flag that gives a Julia the option that a fact describes.
pub fn julia_flag(fact: &Cause) -> Option<String> {
    let value = fact.there.as_deref()?;
    let named = |names: &[&str]| {
        names
            .get(value.parse::<usize>().ok()?)
            .map(|name| (*name).to_owned())
    };
    Some(match fact.name.strip_prefix("julia option ")? {
        "opt_level" => format!("-O{value}"),
        "debug_level" => format!("-g{value}"),
        "cpu_target" => format!("--cpu-target={value}"),
        "check_bounds" => format!("--check-bounds={}", named(&["auto", "yes", "no"])?),
        "code_coverage" => format!("--code-coverage={}", named(&["none", "user", "all"])?),
        "can_inline" => format!("--inline={}", named(&["no", "yes"])?),
        "compile_enabled" => format!("--compile={}", named(&["no", "yes", "all", "min"])?),
        "depwarn" => format!("--depwarn={}", named(&["no", "yes", "error"])?),
        _ => return None,
    })
}

/// Notes on each loader variable the libraries that it brought in on the other machine.
pub fn name_libraries<'l>(
    factors: &mut [Factor],
    loaded: impl Iterator<Item = (&'l String, &'l String)> + Clone,
) {
    for factor in factors
        .iter_mut()
        .filter(|factor| factor.cause.kind == FactKind::Env && factor.cause.name.starts_with("LD_"))
    {
        let paths = paths_in(
            &factor.cause.name,
            factor.cause.there.as_deref().unwrap_or_default(),
        );
        let brings = |library: &str| {
            paths.iter().any(|path| {
                Path::new(library) == paths::normalize(path.as_ref())
                    || Path::new(library).parent() == Some(path.as_ref())
            })
        };
        factor.cause.libraries = loaded
            .clone()
            .filter(|(_, path)| brings(path))
            .map(|(name, _)| name.clone())
            .collect();
    }
}

/// The cell and the overlay with these differences made.
pub fn apply<'f>(cell: &Cell, factors: impl Iterator<Item = &'f Factor>) -> Cell {
    let mut cell = cell.parts();
    let mut preloaded = Vec::new();
    for factor in factors {
        match factor.change.clone() {
            Change::Variable(name, value) => _ = cell.inherited.env.insert(name, value),
            Change::Limit(resource, limit) => _ = cell.inherited.limits.insert(resource, limit),
            Change::Toolchain(0, toolchain, tool) => {
                (cell.toolchain, cell.tool) = (toolchain, tool)
            }
            Change::Toolchain(place, toolchain, _) => cell.companions[place - 1] = toolchain,
            Change::Companion(toolchain) => cell.companions.push(toolchain),
            Change::Tool(tool) => cell.tool = tool,
            Change::Target(target) => cell.target = target,
            Change::Flag(flag) => {
                let mut variant = cell.variant.as_deref().cloned().unwrap_or_else(|| Variant {
                    name: "carried".to_owned(),
                    ..Variant::default()
                });
                variant.flags.0.push(flag);
                cell.variant = Some(Arc::new(variant));
            }
            Change::Preload(library) => preloaded.push(library),
        }
    }
    if !preloaded.is_empty() {
        let before = cell.inherited.env.remove("LD_PRELOAD").flatten();
        cell.inherited.env.insert(
            "LD_PRELOAD".to_owned(),
            Some(before.into_iter().chain(preloaded).join(":")),
        );
    }
    Cell::new(cell)
}
