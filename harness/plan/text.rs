//! Reading the files that people write.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};
use bytesize::ByteSize;

/// The most that a matrix, a lock file or a list of known failures may hold.
pub const MAX_SETTINGS: ByteSize = ByteSize::mib(16);
/// The most that a probe, or one file that it includes, may hold.
pub const MAX_SOURCE: ByteSize = ByteSize::mib(256);

/// A whole file, unless it is larger than `limit`.
pub fn read_bytes(path: &Path, limit: ByteSize) -> Result<Vec<u8>> {
    let cannot = || format!("cannot read {}", path.display());
    let metadata = std::fs::metadata(path).with_context(cannot)?;
    if !metadata.is_file() {
        bail!("{} is not a regular file", path.display());
    }
    if metadata.len() > limit.0 {
        bail!("{} holds {}, and the limit is {limit}", path.display(), ByteSize(metadata.len()));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    std::fs::File::open(path)
        .and_then(|file| file.take(limit.0).read_to_end(&mut bytes))
        .with_context(cannot)?;
    Ok(bytes)
}

pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

pub fn read_settings(path: &Path) -> Result<String> {
    let bytes = read_bytes(path, MAX_SETTINGS)?;
    let text = decode(&bytes);
    // A comment may be in any encoding, but a value would be changed without a word.
    let is_garbled =
        |line: &str| line.split('#').next().is_some_and(|code| code.contains(char::REPLACEMENT_CHARACTER));
    if let Some(index) = text.lines().position(is_garbled) {
        bail!("line {} of {} is not UTF-8; save the file as UTF-8", index + 1, path.display());
    }
    Ok(text.into_owned())
}

/// The name of some content, in a run and in the store.
pub fn digest(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}
