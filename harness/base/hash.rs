//! Names for content.

/// The name of some content, in a run and in the store.
pub fn digest(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}
