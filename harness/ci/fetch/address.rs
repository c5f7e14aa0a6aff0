//! The addresses that people copy from a browser.
//!
//! An address only names a build. Requests go to the API that the environment names, never to the address's host.

use std::str::FromStr;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use reqwest::Url;

use super::buildkite::{self, Pipeline};
use super::github::{self, Repository};
use crate::base::environment::variable;
use crate::ci::Service;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum BuildAddress {
    /// With a build's number, or else the latest build.
    Buildkite(Pipeline, Option<u64>),
    Github(Repository, Option<u64>),
    /// A file on any server.
    Zip(Url),
}

#[derive(Clone, Debug)]
pub struct Request {
    pub(super) place: BuildAddress,
    /// What messages call it.
    pub(super) shown: String,
    pub branch: Option<String>,
    /// Only a green run will do.
    pub green: bool,
    /// Text that the artifact's name holds.
    pub artifact: Option<String>,
    /// Only a run of the matrix with this name will do.
    pub matrix: Option<String>,
}

/// Whether a RUN is on the network. A browser hides the scheme of the two services, so it may be left out.
pub fn is_address(name: &str) -> bool {
    let starts = ["https://", "http://", "buildkite.com/", "github.com/"];
    starts.iter().any(|start| name.trim().starts_with(start))
        && !std::path::Path::new(name).exists()
}

/// The address without the parts that may hold a password or a signature.
pub(super) fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

impl FromStr for Request {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let url = Url::parse(&if text.contains("://") {
            text.to_owned()
        } else {
            format!("https://{text}")
        });
        let url = url
            .ok()
            .filter(|url| is_address(url.as_str()))
            .context("that is not a web address")?;
        let fragment = url::form_urlencoded::parse(url.fragment().unwrap_or_default().as_bytes());
        let options = url.query_pairs().chain(fragment).collect_vec();
        let option = |name: &str| {
            options
                .iter()
                .find(|(key, _)| key == name)
                .map(|(_, value)| value.to_string())
        };
        let searched = option("query").and_then(|query| {
            Some(
                query
                    .split(' ')
                    .find_map(|word| word.strip_prefix("branch:"))?
                    .to_owned(),
            )
        });
        Ok(Self {
            place: BuildAddress::of(&url)?,
            shown: shown(&url),
            branch: option("branch").or(searched),
            green: option("green").is_some(),
            artifact: option("artifact"),
            matrix: None,
        })
    }
}

impl BuildAddress {
    fn of(url: &Url) -> Result<Self> {
        let parts = url
            .path()
            .split('/')
            .filter(|part| !part.is_empty())
            .collect_vec();
        let host = url
            .host_str()
            .unwrap_or_default()
            .trim_start_matches("www.");
        let is_at = |name: &str| {
            variable(name)
                .and_then(|own| Url::parse(&own).ok())
                .is_some_and(|own| own.origin() == url.origin())
        };
        let on_buildkite =
            ["buildkite.com", "api.buildkite.com"].contains(&host) || is_at(buildkite::API);
        let is_public = ["github.com", "api.github.com"].contains(&host);
        if is_public
            && variable(github::SERVER)
                .is_some_and(|own| own.trim_end_matches('/') != github::PUBLIC)
        {
            bail!(
                "{} names another GitHub, whose token is not sent to {host}",
                github::SERVER
            );
        }
        let on_github = is_public || is_at(github::SERVER) || is_at(github::API);
        let place = on_buildkite.then(|| Self::on_buildkite(&parts)).flatten();
        match place.or_else(|| on_github.then(|| Self::on_github(&parts)).flatten()) {
            Some(place) => Ok(place),
            None if url.path().ends_with(".zip") => Ok(Self::Zip(url.clone())),
            None if on_buildkite || on_github => {
                bail!(
                    "{} is not the address of a build, a pipeline, a workflow run or a workflow",
                    shown(url)
                )
            }
            None => bail!(
                "{} is not on Buildkite or GitHub, and is not a .zip; for GitHub Enterprise, set {} and {}",
                shown(url),
                github::SERVER,
                github::API
            ),
        }
    }

    fn on_buildkite(parts: &[&str]) -> Option<Self> {
        let (organization, name, rest) = match parts {
            [
                "v2",
                "organizations",
                organization,
                "pipelines",
                name,
                rest @ ..,
            ]
            | ["organizations", organization, "pipelines", name, rest @ ..]
            | [organization, name, rest @ ..] => (organization, name, rest),
            _ => return None,
        };
        let build = match rest {
            [] | ["builds"] | ["builds", "latest"] => None,
            ["builds", number, ..] => Some(number.parse().ok()?),
            _ => return None,
        };
        let pipeline = Pipeline {
            organization: (*organization).into(),
            name: (*name).into(),
        };
        Some(Self::Buildkite(pipeline, build))
    }

    fn on_github(parts: &[&str]) -> Option<Self> {
        let (owner, name, rest) = match parts {
            ["api", "v3", "repos", owner, name, rest @ ..]
            | ["repos", owner, name, rest @ ..]
            | [owner, name, rest @ ..] => (owner, name, rest),
            _ => return None,
        };
        let (workflow, run) = match rest {
            [] | ["actions"] => (None, None),
            ["actions", "workflows", workflow] => (Some((*workflow).to_owned()), None),
            ["actions", "runs", id, ..] => (None, Some(id.parse().ok()?)),
            _ => return None,
        };
        let name = name.trim_end_matches(".git").to_owned();
        Some(Self::Github(
            Repository {
                owner: (*owner).into(),
                name,
                workflow,
            },
            run,
        ))
    }
}

impl Request {
    /// The latest run of the pipeline that this job belongs to: on its branch, or on a pull request's base.
    pub fn this_pipeline() -> Option<Self> {
        let (place, branch) = match Service::running()? {
            Service::Buildkite => {
                let (organization, name) = (
                    variable("BUILDKITE_ORGANIZATION_SLUG")?,
                    variable("BUILDKITE_PIPELINE_SLUG")?,
                );
                let branch =
                    variable("BUILDKITE_PULL_REQUEST_BASE_BRANCH").or(variable("BUILDKITE_BRANCH"));
                (
                    BuildAddress::Buildkite(Pipeline { organization, name }, None),
                    branch,
                )
            }
            Service::Github => {
                let (owner, name) = variable("GITHUB_REPOSITORY")?
                    .split('/')
                    .map(str::to_owned)
                    .collect_tuple()?;
                // OWNER/NAME/.github/workflows/FILE@REF
                let workflow = variable("GITHUB_WORKFLOW_REF")
                    .and_then(|path| Some(path.split('@').next()?.rsplit('/').next()?.to_owned()));
                let branch = variable("GITHUB_BASE_REF").or(variable("GITHUB_REF_NAME"));
                (
                    BuildAddress::Github(
                        Repository {
                            owner,
                            name,
                            workflow,
                        },
                        None,
                    ),
                    branch,
                )
            }
        };
        Some(Self {
            place,
            shown: "this pipeline's run".into(),
            branch,
            green: false,
            artifact: None,
            matrix: None,
        })
    }
}
