//! Hashes of content.

use std::io::Read;
use std::path::Path;

use anyhow::Result;
use sha2::Digest;

/// The name of some content, in a run and in the store.
pub fn digest(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}

/// In lower-case hexadecimal.
pub fn sha256_of_file(path: &Path) -> Result<String> {
    hash_file::<sha2::Sha256>(path)
}

/// In lower-case hexadecimal.
pub fn sha1_of_file(path: &Path) -> Result<String> {
    hash_file::<sha1::Sha1>(path)
}

fn hash_file<D: Digest>(path: &Path) -> Result<String> {
    let mut file = fs_err::File::open(path)?;
    let mut hasher = D::new();
    let mut buffer = vec![0; 1 << 20];
    loop {
        let count = file.read(&mut buffer)?;
        if count == 0 {
            return Ok(hex::encode(hasher.finalize()));
        }
        hasher.update(&buffer[..count]);
    }
}
