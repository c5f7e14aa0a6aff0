//! Wheels, through the user's own pip, so that their mirror, proxy and credentials apply.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};

use super::Request;
use crate::base::glob;
use crate::base::unpack::{self};
use crate::model::pin::Package;
use crate::model::{Pin, TaskProgress, Version};
use crate::toolchain::Toolchains;
use crate::worker::{Job, JobResult};

/// No Python ever imports these wheels. Asking for one version gives every machine the same files.
const PYTHON: &str = "3.11";
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(3600);

impl Toolchains {
    /// A Python that has pip: the machine's, or else one from conda-forge.
    pub(in crate::toolchain) async fn pip(&self) -> Result<PathBuf> {
        let find = || async {
            for python in ["python3", "python"]
                .iter()
                .filter_map(|name| which::which(name).ok())
            {
                // `pip index` came with 21.2.
                let job = Job::new(
                    &python,
                    [
                        "-c",
                        "import pip, sys; sys.exit(int(pip.__version__.split('.')[0]) < 22)",
                    ],
                );
                if self
                    .workers
                    .run(&job)
                    .await
                    .is_ok_and(|ended| ended.succeeded())
                {
                    return Ok(python);
                }
            }
            let spec = format!("python@{PYTHON}").parse()?;
            let (_, install) = self
                .provide_newest(&spec)
                .await
                .map_err(|error| format!("this machine has no pip, and {error:#}"))?;
            install
                .program("python3")
                .ok_or("the Python from conda-forge has no python3".to_owned())
        };
        self.pip
            .get(String::new(), find)
            .await
            .map_err(anyhow::Error::msg)
    }

    async fn run_pip(
        &self,
        python: &Path,
        arguments: &[&str],
        temporary: &Path,
    ) -> Result<JobResult> {
        let common = [
            "--python-version",
            PYTHON,
            "--only-binary=:all:",
            "--no-input",
            "--disable-pip-version-check",
        ];
        let arguments = ["-m", "pip"]
            .iter()
            .chain(arguments)
            .chain(&common)
            .copied();
        let mut job = Job {
            timeout: DOWNLOAD_TIMEOUT,
            ..Job::new(python, arguments).with_secrets()
        };
        job.env
            .insert("TMPDIR".to_owned(), Some(temporary.display().to_string()));
        job.env.insert("PIP_REQUIRE_VIRTUALENV".to_owned(), None);
        let ended = self.workers.run(&job).await?;
        if !ended.succeeded() {
            // pip reports an index that it cannot reach as a package that has no versions.
            let unreachable = if ended.stderr.contains("Retrying") {
                "cannot reach its index; "
            } else {
                ""
            };
            bail!("pip: {unreachable}{}", ended.error_message());
        }
        Ok(ended)
    }

    pub(super) async fn wheel_versions(&self, package: &str) -> Result<Vec<Version>> {
        let scratch = self.workers.folders.scratch()?;
        let ended = self
            .run_pip(
                &self.pip().await?,
                &["index", "versions", "--retries", "2", package],
                &scratch.0,
            )
            .await?;
        let list = ended
            .stdout
            .lines()
            .find_map(|line| line.strip_prefix("Available versions:"))
            .context("pip listed no versions")?;
        // ROCm's wheels append their own numbers: 7.2.2.562.46 is ROCm 7.2.2.
        Ok(list
            .split(',')
            .filter_map(|text| text.parse::<Version>().ok())
            .map(|version| version.truncated(3))
            .collect())
    }

    pub(super) async fn fetch_wheels(
        &self,
        request: &Request<'_>,
        pin: Option<Pin>,
    ) -> Result<Pin> {
        let wanted: Vec<_> = match &pin {
            Some(pin) => pin
                .0
                .iter()
                .map(|wheel| format!("{}=={}", wheel.name, wheel.version))
                .collect(),
            None => request
                .source
                .wheels
                .iter()
                .map(|wheel| request.filled(wheel))
                .collect(),
        };
        let downloads = request.stage.join("wheels");
        let destination = downloads.display().to_string();
        let arguments = [
            "download",
            "--no-deps",
            "--no-cache-dir",
            "--progress-bar=off",
            "--dest",
            &destination,
        ];
        let arguments: Vec<_> = arguments
            .into_iter()
            .chain(wanted.iter().map(String::as_str))
            .collect();
        let watch = async {
            loop {
                tokio::time::sleep(Duration::from_millis(200)).await;
                let files = walkdir::WalkDir::new(request.stage).into_iter().flatten();
                let sizes = files
                    .filter(|file| !file.path().starts_with(&downloads))
                    .filter_map(|file| std::fs::metadata(file.path()).ok());
                self.events.task(
                    request.title,
                    TaskProgress::Bytes {
                        done: sizes.map(|file| file.len()).sum(),
                        total: None,
                    },
                );
            }
        };
        tokio::select! {
            ended = self.run_pip(request.pip.as_deref().context("no pip")?, &arguments, request.stage) => ended?,
            never = watch => never,
        };

        let (files, shape) = (request.files(), request.source.unpack_options()?);
        let verify_and_unpack = move || {
            let mut paths = fs_err::read_dir(&downloads)?
                .map(|entry| Ok(entry?.path()))
                .collect::<Result<Vec<_>>>()?;
            paths.sort();
            let got = Pin(paths
                .iter()
                .map(|path| wheel(path))
                .collect::<Result<_>>()?);
            let differs = |wheel: &&Package| {
                !got.0
                    .iter()
                    .any(|other| other.sha256.eq_ignore_ascii_case(&wheel.sha256))
            };
            if let Some(wheel) = pin.iter().flat_map(|pin| &pin.0).find(differs) {
                bail!(
                    "{} does not have the SHA-256 that it is pinned to, {}",
                    wheel.file,
                    wheel.sha256
                );
            }
            paths
                .iter()
                .try_for_each(|path| unpack::zip(path, &files, &shape))?;
            // Some of NVIDIA's wheels do not mark their programs as executable.
            for program in glob::paths(&files, "**/bin/*")? {
                fs_err::set_permissions(
                    program,
                    std::os::unix::fs::PermissionsExt::from_mode(0o755),
                )?;
            }
            Ok(got)
        };
        tokio::task::spawn_blocking(verify_and_unpack).await?
    }
}

fn wheel(path: &Path) -> Result<Package> {
    let file = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let mut parts = file.split('-');
    let (name, version) = (
        parts.next().unwrap_or_default().replace('_', "-"),
        parts.next().unwrap_or_default().to_owned(),
    );
    let (mut reader, mut hasher, mut buffer) =
        (fs_err::File::open(path)?, Sha256::new(), vec![0; 1 << 20]);
    while let count @ 1.. = reader.read(&mut buffer)? {
        hasher.update(&buffer[..count]);
    }
    Ok(Package {
        name,
        version,
        sha256: hex::encode(hasher.finalize()),
        size: reader.metadata()?.len(),
        file,
        ..Package::default()
    })
}
