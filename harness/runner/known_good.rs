//! Telling a broken toolchain from a bug in the probe: when a cell fails, its tool gets a known-good probe.

use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use super::attempt::LaunchMode;
use super::{Runner, Setup};
use crate::base::{digest, environment, secrets};
use crate::model::CellParts;
use crate::model::cell::Inherited;
use crate::model::facts::variables;
use crate::model::{Attempt, Cell, Finding, Outcome, Probe, ProbeFile, Target, Toolchain};
use crate::toolchain::Recipe;

impl Runner {
    /// Makes the attempt `broken` if its tool cannot compile a known-good probe either.
    pub(super) async fn blame_toolchain(&self, cell: &Cell, setup: &Setup, attempt: &mut Attempt) {
        let suspicious = matches!(
            attempt.outcome,
            Outcome::Rejected | Outcome::VerifierAbort | Outcome::FatalError | Outcome::Crash
        );
        let later_step = attempt.step_number() != 1;
        let Some((known, used)) = self
            .known_good_cell(cell, setup)
            .filter(|_| suspicious && !later_step)
        else {
            return;
        };
        // Limits are the probe's affair: a small stack that crashes everything is a finding, not a broken install.
        let env = cell.inherited.env.clone();
        let known = Cell::new(CellParts {
            inherited: Inherited {
                env,
                ..Inherited::default()
            },
            ..known.parts()
        });
        let Some(failure) = self.known_good_failure(&known, &used, setup).await else {
            return;
        };
        let usual = used
            .vendors
            .first()
            .map(|vendor| cell.vendor().unwrap_or(*vendor).default_target());
        let finding = match failure.outcome {
            // A command of the probe's own may be for another target than the known-good one.
            Outcome::Unsupported if setup.recipe.is_some() => failure,
            Outcome::Unsupported | Outcome::Timeout | Outcome::OutOfMemory => return,
            // hiprtc has no message for a target that it does not know, and crashes.
            _ if known.target != usual
                && self
                    .known_good_failure(
                        &Cell::new(CellParts {
                            target: usual,
                            ..known.parts()
                        }),
                        &used,
                        setup,
                    )
                    .await
                    .is_none() =>
            {
                let reason = format!(
                    "{} of {} compiles nothing for this target: {}",
                    known.tool, cell.toolchain.label, failure.summary
                );
                Finding::stated(Outcome::Unsupported, reason)
            }
            _ => {
                let reason = format!(
                    "{} of {} fails a known-good probe: {}",
                    known.tool, cell.toolchain.label, failure.summary
                );
                Finding::stated(Outcome::Broken, reason)
            }
        };
        attempt.classified = false;
        attempt.set_finding(Some(Finding {
            key_lines: attempt
                .finding
                .iter()
                .flat_map(|own| own.key_lines.clone())
                .collect(),
            ..finding
        }));
    }

    /// Asked once in a run. A pass is remembered for as long as the toolchain's facts and the variables stay.
    async fn known_good_failure(
        &self,
        known: &Cell,
        used: &Recipe,
        setup: &Setup,
    ) -> Option<Finding> {
        let key = format!(
            "{} {} {:?} {:?}",
            Setup::key(known),
            setup.fingerprint,
            known.target,
            known.inherited.env
        );
        let ask = || async {
            let steering = environment::variables().filter(|(name, value)| {
                variables::steers(name) && !secrets::is_secret(name, value)
            });
            let asked = format!("{key} {:?} {used:?}", steering.sorted().collect_vec());
            let note = format!("known-good/{}", digest(asked.as_bytes()));
            if self.toolchains.store.load(&note) == Some(true) {
                return None;
            }
            let tried = self.try_known_good(known, used).await;
            let failure = tried
                .inspect_err(|error| tracing::warn!("cannot try a known-good probe: {error:#}"))
                .ok()?;
            if failure.is_none() {
                self.toolchains.store.save(note, &true);
            }
            failure
        };
        self.known_good.get(key.clone(), ask).await
    }

    /// The cell's tool or, under a command of the probe's own, the first of its toolchain's that it names.
    fn known_good_cell(&self, cell: &Cell, setup: &Setup) -> Option<(Cell, Recipe)> {
        let family = &self.toolchains.families[&cell.toolchain.family];
        let names =
            std::iter::once(&*cell.tool).chain(cell.probe.programs.iter().map(String::as_str));
        let (tool, uses) = names
            .into_iter()
            .find_map(|name| family.tools.get_key_value(name))?;
        let fits = |used: &&Recipe| {
            used.needs.is_empty()
                && cell
                    .vendor()
                    .is_none_or(|vendor| used.vendors.is_empty() || used.vendors.contains(&vendor))
        };
        let used = setup
            .recipe
            .as_ref()
            .filter(|_| **tool == *cell.tool)
            .or(uses.iter().find(fits))
            .filter(|used| !used.good.is_empty())?;
        Some((
            cell_for(
                &cell.toolchain,
                &cell.companions,
                tool,
                used,
                cell.target.as_ref(),
            )?,
            used.clone(),
        ))
    }

    /// How one tool of a toolchain fails its known-good probe, if it does.
    pub async fn examine(&self, toolchain: &Arc<Toolchain>, tool: &str) -> Result<Option<Finding>> {
        let uses = self.toolchains.families[&toolchain.family]
            .tools
            .get(tool)
            .into_iter()
            .flatten();
        let mut first = None;
        // A build may lack one vendor's back end, or be too old for its default target, and be sound.
        for used in uses
            .filter(|used| used.needs.is_empty())
            .unique_by(|used| used.vendors.first())
        {
            let Some(known) = cell_for(toolchain, &[], tool, used, None) else {
                continue;
            };
            let failure = match &self.setup(&known).await.stop {
                Some(stop) => Some(stop.clone()),
                None => self.try_known_good(&known, used).await?,
            };
            match failure {
                Some(failure) if failure.outcome == Outcome::Unsupported => {
                    first = first.or(Some(failure))
                }
                other => return Ok(other),
            }
        }
        Ok(first)
    }

    /// How the first known-good probe failed, if all of them did.
    async fn try_known_good(&self, known: &Cell, used: &Recipe) -> Result<Option<Finding>> {
        let folder = self.toolchains.workers.folders.scratch()?;
        let known = Cell::new(CellParts {
            probe: Arc::new(Probe {
                root: folder.0.as_path().into(),
                ..(*known.probe).clone()
            }),
            ..known.parts()
        });
        let setup = self.setup(&known).await;
        if setup.stop.is_some() {
            return Ok(None);
        }
        let mut first = None;
        for source in &used.good {
            fs_err::write(known.probe.path(), source)?;
            match self
                .once(&known, &setup, LaunchMode::default())
                .await?
                .0
                .attempt
                .finding
            {
                Some(failure) if failure.outcome != Outcome::WrongResult => {
                    first = first.or(Some(*failure))
                }
                _ => return Ok(None),
            }
        }
        Ok(first)
    }
}

fn cell_for(
    toolchain: &Arc<Toolchain>,
    with: &[Arc<Toolchain>],
    tool: &str,
    used: &Recipe,
    target: Option<&Target>,
) -> Option<Cell> {
    let name = format!(
        "known-good.{}",
        used.probes.first()?.trim_start_matches('.')
    );
    let files = vec![ProbeFile {
        path: name.clone(),
        digest: String::new(),
        executable: false,
    }];
    let (root, keys) = (std::path::Path::new("/").into(), Arc::default());
    Some(Cell::new(CellParts {
        inherited: Inherited::default(),
        probe: Arc::new(Probe {
            name,
            root,
            files,
            config: keys,
            needs_cleaning: false,
            programs: Vec::new(),
            notes: Vec::new(),
        }),
        toolchain: toolchain.clone(),
        companions: with.to_vec(),
        tool: tool.into(),
        target: used
            .vendors
            .first()
            .map(|vendor| target.cloned().unwrap_or_else(|| vendor.default_target())),
        variant: None,
    }))
}
