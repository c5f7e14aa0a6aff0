//! Replacing the values of secrets in text and in data.

use std::borrow::Cow;

use aho_corasick::{AhoCorasick, MatchKind};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::detect::{is_secret, url_passwords};
use super::{embedded, shape};
use crate::base::environment::variables;

pub const MASK: &str = "[secret]";
/// Masking anything shorter would garble ordinary output, and hide next to nothing.
pub(super) const SHORTEST: usize = 4;
/// The longest secret that [`Mask::all_but_words`] takes for a plain word.
const LONGEST_WORD: usize = 10;
/// The longest secret that it takes for a part of a path.
const LONGEST_FILE_NAME: usize = 12;
/// Buildkite's names for steps. They are withheld like any `KEY`, but masking a name such as `cuda`
/// would ruin a log.
const NOT_MASKED: [&str; 2] = ["BUILDKITE_STEP_KEY", "BUILDKITE_GROUP_KEY"];

#[derive(Clone, Debug, Default)]
pub struct Mask(Option<AhoCorasick>);

impl Mask {
    /// Masks the secrets of the environment, and those among `more`.
    pub fn new(more: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut texts = Vec::new();
        for (name, value) in variables().chain(more) {
            texts.extend(texts_to_mask(&name, &value));
        }
        if texts.is_empty() {
            return Self(None);
        }

        let searcher = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(&texts);
        Self(searcher.ok())
    }

    pub fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        match self.bytes(text.as_bytes()) {
            Cow::Borrowed(_) => Cow::Borrowed(text),
            Cow::Owned(masked) => Cow::Owned(String::from_utf8_lossy(&masked).into_owned()),
        }
    }

    /// Like [`Self::text`], for commands, settings and paths, which must go on working. A weak
    /// secret such as `test` stays where it is there by chance, because compilers say `test` too
    /// and folders are named so.
    pub fn all_but_words(&self, text: &str) -> String {
        let Some(secrets) = &self.0 else {
            return text.to_owned();
        };

        let mut masked = String::new();
        secrets.replace_all_with(text, &mut masked, |place, found, masked| {
            let stays = is_by_chance(&text[..place.start()], found, &text[place.end()..]);
            masked.push_str(if stays { found } else { MASK });
            true
        });
        masked
    }

    pub fn bytes<'t>(&self, bytes: &'t [u8]) -> Cow<'t, [u8]> {
        let Some(secrets) = &self.0 else {
            return Cow::Borrowed(bytes);
        };
        if !secrets.is_match(bytes) {
            return Cow::Borrowed(bytes);
        }

        let mut masked = Vec::new();
        secrets.replace_all_with_bytes(bytes, &mut masked, |_, _, masked| {
            masked.extend(MASK.bytes());
            true
        });
        Cow::Owned(masked)
    }

    /// Masks every string in a JSON value, and leaves its structure alone.
    pub fn json(&self, value: &mut Value) {
        mask_strings("", value, &|_, text| self.text(text).into_owned());
    }
}

/// Whether the secret, between these two texts, is only an ordinary word or a part of a path.
fn is_by_chance(before: &str, secret: &str, after: &str) -> bool {
    let label = before.trim_end_matches(['=', ':', ' ', '"', '\'']);
    let separator = &before[label.len()..];
    let name = embedded::last_name(label);
    let is_assigned = separator.contains(['=', ':']) || (separator == " " && name.starts_with('-'));
    let is_login = separator == ":" && after.starts_with('@') && !name.is_empty();
    if is_login || (is_assigned && is_secret(name, secret) && !after.starts_with('/')) {
        return false;
    }

    let is_word = secret.len() <= LONGEST_WORD && secret.chars().all(|c| c.is_ascii_alphabetic());
    let is_in_path = before.ends_with('/') || after.starts_with('/');
    let could_be_a_name = secret.len() <= LONGEST_FILE_NAME && !shape::has_random_part(secret);
    is_word || (is_in_path && could_be_a_name && !before.ends_with("//"))
}

/// Replaces each string by what `mask` makes of its field's name and its text.
fn mask_strings(name: &str, value: &mut Value, mask: &dyn Fn(&str, &str) -> String) {
    match value {
        Value::String(text) => *text = mask(name, text),
        Value::Array(items) => {
            for item in items {
                mask_strings("", item, mask);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                mask_strings(name, field, mask);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

pub(super) fn texts_to_mask(name: &str, value: &str) -> Vec<String> {
    if is_secret(name, value) && !NOT_MASKED.contains(&name) {
        return spellings(value);
    }
    let credentials = embedded::credentials(value);
    credentials.into_iter().flat_map(spellings).collect()
}

/// The ways in which a secret may appear. A key may be printed a line at a time, a password without
/// its URL, and either one escaped for JSON or for a shell.
fn spellings(secret: &str) -> Vec<String> {
    let lines = secret.lines().map(str::trim);
    let parts = lines.chain(url_passwords(secret)).chain([secret]);

    let mut spellings = Vec::new();
    for part in parts {
        if part.len() < SHORTEST || shape::is_switch(part) {
            continue;
        }
        let json = Value::from(part).to_string();
        let json_without_quotes = &json[1..json.len() - 1];

        spellings.push(part.to_owned());
        spellings.push(json_without_quotes.to_owned());
        spellings.push(part.replace('\'', r"'\''"));
    }
    spellings
}

/// The value with every string masked. A field that would no longer parse is left as it is.
pub fn masked<T: Serialize + DeserializeOwned + Clone>(value: &T, mask: &Mask) -> T {
    with_fields_masked(value, &|field| mask.json(field))
}

/// Like [`masked`], for settings that crossprobe reads back. See [`Mask::all_but_words`].
pub fn masked_settings<T: Serialize + DeserializeOwned + Clone>(value: &T, mask: &Mask) -> T {
    let mask_setting = |name: &str, text: &str| {
        if !name.is_empty() && is_secret(name, text) {
            mask.text(text).into_owned()
        } else {
            mask.all_but_words(text)
        }
    };
    with_fields_masked(value, &|field| mask_strings("", field, &mask_setting))
}

fn with_fields_masked<T>(value: &T, mask: &dyn Fn(&mut Value)) -> T
where
    T: Serialize + DeserializeOwned + Clone,
{
    let mut result = value.clone();
    let Ok(Value::Object(mut fields)) = serde_json::to_value(value) else {
        return result;
    };

    let names: Vec<_> = fields.keys().cloned().collect();
    for name in names {
        let before = fields[&name].clone();
        mask(&mut fields[&name]);
        if fields[&name] == before {
            continue;
        }
        match serde_json::from_value(Value::Object(fields.clone())) {
            Ok(changed) => result = changed,
            Err(_) => fields[&name] = before,
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_inside_an_ordinary_value_is_masked_alone() {
        for (value, masked) in [
            (
                "-O2 -DAPI_TOKEN=0123abcd -DKEY=1",
                "-O2 -DAPI_TOKEN=[secret] -DKEY=1",
            ),
            (
                "https://example.org/?token=0123abcd&x=1",
                "https://example.org/?token=[secret]&x=1",
            ),
            ("me:hunter22@proxy:3128", "me:[secret]@proxy:3128"),
            (
                "AUTHORIZATION: basic MDEyM2FiY2Q=",
                "AUTHORIZATION: basic [secret]",
            ),
            (&format!("ghp_{}", "a1".repeat(18)), "[secret]"),
        ] {
            assert!(!is_secret("FLAGS", value));
            assert_eq!(
                Mask::new([("FLAGS".to_owned(), value.to_owned())]).text(value),
                masked
            );
        }
    }

    #[test]
    fn a_weak_secret_stays_only_where_it_is_there_by_chance() {
        let secrets = [("A_PASSWORD", "test"), ("B_PASSWORD", "ci-2024")];
        let mask = Mask::new(secrets.map(|(name, value)| (name.to_owned(), value.to_owned())));

        let by_chance = "cargo test -Itest /tmp/ci-2024/test.cu k.ll::test@1";
        assert_eq!(mask.all_but_words(by_chance), by_chance);
        assert_eq!(
            mask.all_but_words("PASSWORD=test --password test me:test@db ci-2024"),
            "PASSWORD=[secret] --password [secret] me:[secret]@db [secret]"
        );
    }

    #[test]
    fn parts_of_a_secret_are_masked_and_switches_are_not() {
        let secrets = [
            ("A_URL", "https://me:hunter22@example.org"),
            ("A_KEY", "first line\nsecond line"),
            ("AUTH", "true"),
        ];
        let mask = Mask::new(secrets.map(|(name, value)| (name.to_owned(), value.to_owned())));
        assert_eq!(
            mask.text("hunter22, second line, true"),
            "[secret], [secret], true"
        );
    }
}
