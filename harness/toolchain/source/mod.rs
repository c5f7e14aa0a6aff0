//! The places that toolchains are downloaded from.

mod archive;
pub mod conda;
mod wheels;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{Family, Source, Toolchains};
use crate::base::unpack::{MAX_TOOLCHAIN, UnpackOptions};
use crate::model::{Pin, Version};
use conda::Conda;

/// One source at one version, to be put into a staging folder.
pub struct Request<'a> {
    pub family: &'a Family,
    pub source: &'a Source,
    pub version: &'a Version,
    /// What the progress display calls it.
    pub title: &'a str,
    pub stage: &'a Path,
    /// A Python that has pip, if the source has wheels.
    pub pip: Option<PathBuf>,
}

impl Request<'_> {
    /// The folder that becomes the install.
    pub fn files(&self) -> PathBuf {
        self.stage.join("files")
    }

    fn filled(&self, template: &str) -> String {
        filled(template, self.family, self.version)
    }
}

fn filled(template: &str, family: &Family, version: &Version) -> String {
    let series = family.series_of(version);
    template
        .replace("{version}", &version.to_string())
        .replace("{series}", &series.to_string())
        .replace("{next_series}", &series.next().to_string())
}

impl Source {
    fn index_package(&self) -> Option<&str> {
        let first = self
            .index
            .as_ref()
            .or(self.conda.first())
            .or(self.wheels.first())?;
        first
            .split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c))
            .next()
    }

    /// The name under which its list of versions is cached. An archive has no index.
    pub(super) fn index_name(&self) -> Option<String> {
        Some(format!(
            "{}-{}",
            if self.conda.is_empty() {
                "wheel"
            } else {
                "conda"
            },
            self.index_package()?
        ))
    }
}

impl Toolchains {
    pub(super) async fn ask_index(&self, source: &Source) -> Result<Vec<Version>> {
        let package = source.index_package().unwrap_or_default();
        if self.offline {
            bail!("--offline forbids asking the index");
        }
        tracing::info!("listing the versions of {package}");
        if source.conda.is_empty() {
            self.wheel_versions(package).await
        } else {
            self.conda()?.versions(package).await
        }
    }

    /// Fills `request.files()`. `place` says where the files of a build will end up.
    pub(super) async fn fetch(
        &self,
        request: &Request<'_>,
        pin: Option<Pin>,
        place: &dyn Fn(&Pin) -> PathBuf,
    ) -> Result<Pin> {
        pin.iter().try_for_each(Pin::validate)?;
        if let Some(url) = &request.source.url {
            return archive::fetch(request, &request.filled(url), pin, &self.events).await;
        }
        if request.source.conda.is_empty() {
            return self.fetch_wheels(request, pin).await;
        }
        let pin = match pin {
            Some(pin) => pin,
            None => {
                self.solve(request.family, request.source, request.version)
                    .await?
            }
        };
        self.conda()?
            .install(
                &pin,
                &request.files(),
                &place(&pin),
                request.title,
                self.events.clone(),
            )
            .await?;
        Ok(pin)
    }

    pub(super) async fn solve(
        &self,
        family: &Family,
        source: &Source,
        version: &Version,
    ) -> Result<Pin> {
        self.conda()?
            .solve(
                source
                    .conda
                    .iter()
                    .map(|spec| filled(spec, family, version)),
            )
            .await
    }

    fn conda(&self) -> Result<&Conda> {
        let conda = self.conda.get_or_init(|| {
            Conda::new(&self.store.path("conda")).map_err(|error| format!("{error:#}"))
        });
        conda.as_ref().map_err(|reason| anyhow::anyhow!("{reason}"))
    }
}

impl Source {
    pub fn unpack_options(&self) -> Result<UnpackOptions> {
        let only = self
            .only
            .as_deref()
            .map(globset::Glob::new)
            .transpose()?
            .map(|glob| glob.compile_matcher());
        Ok(UnpackOptions {
            strip: self.strip as usize,
            only,
            limit: MAX_TOOLCHAIN,
            links: true,
        })
    }
}
