//! Unpacking zip and tar archives, within a limit on size and within their folder.

use std::fmt;
use std::fs::Permissions;
use std::io::{BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use bytesize::ByteSize;
use globset::GlobMatcher;

/// The most that a zipped run may unpack to.
pub const MAX_UNZIPPED: ByteSize = ByteSize::gib(8);
const MAX_ENTRIES: usize = 2_000_000;
const MAX_LINK_LENGTH: u64 = 4096;

/// What to take from an archive.
pub struct UnpackOptions {
    /// How many leading folders to drop from each path.
    pub strip: usize,
    /// Only the entries whose whole path matches.
    pub only: Option<GlobMatcher>,
    /// The most that the entries may hold together.
    pub limit: ByteSize,
    /// Whether symbolic links are made, or refused.
    pub links: bool,
}

impl UnpackOptions {
    /// Where an entry goes, with its folder made; `None` if it is not wanted.
    fn destination(&self, folder: &Path, name: &Path) -> Result<Option<PathBuf>> {
        let leaves = || anyhow!("the archive's entry {} leaves its folder", name.display());
        let mut parts = Vec::new();
        for component in name.components() {
            match component {
                Component::Normal(part) => parts.push(part),
                Component::CurDir => {}
                _ => return Err(leaves()),
            }
        }

        let is_selected = self.only.as_ref().is_none_or(|only| only.is_match(name));
        if !is_selected || parts.len() <= self.strip {
            return Ok(None);
        }

        // An earlier entry may have been a link to somewhere else.
        let path = folder.join(PathBuf::from_iter(&parts[self.strip..]));
        if !stays_inside(&path, folder) {
            return Err(leaves());
        }
        fs_err::create_dir_all(path.with_file_name(""))?;
        Ok(Some(path))
    }

    fn check_limits(&self, bytes: u64, entries: usize) -> Result<()> {
        if bytes > self.limit.0 || entries > MAX_ENTRIES {
            bail!(
                "the archive unpacks to more than the limit of {} or {MAX_ENTRIES} files",
                self.limit
            );
        }
        Ok(())
    }
}

/// Whether as much of the path as exists is inside the folder, once links are followed.
fn stays_inside(path: &Path, folder: &Path) -> bool {
    let mut ancestors = path.ancestors();
    let Some(existing) = ancestors.find(|ancestor| ancestor.symlink_metadata().is_ok()) else {
        return false;
    };
    match (existing.canonicalize(), folder.canonicalize()) {
        (Ok(existing), Ok(folder)) => existing.starts_with(folder),
        _ => false,
    }
}

/// Unpacks a zip, or a tar that is plain or compressed with gzip, bzip2, xz or zstd.
pub fn any(archive: &Path, folder: &Path, options: &UnpackOptions) -> Result<()> {
    let mut magic = [0; 4];
    fs_err::File::open(archive)?.read_exact(&mut magic)?;

    let file = BufReader::new(fs_err::File::open(archive)?);
    let stream: Box<dyn Read> = match magic {
        [b'P', b'K', ..] => return zip(archive, folder, options),
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [b'B', b'Z', b'h', _] => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
        [0xfd, b'7', b'z', b'X'] => Box::new(lzma_rust2::XzReader::new(file, true)),
        [0x28, 0xb5, 0x2f, 0xfd] => Box::new(zstd::Decoder::with_buffer(file)?),
        _ => Box::new(file),
    };
    untar(stream, folder, options)
}

fn untar(stream: impl Read, folder: &Path, options: &UnpackOptions) -> Result<()> {
    fs_err::create_dir_all(folder)?;
    let mut bytes = 0u64;
    for (count, entry) in tar::Archive::new(stream).entries()?.enumerate() {
        let mut entry = entry.context("it is neither a zip nor a tar archive, or it is damaged")?;
        bytes = bytes.saturating_add(entry.size());
        options.check_limits(bytes, count)?;
        let Some(path) = options.destination(folder, &entry.path()?)? else {
            continue;
        };

        let kind = entry.header().entry_type();
        if kind.is_hard_link() {
            let original = entry.link_name()?.unwrap_or_default();
            let original = options.destination(folder, &original)?;
            fs_err::hard_link(original.context("a link has no original")?, path)?;
        } else if kind.is_dir() {
            fs_err::create_dir_all(path)?;
        } else if kind.is_file() || kind.is_gnu_sparse() || (kind.is_symlink() && options.links) {
            entry.unpack(path)?;
        }
    }
    Ok(())
}

/// The error for a file that is not a zip, or is only a part of one.
#[derive(Debug)]
pub struct NotAZip;

impl fmt::Display for NotAZip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("it is not a whole zip archive")
    }
}

/// Unpacks a zip. If it is over the limits, nothing is written.
pub fn zip(archive: &Path, folder: &Path, options: &UnpackOptions) -> Result<()> {
    let file = BufReader::new(fs_err::File::open(archive)?);
    let mut archive = zip::ZipArchive::new(file).context(NotAZip)?;

    let mut bytes = 0u64;
    for index in 0..archive.len() {
        bytes = bytes.saturating_add(archive.by_index_raw(index)?.size());
    }
    options.check_limits(bytes, archive.len())?;

    fs_err::create_dir_all(folder)?;
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        let name = PathBuf::from(String::from_utf8_lossy(entry.name_raw()).replace('\\', "/"));
        let Some(path) = options.destination(folder, &name)? else {
            continue;
        };
        if entry.is_dir() {
            continue;
        }

        // An entry may hold more than it declares, and only what it declares was counted.
        let size = entry.size();
        if entry.is_symlink() {
            if !options.links {
                bail!("the archive's entry {} is a symbolic link", name.display());
            }
            let target = std::io::read_to_string(entry.take(size.min(MAX_LINK_LENGTH)))?;
            fs_err::os::unix::fs::symlink(target, path)?;
        } else {
            let is_executable = entry.unix_mode().is_some_and(|mode| mode & 0o111 != 0);
            let mode = if is_executable { 0o755 } else { 0o644 };
            std::io::copy(&mut entry.take(size), &mut fs_err::File::create(&path)?)?;
            fs_err::set_permissions(path, Permissions::from_mode(mode))?;
        }
    }
    Ok(())
}
