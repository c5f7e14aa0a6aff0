//! Mends the encodings and line ends that a compiler would refuse.

use std::borrow::Cow;
use std::path::Path;

use encoding_rs::Encoding;
use memchr::memmem;

use crate::base::files;
use crate::plan::includes::Language;

/// A source as its compiler wants it. One that needs cleaning becomes UTF-8 with no byte order mark
/// and with Unix line ends. Any other is returned as it is.
pub fn for_compiler<'b>(path: &Path, bytes: &'b [u8]) -> Cow<'b, [u8]> {
    if !needs_cleaning(path, bytes) {
        return Cow::Borrowed(bytes);
    }
    let text = files::decode(bytes).replace("\r\n", "\n");
    Cow::Owned(text.into_bytes())
}

/// Whether the source has a byte order mark, or Windows line ends in a language that refuses them.
pub fn needs_cleaning(path: &Path, bytes: &[u8]) -> bool {
    let Some(language) = Language::of(path) else {
        return false;
    };
    if Encoding::for_bom(bytes).is_some() {
        return true;
    }
    let needs_unix_line_ends = matches!(language, Language::Assembly | Language::Shell);
    needs_unix_line_ends && memmem::find(bytes, b"\r\n").is_some()
}
