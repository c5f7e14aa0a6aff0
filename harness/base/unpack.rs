//! Unpacking zip and tar archives, within a limit on size and within their folder.

use std::io::{BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use bytesize::ByteSize;
use globset::GlobMatcher;

/// The most that a zipped run may unpack to.
pub const MAX_UNZIPPED: ByteSize = ByteSize::gib(8);
const MAX_ENTRIES: usize = 2_000_000;

/// What to take from an archive.
pub struct UnpackOptions {
    pub strip: usize,
    pub only: Option<GlobMatcher>,
    pub limit: ByteSize,
    /// Whether symbolic links are made, or refused.
    pub links: bool,
}

impl UnpackOptions {
    /// Where an entry goes, with its folder made; `None` if it is not wanted.
    fn place(&self, folder: &Path, name: &Path) -> Result<Option<PathBuf>> {
        let leaves = || format!("the archive's entry {} leaves its folder", name.display());
        let parts: Vec<_> = name
            .components()
            .filter(|part| *part != Component::CurDir)
            .collect();
        if parts
            .iter()
            .any(|part| !matches!(part, Component::Normal(_)))
        {
            bail!(leaves());
        }
        if parts.len() <= self.strip || self.only.as_ref().is_some_and(|only| !only.is_match(name))
        {
            return Ok(None);
        }
        let path = folder.join(parts[self.strip..].iter().collect::<PathBuf>());
        // An earlier entry may have been a link to somewhere else.
        let existing = path
            .ancestors()
            .find(|ancestor| ancestor.symlink_metadata().is_ok())
            .with_context(leaves)?;
        if !existing.canonicalize().is_ok_and(|real| {
            folder
                .canonicalize()
                .is_ok_and(|folder| real.starts_with(folder))
        }) {
            bail!(leaves());
        }
        fs_err::create_dir_all(path.with_file_name(""))?;
        Ok(Some(path))
    }

    fn admit(&self, bytes: u64, entries: usize) -> Result<()> {
        if bytes > self.limit.0 || entries > MAX_ENTRIES {
            bail!(
                "the archive unpacks to more than the limit of {} or {MAX_ENTRIES} files",
                self.limit
            );
        }
        Ok(())
    }
}

/// Unpacks a zip, or a tar that is plain or compressed with gzip, bzip2, xz or zstd.
pub fn any(archive: &Path, folder: &Path, shape: &UnpackOptions) -> Result<()> {
    let mut magic = [0; 4];
    fs_err::File::open(archive)?.read_exact(&mut magic)?;
    let file = BufReader::new(fs_err::File::open(archive)?);
    let stream: Box<dyn Read> = match magic {
        [b'P', b'K', ..] => return zip(archive, folder, shape),
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [b'B', b'Z', b'h', _] => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
        [0xfd, b'7', b'z', b'X'] => Box::new(lzma_rust2::XzReader::new(file, true)),
        [0x28, 0xb5, 0x2f, 0xfd] => Box::new(zstd::Decoder::with_buffer(file)?),
        _ => Box::new(file),
    };
    fs_err::create_dir_all(folder)?;
    let mut bytes = 0u64;
    for (count, entry) in tar::Archive::new(stream).entries()?.enumerate() {
        let mut entry = entry.context("it is neither a zip nor a tar archive, or it is damaged")?;
        bytes = bytes.saturating_add(entry.size());
        shape.admit(bytes, count)?;
        let Some(path) = shape.place(folder, &entry.path()?)? else {
            continue;
        };
        let kind = entry.header().entry_type();
        if kind.is_hard_link() {
            let original = shape
                .place(folder, &entry.link_name()?.unwrap_or_default())?
                .context("a link has no original")?;
            fs_err::hard_link(original, path)?;
        } else if kind.is_dir() {
            fs_err::create_dir_all(path)?;
        } else if kind.is_file() || kind.is_gnu_sparse() || kind.is_symlink() && shape.links {
            entry.unpack(path)?;
        }
    }
    Ok(())
}

pub fn zip(archive: &Path, folder: &Path, shape: &UnpackOptions) -> Result<()> {
    let mut archive = zip::ZipArchive::new(BufReader::new(fs_err::File::open(archive)?))
        .context("it is not a whole zip archive")?;
    let sizes = (0..archive.len())
        .map(|index| archive.by_index_raw(index).map(|entry| entry.size()))
        .collect::<Result<Vec<_>, _>>()?;
    shape.admit(
        sizes.iter().fold(0, |sum, size| size.saturating_add(sum)),
        sizes.len(),
    )?;
    fs_err::create_dir_all(folder)?;
    for (index, size) in sizes.into_iter().enumerate() {
        let entry = archive.by_index(index)?;
        let name = PathBuf::from(String::from_utf8_lossy(entry.name_raw()).replace('\\', "/"));
        let Some(path) = shape.place(folder, &name)?.filter(|_| !entry.is_dir()) else {
            continue;
        };
        let (is_link, executable) = (
            entry.is_symlink(),
            entry.unix_mode().is_some_and(|mode| mode & 0o111 != 0),
        );
        // An entry may hold more than it declares.
        let mut content = entry.take(size);
        if is_link && !shape.links {
            bail!("the archive's entry {} is a symbolic link", name.display());
        } else if is_link {
            fs_err::os::unix::fs::symlink(std::io::read_to_string(content.take(4096))?, path)?;
        } else {
            std::io::copy(&mut content, &mut fs_err::File::create(&path)?)?;
            fs_err::set_permissions(
                path,
                PermissionsExt::from_mode(if executable { 0o755 } else { 0o644 }),
            )?;
        }
    }
    Ok(())
}
