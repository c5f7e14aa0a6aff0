//! Uploading results to Buildkite's Test Engine.

pub mod results;

use anyhow::{Context, Result, ensure};
use reqwest::header::AUTHORIZATION;
use reqwest::multipart::{Form, Part};
use serde_json::Value;

use super::Service;
use crate::base::environment::variable;
use crate::base::http;

/// The service refuses a file with more results.
const MAX_RESULTS: usize = 5000;

/// The suite's token, whose presence asks for the upload.
pub fn token() -> Option<String> {
    variable("BUILDKITE_ANALYTICS_TOKEN")
}

/// Uploads the results as one run. `fallback_key` names that run outside CI.
pub async fn upload(token: &str, results: &[Value], fallback_key: &str) -> Result<()> {
    let url = http::endpoint(
        "BUILDKITE_ANALYTICS_ENDPOINT",
        "https://analytics-api.buildkite.com/v1/uploads",
    )?;
    let (client, token) = (
        http::client()?,
        http::authorization(&format!("Token token=\"{token}\""))?,
    );
    let environment = run_environment(fallback_key);
    for results in results.chunks(MAX_RESULTS) {
        let data = serde_json::to_vec(results)?;
        let send = async || {
            let file = Part::bytes(data.clone())
                .file_name("results.json")
                .mime_str("application/json")?;
            let form = Form::new().text("format", "json").part("data", file);
            let form = environment.iter().fold(form, |form, (name, value)| {
                form.text(format!("run_env[{name}]"), value.clone())
            });
            let request = client
                .post(url.clone())
                .header(AUTHORIZATION, &token)
                .multipart(form);
            Ok(http::accepted(request.send().await?)
                .await?
                .json::<Value>()
                .await
                .unwrap_or_default())
        };
        let answer = http::retrying(send)
            .await
            .context("cannot upload to Test Engine")?;
        // It answers 202 even when it drops results.
        let dropped = answer["skipped"].as_u64().unwrap_or(0);
        ensure!(
            dropped == 0,
            "Test Engine dropped {dropped} of {} results: {}",
            results.len(),
            answer["errors"]
        );
    }
    Ok(())
}

fn run_environment(fallback_key: &str) -> Vec<(&'static str, String)> {
    let joined = |names: &[&str], between| {
        Some(
            names
                .iter()
                .map(|name| variable(name))
                .collect::<Option<Vec<_>>>()?
                .join(between),
        )
    };
    let (system, key, others) = match Service::running() {
        Some(Service::Buildkite) => {
            let others = [
                ("url", "BUILDKITE_BUILD_URL"),
                ("branch", "BUILDKITE_BRANCH"),
                ("commit_sha", "BUILDKITE_COMMIT"),
                ("number", "BUILDKITE_BUILD_NUMBER"),
                ("job_id", "BUILDKITE_JOB_ID"),
            ];
            (
                "buildkite",
                variable("BUILDKITE_BUILD_ID"),
                others.map(|(name, own)| (name, variable(own))).to_vec(),
            )
        }
        Some(Service::Github) => {
            let repository = joined(&["GITHUB_SERVER_URL", "GITHUB_REPOSITORY"], "/");
            let url = repository
                .zip(variable("GITHUB_RUN_ID"))
                .map(|(at, id)| format!("{at}/actions/runs/{id}"));
            let others = [
                ("branch", "GITHUB_REF_NAME"),
                ("commit_sha", "GITHUB_SHA"),
                ("number", "GITHUB_RUN_NUMBER"),
            ];
            let others = others
                .map(|(name, own)| (name, variable(own)))
                .into_iter()
                .chain([("url", url)]);
            (
                "github_actions",
                joined(&["GITHUB_RUN_ID", "GITHUB_RUN_ATTEMPT"], "-"),
                others.collect(),
            )
        }
        None => ("generic", None, Vec::new()),
    };
    let own = [
        ("CI", system.to_owned()),
        ("key", key.unwrap_or_else(|| fallback_key.to_owned())),
    ];
    own.into_iter()
        .chain(
            others
                .into_iter()
                .filter_map(|(name, value)| Some((name, value?))),
        )
        .collect()
}
