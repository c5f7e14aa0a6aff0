//! Which variables are secrets, and masking their values in text.

use std::borrow::Cow;

use aho_corasick::{AhoCorasick, MatchKind};
use serde::Serialize;

use super::environment::variables;
use super::pattern;
use std::sync::{Mutex, PoisonError};

pub const MASK: &str = "[secret]";
/// Masking anything shorter would garble ordinary output, and hide next to nothing.
const SHORTEST: usize = 4;
const WORDS: [&str; 14] = [
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "KEY",
    "CREDENTIAL",
    "CREDS",
    "AUTH",
    "AUTHORIZATION",
    "PAT",
    "JWT",
    "COOKIE",
    "WEBHOOK",
];
/// Words that also count at the end of a longer one, as in `PGPASSWORD`.
const ENDINGS: [&str; 13] = [
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "APIKEY",
    "ACCESSKEY",
    "SECRETKEY",
    "PRIVATEKEY",
    "DEPLOYKEY",
    "LICENSEKEY",
    "SSHKEY",
    "SSHPASS",
    "OAUTH",
];
/// Buildkite's names for steps. They are withheld like any `KEY`, but masking `cuda` would ruin a log.
const NOT_MASKED: [&str; 2] = ["BUILDKITE_STEP_KEY", "BUILDKITE_GROUP_KEY"];

pub fn is_secret(name: &str, value: &str) -> bool {
    let mut spaced = String::new();
    for (c, before) in name.chars().zip(std::iter::once('_').chain(name.chars())) {
        spaced.extend((c.is_uppercase() && before.is_lowercase()).then_some('_'));
        spaced.push(c.to_ascii_uppercase());
    }
    let mut words = spaced.split(|c: char| !c.is_ascii_alphabetic());
    let secret_word = |word: &str| {
        let singular = word.strip_suffix('S').unwrap_or(word);
        WORDS.contains(&word)
            || WORDS.contains(&singular)
            || ENDINGS.iter().any(|ending| singular.ends_with(ending))
    };
    // A compiler's variables speak of passes, so `PASS` counts only at the end, and `PWD` never alone.
    let short_password = ["_PASS", "_PWD"]
        .iter()
        .any(|ending| spaced.ends_with(ending))
        && !["LLVM", "OPT", "PRINT", "DUMP", "DISABLE", "ENABLE", "DEBUG"]
            .iter()
            .any(|word| spaced.contains(word));
    words.any(secret_word)
        || short_password
        || value.contains("PRIVATE KEY")
        || passwords(value).next().is_some()
}

/// The passwords in the URLs of a text, and tokens that stand in a user's place.
fn passwords(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").skip(1).filter_map(|rest| {
        let url = rest.split([' ', '\n']).next()?;
        let authority = url.split('/').next()?;
        let has_port = authority
            .rsplit_once(':')
            .is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        // A password may hold a `/`, as base64 does, which then does not end the authority.
        let is_cut = !authority.contains(['@', '[']) && authority.contains(':') && !has_port;
        let user = if is_cut {
            url.split_once('@')?
        } else {
            authority.rsplit_once('@')?
        }
        .0;
        user.split_once(':')
            .map(|(_, password)| password)
            .or((user.len() >= 20).then_some(user))
    })
}

/// Credentials inside a value that is no secret as a whole, such as `-DAPI_TOKEN=...` among flags. Workers still
/// get the variable, since withholding it would change what is tested.
fn embedded(value: &str) -> impl Iterator<Item = &str> {
    let could_hold = value.len() >= 12
        && (value.contains(['=', '@', '_']) || value.contains(": ") || value.starts_with("glpat"));
    let found = could_hold.then(|| {
        pattern!(concat!(
            r#"(?i-u:token|secret|password|passwd|(?:api|access|account|private)_?key)=([^ ;&,'"]{8,})"#,
            r"|(?i-u:authorization): [A-Za-z]+ ([^ ]{8,})",
            r"|^[A-Za-z0-9._-]+:([^ @/:]{4,})@[A-Za-z0-9.-]+:[0-9]+/?$",
            r"|((?:gh[pousr]_|github_pat_|glpat-|bk[a-z]{2}_)[A-Za-z0-9_-]{20,})"
        ))
        .captures_iter(value)
    });
    found
        .into_iter()
        .flatten()
        .filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()))
}

pub fn in_environment() -> impl Iterator<Item = (String, String)> {
    variables().filter(|(name, value)| is_secret(name, value))
}

#[derive(Clone, Debug, Default)]
pub struct Mask(Option<AhoCorasick>);

impl Mask {
    /// Masks the secrets of the environment, and those among `more`.
    pub fn new(more: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut texts = Vec::new();
        for (name, value) in variables().chain(more) {
            if is_secret(&name, &value) && !NOT_MASKED.contains(&name.as_str()) {
                // A key may be printed a line at a time, a password without its URL, and either one quoted.
                let parts = value
                    .lines()
                    .map(str::trim)
                    .chain(passwords(&value))
                    .chain([value.as_str()]);
                for part in parts.filter(|part| part.len() >= SHORTEST && !is_switch(part)) {
                    let quoted = serde_json::to_string(part).unwrap_or_default();
                    texts.extend([
                        part.to_owned(),
                        quoted[1..quoted.len() - 1].to_owned(),
                        part.replace('\'', r"'\''"),
                    ]);
                }
            } else {
                texts.extend(embedded(&value).map(str::to_owned));
            }
        }
        let automaton = || {
            AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(&texts)
                .ok()
        };
        Self(if texts.is_empty() { None } else { automaton() })
    }

    pub fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        match self.bytes(text.as_bytes()) {
            Cow::Borrowed(_) => Cow::Borrowed(text),
            Cow::Owned(masked) => Cow::Owned(String::from_utf8_lossy(&masked).into_owned()),
        }
    }

    /// Like [`Self::text`], but secrets that are short plain words stay: `llvm` or `test` is also what compilers say.
    pub fn all_but_words(&self, text: &str) -> String {
        let Some(secrets) = &self.0 else {
            return text.to_owned();
        };
        let mut masked = String::new();
        secrets.replace_all_with(text, &mut masked, |_, found, masked| {
            let is_word = found.len() <= 10 && found.chars().all(|c| c.is_ascii_alphabetic());
            masked.push_str(if is_word { found } else { MASK });
            true
        });
        masked
    }

    pub fn bytes<'t>(&self, bytes: &'t [u8]) -> Cow<'t, [u8]> {
        let Some(secrets) = self.0.as_ref().filter(|secrets| secrets.is_match(bytes)) else {
            return Cow::Borrowed(bytes);
        };
        let mut masked = Vec::new();
        secrets.replace_all_with_bytes(bytes, &mut masked, |_, _, masked| {
            masked.extend(MASK.bytes());
            true
        });
        Cow::Owned(masked)
    }

    /// Masks every string in a JSON value, and leaves its structure alone.
    pub fn json(&self, value: &mut serde_json::Value) {
        match value {
            serde_json::Value::String(text) => *text = self.text(text).into_owned(),
            serde_json::Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            serde_json::Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.json(field))
            }
            _ => {}
        }
    }
}

/// A word that turns something on or off.
pub fn is_switch(value: &str) -> bool {
    [
        "true", "false", "yes", "no", "on", "off", "none", "y", "n", "t", "f",
    ]
    .iter()
    .any(|word| value.eq_ignore_ascii_case(word))
}

/// The value with every string masked, except where that would leave a setting without meaning.
pub fn masked<T: Serialize + serde::de::DeserializeOwned + Clone>(value: &T, mask: &Mask) -> T {
    let Ok(serde_json::Value::Object(mut fields)) = serde_json::to_value(value) else {
        return value.clone();
    };
    let mut result = value.clone();
    for name in fields.keys().cloned().collect::<Vec<_>>() {
        let before = fields[&name].clone();
        mask.json(&mut fields[&name]);
        if fields[&name] != before {
            match serde_json::from_value(fields.clone().into()) {
                Ok(changed) => result = changed,
                Err(_) => fields[&name] = before,
            }
        }
    }
    result
}

/// The secrets that matrices and command lines have spelled out, and the mask that covers them too.
static SPELLED_OUT: Mutex<(Vec<(String, String)>, Option<Mask>)> = Mutex::new((Vec::new(), None));

/// The mask for every secret that this process knows of.
pub fn mask() -> Mask {
    let (variables, mask) = &mut *SPELLED_OUT.lock().unwrap_or_else(PoisonError::into_inner);
    mask.get_or_insert_with(|| Mask::new(variables.clone()))
        .clone()
}

/// Adds the secrets among these variables to [`mask`], for as long as the process lives.
pub fn learn(more: impl IntoIterator<Item = (String, String)>) {
    let (variables, mask) = &mut *SPELLED_OUT.lock().unwrap_or_else(PoisonError::into_inner);
    for variable in more {
        if !variables.contains(&variable) {
            variables.push(variable);
            *mask = None;
        }
    }
}
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_told_by_whole_words_and_by_values() {
        for name in [
            "GITHUB_TOKEN",
            "PGPASSWORD",
            "AWS_ACCESS_KEY_ID",
            "npm_config_authToken",
            "DB_PASS",
            "APIKEY2",
        ] {
            assert!(is_secret(name, "x"), "{name}");
        }
        for name in [
            "LLVM_PASSES",
            "GIT_AUTHOR_NAME",
            "KEYBOARD",
            "PWD",
            "PATH",
            "LLVM_DEBUG_PASS",
            "TOKENIZERS",
        ] {
            assert!(!is_secret(name, "x"), "{name}");
        }
        assert!(is_secret(
            "PIP_INDEX_URL",
            "https://me:hunter22@mirror.example/simple"
        ));
        assert!(is_secret("DEPLOY", "-----BEGIN OPENSSH PRIVATE KEY-----"));
        assert!(is_secret(
            "JULIA_PKG_SERVER",
            "https://me:aa/bb@mirror.example"
        ));
        assert!(!is_secret("REMOTE", "ssh://git@example.org/a:b@c"));
        assert!(!is_secret("REMOTE", "https://example.org:8080/package@1"));
    }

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
