//! Opening a run. Nothing that it holds is trusted, and nothing in it is executed.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use bytesize::ByteSize;
use itertools::Itertools;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{FACTS, FORMAT, HEADER, Header, JOURNAL, RunFile, archive, blobs};
use crate::base::{UserError, files};
use crate::classify::{Rules, classify, rules};
use crate::model::{Attempt, Cell, Facts, FactsLine, Outcome, Probe, Verdict};
use crate::plan::shard::{Part, Sharding};

const MAX_HEADER: ByteSize = ByteSize::mib(512);
const MAX_LINE: u64 = 16 << 20;
const MAX_MACHINES: usize = 10_000;

pub struct Run {
    /// What the user called it: a path, or an address.
    pub name: String,
    pub folder: PathBuf,
    pub header: Header,
    pub cells: Vec<CellResult>,
    /// One, unless the run was merged, or resumed elsewhere.
    pub machines: Vec<Machine>,
    /// What it lacks: its missing shards, and then what could not be read.
    pub damage: Vec<String>,
    /// Keeps an unpacked or downloaded run's folder in being.
    pub temporary: Vec<Rc<tempfile::TempDir>>,
}

/// A cell, and what became of it.
pub struct CellResult {
    pub cell: Cell,
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Debug, Default)]
pub struct Machine {
    pub facts: Facts,
    /// By the toolchain's label.
    pub toolchains: BTreeMap<String, FactsLine>,
}

impl CellResult {
    /// The attempts that count.
    pub fn counted(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().filter(|attempt| !attempt.discarded)
    }

    /// None while the cell is unfinished.
    pub fn verdict(&self) -> Option<Verdict> {
        self.attempts.last()?.last
    }

    /// The attempt that speaks for a finished cell: the worst, so that a crash never hides behind a pass.
    pub fn result(&self) -> Option<&Attempt> {
        self.verdict()?;
        self.counted().min_by_key(|attempt| {
            (
                attempt.verdict != Verdict::Unexpected,
                attempt.outcome.precedence(),
            )
        })
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.result().map(|attempt| attempt.outcome)
    }

    /// How many attempts ended as the result did, and how many there were.
    pub fn rate(&self) -> (usize, usize) {
        let outcome = self.outcome();
        (
            self.counted()
                .filter(|attempt| Some(attempt.outcome) == outcome)
                .count(),
            self.counted().count(),
        )
    }
}

impl Run {
    /// Opens a run's folder, its zip, or a folder or zip that holds exactly one run.
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        Self::read(path, name.clone()).with_context(|| format!("cannot open the run {name}"))
    }

    fn read(path: &Path, name: String) -> Result<Self> {
        let mut temporary = Vec::new();
        let mut folder = if path.ends_with(HEADER) {
            path.with_file_name(".")
        } else {
            path.to_owned()
        };
        if !folder.exists() {
            bail!("it does not exist");
        } else if !folder.is_dir() {
            temporary.push(Rc::new(archive::unzip(path)?));
            folder = temporary[0].path().to_owned();
        }
        if !folder.join(HEADER).exists() {
            let (runs, zips): (Vec<_>, Vec<_>) = archive::inside(&folder)
                .into_iter()
                .partition(|own| own.is_dir());
            folder = match (&runs[..], &zips[..]) {
                ([only], _) => only.clone(),
                // GitHub zips whatever is uploaded, even a zip.
                ([], [zip]) if !temporary.is_empty() => {
                    temporary.push(Rc::new(archive::unzip(zip)?));
                    let inner = archive::inside(temporary[1].path())
                        .into_iter()
                        .filter(|own| own.is_dir());
                    inner
                        .exactly_one()
                        .ok()
                        .context("the zip within it does not hold exactly one run")?
                }
                ([], _) => bail!("it has no {HEADER}, so it is not a run"),
                (several, _) => bail!(
                    "it holds {} runs; name one of them, or merge them",
                    several.len()
                ),
            };
        }
        if let Some(link) = [HEADER, JOURNAL, FACTS]
            .iter()
            .find(|file| folder.join(file).is_symlink())
        {
            bail!("its {link} is a link that leaves its folder");
        }
        let file = read_header(&folder.join(HEADER))?;
        let cells = file
            .resolved
            .cells(&file.run.root)
            .with_context(|| format!("its {HEADER} is damaged"))?;
        let cells = cells
            .into_iter()
            .map(|cell| CellResult {
                cell,
                attempts: Vec::new(),
            })
            .collect();
        let mut run = Self {
            name,
            folder,
            header: file.run,
            cells,
            machines: Vec::new(),
            damage: Vec::new(),
            temporary,
        };
        run.damage.extend(
            run.missing_shards()
                .iter()
                .map(|shard| format!("{shard} is missing")),
        );
        run.read_facts()?;
        run.read_journal()?;
        if run.header.rules != rules::VERSION {
            run.classify_again();
        }
        Ok(run)
    }

    fn read_facts(&mut self) -> Result<()> {
        let machines = &mut self.machines;
        machines.push(Machine::default());
        let take = |line: FactsLine| {
            if line.machine >= MAX_MACHINES {
                return false;
            }
            machines.resize_with(machines.len().max(line.machine + 1), Machine::default);
            let machine = &mut machines[line.machine];
            match line.toolchain.clone() {
                None => machine.facts.extend(line.facts),
                Some(label) => machine.toolchains.entry(label).or_default().extend(line),
            }
            true
        };
        self.damage.extend(lines(&self.folder, FACTS, take)?);
        Ok(())
    }

    fn read_journal(&mut self) -> Result<()> {
        let mut attempts: Vec<Vec<Attempt>> = self.cells.iter().map(|_| Vec::new()).collect();
        let index: HashMap<_, _> = self
            .cells
            .iter()
            .enumerate()
            .map(|(index, recorded)| (recorded.cell.id.as_str(), index))
            .collect();
        let take = |mut attempt: Attempt| {
            let sound =
                attempt.machine < MAX_MACHINES && !(attempt.discarded && attempt.last.is_some());
            let Some(&index) = index.get(attempt.cell.as_str()).filter(|_| sound) else {
                return false;
            };
            attempt.machine = attempt.machine.min(self.machines.len() - 1);
            attempts[index].reserve_exact(1);
            attempts[index].push(attempt);
            true
        };
        self.damage.extend(lines(&self.folder, JOURNAL, take)?);
        self.cells
            .iter_mut()
            .zip(attempts)
            .for_each(|(recorded, attempts)| recorded.attempts = attempts);
        Ok(())
    }

    /// Names the failures by today's rules, so that their signatures can be compared with a new run's.
    fn classify_again(&mut self) {
        let rules = Rules::with(&self.header.settings.rules).unwrap_or_default();
        for CellResult { cell, attempts } in &mut self.cells {
            for attempt in attempts.iter_mut().filter(|attempt| attempt.classified) {
                let output = attempt
                    .output
                    .as_ref()
                    .map_or(Ok(Vec::new()), |digest| blobs::read(&self.folder, digest));
                if let (Ok(output), Some(status)) = (output, attempt.status()) {
                    attempt.set_finding(classify(
                        &rules,
                        &String::from_utf8_lossy(&output),
                        status,
                        &cell.tool,
                    ));
                }
            }
        }
    }

    pub fn output(&self, attempt: &Attempt) -> Result<String> {
        let bytes = attempt
            .output
            .as_ref()
            .map_or(Ok(Vec::new()), |digest| blobs::read(&self.folder, digest))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Writes a probe's recorded files under `folder`, and returns the probe as it lies there.
    pub fn lay_out(&self, probe: &Probe, folder: &Path) -> Result<Probe> {
        blobs::lay_out(probe, folder, |index| {
            blobs::read(&self.folder, &probe.files[index].digest)
        })
    }

    /// The cell with this id, or the only one whose id holds this text.
    pub fn cell(&self, id: &str) -> Result<&CellResult, UserError> {
        let ids = || self.cells.iter().map(|recorded| recorded.cell.id.as_str());
        let holding: Vec<_> = self
            .cells
            .iter()
            .filter(|recorded| recorded.cell.id.contains(id))
            .collect();
        match (
            holding.iter().find(|recorded| recorded.cell.id == id),
            &holding[..],
        ) {
            (Some(found), _) | (None, [found]) => Ok(found),
            (None, []) => Err(UserError::unknown("cell", id, ids().take(2000))),
            (None, several) => {
                let listed = several
                    .iter()
                    .take(10)
                    .map(|recorded| &recorded.cell.id)
                    .join("\n  ");
                Err(
                    UserError::new(format!("`{id}` fits {} cells", several.len()))
                        .help(format!("name one, such as:\n  {listed}")),
                )
            }
        }
    }

    pub fn unfinished(&self) -> usize {
        self.cells
            .iter()
            .filter(|recorded| recorded.verdict().is_none())
            .count()
    }

    /// The shards that a merged run lacks.
    pub fn missing_shards(&self) -> Vec<String> {
        self.header
            .sharding
            .iter()
            .filter(|sharding| sharding.merged)
            .flat_map(Sharding::absent)
            .collect()
    }

    /// Which shard it is, if it is one of several.
    pub fn lone_shard(&self) -> Option<&Part> {
        let sharding = self.header.sharding.as_ref();
        sharding
            .filter(|sharding| !sharding.merged && !sharding.absent().is_empty())?
            .parts
            .first()
    }

    pub fn is_complete(&self) -> bool {
        self.unfinished() == 0 && self.missing_shards().is_empty()
    }

    /// Everything is expected, known or skipped, and something ran. For a shard, the merged run decides that.
    pub fn is_green(&self) -> bool {
        let verdicts = || self.cells.iter().filter_map(CellResult::verdict);
        self.is_complete()
            && !verdicts().any(Verdict::is_red)
            && (verdicts().any(|verdict| verdict != Verdict::Skipped)
                || self.lone_shard().is_some())
    }

    /// The run's notes, and the toolchains whose every cell was skipped.
    pub fn notes(&self) -> Vec<String> {
        let mut idle = indexmap::IndexMap::new();
        for recorded in &self.cells {
            let reason = recorded
                .result()
                .filter(|result| result.verdict == Verdict::Skipped)
                .map(Attempt::summary);
            let entry = idle.entry(&recorded.cell.toolchain.label).or_insert(reason);
            *entry = entry.filter(|_| reason.is_some());
        }
        let idle = idle
            .into_iter()
            .filter_map(|(label, reason)| Some(format!("{label} ran nothing: {}", reason?)));
        let shard = self
            .lone_shard()
            .map(|part| format!("this is only {part}; `crossprobe merge` joins them"));
        shard
            .into_iter()
            .chain(self.damage.iter().chain(&self.header.notes).cloned())
            .chain(idle)
            .collect()
    }
}

fn read_header(path: &Path) -> Result<RunFile> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u64,
    }
    let bytes = files::read_bytes(path, MAX_HEADER)?;
    let parsed = serde_json::from_slice::<RunFile>(&bytes);
    let format = parsed
        .as_ref()
        .map(|file| file.format.into())
        .or(
            serde_json::from_slice(&bytes[..if parsed.is_ok() { 0 } else { bytes.len() }])
                .map(|file: Versioned| file.format),
        );
    if let Some(format) = format.ok().filter(|format| *format > FORMAT.into()) {
        bail!(
            "it has the newer format {format}, and this crossprobe reads up to {FORMAT}; upgrade crossprobe"
        );
    }
    parsed.with_context(|| format!("its {HEADER} is damaged"))
}

/// Passes each JSON line to `take`, and describes the lines that were unreadable or that it refused.
fn lines<T: DeserializeOwned>(
    folder: &Path,
    name: &str,
    mut take: impl FnMut(T) -> bool,
) -> Result<Option<String>> {
    if !folder.join(name).is_file() {
        return Ok(Some(format!("the run is damaged: it has no {name}")));
    }
    let mut reader = BufReader::with_capacity(1 << 16, fs_err::File::open(folder.join(name))?);
    let (mut line, mut number, mut bad) = (Vec::new(), 0, Vec::new());
    while reader
        .by_ref()
        .take(MAX_LINE)
        .read_until(b'\n', &mut line)?
        > 0
    {
        number += 1;
        if !line.trim_ascii().is_empty() && !serde_json::from_slice(&line).is_ok_and(&mut take) {
            bad.push(number);
        }
        line.clear();
    }
    let shown = bad.iter().take(5).join(", ");
    Ok((!bad.is_empty()).then(|| {
        format!(
            "{name} is damaged or cut short: {} of its lines were skipped (line {shown})",
            bad.len()
        )
    }))
}
