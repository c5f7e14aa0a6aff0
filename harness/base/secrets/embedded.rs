//! Credentials inside a value that is no secret as a whole, such as `-DAPI_TOKEN=...` among flags.
//!
//! Workers still get such a value, since withholding it would change what is tested.

use super::detect::{is_secret_name, upper_snake_case, url_passwords};
use super::masking::SHORTEST;
use super::shape;
use crate::base::pattern;

/// What an option's name ends in if its value is a credential whatever it looks like, and how long
/// that value must be. A parser's `-DTOKEN=char` is none.
const CERTAIN_ENDINGS: [(&str, usize); 14] = [
    ("PASSWORD", 4),
    ("PASSWD", 4),
    ("PASSPHRASE", 4),
    ("_PW", 4),
    ("SECRET", 6),
    ("TOKEN", 8),
    ("APIKEY", 8),
    ("API_KEY", 8),
    ("ACCESSKEY", 8),
    ("ACCESS_KEY", 8),
    ("ACCOUNTKEY", 8),
    ("ACCOUNT_KEY", 8),
    ("PRIVATEKEY", 8),
    ("PRIVATE_KEY", 8),
];
const SHORTEST_KEY: usize = 8;
/// What ends a credential in a command line, a query or a connection string.
const SEPARATORS: [char; 8] = [' ', '\t', '\n', ';', '&', ',', '\'', '"'];

pub(super) fn credentials(value: &str) -> Vec<&str> {
    if shape::is_generated(value) {
        return vec![value];
    }

    let mut found = named_credentials(value);
    found.extend(url_passwords(value));
    found.extend(self_evident_credentials(value));
    found.retain(|credential| credential.len() >= SHORTEST);
    found
}

/// The values in `NAME=VALUE` and `--name VALUE` that their names show to be credentials.
fn named_credentials(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut previous = "";
    for word in text.split(SEPARATORS).filter(|word| !word.is_empty()) {
        // An option's value may be an assignment itself, as in `--define=TOKEN=...`.
        for (position, _) in word.match_indices('=') {
            let value = &word[position + 1..];
            if is_credential(last_name(&word[..position]), value) {
                found.push(value);
            }
        }

        let takes_value =
            previous.ends_with('=') || (previous.starts_with('-') && !previous.contains('='));
        if takes_value && !word.starts_with('-') {
            if is_credential(last_name(previous.trim_end_matches('=')), word) {
                found.push(word);
            } else if ["-u", "--user"].contains(&previous)
                && let Some((_user, password)) = word.split_once(':')
                && !shape::is_number(password)
            {
                found.push(password);
            }
        }
        previous = word;
    }
    found
}

/// The name that the text ends in, without the `-D` of a macro's definition.
pub(super) fn last_name(text: &str) -> &str {
    let is_name_character = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let name = text
        .rsplit(|c| !is_name_character(c))
        .next()
        .unwrap_or(text);
    name.strip_prefix("-D").unwrap_or(name)
}

fn is_credential(name: &str, value: &str) -> bool {
    if shape::is_path(value) || shape::is_small_number(value) || value.starts_with(['$', '{']) {
        return false;
    }

    let name = upper_snake_case(name);
    let is_certain =
        |(ending, shortest): &(&str, usize)| name.ends_with(ending) && value.len() >= *shortest;
    if CERTAIN_ENDINGS.iter().any(is_certain) {
        return true;
    }

    // `-DKEY_TYPE=uint32_t` and `-run-pass=mem2reg` are no credentials, so here the value decides.
    let is_about_a_secret = is_secret_name(&name) || name.contains("PASS");
    if is_about_a_secret && shape::has_random_part(value) {
        return true;
    }
    let is_like_a_password = value.len() >= SHORTEST_KEY
        && value.contains(|c: char| c.is_ascii_digit())
        && !value.contains(['_', '<', ':'])
        && !shape::is_number(value);
    let is_option_for_a_pass = name.starts_with('_') && name.ends_with("PASS");
    is_secret_name(&name) && !is_option_for_a_pass && is_like_a_password
}

/// The credentials that their own form gives away: a header, a proxy's login, a service's token.
fn self_evident_credentials(value: &str) -> Vec<&str> {
    // This cheap test spares most processes from compiling the pattern.
    let signs = [
        "@",
        ": ",
        "gh",
        "github_pat_",
        "glpat-",
        "bk",
        "nvapi-",
        "hf_",
        "xox",
        "eyJ",
    ];
    if value.len() < 12 || !signs.iter().any(|sign| value.contains(sign)) {
        return Vec::new();
    }

    // Each alternative has one group, which is the credential.
    let pattern = pattern!(concat!(
        r#"(?i-u:authorization): [A-Za-z]+ ([^ '"]{8,})"#,
        r"|^[A-Za-z0-9._-]+:([^ @/:]{4,})@[A-Za-z0-9.-]+:[0-9]+/?$",
        r"|((?:gh[pousr]_|github_pat_|glpat-|bk[a-z]{2}_|nvapi-|xox[abp]-)[A-Za-z0-9_-]{20,})",
        r"|(hf_[A-Za-z0-9]{30,})",
        r"|(eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]+)"
    ));
    pattern
        .captures_iter(value)
        .filter_map(|captures| captures.iter().skip(1).flatten().next())
        .map(|group| group.as_str())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_found_in_each_form_of_flag() {
        for flags in [
            "-O2 -DDB_PASS=hunter22",
            "-DDOCKER_PW=hunter22",
            "--password hunter22 -v",
            "--define=API_TOKEN=hunter22",
            "-DSECRET=\"hunter22\"",
            "-u me:hunter22",
            "-Dssl.keyStorePassword=hunter22",
        ] {
            assert_eq!(credentials(flags), ["hunter22"], "{flags}");
        }
    }

    #[test]
    fn what_compilers_are_usually_given_is_no_credential() {
        for flags in [
            "-DKEY_TYPE=uint32_t -DMAX_TOKENS=1048576 -DTOKEN=char",
            "-run-pass=x86-fixup-setcc -debug-pass=Structure -passes=mem2reg",
            "--token-file /run/token --password-stdin -O2",
            "_Z6kernelPfS_i3Vec4",
        ] {
            assert_eq!(credentials(flags), [""; 0], "{flags}");
        }
    }
}
