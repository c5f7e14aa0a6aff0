//! GitHub's annotations, step summary and step outputs.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;

use super::failures::{grouped, title};
use super::log::Log;
use crate::base::environment::variable;
use crate::base::paths;
use crate::base::text::{count, plain};
use crate::model::Verdict;
use crate::record::{CellResult, Run};
use crate::report::test_case;

/// A step shows ten errors, and one of them is the runner's own on the exit status.
const MAX_ERRORS: usize = 9;
const MAX_MESSAGE: usize = 4000;
const MAX_TITLE: usize = 250;
/// A larger summary is dropped whole.
const MAX_SUMMARY: usize = 1 << 20;

fn escape(text: &str) -> String {
    plain(text)
        .replace("##[", r"##\[")
        .replace('%', "%25")
        .replace('\n', "%0A")
}

fn error(log: &Log, properties: &[(&str, String)], message: &str) {
    let property = |(name, value): &(&str, String)| {
        format!(
            "{name}={}",
            escape(value).replace(':', "%3A").replace(',', "%2C")
        )
    };
    log.raw(&format!(
        "::error {}::{}",
        properties.iter().map(property).join(","),
        escape(message)
    ));
}

/// An error that concerns no probe.
pub fn complain(log: &Log, message: &str) {
    error(
        log,
        &[("title", "crossprobe".to_owned())],
        &test_case::clip(message, MAX_MESSAGE),
    );
}

/// An error on each failing probe's file, as many as GitHub shows.
pub fn annotate(log: &Log, run: &Run) {
    let incomplete = (!run.is_complete()).then(|| {
        let unfinished = (run.unfinished() > 0)
            .then(|| format!("{} did not finish", count(run.unfinished(), "cell")));
        let missing = run
            .missing_shards()
            .into_iter()
            .map(|shard| format!("{shard} is missing"));
        format!(
            "the run is incomplete: {}",
            missing.chain(unfinished).join("; ")
        )
    });
    let whole = incomplete.or_else(|| test_case::silent_failure(run));
    whole.iter().for_each(|message| complain(log, message));
    let (grouped, room) = (grouped(run), MAX_ERRORS - usize::from(whole.is_some()));
    let shown = if grouped.len() > room {
        room - 1
    } else {
        grouped.len()
    };
    for cells in &grouped[..shown] {
        let mut properties = Vec::new();
        if let Some(file) = file_of(run, cells[0]) {
            properties.push(("file", file.display().to_string()));
            properties.push((
                "line",
                line_of(run, cells[0], &file).unwrap_or(1).to_string(),
            ));
        }
        properties.push(("title", test_case::clip(&title(cells), MAX_TITLE)));
        error(
            log,
            &properties,
            &test_case::explanation(run, cells[0], MAX_MESSAGE),
        );
    }
    if shown < grouped.len() {
        let more = count(grouped.len() - shown, "more failure");
        complain(
            log,
            &format!("{more} cut, since GitHub shows only ten; the step's summary has the rest"),
        );
    }
}

/// The probe's path in the repository. The shard may have had its checkout somewhere else.
fn file_of(run: &Run, recorded: &CellResult) -> Option<PathBuf> {
    let here = std::env::current_dir().ok()?;
    let workspace = variable("GITHUB_WORKSPACE").map_or_else(|| here.clone(), PathBuf::from);
    let probe = &recorded.cell.probe;
    let root = Path::new(run.header.matrix.as_deref().unwrap_or(".")).with_file_name("");
    let roots = [
        &*probe.root,
        &here.join(if run.header.matrix.is_some() {
            &root
        } else {
            Path::new("")
        }),
    ];
    roots.into_iter().find_map(|root| {
        let path = paths::normalize(&root.join(&probe.files[0].path));
        Some(
            path.strip_prefix(&workspace)
                .ok()
                .filter(|_| path.is_file())?
                .to_owned(),
        )
    })
}

/// The line of the probe that the compiler names first, as `a.ll:12:3` or `a.cu(12)`.
fn line_of(run: &Run, recorded: &CellResult, file: &Path) -> Option<usize> {
    let result = recorded.result()?;
    let (output, name) = (run.output(result).ok()?, file.file_name()?.to_str()?);
    let deciding = output
        .lines()
        .nth(result.finding.as_ref()?.line?.checked_sub(1)?)?;
    deciding.split(name).skip(1).find_map(|after| {
        after
            .strip_prefix([':', '('])?
            .split(|c: char| !c.is_ascii_digit())
            .next()?
            .parse()
            .ok()
    })
}

fn append(path: &str, text: &str) -> Result<()> {
    Ok(fs_err::OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)?
        .write_all(text.as_bytes())?)
}

/// Adds to the step's summary what `render` can say in the bytes that are left of it.
pub fn summarise(render: impl FnOnce(usize) -> Result<String>) -> Result<()> {
    let Some(path) = variable("GITHUB_STEP_SUMMARY") else {
        return Ok(());
    };
    let used = std::fs::metadata(&path).map_or(0, |file| file.len() as usize);
    let Some(room) = MAX_SUMMARY.checked_sub(used + 2) else {
        return Ok(());
    };
    append(
        &path,
        &format!("{}{}", if used > 0 { "\n\n" } else { "" }, render(room)?),
    )
}

/// Sets the step's outputs. Each stays on one line, and so cannot set another.
pub fn set_outputs<'n>(outputs: impl IntoIterator<Item = (&'n str, String)>) -> Result<()> {
    let Some(path) = variable("GITHUB_OUTPUT") else {
        return Ok(());
    };
    let line =
        |(name, value): (&str, String)| format!("{name}={}\n", value.replace(['\n', '\r'], " "));
    append(&path, &outputs.into_iter().map(line).join(""))
}

/// What later steps may want to know of a run.
pub fn outputs(run: &Run, baseline: Option<&Run>) -> Vec<(&'static str, String)> {
    let number = |verdict| {
        run.cells
            .iter()
            .filter(|own| own.verdict() == Some(verdict))
            .count()
            .to_string()
    };
    vec![
        ("green", run.is_green().to_string()),
        ("complete", run.is_complete().to_string()),
        ("cells", run.cells.len().to_string()),
        ("unexpected", number(Verdict::Unexpected)),
        ("flaky", number(Verdict::Flaky)),
        ("fixed", number(Verdict::Fixed)),
        ("known", number(Verdict::Known)),
        ("skipped", number(Verdict::Skipped)),
        ("run", run.name.clone()),
        (
            "baseline",
            baseline
                .map(|baseline| baseline.name.clone())
                .unwrap_or_default(),
        ),
    ]
}
