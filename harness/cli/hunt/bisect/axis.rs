//! The ordered versions that a search goes over.

use anyhow::{Context as _, Result, bail};
use itertools::Itertools;

use crate::base::UserError;
use crate::cli::hunt::subject::{self, Args, Subject};
use crate::model::toolchain::DRIVER;
use crate::model::{Cell, Origin, Pick, Spec, Version, VersionRange};
use crate::report::hunt::bisect::AxisPoint;
use crate::toolchain::Toolchains;

/// One item per version in each list.
#[derive(Default)]
pub struct Axis {
    pub family: String,
    pub cells: Vec<Cell>,
    pub stations: Vec<AxisPoint>,
    pub series: Vec<usize>,
    /// Why it cannot be run, where that is known without installing it.
    pub obstacles: Vec<Option<String>>,
}

/// The specs to search, and whether they are a companion's.
pub type Specs = (Vec<Spec>, bool);

/// What the command line varies: a range or a list after `--with`, or else `--on`.
pub fn given(args: &Args) -> Result<Option<Specs>> {
    let varies = |specs: &[Spec]| {
        specs.len() > 1 || specs.iter().any(|spec| matches!(spec.pick, Pick::Range(_)))
    };
    if !args.on.iter().map(|spec| &spec.family).all_equal() {
        let error = UserError::new(
            "the toolchains after --on are of different families, so they have no order",
        );
        return Err(error.help("give a companion with --with").into());
    }
    let companions = args
        .probe
        .with
        .iter()
        .cloned()
        .into_group_map_by(|spec| spec.family.clone());
    let companions = companions
        .into_values()
        .filter(|specs| varies(specs))
        .map(|specs| (specs, true));
    let own = varies(&args.on).then(|| (args.on.clone(), false));
    let varied = companions.chain(own).at_most_one().ok();
    let varied = varied
        .context("only one toolchain can vary at a time; give the others one version each")?;
    Ok(varied.or_else(|| (!args.on.is_empty()).then(|| (args.on.clone(), false))))
}

/// From the oldest to the newest version on which the run has the cell's probe.
pub fn of_run(subject: &Subject) -> Result<Specs> {
    let (run, cell) = subject
        .recorded
        .as_ref()
        .context("name the versions to search with --on")?;
    let family = &cell.toolchain.family;
    let cells = run.cells.iter().map(|recorded| &recorded.cell);
    let versions = cells
        .filter(|other| other.probe.name == cell.probe.name && other.toolchain.family == *family)
        .filter_map(|other| other.toolchain.version.clone());
    match versions.minmax().into_option() {
        Some((from, to)) if from != to => {
            let pick = Pick::Range(VersionRange {
                from: Some(from),
                to: Some(to),
            });
            Ok((
                vec![Spec {
                    family: family.clone(),
                    pick,
                }],
                false,
            ))
        }
        _ => Err(UserError::new(format!(
            "{} has this probe on only one version of {family}",
            run.name
        ))
        .help(format!(
            "name the versions to search, with --on {family}@A..B"
        ))
        .into()),
    }
}

/// One cell for each search to make: those that differ in more than the version of `family`.
pub fn lines<'c>(cells: &'c [Cell], family: &str, is_companion: bool) -> Vec<&'c Cell> {
    let rest = |cell: &&Cell| {
        let others = cell
            .toolchains()
            .filter(|toolchain| toolchain.family != family);
        // The default tool differs between versions, and a search must compare like with like.
        let tool = (is_companion || !cell.probe.config.tools.is_empty()).then(|| cell.tool.clone());
        (
            cell.probe.name.clone(),
            tool,
            cell.target.clone(),
            others.cloned().collect_vec(),
        )
    };
    let uses = cells.iter().counts_by(|cell| &cell.tool);
    cells
        .iter()
        .sorted_by_key(|cell| std::cmp::Reverse(uses[&cell.tool]))
        .unique_by(rest)
        .collect()
}

impl Axis {
    pub async fn of(
        toolchains: &Toolchains,
        specs: &[Spec],
        is_companion: bool,
        cell: &Cell,
    ) -> Result<Self> {
        let root = std::env::current_dir()?;
        let mut axis = Self {
            family: specs[0].family.clone(),
            ..Self::default()
        };
        for spec in specs {
            toolchains.families.check_spec(spec)?;
            let tools = subject::wanted_tools(toolchains, spec, cell);
            // In a list, `llvm@19` is one version, as it is everywhere else. Alone it is all of that series.
            let choices = match spec.pick {
                Pick::Version(_) if specs.len() > 1 => {
                    toolchains.resolve(spec, &tools, &root).await?
                }
                _ => toolchains.resolve_all(spec, &tools, &root).await?,
            };
            let mut previous: Option<Version> = None;
            for (toolchain, tool) in choices {
                if axis
                    .stations
                    .iter()
                    .any(|station| station.toolchain == toolchain.label)
                {
                    continue;
                }
                let series = toolchain
                    .version
                    .as_ref()
                    .map(|own| toolchains.families[&spec.family].series_of(own));
                let lacks_tool =
                    toolchain.origin == Origin::Store && !tools.is_empty() && tool.is_none();
                axis.obstacles
                    .push(lacks_tool.then(|| format!("it has no {}", cell.tool)));
                let is_same_series = previous.is_some() && previous == series;
                axis.series.push(
                    axis.series
                        .last()
                        .map_or(0, |last| last + usize::from(!is_same_series)),
                );
                // Drivers' series are not numbered one after the other.
                let both = previous
                    .as_ref()
                    .zip(series.as_ref())
                    .filter(|_| spec.family != DRIVER);
                axis.stations.push(AxisPoint {
                    name: toolchain
                        .label
                        .trim_start_matches(&format!("{}@", spec.family))
                        .to_owned(),
                    toolchain: toolchain.label.clone(),
                    missing: both
                        .map(|(from, to)| series_between(from, to))
                        .unwrap_or_default(),
                    ..AxisPoint::default()
                });
                axis.cells
                    .push(subject::moved(cell, toolchain, is_companion));
                previous = series;
            }
        }
        if let [only] = &axis.cells[..] {
            let unlisted = only
                .toolchains()
                .find_map(|toolchain| match &toolchain.origin {
                    Origin::Missing(reason) => Some(reason),
                    _ => None,
                });
            unlisted.map_or(Ok(()), |reason| Err(anyhow::anyhow!("{reason}")))?;
            bail!(
                "{} is one version, and a search needs two: give a range, or a list",
                axis.stations[0].toolchain
            );
        }
        Ok(axis)
    }
}

/// The series that the numbering skips: 1.11, between 1.10 and 1.12.
fn series_between(from: &Version, to: &Version) -> Vec<String> {
    /// A wider gap is a numbering that skips on purpose.
    const WIDEST: u32 = 4;
    match (from.parts().split_last(), to.parts().split_last()) {
        (Some((low, stem)), Some((high, other)))
            if stem == other && high.saturating_sub(*low) <= WIDEST =>
        {
            let following = std::iter::successors(Some(from.next()), |series| Some(series.next()));
            following
                .take_while(|series| series < to)
                .map(|series| series.to_string())
                .collect()
        }
        _ => Vec::new(),
    }
}
