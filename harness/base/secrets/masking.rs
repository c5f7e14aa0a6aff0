//! Replacing the values of secrets in text and in data.

use std::borrow::Cow;

use aho_corasick::{AhoCorasick, MatchKind};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::detect::{embedded_credentials, is_secret, is_switch, url_passwords};
use crate::base::environment::variables;

pub const MASK: &str = "[secret]";
/// Masking anything shorter would garble ordinary output, and hide next to nothing.
const SHORTEST: usize = 4;
/// The longest secret that [`Mask::all_but_words`] takes for a plain word.
const LONGEST_WORD: usize = 10;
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
            if is_secret(&name, &value) && !NOT_MASKED.contains(&name.as_str()) {
                texts.extend(spellings(&value));
            } else {
                texts.extend(embedded_credentials(&value).into_iter().map(str::to_owned));
            }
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

    /// Like [`Self::text`], but a secret that is a short plain word stays, because compilers also
    /// say `llvm` and `test`.
    pub fn all_but_words(&self, text: &str) -> String {
        let Some(secrets) = &self.0 else {
            return text.to_owned();
        };

        let mut masked = String::new();
        secrets.replace_all_with(text, &mut masked, |_, found, masked| {
            let is_word =
                found.len() <= LONGEST_WORD && found.chars().all(|c| c.is_ascii_alphabetic());
            masked.push_str(if is_word { found } else { MASK });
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
        match value {
            Value::String(text) => *text = self.text(text).into_owned(),
            Value::Array(items) => {
                for item in items {
                    self.json(item);
                }
            }
            Value::Object(fields) => {
                for field in fields.values_mut() {
                    self.json(field);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}

/// The ways in which a secret may appear. A key may be printed a line at a time, a password without
/// its URL, and either one escaped for JSON or for a shell.
fn spellings(secret: &str) -> Vec<String> {
    let lines = secret.lines().map(str::trim);
    let parts = lines.chain(url_passwords(secret)).chain([secret]);

    let mut spellings = Vec::new();
    for part in parts {
        if part.len() < SHORTEST || is_switch(part) {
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
    let mut result = value.clone();
    let Ok(Value::Object(mut fields)) = serde_json::to_value(value) else {
        return result;
    };

    let names: Vec<_> = fields.keys().cloned().collect();
    for name in names {
        let before = fields[&name].clone();
        mask.json(&mut fields[&name]);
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
