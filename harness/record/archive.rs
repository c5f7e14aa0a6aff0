//! Runs in transit: as zips, and among whatever else a CI job uploaded.

use std::io::BufWriter;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::{BLOBS, FACTS, HEADER, JOURNAL, Run, Writer};
use crate::base::files::check_absent;
use crate::base::paths::real;
use crate::base::unpack::{self, MAX_UNZIPPED, UnpackOptions};

/// How many folders deep runs are looked for.
const DEPTH: usize = 6;

pub(super) fn unzip(path: &Path) -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    unpack::zip(
        path,
        folder.path(),
        &UnpackOptions {
            strip: 0,
            only: None,
            limit: MAX_UNZIPPED,
            links: false,
        },
    )?;
    Ok(folder)
}

/// The folders of runs and the zips that lie under a folder, or the folder itself if it is a run.
pub(super) fn inside(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut walk = WalkDir::new(folder)
        .max_depth(DEPTH)
        .sort_by_file_name()
        .into_iter();
    while let Some(entry) = walk.next() {
        let Ok(entry) = entry else { continue };
        if (entry.file_type().is_dir() || entry.depth() == 0) && entry.path().join(HEADER).exists()
        {
            walk.skip_current_dir();
            found.push(entry.into_path());
        } else if entry.file_type().is_file()
            && entry.path().extension().is_some_and(|end| end == "zip")
        {
            found.push(entry.into_path());
        }
    }
    found
}

impl Run {
    /// Opens every run that a folder or a zip holds. One that cannot be opened does not hide the others.
    pub fn open_all(path: &Path) -> Vec<Result<Self>> {
        Self::all_under(path, &path.display().to_string(), 2)
    }

    /// GitHub zips whatever is uploaded, so `zips` may lie within each other.
    pub fn all_under(path: &Path, name: &str, zips: usize) -> Vec<Result<Self>> {
        let cannot = || format!("cannot open the run {name}");
        if path.is_file() && !path.ends_with(HEADER) {
            return match (zips > 0).then(|| unzip(path).with_context(cannot)) {
                None => Vec::new(),
                Some(Err(error)) => vec![Err(error)],
                Some(Ok(folder)) => {
                    let mut runs = Self::all_under(folder.path(), name, zips - 1);
                    let folder = std::rc::Rc::new(folder);
                    runs.iter_mut()
                        .flatten()
                        .for_each(|run| run.temporary.push(folder.clone()));
                    runs
                }
            };
        } else if !path.is_dir() || path.join(HEADER).exists() {
            return vec![Self::open(path).map(|run| Self {
                name: name.to_owned(),
                ..run
            })];
        }
        let open = |found: PathBuf| {
            let name = Path::new(name).join(found.strip_prefix(path).unwrap_or(&found));
            Self::all_under(&found, &name.display().to_string(), zips)
        };
        inside(path).into_iter().flat_map(open).collect()
    }

    /// Its files, relative to its folder. The header comes last, since it is what makes a folder a run.
    fn files(&self) -> Vec<PathBuf> {
        let blobs = WalkDir::new(self.folder.join(BLOBS))
            .follow_root_links(false)
            .max_depth(1)
            .sort_by_file_name();
        let blobs = blobs
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file());
        let own = [JOURNAL, FACTS, HEADER]
            .into_iter()
            .filter(|name| self.folder.join(name).is_file());
        blobs
            .map(|entry| Path::new(BLOBS).join(entry.file_name()))
            .chain(own.map(PathBuf::from))
            .collect()
    }

    /// Copies it to a new folder.
    pub fn copy_to(&self, folder: &Path) -> Result<()> {
        Writer::check_free(folder)?;
        fs_err::create_dir_all(folder.join(BLOBS))?;
        self.files().iter().try_for_each(|file| {
            Ok(fs_err::copy(self.folder.join(file), folder.join(file)).map(drop)?)
        })
    }

    /// Packs it into one file, which appears whole or not at all.
    pub fn zip_to(&self, path: &Path) -> Result<()> {
        let path = std::path::absolute(path)?;
        let folder = path.parent().context("the zip needs a name")?;
        fs_err::create_dir_all(folder)?;
        let readable = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        let file = tempfile::Builder::new()
            .permissions(readable)
            .tempfile_in(folder)?;
        let mut zip = zip::ZipWriter::new(BufWriter::new(file.as_file()));
        for name in self.files() {
            zip.start_file(
                name.to_string_lossy(),
                zip::write::SimpleFileOptions::default(),
            )?;
            std::io::copy(&mut fs_err::File::open(self.folder.join(name))?, &mut zip)?;
        }
        std::io::Write::flush(&mut zip.finish()?)?;
        file.persist(&path)
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(())
    }
}

/// Where the path really leads, unless a run is there: one of its own files, or its zip.
pub fn check_not_of_a_run(path: &Path) -> Result<PathBuf> {
    let target = real(path)?;
    if target
        .ancestors()
        .any(|folder| folder.join(HEADER).is_file() && is_own(&target, folder))
    {
        bail!(
            "{} is one of a run's own files; give --out another name",
            path.display()
        );
    }
    let zip = std::fs::metadata(&target)
        .ok()
        .filter(|file| file.is_file())
        .and_then(|_| zip::ZipArchive::new(std::fs::File::open(&target).ok()?).ok());
    if zip.is_some() {
        bail!(
            "{} is a zip, and may hold a run; give --out another name",
            path.display()
        );
    }
    Ok(target)
}

/// Fails if packing the run in `folder` into `zip` would overwrite anything, that run included.
pub fn check_zip(zip: &Path, folder: Option<&Path>) -> Result<()> {
    if let Some(folder) = folder.map(real).transpose()?
        && (is_own(&real(zip)?, &folder) || folder.starts_with(real(zip)?))
    {
        bail!(
            "{} is where the run itself goes; give --zip another name",
            zip.display()
        );
    }
    check_absent(zip)
}

fn is_own(path: &Path, run: &Path) -> bool {
    [HEADER, JOURNAL, FACTS, BLOBS]
        .iter()
        .any(|own| path.starts_with(run.join(own)))
}
