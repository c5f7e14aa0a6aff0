//! Which variables are secrets.

use super::shape;
use crate::base::environment::variables;

/// A variable whose name has one of these words, or its plural, is a secret.
const WORDS: [&str; 15] = [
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
    "BEARER",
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
/// Words that make a secret of a variable whose value is not plainly a setting.
const DOUBTFUL_WORDS: [&str; 6] = ["PASS", "PW", "PWD", "PSW", "PSK", "PASSCODE"];
/// With one of these in a name, `PASS` may mean a compiler's pass.
const COMPILER_WORDS: [&str; 12] = [
    "LLVM",
    "OPT",
    "PRINT",
    "DUMP",
    "DISABLE",
    "ENABLE",
    "DEBUG",
    "MLIR",
    "PIPELINE",
    "PLUGIN",
    "PASS_NAME",
    "PASS_LIST",
];
/// A user's name in a URL is taken for a token from this length on.
const SHORTEST_TOKEN: usize = 20;

pub fn is_secret(name: &str, value: &str) -> bool {
    is_secret_name(name)
        || is_doubtful_secret(name, value)
        || value.contains("PRIVATE KEY")
        || url_passwords(value).next().is_some()
}

/// The secrets among this process's variables.
pub fn in_environment() -> impl Iterator<Item = (String, String)> {
    variables().filter(|(name, value)| is_secret(name, value))
}

/// Some names fit a secret as well as a setting, as `LLVM_BOT_PASS` and `LLVM_PRINT_PASS` do. Then
/// the value decides.
fn is_doubtful_secret(name: &str, value: &str) -> bool {
    let name = upper_snake_case(name);
    let is_doubtful = |word: &str| DOUBTFUL_WORDS.contains(&word) || word.ends_with("KEY");
    let mut words = name.split(|c: char| !c.is_ascii_alphabetic());
    if ["PWD", "PASS"].contains(&name.as_str()) && !shape::has_random_part(value) {
        return false;
    }
    if !words.any(is_doubtful) {
        return false;
    }

    let is_setting = value.is_empty()
        || shape::is_switch(value)
        || shape::is_small_number(value)
        || shape::is_path(value)
        || shape::is_flags(value);
    let names_passes = is_about_compilers(&name) && !shape::has_random_part(value);
    !is_setting && !names_passes
}

pub(super) fn is_secret_name(name: &str) -> bool {
    let name = upper_snake_case(name);
    let mut words = name.split(|c: char| !c.is_ascii_alphabetic());
    if words.any(is_secret_word) {
        return true;
    }

    // These two count only after another word: `DB_PWD` is a secret, and `PWD` is not.
    let ends_in_password = name.ends_with("_PASS") || name.ends_with("_PWD");
    ends_in_password && !is_about_compilers(&name)
}

fn is_about_compilers(name: &str) -> bool {
    COMPILER_WORDS.iter().any(|word| name.contains(word))
}

/// `authToken` and `auth-token` become `AUTH_TOKEN`.
pub(super) fn upper_snake_case(name: &str) -> String {
    let mut converted = String::new();
    let mut follows_lowercase = false;
    for c in name.chars() {
        if follows_lowercase && c.is_uppercase() {
            converted.push('_');
        }
        converted.push(if c == '-' {
            '_'
        } else {
            c.to_ascii_uppercase()
        });
        follows_lowercase = c.is_lowercase();
    }
    converted
}

fn is_secret_word(word: &str) -> bool {
    let singular = word.strip_suffix('S').unwrap_or(word);
    WORDS.contains(&word)
        || WORDS.contains(&singular)
        || ENDINGS.iter().any(|ending| singular.ends_with(ending))
}

/// The passwords in the URLs of a text, and tokens that stand in a user's place.
pub(super) fn url_passwords(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").skip(1).filter_map(password_after_scheme)
}

fn password_after_scheme(text: &str) -> Option<&str> {
    let url = text.split([' ', '\n']).next()?;
    let authority = url.split('/').next()?;
    let has_port = authority
        .rsplit_once(':')
        .is_some_and(|(_, port)| port.parse::<u16>().is_ok());

    // A password may hold a `/`, as base64 does, which then does not end the authority.
    let password_has_slash =
        authority.contains(':') && !has_port && !authority.contains(['@', '[']);
    let (user_info, _host) = if password_has_slash {
        url.split_once('@')?
    } else {
        authority.rsplit_once('@')?
    };

    match user_info.split_once(':') {
        Some((_user, password)) => Some(password),
        None if user_info.len() >= SHORTEST_TOKEN => Some(user_info),
        None => None,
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
}
