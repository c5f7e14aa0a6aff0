//! Buildkite's REST API.

use std::path::Path;

use anyhow::{Context, Result};
use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;

use super::{Artifact, Build, Request, Source};
use crate::base::environment::variable;
use crate::base::http::{Api, Hash, endpoint};

pub const API: &str = "BUILDKITE_API_URL";
const TOKENS: [&str; 3] = [
    "BUILDKITE_API_TOKEN",
    "BUILDKITE_API_ACCESS_TOKEN",
    "BUILDKITE_TOKEN",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Pipeline {
    pub organization: String,
    pub name: String,
}

pub struct Client {
    api: Api,
    pipeline: Pipeline,
}

#[derive(Deserialize)]
struct ListedBuild {
    number: u64,
    state: String,
    #[serde(default)]
    pull_request: Value,
}

#[derive(Deserialize)]
struct ListedArtifact {
    #[serde(default)]
    job_id: String,
    path: String,
    state: String,
    download_url: String,
    sha1sum: Option<String>,
}

impl Client {
    pub fn new(pipeline: &Pipeline) -> Result<Self> {
        let token = TOKENS.into_iter().find_map(variable).context(
            "set BUILDKITE_API_TOKEN to an API access token with the scopes read_builds and read_artifacts \
             (an agent's token will not do)",
        )?;
        let api = Api::new(
            endpoint(API, "https://api.buildkite.com/v2")?,
            Some(&token),
            &[],
        )?;
        Ok(Self {
            api,
            pipeline: pipeline.clone(),
        })
    }

    fn url(&self, rest: &[&str], query: &[(&str, &str)]) -> Url {
        let own = [
            "organizations",
            &self.pipeline.organization,
            "pipelines",
            &self.pipeline.name,
            "builds",
        ];
        self.api.url(
            own.iter().chain(rest).copied(),
            &[query, &[("per_page", "100")]].concat(),
        )
    }
}

impl Source for Client {
    fn api(&self) -> &Api {
        &self.api
    }

    fn builds_url(&self, request: &Request) -> Url {
        let state = if request.green { "passed" } else { "finished" };
        let mut query = vec![
            ("state", state),
            ("exclude_jobs", "true"),
            ("exclude_pipeline", "true"),
        ];
        query.extend(request.branch.as_deref().map(|branch| ("branch", branch)));
        self.url(&[], &query)
    }

    fn builds(&self, page: Value) -> Result<Vec<Build>> {
        let build = |listed: ListedBuild| Build {
            number: listed.number,
            is_finished: ["passed", "failed", "blocked"].contains(&listed.state.as_str()),
            has_passed: listed.state == "passed",
            is_proposal: listed.pull_request.is_object(),
        };
        Ok(Vec::deserialize(page)
            .context("the list of builds")?
            .into_iter()
            .map(build)
            .collect())
    }

    fn artifacts_url(&self, build: u64) -> Url {
        self.url(&[&build.to_string(), "artifacts"], &[])
    }

    fn artifacts(&self, page: Value) -> Result<Vec<Artifact>> {
        let artifact = |listed: ListedArtifact| {
            Ok(Artifact {
                // Two jobs may upload the same path.
                place: Path::new(&listed.job_id).join(listed.path.trim_start_matches('/')),
                url: listed
                    .download_url
                    .parse()
                    .context("an artifact's address")?,
                hash: listed.sha1sum.filter(|sum| !sum.is_empty()).map(Hash::Sha1),
                is_expired: listed.state != "finished",
                name: listed.path,
            })
        };
        let listed: Vec<ListedArtifact> =
            Vec::deserialize(page).context("the list of artifacts")?;
        listed
            .into_iter()
            .filter(|listed| !["new", "error"].contains(&listed.state.as_str()))
            .map(artifact)
            .collect()
    }

    fn address(&self, build: u64) -> String {
        format!(
            "https://buildkite.com/{}/{}/builds/{build}",
            self.pipeline.organization, self.pipeline.name
        )
    }

    fn advice(&self) -> &'static str {
        "the token in BUILDKITE_API_TOKEN is valid, with the scopes read_builds and read_artifacts"
    }
}
