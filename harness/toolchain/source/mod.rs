//! The places that toolchains are downloaded from.

mod archive;
pub mod conda;
mod wheels;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use bytesize::ByteSize;
use globset::Glob;

use super::names::Part;
use super::{Source, Toolchains};
use crate::base::unpack::UnpackOptions;
use crate::model::{Pin, Version};
use conda::Conda;

/// The most that a toolchain's archive may hold, packed or unpacked.
const MAX_TOOLCHAIN: ByteSize = ByteSize::gib(64);

/// A part of a toolchain, to be put into a staging folder.
pub struct Request<'a> {
    pub part: Part<'a>,
    /// What the progress display calls it.
    pub title: &'a str,
    pub stage: &'a Path,
    /// A Python that has pip, if the source has wheels.
    pub python: Option<PathBuf>,
}

impl Request<'_> {
    /// The folder that becomes the install.
    pub fn files(&self) -> PathBuf {
        self.stage.join("files")
    }
}

impl Source {
    /// The package whose versions the source has, without any constraint that follows its name.
    fn index_package(&self) -> Option<&str> {
        let first_package = self.conda.first().or(self.wheels.first());
        let requirement = self.index.as_ref().or(first_package)?;
        let ends_name = |c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c);
        requirement.split(ends_name).next()
    }

    /// The name under which its list of versions is cached. An archive has no index.
    pub(super) fn index_name(&self) -> Option<String> {
        let package = self.index_package()?;
        if self.conda.is_empty() {
            Some(format!("wheel-{package}"))
        } else {
            Some(format!("conda-{package}"))
        }
    }

    fn unpack_options(&self) -> Result<UnpackOptions> {
        let only = match &self.only {
            Some(pattern) => Some(Glob::new(pattern)?.compile_matcher()),
            None => None,
        };
        Ok(UnpackOptions {
            strip: self.strip as usize,
            only,
            limit: MAX_TOOLCHAIN,
            links: true,
        })
    }
}

impl Toolchains {
    pub(super) async fn ask_index(&self, source: &Source) -> Result<Vec<Version>> {
        if self.offline {
            bail!("--offline forbids asking the index");
        }

        let package = source.index_package().unwrap_or_default();
        tracing::info!("listing the versions of {package}");
        if source.conda.is_empty() {
            self.wheel_versions(package).await
        } else {
            self.conda()?.versions(package).await
        }
    }

    /// Fills `request.files()` with the pinned build, or with one that it chooses, and returns it.
    pub(super) async fn fetch(&self, request: &Request<'_>, pin: Option<Pin>) -> Result<Pin> {
        if let Some(pin) = &pin {
            pin.validate()?;
        }

        let source = request.part.source;
        if let Some(url) = &source.url {
            let address = self.fill_in_version(url, request.part);
            archive::fetch(request, &address, pin, &self.events).await
        } else if source.conda.is_empty() {
            self.fetch_wheels(request, pin).await
        } else {
            self.fetch_conda(request, pin).await
        }
    }

    async fn fetch_conda(&self, request: &Request<'_>, pin: Option<Pin>) -> Result<Pin> {
        let pin = match pin {
            Some(pin) => pin,
            None => self.solve(request.part).await?,
        };

        let files = request.files();
        let destination = self.store.path(request.part.folder(&pin));
        let events = self.events.clone();
        self.conda()?
            .install(&pin, &files, &destination, request.title, events)
            .await?;
        Ok(pin)
    }

    /// Chooses the conda packages of a part.
    pub(super) async fn solve(&self, part: Part<'_>) -> Result<Pin> {
        let specs = part.source.conda.iter();
        let specs: Vec<_> = specs.map(|spec| self.fill_in_version(spec, part)).collect();
        self.conda()?.solve(&specs).await
    }

    fn fill_in_version(&self, template: &str, part: Part<'_>) -> String {
        let series = self.families[part.family].series_of(part.version);
        template
            .replace("{version}", &part.version.to_string())
            .replace("{series}", &series.to_string())
            .replace("{next_series}", &series.next().to_string())
    }

    fn conda(&self) -> Result<&Conda> {
        if let Some(conda) = self.conda.get() {
            return Ok(conda);
        }
        let conda = Conda::new(&self.store.path("conda"))?;
        Ok(self.conda.get_or_init(|| conda))
    }
}
