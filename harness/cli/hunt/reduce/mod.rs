//! `crossprobe reduce`

mod external;
mod judge;
mod stages;

use std::num::NonZeroU16;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::bisect::versions;
use super::bundle::{self, Extras};
use super::subject::{self, Subject, with_keys};
use crate::base::files::write_atomic;
use crate::base::{UserError, paths, quote};
use crate::cli::{App, answer};
use crate::diagnose::reduce;
use crate::model::CellParts;
use crate::model::{Cell, Probe, ProbeConfig, Spec, Timeout, Variant, Words, probe};
use crate::record::archive;
use crate::report::hunt::reduce::{Ending, Reduced};
use crate::report::page::Tone;
use judge::Judge;
use stages::{Choice, Stages};

/// The share of the time budget that is kept for dropping flags.
const FOR_FLAGS: f64 = 0.1;
/// The last check gets this many times the attempts of a candidate, where the failure is flaky.
const LAST_CHECK: usize = 3;

/// Shrink a probe while its failure keeps the same signature
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: subject::Args,
    /// The file for the result, which always holds the best so far [default: NAME.reduced.ENDING]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long)]
    force: bool,
    /// Keep it passing on this toolchain
    #[arg(long, value_name = "SPEC", value_delimiter = ',')]
    passes_on: Vec<Spec>,
    /// Stop after this long, with the best result so far
    #[arg(long, value_name = "TIME", default_value = "10m")]
    budget: Timeout,
    /// Candidates to run at once [default: one per processor]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroU16>,
    /// Which reducers to use
    #[arg(long, value_name = "WHICH", default_value = "auto")]
    reducer: Choice,
    /// Also write a bundle for a bug report to this new folder
    #[arg(long, value_name = "DIR")]
    bundle: Option<PathBuf>,
}

pub async fn run(app: &App, args: Args) -> Result<ExitCode> {
    args.bundle.as_deref().map(bundle::check_free).transpose()?;
    let subject = args
        .subject
        .load(
            app,
            crate::runner::run::jobs(args.jobs),
            "and smaller copies of it",
        )
        .await?;
    let out = args.out(&subject.cells[0].probe)?;
    let Some((cell, tried)) = subject.failing(app, subject::MAX_ATTEMPTS).await? else {
        return Ok(no_answer(
            app,
            &subject,
            "the probe passes, so there is no failure to keep",
        ));
    };
    let boundary = versions::recall(app, &cell);
    let cell = with_variant_flags(&cell);
    let mut passing = Vec::new();
    for spec in &args.passes_on {
        passing.push(subject::moved(
            &cell,
            subject::newest(&subject.runner.toolchains, spec, &cell).await?,
            false,
        ));
    }
    if cell.probe.is_script() || cell.probe.kind() == "jl" {
        app.say("warning: this runs the script as you, with lines left out; it must do no harm without its `cd` or its guards");
    }
    let input = fs_err::read(cell.probe.path())?;
    let judge = Judge::new(app, &subject.runner, (cell.clone(), tried), passing, &out).await?;
    if let Some(reason) = obstacle(&judge).await? {
        return Ok(no_answer(app, &subject, &reason));
    }
    write_atomic(&out, &judge.best.borrow())?;

    let (stages, started) = (
        Stages {
            app,
            judge: &judge,
            done: Default::default(),
        },
        Instant::now(),
    );
    let ending = app
        .resources
        .cancel
        .watching(args.within_budget(&stages))
        .await
        .unwrap_or(Ok(Ending::Interrupted))?;
    let mut done = stages.done.take();
    let (keys, dropped_flags) = done
        .flags
        .unwrap_or_else(|| ((*cell.probe.config).clone(), Vec::new()));
    let best = judge.best.borrow().clone();
    let attempts = if judge.attempts > 1 {
        judge.attempts * LAST_CHECK
    } else {
        1
    };
    let verified = ending != Ending::Interrupted && judge.test(&best, &keys, attempts).await?;
    done.warnings.extend(warnings(
        &judge,
        &out,
        verified || ending == Ending::Interrupted,
    ));
    let result = with_keys(&cell, keys);
    let bundle = match args.bundle.as_ref().filter(|_| verified) {
        Some(folder) => {
            let scratch = subject.runner.toolchains.workers.folders.scratch()?;
            let cell = judge::with_content(&result, &best, &scratch.0)?;
            let passes_on = judge.passing.iter().map(|cell| cell.column()).collect();
            let extras = Extras {
                content: best.clone(),
                boundary,
                passes_on,
                is_reduced: true,
            };
            bundle::write(&subject.runner, (&result, &cell), extras, folder).await?
        }
        None => None,
    };
    let lines = |bytes: &[u8]| bytes.split_inclusive(|byte| *byte == b'\n').count();
    let reduced = Reduced {
        signature: judge.finding.signature.clone(),
        bytes_before: input.len(),
        bytes_after: best.len(),
        lines_before: lines(&input),
        lines_after: lines(&best),
        outcome: judge.finding.outcome,
        summary: judge.finding.summary.clone(),
        cell: cell.id.clone(),
        out: out.display().to_string(),
        passes_on: judge.passing.iter().map(|cell| cell.column()).collect(),
        dropped_flags: dropped_flags
            .iter()
            .map(|flag| subject.runner.mask.text(flag).into_owned())
            .collect(),
        reducers: done.reducers,
        tests: judge.tests.get(),
        seconds: (started.elapsed().as_secs_f64() * 10.0).round() / 10.0,
        ending,
        verified,
        repeat: subject
            .runner
            .mask
            .text(&repeat_command(&result, &out, &best))
            .into_owned(),
        warnings: done.warnings,
        bundle,
    };
    app.print(|| &reduced, |page| reduced.draw(page));
    Ok(answer(verified))
}

impl Args {
    /// The file for the result: never one of the probe's, and another of the user's only with `--force`.
    fn out(&self, probe: &Probe) -> Result<PathBuf> {
        let named = || {
            Path::new(probe.path().file_name().unwrap_or_default())
                .with_extension(format!("reduced.{}", probe.kind()))
        };
        let out = self.out.clone().unwrap_or_else(named);
        if probe.kind() == "bc" && probe::kind(&out) == "ll" {
            bail!(
                "bitcode is reduced to bitcode; name a .bc file with --out, or give the probe to llvm-dis first"
            );
        }
        archive::check_not_of_a_run(&out)?;
        let Ok(existing) = out.metadata() else {
            return Ok(out);
        };
        let mut own = probe
            .files
            .iter()
            .filter_map(|file| probe.path_of(file).metadata().ok());
        if own.any(|file| (file.dev(), file.ino()) == (existing.dev(), existing.ino())) {
            bail!(
                "{} is the input, which is never changed; name another file with --out",
                out.display()
            );
        } else if !existing.is_file() {
            bail!(
                "{} is not a regular file; name one with --out",
                out.display()
            );
        } else if existing.len() > 0 && !self.force {
            let error = UserError::new(format!("{} exists", out.display()));
            return Err(error
                .help("name another file with --out, or add --force to replace it")
                .into());
        }
        Ok(out)
    }

    async fn within_budget(&self, stages: &Stages<'_>) -> Result<Ending> {
        let (start, budget) = (tokio::time::Instant::now(), self.budget.0);
        let shrinking =
            tokio::time::timeout(budget.mul_f64(1.0 - FOR_FLAGS), stages.shrink(self.reducer));
        let shrunk = shrinking.await.ok().transpose()?;
        let dropped = tokio::time::timeout_at(start + budget, stages.drop_flags())
            .await
            .ok()
            .transpose()?;
        Ok(shrunk
            .and(dropped)
            .map_or(Ending::OutOfTime, |()| Ending::Finished))
    }
}

fn no_answer(app: &App, subject: &Subject, reason: &str) -> ExitCode {
    let bytes = subject.cells[0]
        .probe
        .path()
        .metadata()
        .map(|file| file.len())
        .ok();
    let document = || serde_json::json!({ "signature": null, "bytes_before": bytes, "bytes_after": bytes, "reason": reason });
    app.print(document, |page| {
        _ = page.wrapped(Tone::Plain, 0, format!("nothing was reduced: {reason}"))
    });
    answer(false)
}

/// Why a reduction would mean nothing, if it would.
async fn obstacle(judge: &Judge<'_>) -> Result<Option<String>> {
    let (probe, source) = (&judge.cell.probe, judge.best.borrow().clone());
    Ok(if let Some(other) = judge.first_not_passing(probe).await? {
        Some(format!("the probe does not pass on {other}"))
    } else if !judge
        .test(&source, &probe.config, judge.attempts * LAST_CHECK)
        .await?
    {
        Some(
            "a copy of the probe in another folder does not fail alike; list what it reads under `files:`"
                .to_owned(),
        )
    } else if judge.test(&[], &probe.config, 1).await? {
        let help = if probe.config.run.is_empty() {
            "--passes-on keeps what makes the difference"
        } else {
            "does the command use {file}?"
        };
        Some(format!("an empty file fails in the same way; {help}"))
    } else {
        None
    })
}

fn warnings(judge: &Judge, out: &Path, is_sound: bool) -> Vec<String> {
    let (mut warnings, best) = (
        Vec::new(),
        String::from_utf8_lossy(&judge.best.borrow()).into_owned(),
    );
    if !is_sound {
        warnings.push(
            "the result failed once, and did not when it was checked again; do not rely on it"
                .to_owned(),
        );
    }
    if judge.finding.weak {
        warnings.push(
            "the signature is weak, so another failure as silent would have passed for this one"
                .to_owned(),
        );
    }
    let probe = &judge.cell.probe;
    let is_beside = std::path::absolute(out)
        .is_ok_and(|out| paths::normalize(&out).parent() == Some(&probe.folder()));
    let names = probe.files[1..]
        .iter()
        .filter_map(|file| file.path.rsplit('/').next());
    let included = names.filter(|name| best.contains(name)).join(", ");
    if !included.is_empty() && !is_beside {
        warnings.push(format!(
            "the result still uses {included}, from beside the input"
        ));
    }
    warnings
}

/// The cell with its variant's flags among its probe's, where they can be dropped like the others.
fn with_variant_flags(cell: &Cell) -> Cell {
    let Some(variant) = &cell.variant else {
        return cell.clone();
    };
    let keys = cell.probe.config.merged_with(&ProbeConfig {
        flags: variant.flags.clone(),
        ..ProbeConfig::default()
    });
    let variant = Variant {
        flags: Words::default(),
        ..(**variant).clone()
    };
    Cell::new(CellParts {
        variant: Some(Arc::new(variant)),
        ..with_keys(cell, keys).parts()
    })
}

/// A `try` that runs the result. What the result's own header gives is not given again.
fn repeat_command(cell: &Cell, out: &Path, content: &[u8]) -> String {
    let (header, _) = reduce::split_header(&String::from_utf8_lossy(content));
    let keys = &cell.probe.config;
    let mut words = vec![
        "crossprobe".to_owned(),
        "try".to_owned(),
        out.display().to_string(),
    ];
    let mut option = |name: &str, value: String| words.extend([format!("--{name}"), value]);
    option("on", cell.toolchain.exact_spec());
    let is_stepped = |spec: &Spec| keys.run.iter().any(|step| step.on.as_ref() == Some(spec));
    cell.companions
        .iter()
        .filter(|with| !is_stepped(&with.spec))
        .for_each(|with| option("with", with.exact_spec()));
    cell.target
        .iter()
        .for_each(|target| option("target", target.to_string()));
    keys.tools
        .first()
        .into_iter()
        .for_each(|_| option("tool", cell.tool.to_string()));
    keys.project
        .iter()
        .for_each(|project| option("project", project.clone()));
    keys.timeout
        .iter()
        .for_each(|timeout| option("timeout", timeout.to_string()));
    keys.memory
        .iter()
        .for_each(|memory| option("memory", memory.to_string()));
    for (name, value) in keys
        .env
        .set
        .iter()
        .chain(cell.variant.iter().flat_map(|variant| &variant.env.set))
    {
        option(
            "env",
            value
                .as_ref()
                .map_or(name.clone(), |value| format!("{name}={value}")),
        );
    }
    let flags = keys
        .flags
        .0
        .iter()
        .skip_while(|flag| header.contains(*flag))
        .map(|flag| quote(flag))
        .join(" ");
    words.extend((!flags.is_empty()).then(|| format!("--flags={flags}")));
    if let [step] = &keys.run[..]
        && !header.contains("RUN:")
    {
        words.extend(std::iter::once("--".to_owned()).chain(step.run.0.clone()));
    }
    words.iter().map(|word| quote(word)).join(" ")
}
