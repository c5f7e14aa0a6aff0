//! The ordered changes that a search goes over.

use std::cmp::Reverse;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::summary::PointLabel;
use crate::base::UserError;
use crate::diagnose::subject::{Overrides, wanted_tools};
use crate::diagnose::{Case, RecordedCell};
use crate::model::toolchain::DRIVER;
use crate::model::{Cell, Change, Origin, Pick, Spec, Toolchain, Version, VersionRange};
use crate::toolchain::Toolchains;

/// A wider gap between two series is a numbering that skips on purpose.
const WIDEST_GAP: u32 = 4;

pub struct Axis {
    /// What varies along it.
    pub family: String,
    pub points: Vec<AxisPoint>,
}

pub struct AxisPoint {
    /// Moves a cell to this point.
    pub change: Change,
    pub label: PointLabel,
    /// A number that it shares with the other points of its series.
    pub series: usize,
    /// Why it cannot be run, if that is known without installing it.
    pub obstacle: Option<String>,
}

/// The toolchains to search, all of one family.
pub struct Varied {
    pub specs: Vec<Spec>,
    pub is_companion: bool,
}

impl Varied {
    /// What the flags vary: a range or a list after `--with`, or else whatever `--on` names.
    pub fn from_flags(overrides: &Overrides) -> Result<Option<Self>> {
        if !overrides.on.iter().map(|spec| &spec.family).all_equal() {
            let message =
                "the toolchains after --on are of different families, so they have no order";
            return Err(UserError::new(message)
                .help("give a companion with --with")
                .into());
        }

        let main = Self {
            specs: overrides.on.clone(),
            is_companion: false,
        };
        let companions = overrides
            .with
            .iter()
            .cloned()
            .into_group_map_by(|spec| spec.family.clone());
        let mut varied = companions
            .into_values()
            .map(|specs| Self {
                specs,
                is_companion: true,
            })
            .filter(Self::has_several)
            .collect_vec();

        if main.has_several() || (varied.is_empty() && !main.specs.is_empty()) {
            varied.push(main);
        }
        if varied.len() > 1 {
            bail!("only one toolchain can vary at a time; give the others one version each");
        }
        Ok(varied.pop())
    }

    /// From the oldest to the newest version on which the run has the cell's probe.
    pub fn from_run(recorded: Option<&RecordedCell>) -> Result<Self> {
        let recorded = recorded.context("name the versions to search with --on")?;
        let family = &recorded.cell().toolchain.family;

        let mut versions = Vec::new();
        for cell in recorded.run.cells.iter().map(|result| &result.cell) {
            if cell.probe.name == recorded.cell().probe.name && cell.toolchain.family == *family {
                versions.extend(cell.toolchain.version.clone());
            }
        }
        let from = versions.iter().min().cloned();
        let to = versions.iter().max().cloned();
        if from == to {
            let run = &recorded.run.name;
            let error = UserError::new(format!(
                "{run} has this probe on only one version of {family}"
            ));
            let help = format!("name the versions to search, with --on {family}@A..B");
            return Err(error.help(help).into());
        }

        let pick = Pick::Range(VersionRange { from, to });
        let spec = Spec {
            family: family.clone(),
            pick,
        };
        Ok(Self {
            specs: vec![spec],
            is_companion: false,
        })
    }

    fn has_several(&self) -> bool {
        self.specs.len() > 1
            || self
                .specs
                .iter()
                .any(|spec| matches!(spec.pick, Pick::Range(_)))
    }

    /// Keeps one case for each search to make: those that differ in more than the varied toolchain.
    pub fn distinct_cases(&self, mut cases: Vec<Case>) -> Vec<Case> {
        // The default tool differs between versions, and a search must compare like with like. So
        // the commonest one stands for them all.
        let uses = cases.iter().counts_by(|case| case.cell.tool.clone());
        cases.sort_by_key(|case| Reverse(uses[&case.cell.tool]));

        let key = |case: &Case| {
            let cell = &case.cell;
            let others = cell
                .toolchains()
                .filter(|other| other.family != self.specs[0].family);
            let tool_matters = self.is_companion || !cell.probe.config.tools.is_empty();
            (
                cell.probe.name.clone(),
                others.cloned().collect_vec(),
                tool_matters.then(|| cell.tool.clone()),
                cell.target.clone(),
                cell.variant_name().cloned(),
            )
        };
        cases.into_iter().unique_by(key).collect()
    }
}

impl Axis {
    /// One point for each version that the specs cover, in their order.
    pub async fn of_versions(
        toolchains: &Toolchains,
        varied: &Varied,
        cell: &Cell,
    ) -> Result<Self> {
        let family = varied.specs[0].family.clone();
        let versions = list_versions(toolchains, varied, cell).await?;
        if let [(only, _)] = &versions[..] {
            if let Origin::Missing(reason) = &only.origin {
                bail!("{reason}");
            }
            bail!(
                "{} is one version, and a search needs two: give a range, or a list",
                only.label
            );
        }

        let mut points = Vec::new();
        let mut series_number = 0;
        let mut previous_series: Option<Version> = None;
        for (toolchain, lacks_tool) in versions {
            let version = toolchain.version.as_ref();
            let series = version.map(|version| toolchains.families[&family].series_of(version));
            if series.is_none() || series != previous_series {
                series_number += 1;
            }

            let mut label = PointLabel::of_toolchain(&toolchain);
            // Drivers' series are not numbered one after the other.
            if let (Some(from), Some(to)) = (&previous_series, &series)
                && family != DRIVER
            {
                label.missing = series_between(from, to);
            }

            let toolchain = Arc::new(toolchain);
            points.push(AxisPoint {
                change: if varied.is_companion {
                    Change::Companion(toolchain)
                } else {
                    Change::Toolchain(toolchain)
                },
                label,
                series: series_number,
                obstacle: lacks_tool.then(|| format!("it has no {}", cell.tool)),
            });
            previous_series = series;
        }
        Ok(Self { family, points })
    }

    /// The cell at each point.
    pub fn cells(&self, cell: &Cell) -> Vec<Cell> {
        let at_point = |point: &AxisPoint| cell.with(std::slice::from_ref(&point.change));
        self.points.iter().map(at_point).collect()
    }
}

/// Each toolchain, and whether it is known to lack the cell's tool.
async fn list_versions(
    toolchains: &Toolchains,
    varied: &Varied,
    cell: &Cell,
) -> Result<Vec<(Toolchain, bool)>> {
    let here = std::env::current_dir()?;
    let mut versions = Vec::new();
    for spec in &varied.specs {
        toolchains.families.check_spec(spec)?;
        let tools = wanted_tools(toolchains, spec, cell);

        // In a list, `llvm@19` is one version, as it is everywhere else. Alone it is the whole
        // series.
        let choices = if matches!(spec.pick, Pick::Version(_)) && varied.specs.len() > 1 {
            toolchains.resolve(spec, &tools, &here).await?
        } else {
            toolchains.resolve_all(spec, &tools, &here).await?
        };
        for (toolchain, tool) in choices {
            let lacks_tool =
                toolchain.origin == Origin::Store && !tools.is_empty() && tool.is_none();
            versions.push((toolchain, lacks_tool));
        }
    }
    Ok(versions
        .into_iter()
        .unique_by(|(toolchain, _)| toolchain.label.clone())
        .collect())
}

/// The series that the numbering skips: 1.11, between 1.10 and 1.12.
fn series_between(from: &Version, to: &Version) -> Vec<String> {
    let (Some((low, low_stem)), Some((high, high_stem))) =
        (from.parts().split_last(), to.parts().split_last())
    else {
        return Vec::new();
    };
    if low_stem != high_stem || high.saturating_sub(*low) > WIDEST_GAP {
        return Vec::new();
    }

    let mut skipped = Vec::new();
    let mut series = from.next();
    while series < *to {
        skipped.push(series.to_string());
        series = series.next();
    }
    skipped
}
