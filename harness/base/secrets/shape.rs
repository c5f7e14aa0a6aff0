//! What a value plainly is, going by its text alone.

const SWITCHES: [&str; 11] = [
    "true", "false", "yes", "no", "on", "off", "none", "y", "n", "t", "f",
];
/// A shorter text does not show whether a person chose it or a machine drew it.
const SHORTEST_RANDOM: usize = 12;

/// Whether the value is a word that turns something on or off.
pub fn is_switch(value: &str) -> bool {
    SWITCHES.iter().any(|word| value.eq_ignore_ascii_case(word))
}

/// Whether the value is a number that is too short to be a PIN or an account's id.
pub fn is_small_number(value: &str) -> bool {
    value.len() <= 5 && value.parse::<i32>().is_ok()
}

/// Whether the value is a number, a size or a list of numbers, such as `0xff`, `4GiB` or `0,1`.
pub fn is_number(value: &str) -> bool {
    value.split([',', ';', ' ']).all(|item| {
        if let Some(hexadecimal) = item.strip_prefix("0x") {
            return u64::from_str_radix(hexadecimal, 16).is_ok();
        }
        let digits = item.trim_end_matches(|c: char| "kKmMgGtTiB%".contains(c));
        let is_whole = digits.parse::<i64>().is_ok();
        item.len() - digits.len() <= 3 && (is_whole || is_version(digits))
    })
}

/// Whether the value is a version such as `12.9.86`, `v1.2` or `1.11.0-rc1`.
pub fn is_version(value: &str) -> bool {
    let value = value.strip_prefix('v').unwrap_or(value);
    let (numbers, suffix) = value.split_once(['-', '+']).unwrap_or((value, ""));

    let is_plain_suffix = suffix.len() <= 8 && suffix.chars().all(|c| c.is_ascii_alphanumeric());
    let parts = numbers.split('.').count();
    (2..=4).contains(&parts) && numbers.split('.').all(is_small_number) && is_plain_suffix
}

/// Whether the value is a path or a search path. Base64 text may start with a slash too, so no
/// part may look random.
pub fn is_path(value: &str) -> bool {
    let is_one_path = |path: &str| {
        let starts_well = ["/", "./", "../", "~/"]
            .iter()
            .any(|start| path.starts_with(start));
        path == "." || (starts_well && !path.starts_with("//") && !path.ends_with('='))
    };
    let is_path_character = |c: char| c.is_alphanumeric() || "/:._-+~@=,".contains(c);

    let mut paths = value.split(':').filter(|path| !path.is_empty()).peekable();
    paths.peek().is_some()
        && paths.all(is_one_path)
        && value.chars().all(is_path_character)
        && !has_random_part(value)
        && !is_base64(value)
}

/// Whether the value is options for a program, such as `-O2 -I /opt/include --threads 4`.
pub fn is_flags(value: &str) -> bool {
    let is_option = |word: &str| {
        let name = word.trim_start_matches('-');
        word.starts_with('-') && name.starts_with(|c: char| c.is_ascii_alphabetic())
    };
    let is_plain = |word: &str| is_option(word) || is_small_number(word) || is_path(word);

    is_option(value.trim_start())
        && value.split_whitespace().all(is_plain)
        && !has_random_part(value)
}

/// Whether the value as a whole looks like a key that a machine generated.
pub(super) fn is_generated(value: &str) -> bool {
    let is_key_character = |c: char| c.is_ascii_alphanumeric() || "-_+=".contains(c);
    // A mangled C++ name and a compiler's option are just as hard to read.
    let is_for_a_compiler = value.starts_with("_Z") || value.starts_with('-');

    !is_for_a_compiler && value.chars().all(is_key_character) && has_random_part(value)
}

/// Whether a run of letters and digits in the text looks random.
pub(super) fn has_random_part(text: &str) -> bool {
    let mut parts = text.split(|c: char| !c.is_ascii_alphanumeric());
    parts.any(is_random)
}

/// Whether the text is long, has only the characters of base64, and looks random without its signs.
fn is_base64(text: &str) -> bool {
    let letters = text.replace(['/', '+'], "");
    letters.len() >= 2 * SHORTEST_RANDOM
        && letters.chars().all(|c| c.is_ascii_alphanumeric())
        && is_random(&letters)
}

/// Random text has capitals, small letters and digits, and changes between them all the time.
fn is_random(text: &str) -> bool {
    let bytes = text.as_bytes();
    let is_mixed = bytes.len() >= SHORTEST_RANDOM
        && bytes.iter().any(u8::is_ascii_uppercase)
        && bytes.iter().any(u8::is_ascii_lowercase)
        && bytes.iter().any(u8::is_ascii_digit);
    if !is_mixed {
        return false;
    }

    let kind = |byte: u8| (byte.is_ascii_uppercase(), byte.is_ascii_digit());
    let changes = bytes
        .windows(2)
        .filter(|pair| kind(pair[0]) != kind(pair[1]))
        .count();
    changes * 2 >= bytes.len()
}
