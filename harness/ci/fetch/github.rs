//! GitHub's REST API for Actions.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;

use super::{Artifact, Build, Request, Source};
use crate::base::environment::variable;
use crate::base::http::{Api, Hash, endpoint};

pub const API: &str = "GITHUB_API_URL";
pub const SERVER: &str = "GITHUB_SERVER_URL";
pub const PUBLIC: &str = "https://github.com";
const HEADERS: [(&str, &str); 2] = [
    ("accept", "application/vnd.github+json"),
    ("x-github-api-version", "2022-11-28"),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Repository {
    pub owner: String,
    pub name: String,
    /// A workflow's file name or id.
    pub workflow: Option<String>,
}

pub struct Client {
    api: Api,
    server: String,
    repository: Repository,
}

#[derive(Deserialize)]
struct ListedRun {
    id: u64,
    event: Option<String>,
    conclusion: Option<String>,
}

#[derive(Deserialize)]
struct ListedArtifact {
    id: u64,
    name: String,
    archive_download_url: String,
    #[serde(default)]
    expired: bool,
    digest: Option<String>,
}

impl Client {
    pub fn new(repository: &Repository) -> Result<Self> {
        let token = ["GITHUB_TOKEN", "GH_TOKEN"].into_iter().find_map(variable).context(
            "set GITHUB_TOKEN or GH_TOKEN to a token with `actions: read`; GitHub needs one even for a public \
             repository's artifacts",
        )?;
        let server = variable(SERVER)
            .as_deref()
            .unwrap_or(PUBLIC)
            .trim_end_matches('/')
            .to_owned();
        ensure!(
            server == PUBLIC || variable(API).is_some(),
            "{SERVER} is set, so set {API} to its API"
        );
        let api = Api::new(
            endpoint(API, "https://api.github.com")?,
            Some(&token),
            &HEADERS,
        )?;
        Ok(Self {
            api,
            server,
            repository: repository.clone(),
        })
    }

    fn url(&self, rest: &[&str], query: &[(&str, &str)]) -> Url {
        let own = [
            "repos",
            &self.repository.owner,
            &self.repository.name,
            "actions",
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
        let mut query = vec![(
            "status",
            if request.green {
                "success"
            } else {
                "completed"
            },
        )];
        query.extend(request.branch.as_deref().map(|branch| ("branch", branch)));
        match &self.repository.workflow {
            Some(workflow) => self.url(&["workflows", workflow, "runs"], &query),
            None => self.url(&["runs"], &query),
        }
    }

    fn builds(&self, page: Value) -> Result<Vec<Build>> {
        let build = |listed: ListedRun| Build {
            number: listed.id,
            is_finished: listed
                .conclusion
                .as_deref()
                .is_some_and(|end| !["cancelled", "skipped"].contains(&end)),
            has_passed: listed.conclusion.as_deref() == Some("success"),
            is_proposal: listed
                .event
                .is_some_and(|event| event.starts_with("pull_request")),
        };
        Ok(Vec::deserialize(&page["workflow_runs"])
            .context("the list of runs")?
            .into_iter()
            .map(build)
            .collect())
    }

    fn artifacts_url(&self, build: u64) -> Url {
        self.url(&["runs", &build.to_string(), "artifacts"], &[])
    }

    fn artifacts(&self, page: Value) -> Result<Vec<Artifact>> {
        let artifact = |listed: ListedArtifact| {
            Ok(Artifact {
                place: Path::new(&listed.id.to_string()).join(format!("{}.zip", listed.name)),
                url: listed
                    .archive_download_url
                    .parse()
                    .context("an artifact's address")?,
                hash: listed
                    .digest
                    .map(|digest| Hash::Sha256(digest.trim_start_matches("sha256:").to_owned())),
                is_expired: listed.expired,
                name: listed.name,
            })
        };
        Vec::deserialize(&page["artifacts"])
            .context("the list of artifacts")?
            .into_iter()
            .map(artifact)
            .collect()
    }

    fn address(&self, build: u64) -> String {
        format!(
            "{}/{}/{}/actions/runs/{build}",
            self.server, self.repository.owner, self.repository.name
        )
    }

    fn advice(&self) -> &'static str {
        "the token in GITHUB_TOKEN is valid, with `actions: read` on this repository"
    }
}
