//! From the address of a build, or of a pipeline, to the run among its artifacts.

mod address;
mod buildkite;
mod github;

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, bail};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use reqwest::{StatusCode, Url};
use tempfile::TempDir;

use crate::base::http::{self, Api, Download, Hash, Refusal};
use crate::base::unpack::MAX_UNZIPPED;
use crate::model::{Events, TaskProgress};
use crate::record::{HEADER, Merger, Run};
use address::BuildAddress;

pub use address::{Request, is_address};

/// How many builds are looked into for the latest run. Buildkite allows 50 requests a minute.
const MAX_BUILDS: usize = 40;
const MAX_PAGES: usize = 200;
const PARALLEL_DOWNLOADS: usize = 4;
/// What the pipelines in `ci/` call the merged run: on GitHub, and on Buildkite.
const MERGED: [&str; 2] = ["crossprobe-run", "run.zip"];

/// A Buildkite build, or a GitHub workflow run.
struct Build {
    number: u64,
    is_finished: bool,
    has_passed: bool,
    /// It tested a pull request, whatever its branch is called.
    is_proposal: bool,
}

struct Artifact {
    name: String,
    /// Where it goes, in a folder for the whole build.
    place: PathBuf,
    url: Url,
    hash: Option<Hash>,
    is_expired: bool,
}

/// A pipeline or a repository, behind its service's API.
trait Source {
    fn api(&self) -> &Api;
    /// The first page of its builds, newest first.
    fn builds_url(&self, request: &Request) -> Url;
    fn builds(&self, page: serde_json::Value) -> Result<Vec<Build>>;
    fn artifacts_url(&self, build: u64) -> Url;
    fn artifacts(&self, page: serde_json::Value) -> Result<Vec<Artifact>>;
    /// The page that a person would open.
    fn address(&self, build: u64) -> String;
    /// What a token must be allowed.
    fn advice(&self) -> &'static str;
}

/// A build that holds no run, which is no reason to stop looking for the latest.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Empty(String);

/// Downloads the run. Its name is the address of its build.
pub async fn run(request: &Request, events: &Events) -> Result<Run> {
    let (source, build): (Box<dyn Source>, _) = match &request.place {
        BuildAddress::Zip(url) => {
            return plain_zip(url)
                .await
                .with_context(|| format!("cannot fetch {}", request.shown));
        }
        BuildAddress::Buildkite(pipeline, build) => {
            (Box::new(buildkite::Client::new(pipeline)?), build)
        }
        BuildAddress::Github(repository, build) => {
            (Box::new(github::Client::new(repository)?), build)
        }
    };
    let fetch = Fetch {
        source: &*source,
        request,
        events,
    };
    let run = match build {
        Some(_) if request.green || request.branch.is_some() => {
            bail!(
                "{} is one build; --branch and --green choose among a pipeline's",
                request.shown
            )
        }
        Some(build) => fetch.build(*build).await,
        None => fetch.latest().await,
    };
    run.map_err(|error| {
        match error
            .downcast_ref::<Refusal>()
            .map(|refusal| refusal.status.as_u16())
        {
            Some(401 | 403 | 404) => {
                anyhow!("{error:#}; check the address, and that {}", source.advice())
            }
            _ => error,
        }
    })
    .with_context(|| format!("cannot fetch {}", request.shown))
}

async fn plain_zip(url: &Url) -> Result<Run> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("run.zip");
    http::download(&Download {
        url,
        destination: &path,
        limit: MAX_UNZIPPED,
        hash: None,
        progress: None,
    })
    .await?;
    let name = address::shown(url);
    one_of(Run::all_under(&path, &name, 2).into_iter().try_collect()?)
        .map(|run| Run { name, ..run })
}

struct Fetch<'a> {
    source: &'a dyn Source,
    request: &'a Request,
    events: &'a Events,
}

impl Fetch<'_> {
    async fn latest(&self) -> Result<Run> {
        let green = self.request.green;
        let (mut next, mut looked, mut newest) =
            (Some(self.source.builds_url(self.request)), 0, None);
        for _ in 0..MAX_PAGES {
            let Some(url) = next.filter(|_| looked < MAX_BUILDS) else {
                break;
            };
            let page;
            (page, next) = self.source.api().page(&url).await?;
            let fits = |build: &Build| {
                build.is_finished && (!green || build.has_passed && !build.is_proposal)
            };
            for build in self
                .source
                .builds(page)?
                .into_iter()
                .filter(fits)
                .take(MAX_BUILDS - looked)
            {
                looked += 1;
                let reason = match self.build(build.number).await {
                    // A step that may fail lets a build pass around a red run.
                    Ok(run) if green && (!run.is_green() || run.lone_shard().is_some()) => {
                        "its run is not green".into()
                    }
                    Ok(run) => return Ok(run),
                    Err(error) => error.downcast::<Empty>()?.0,
                };
                let passed_over = format!("{}: {reason}", self.source.address(build.number));
                tracing::warn!("passing over {passed_over}");
                newest.get_or_insert(passed_over);
            }
        }
        let kind = if green { "green" } else { "finished" };
        let branch = self
            .request
            .branch
            .as_ref()
            .map(|branch| format!(" on {branch}"))
            .unwrap_or_default();
        match newest {
            None => bail!("there is no {kind} build{branch}"),
            Some(newest) => {
                bail!(
                    "no {kind} build{branch} has a run, of {looked} looked into; the newest is {newest}"
                )
            }
        }
    }

    async fn build(&self, build: u64) -> Result<Run> {
        let mut artifacts = Vec::new();
        let (mut next, mut seen) = (Some(self.source.artifacts_url(build)), HashSet::new());
        while let Some(url) = next {
            if !seen.insert(url.clone()) || seen.len() > MAX_PAGES {
                bail!("the list of artifacts does not end");
            }
            let page;
            (page, next) = self.source.api().page(&url).await?;
            artifacts.extend(self.source.artifacts(page)?);
        }
        // Each group is tried only if the likelier ones held no run, so a build's other uploads stay where they are.
        let likelihood = |artifact: &&Artifact| {
            let is_merged = MERGED
                .iter()
                .any(|name| Path::new(&artifact.name).ends_with(name));
            (!is_merged, !artifact.name.contains("crossprobe"))
        };
        let candidates = self
            .candidates(&artifacts)
            .into_iter()
            .into_group_map_by(likelihood);
        for (_, group) in candidates
            .into_iter()
            .sorted_by_key(|(likelihood, _)| *likelihood)
        {
            let mut runs = self.download(build, &group).await?;
            runs.retain(|run| {
                self.request
                    .matrix
                    .as_ref()
                    .is_none_or(|name| *name == run.header.name)
            });
            if !runs.is_empty() {
                return one_of(runs).map(|run| Run {
                    name: self.source.address(build),
                    ..run
                });
            }
        }
        let names = artifacts
            .iter()
            .map(|artifact| &artifact.name)
            .unique()
            .take(8)
            .join(", ");
        Err(Empty(match &self.request.artifact {
            _ if artifacts.is_empty() => "it has no artifacts".to_owned(),
            Some(wanted) => {
                format!("no artifact named like `{wanted}` holds a run; it has {names}")
            }
            None => format!("none of its artifacts holds a run; it has {names}"),
        })
        .into())
    }

    /// The zips, and the files of runs that were uploaded one by one.
    fn candidates<'a>(&self, artifacts: &'a [Artifact]) -> Vec<&'a Artifact> {
        let headers = artifacts
            .iter()
            .filter(|artifact| artifact.place.ends_with(HEADER));
        let folders = headers
            .filter_map(|artifact| artifact.place.parent())
            .collect_vec();
        let is_exact = |artifact: &Artifact| Some(&artifact.name) == self.request.artifact.as_ref();
        let has_exact = artifacts.iter().any(is_exact);
        let is_wanted = |artifact: &&Artifact| {
            let is_named = self
                .request
                .artifact
                .as_ref()
                .is_none_or(|name| artifact.name.contains(name));
            let is_packed = artifact
                .place
                .extension()
                .is_some_and(|ending| ending == "zip");
            (if has_exact {
                is_exact(artifact)
            } else {
                is_named
            }) && (is_packed
                || folders
                    .iter()
                    .any(|folder| artifact.place.starts_with(folder)))
        };
        artifacts
            .iter()
            .filter(is_wanted)
            .unique_by(|artifact| &artifact.place)
            .collect()
    }

    async fn download(&self, build: u64, artifacts: &[&Artifact]) -> Result<Vec<Run>> {
        let expired =
            |artifact: &Artifact| Empty(format!("its artifact {} has expired", artifact.name));
        if let Some(artifact) = artifacts.iter().find(|artifact| artifact.is_expired) {
            return Err(expired(artifact).into());
        }
        let folder = Rc::new(tempfile::tempdir()?);
        let one = async |artifact: &Artifact| {
            if !artifact
                .place
                .components()
                .all(|part| matches!(part, Component::Normal(_)))
            {
                bail!(
                    "the path of the artifact {} leaves its folder",
                    artifact.name
                );
            }
            let path = folder.path().join(&artifact.place);
            fs_err::create_dir_all(path.with_file_name(""))?;
            self.source
                .api()
                .download(&Download {
                    url: &artifact.url,
                    destination: &path,
                    limit: MAX_UNZIPPED,
                    hash: artifact.hash.as_ref(),
                    progress: None,
                })
                .await
                .map_err(|error| match error.downcast_ref::<Refusal>() {
                    Some(refusal) if refusal.status == StatusCode::GONE => expired(artifact).into(),
                    _ => error.context(format!("the artifact {}", artifact.name)),
                })
        };
        let title = format!("downloading {}", self.source.address(build));
        self.events.task(&title, TaskProgress::Started);
        let downloads = futures::stream::iter(artifacts).map(|artifact| one(artifact));
        let done: Result<()> = downloads
            .buffer_unordered(PARALLEL_DOWNLOADS)
            .try_collect()
            .await;
        self.events
            .task(&title, TaskProgress::Finished { ok: done.is_ok() });
        done?;
        runs_in(&folder)
    }
}

/// What cannot be opened is an error only if nothing else can: an artifact need not be a run, or even a zip.
fn runs_in(folder: &Rc<TempDir>) -> Result<Vec<Run>> {
    let (mut runs, errors): (Vec<_>, Vec<_>) = Run::all_under(folder.path(), "", 2)
        .into_iter()
        .partition_result();
    runs.iter_mut()
        .for_each(|run| run.temporary.push(folder.clone()));
    let mut damaged = errors
        .into_iter()
        .filter(|error| !format!("{error:#}").contains("not a whole zip"));
    damaged
        .next()
        .filter(|_| runs.is_empty())
        .map_or(Ok(runs), Err)
}

/// The one run that these make: the only one, the merged one, or else the shards joined.
fn one_of(mut runs: Vec<Run>) -> Result<Run> {
    let is_merged = |run: &Run| {
        run.header
            .sharding
            .as_ref()
            .is_some_and(|sharding| sharding.merged)
    };
    if runs.iter().any(is_merged) {
        runs.retain(is_merged);
    }
    let names = runs.iter().map(|run| &run.name).join(", ");
    let are_shards = runs.iter().all(|run| run.header.sharding.is_some());
    match runs.len() {
        0 => bail!("it holds no run"),
        1 if runs[0].lone_shard().is_none() => return Ok(runs.remove(0)),
        _ if are_shards && runs.iter().map(|run| &run.header.text).all_equal() => {}
        _ => bail!(
            "it holds several runs: {names}; pick one with --artifact NAME, or end the address in #artifact=NAME"
        ),
    }
    let folder = tempfile::tempdir()?;
    Merger::new(runs)?.write(folder.path(), None)?;
    let run = Run::open(folder.path())?;
    Ok(Run {
        temporary: vec![Rc::new(folder)],
        ..run
    })
}
