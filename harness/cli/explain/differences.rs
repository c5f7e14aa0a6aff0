//! Gathering what differs for one cell, and fetching what is needed to carry it over.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::{Case, Inquiry};
use crate::cli::recorded;
use crate::diagnose::explain::Cause;
use crate::diagnose::explain::factors::{self, Change, Differences, Factor, Here};
use crate::model::CellParts;
use crate::model::{Cell, FactKind, Facts, FactsLine, Outcome, Spec, Toolchain, Version, probe};
use crate::record::{Machine, Run};
use crate::runner::facts::tool;
use crate::worker::current_limit;

fn of_machines(
    there: &Facts,
    own: &Facts,
    path: &dyn Fn(&str) -> Option<String>,
    named: &str,
) -> Differences {
    let variable = |name: &str| std::env::var(name).ok();
    factors::of_machines(
        there,
        own,
        &Here {
            variable: &variable,
            path,
            hard_limit: &|resource| current_limit(resource).1,
            is_named: &|name| named.contains(name),
        },
    )
}

/// The variables that experiments may set, for the user to see before any is.
pub fn preview(run: &Run, own: &Facts) -> Vec<String> {
    let carried = run.machines.iter().flat_map(|machine| {
        of_machines(&machine.facts, own, &|path| Some(path.to_owned()), "").factors
    });
    let set = carried
        .filter(|factor| factor.cause.there.is_some())
        .map(|factor| factor.cause.phrase());
    set.unique()
        .map(|phrase| format!("and in experiments, with {phrase}"))
        .collect()
}

/// The facts of all of a cell's toolchains, as one set.
fn joined<'l>(lines: impl Iterator<Item = &'l FactsLine>) -> FactsLine {
    let mut all = FactsLine::default();
    lines.for_each(|line| all.extend(line.clone()));
    all
}

impl Inquiry<'_> {
    pub(super) async fn differences(&self, case: &Case<'_>) -> Differences {
        let machine = &self.run.machines[case.there.machine];
        let mut stored = HashMap::new();
        for (_, name, value) in machine
            .facts
            .iter()
            .filter(|(kind, ..)| *kind == FactKind::Env)
        {
            for path in factors::paths_in(name, value)
                .into_iter()
                .filter(|path| !Path::new(path).exists())
            {
                stored.extend(
                    self.runner
                        .toolchains
                        .in_own_store(path)
                        .await
                        .map(|own| (path.to_owned(), own)),
                );
            }
        }
        let path = |path: &str| {
            Path::new(path)
                .exists()
                .then(|| path.to_owned())
                .or_else(|| stored.get(path).cloned())
        };
        let probe = &case.cell.probe;
        let sources = probe
            .files
            .iter()
            .filter_map(|file| fs_err::read_to_string(probe.path_of(file)).ok());
        let named = sources
            .chain(probe::typed_words(&probe.config))
            .chain(self.run.header.settings.secrets.clone())
            .join(" ");
        let mut found = of_machines(&machine.facts, &self.facts, &path, &named);
        let carried = self.axes(case, &mut found).await;
        self.toolchain_facts(case, machine, &carried, &mut found)
            .await;
        found.rank();
        found
    }

    /// Adds the toolchains, the tool and the target, and returns the cell with all of them carried over.
    async fn axes(&self, case: &Case<'_>, found: &mut Differences) -> Cell {
        let (there, here) = (&case.recorded.cell, &case.cell);
        let installed = joined(self.runner.setup(here).await.facts.iter());
        let mut own = Differences::default();
        for (place, (recorded, current)) in there.toolchains().zip(here.toolchains()).enumerate() {
            let exact =
                recorded::same_build(self.run, case.recorded, recorded, &self.runner.toolchains)
                    .await;
            let same_build = exact.pins.iter().all(|(source, pin)| {
                installed
                    .pins
                    .get(source)
                    .is_none_or(|own| own.digest() == pin.digest())
            });
            if exact.origin == current.origin && exact.version == current.version && same_build {
                continue;
            }
            let build = if exact.label == current.label {
                "another build of "
            } else {
                ""
            };
            let cause = Cause::new(
                FactKind::Toolchain,
                &exact.family,
                Some(&format!("{build}{}", exact.label)),
                Some(&current.label),
            );
            // A tool that this machine's toolchain lacks comes with the other's.
            let tool = if self.args.axes.tool.is_some() {
                here.tool.clone()
            } else {
                there.tool.clone()
            };
            let factor = Factor {
                cause,
                change: Change::Toolchain(place, Arc::new(exact), tool),
            };
            match self
                .runner
                .setup(&factors::apply(here, [&factor].into_iter()))
                .await
                .stop
                .as_ref()
            {
                Some(stop) if stop.outcome != case.there.outcome => {
                    found.suspect(factor.cause, &stop.summary)
                }
                _ => own.factors.push(factor),
            }
        }
        if there.tool != here.tool && self.args.axes.tool.is_some() {
            own.carry(
                Cause::new(FactKind::Tool, "tool", Some(&there.tool), Some(&here.tool)),
                Change::Tool(there.tool.clone()),
            );
        }
        if there.target != here.target {
            let [theirs, ours] =
                [there, here].map(|cell| cell.target.as_ref().map(|target| target.name()));
            own.carry(
                Cause::new(FactKind::Target, "target", theirs, ours),
                Change::Target(there.target.clone()),
            );
        }
        let carried = factors::apply(here, own.factors.iter());
        found.factors.extend(own.factors);
        carried
    }

    /// What still differs about the toolchains, once the recorded ones are in use here.
    async fn toolchain_facts(
        &self,
        case: &Case<'_>,
        machine: &Machine,
        carried: &Cell,
        found: &mut Differences,
    ) {
        let there = joined(
            case.recorded
                .cell
                .toolchains()
                .filter_map(|toolchain| machine.toolchains.get(&toolchain.label)),
        );
        let here = joined(self.runner.setup(carried).await.facts.iter());
        let libraries = there.paths.iter().filter(|(name, _)| {
            there.facts.get(FactKind::Library, name) != here.facts.get(FactKind::Library, name)
        });
        factors::name_libraries(&mut found.factors, libraries);
        // A run's facts cover all of its tools, so only those that this cell has here are compared.
        let compared = |fact: &Cause| {
            fact.there.is_some() && fact.here.is_some() || fact.kind == FactKind::Package
        };
        for fact in factors::differing(&there.facts, &here.facts).filter(compared) {
            let is_known = found
                .factors
                .iter()
                .any(|factor| factor.cause.libraries.contains(&fact.name))
                || found.suspects.iter().any(|suspect| {
                    suspect.fact.kind == FactKind::Toolchain
                        && fact.name.starts_with(&suspect.fact.name)
                });
            let change = match fact.kind {
                _ if is_known => continue,
                FactKind::Library => self.same_library(&there, &fact).await.map(Change::Preload),
                FactKind::Tool if fact.name == "host compiler" => self
                    .host_compiler(carried, &fact)
                    .await
                    .map(Change::Companion),
                _ => factors::julia_flag(&fact).map(Change::Flag),
            };
            match change {
                Some(change) => found.carry(fact, change),
                None if fact.kind == FactKind::Package => found.suspect(
                    fact,
                    "the project resolves otherwise here; commit its Manifest",
                ),
                None => found.suspect(fact, "the other machine's cannot be had here"),
            }
        }
    }

    /// The very library that the other machine loaded, if it lies at the same place here.
    async fn same_library(&self, there: &FactsLine, fact: &Cause) -> Option<String> {
        let path = there.paths.get(&fact.name)?;
        let path = if Path::new(path).exists() {
            path.clone()
        } else {
            self.runner.toolchains.in_own_store(path).await?
        };
        (tool::hash(&self.runner.toolchains.store, path.as_ref()).await == fact.there)
            .then_some(path)
    }

    /// That version of gcc or, failing that, the newest of its series.
    async fn host_compiler(&self, cell: &Cell, fact: &Cause) -> Option<Arc<Toolchain>> {
        let version: Version = fact.there.as_deref()?.strip_prefix("gcc ")?.parse().ok()?;
        for version in [version.clone(), version.truncated(1)] {
            let Ok((gcc, _)) = self
                .runner
                .toolchains
                .provide_newest(&Spec::exactly("gcc", &version))
                .await
            else {
                continue;
            };
            let gcc = Arc::new(gcc);
            let with = Cell::new(CellParts {
                companions: [&cell.companions[..], std::slice::from_ref(&gcc)].concat(),
                ..cell.parts()
            });
            return self
                .runner
                .setup(&with)
                .await
                .stop
                .as_ref()
                .is_none_or(|stop| stop.outcome != Outcome::Broken)
                .then_some(gcc);
        }
        None
    }
}
