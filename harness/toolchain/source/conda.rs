//! Packages from conda-forge, through the rattler crates.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result};
use rattler::install::{Installer, Reporter, Transaction};
use rattler::package_cache::PackageCache;
use rattler_conda_types::{
    Channel, ChannelConfig, GenericVirtualPackage, MatchSpec, ParseStrictness, PrefixRecord,
    RepoDataRecord, Subdir,
};
use rattler_networking::AuthenticationMiddleware;
use rattler_repodata_gateway::Gateway;
use rattler_solve::resolvo::Solver;
use rattler_solve::{SolverImpl, SolverTask};

use reqwest_middleware::{ClientBuilder, ClientWithMiddleware};

use crate::base::{environment, pattern};
use crate::base::{files, http};
use crate::model::pin::Package;
use crate::model::{Events, Pin, TaskProgress, Version};

const CHANNEL: &str = "conda-forge";

pub struct Conda {
    channel: Channel,
    client: ClientWithMiddleware,
    gateway: Gateway,
    packages: PackageCache,
}

/// The address of the user's mirror of conda-forge, from crossprobe's own variable or from conda's settings.
fn mirror() -> Option<String> {
    let variable = |name| {
        std::env::var(name)
            .ok()
            .filter(|value: &String| !value.is_empty())
    };
    let below = |base: &str| format!("{}/{CHANNEL}", base.trim_end_matches('/'));
    let home = dirs::home_dir().unwrap_or_default();
    let files = variable("CONDARC").map(Into::into).into_iter().chain([
        home.join(".mambarc"),
        home.join(".condarc"),
        "/etc/conda/.condarc".into(),
    ]);
    let configured = files
        .filter_map(|path| files::read_settings(&path).ok())
        .find_map(|settings| {
            let settings: serde_json::Value = serde_saphyr::from_str(&settings).ok()?;
            let base = settings["custom_channels"][CHANNEL]
                .as_str()
                .or(settings["channel_alias"].as_str());
            settings["mirrored_channels"][CHANNEL][0]
                .as_str()
                .map(str::to_owned)
                .or(base.map(below))
        });
    variable("CROSSPROBE_CONDA_MIRROR")
        .or(variable("CONDA_CHANNEL_ALIAS").as_deref().map(below))
        .or(configured)
}

fn subdir() -> Result<Subdir> {
    Subdir::current().context("conda has no packages for this platform")
}

/// What the solver may assume of this machine. A build must not depend on its GPU, so there is no `__cuda`.
fn virtual_packages() -> Result<Vec<GenericVirtualPackage>> {
    let system = rustix::system::uname();
    let kernel = system.release().to_string_lossy();
    let libc = crate::worker::libc_version().unwrap_or_default();
    let glibc = environment::variable("CONDA_OVERRIDE_GLIBC").unwrap_or(libc);

    let packages = [
        ("__unix", "0", "0"),
        ("__linux", &*kernel, "0"),
        ("__glibc", &glibc, "0"),
        ("__archspec", "1", std::env::consts::ARCH),
    ];
    let mut found = Vec::new();
    for (name, description, build) in packages {
        // A machine without glibc has no version of it.
        let Some(version) = pattern!(r"[0-9]+(\.[0-9]+)*").find(description) else {
            continue;
        };
        found.push(GenericVirtualPackage {
            name: name.parse()?,
            version: version.as_str().parse()?,
            build_string: build.parse()?,
        });
    }
    Ok(found)
}

impl Conda {
    pub fn new(cache: &Path) -> Result<Self> {
        let config = ChannelConfig::default_with_root_dir(std::env::current_dir()?);
        let channel = Channel::from_str(mirror().as_deref().unwrap_or(CHANNEL), &config)
            .context("the conda mirror's address is not valid")?;
        let authentication = AuthenticationMiddleware::from_env_and_defaults()?;
        let client = ClientBuilder::new(http::client_builder().build()?)
            .with(authentication)
            .build();
        let packages = PackageCache::new(cache.join("pkgs"));
        let gateway = Gateway::builder()
            .with_client(client.clone())
            .with_cache_dir(cache.join("repodata"))
            .with_package_cache(packages.clone())
            .finish();
        Ok(Self {
            channel,
            client,
            gateway,
            packages,
        })
    }

    async fn records(
        &self,
        specs: &[MatchSpec],
        recursive: bool,
    ) -> Result<Vec<rattler_repodata_gateway::RepoData>> {
        let query = self.gateway.query(
            [self.channel.clone()],
            [subdir()?, Subdir::NoArch],
            specs.to_vec(),
        );
        Ok(query.recursive(recursive).await?.repodata)
    }

    pub async fn versions(&self, package: &str) -> Result<Vec<Version>> {
        let found = self
            .records(
                &[MatchSpec::from_str(package, ParseStrictness::Lenient)?],
                false,
            )
            .await?;
        // Release candidates and the like do not parse, and are left out.
        Ok(found
            .iter()
            .flat_map(|records| records.iter())
            .filter_map(|record| record.package_record.version.to_string().parse().ok())
            .collect())
    }

    pub async fn solve(&self, specs: impl Iterator<Item = String>) -> Result<Pin> {
        let specs = specs
            .map(|spec| MatchSpec::from_str(&spec, ParseStrictness::Lenient))
            .collect::<Result<Vec<_>, _>>()?;
        let available = self.records(&specs, true).await?;
        let solve = move || {
            let virtual_packages = virtual_packages()?;
            anyhow::Ok(
                Solver
                    .solve(SolverTask {
                        specs,
                        virtual_packages,
                        ..SolverTask::from_iter(&available)
                    })?
                    .records,
            )
        };
        let package =
            |found: RepoDataRecord| {
                let record = found.package_record;
                Ok(Package {
                    sha256: hex::encode(record.sha256.with_context(|| {
                        format!("the index has no hash for {}", found.identifier)
                    })?),
                    name: record.name.as_normalized().to_owned(),
                    version: record.version.to_string(),
                    file: format!("{}/{}", record.subdir, found.identifier),
                    size: record.size.unwrap_or(0),
                    python: record.noarch.is_python(),
                    build: record.build.to_string(),
                })
            };
        let mut packages = tokio::task::spawn_blocking(solve)
            .await??
            .into_iter()
            .map(package)
            .collect::<Result<Vec<_>>>()?;
        packages.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(Pin(packages))
    }

    /// Links the packages into `stage`, with `place` as the prefix that is written into their files.
    pub async fn install(
        &self,
        pin: &Pin,
        stage: &Path,
        place: &Path,
        title: &str,
        events: Events,
    ) -> Result<()> {
        let record = |package: &Package| {
            let (subdir, file) = package
                .file
                .split_once('/')
                .context("a conda package's file has no subfolder")?;
            Ok(serde_json::from_value(serde_json::json!({
                "name": package.name, "version": package.version, "build": package.build, "build_number": 0,
                "subdir": subdir, "fn": file, "sha256": package.sha256, "size": package.size,
                "noarch": package.python.then_some("python"),
                "url": self.channel.base_url.url().join(&package.file)?,
            }))?)
        };
        let records = pin
            .0
            .iter()
            .map(record)
            .collect::<Result<Vec<RepoDataRecord>>>()?;
        Installer::new()
            .with_download_client(self.client.clone())
            .with_package_cache(self.packages.clone())
            .with_target_platform(subdir()?)
            .with_alternative_target_prefix(place)
            .with_execute_link_scripts(false)
            .with_reporter(Downloads {
                title: title.to_owned(),
                events,
                packages: Mutex::default(),
                started: Mutex::default(),
            })
            .install(stage, records)
            .await?;
        Ok(())
    }
}

/// Sums the progress of an install's downloads.
struct Downloads {
    title: String,
    events: Events,
    /// The size of each package.
    packages: Mutex<Vec<u64>>,
    /// The bytes received and expected of each package that was not cached.
    started: Mutex<HashMap<usize, (u64, u64)>>,
}

/// Implements the steps of an install that the display has no use for.
macro_rules! ignore {
    ($($name:ident($($type:ty),*) $(-> $result:ty)?;)*) => {
        $(fn $name(&self, $(_: $type),*) $(-> $result)? {
            Default::default()
        })*
    };
}

impl Reporter for Downloads {
    fn on_populate_cache_start(&self, _: usize, record: &RepoDataRecord) -> usize {
        self.packages.lock().map_or(0, |mut packages| {
            packages.push(record.package_record.size.unwrap_or(0));
            packages.len() - 1
        })
    }

    fn on_download_start(&self, package: usize) -> usize {
        self.on_download_progress(package, 0, None);
        package
    }

    fn on_download_progress(&self, package: usize, done: u64, _: Option<u64>) {
        if let (Ok(packages), Ok(mut started)) = (self.packages.lock(), self.started.lock()) {
            started.insert(package, (done, packages.get(package).copied().unwrap_or(0)));
            let (done, total) = started
                .values()
                .fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
            self.events.task(
                &self.title,
                TaskProgress::Bytes {
                    done,
                    total: Some(total),
                },
            );
        }
    }

    ignore! {
        on_transaction_start(&Transaction<PrefixRecord, RepoDataRecord>);
        on_transaction_operation_start(usize);
        on_validate_start(usize) -> usize;
        on_validate_complete(usize);
        on_download_completed(usize);
        on_populate_cache_complete(usize);
        on_unlink_start(usize, &PrefixRecord) -> usize;
        on_unlink_complete(usize);
        on_link_start(usize, &RepoDataRecord) -> usize;
        on_link_complete(usize);
        on_transaction_operation_complete(usize);
        on_transaction_complete();
        on_post_link_start(&str, &str) -> usize;
        on_post_link_complete(usize, bool);
        on_pre_unlink_start(&str, &str) -> usize;
        on_pre_unlink_complete(usize, bool);
    }
}
