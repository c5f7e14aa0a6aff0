//! The only code that writes to a CI service: to its log, its files, its agent or its API.
//!
//! Secrets are masked here, before a text is escaped, since an escaped secret no longer matches.
//! No text that is passed in can act as one of the service's own commands.

use std::io::Write;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{Service, test_engine};
use crate::base::environment::variable;
use crate::base::secrets::{self, Mask};
use crate::base::stdout;
use crate::base::text::{inert, plain};
use crate::report::test_case::clip;
use crate::worker::{Job, Workers};

/// Buildkite refuses a larger annotation.
pub const MAX_ANNOTATION: usize = 1 << 20;
/// GitHub drops the whole of a larger step summary.
const MAX_SUMMARY: usize = 1 << 20;

fn masked(text: &str) -> String {
    secrets::mask().all_but_words(text)
}

/// An error's text in at most `limit` bytes. It is masked first, so that no secret is cut in two.
pub fn error_text(error: &anyhow::Error, limit: usize) -> String {
    clip(&masked(&format!("{error:#}")), limit)
}

/// This job's log.
pub struct Log {
    pub service: Service,
    /// The standard output is taken by a JSON document. Both services read either stream.
    pub on_stderr: bool,
}

impl Log {
    pub fn text(&self, text: &str) {
        for line in masked(text).lines() {
            self.write_line(&inert(line));
        }
    }

    /// Writes a text that stays folded until its title is clicked.
    pub fn folded(&self, title: &str, text: &str) {
        let title = masked(title).replace('\n', " ");
        match self.service {
            Service::Buildkite => {
                // Buildkite would look for the name of an emoji between two colons.
                let title = plain(&title)
                    .replace("##[", r"##\[")
                    .replace("::", " ")
                    .replace(':', "\u{a789}");
                self.write_line(&format!("--- {title}"));
                self.text(text);
            }
            Service::Github => {
                self.write_line(&format!("::group::{}", escape_for_github(&title)));
                self.text(text);
                self.write_line("::endgroup::");
            }
        }
    }

    /// Makes what is printed next visible. On Buildkite a fold lasts until the next section.
    pub fn stop_folding(&self) {
        if self.service == Service::Buildkite {
            self.write_line("+++ Results");
        }
    }

    /// Has GitHub show an error. Its properties are such as `file`, `line` and `title`.
    pub fn github_error(&self, properties: &[(&str, String)], message: &str) {
        let mut written = Vec::new();
        for (name, value) in properties {
            let value = escape_for_github(&masked(value))
                .replace(':', "%3A")
                .replace(',', "%2C");
            written.push(format!("{name}={value}"));
        }

        let message = escape_for_github(&masked(message));
        self.write_line(&format!("::error {}::{message}", written.join(",")));
    }

    fn write_line(&self, line: &str) {
        if self.on_stderr {
            // There is nowhere to report that the standard error is gone.
            writeln!(std::io::stderr(), "{line}").ok();
        } else {
            stdout::print(|out| writeln!(out, "{line}"));
        }
    }
}

fn escape_for_github(text: &str) -> String {
    plain(text)
        .replace("##[", r"##\[")
        .replace('%', "%25")
        .replace('\n', "%0A")
}

/// Adds Markdown to the GitHub step's summary. `render` is told how many bytes are left.
pub fn add_github_summary(render: impl FnOnce(usize) -> Result<String>) -> Result<()> {
    const SEPARATOR: &str = "\n\n";
    let Some(path) = variable("GITHUB_STEP_SUMMARY") else {
        return Ok(());
    };
    let used = std::fs::metadata(&path).map_or(0, |file| file.len() as usize);
    let Some(room) = MAX_SUMMARY.checked_sub(used + SEPARATOR.len()) else {
        return Ok(());
    };

    // Masking can make a text longer.
    let markdown = clip(&masked(&render(room)?), room);
    let separator = if used > 0 { SEPARATOR } else { "" };
    append(&path, &format!("{separator}{markdown}"))
}

pub fn set_github_outputs(outputs: &[(&str, String)]) -> Result<()> {
    write_outputs(outputs, &secrets::mask())
}

/// Sets outputs that later jobs execute. They are the user's own words, which masking could break.
pub fn set_github_commands(outputs: &[(&str, String)]) -> Result<()> {
    write_outputs(outputs, &Mask::default())
}

/// Each output stays on one line, and so cannot set another.
fn write_outputs(outputs: &[(&str, String)], mask: &Mask) -> Result<()> {
    let Some(path) = variable("GITHUB_OUTPUT") else {
        return Ok(());
    };

    let mut lines = String::new();
    for (name, value) in outputs {
        let value = mask.all_but_words(value).replace(['\n', '\r'], " ");
        lines += &format!("{name}={value}\n");
    }
    append(&path, &lines)
}

fn append(path: &str, text: &str) -> Result<()> {
    let mut file = fs_err::OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)?;
    file.write_all(text.as_bytes())?;
    Ok(())
}

/// Shows Markdown on the page of this Buildkite build, in place of what `context` showed before.
pub async fn annotate_buildkite(
    workers: &Workers,
    context: &str,
    style: &str,
    markdown: &str,
) -> Result<()> {
    const AGENT: &str = "buildkite-agent";
    let scratch = workers.folders.scratch()?;
    let body = scratch.0.join("annotation.md");
    fs_err::write(&body, clip(&masked(markdown), MAX_ANNOTATION))?;

    let agent = which::which(AGENT).unwrap_or_else(|_| AGENT.into());
    let mut job = Job::new(agent, ["annotate", "--context", context, "--style", style]);
    job.stdin = Some(body);

    let result = workers.run(&job.with_secrets()).await?;
    ensure!(
        result.succeeded(),
        "{AGENT} annotate failed: {}",
        result.error_message()
    );
    Ok(())
}

/// Uploads results to Buildkite's Test Engine. `fallback_key` names their run outside CI.
pub async fn upload_results(
    token: &str,
    mut results: Vec<Value>,
    fallback_key: &str,
) -> Result<()> {
    let mask = secrets::mask();
    for fields in results.iter_mut().filter_map(Value::as_object_mut) {
        for (name, value) in fields {
            // `result` is a keyword of the service, which a password such as "pass" must not break.
            if name != "result" {
                mask.json(value);
            }
        }
    }
    test_engine::upload(token, &results, fallback_key).await
}
