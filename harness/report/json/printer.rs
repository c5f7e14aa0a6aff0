//! Printing a JSON document, with secrets masked and nothing in it that a CI log would obey.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Serializer;
use serde_json::ser::{CharEscape, Formatter, PrettyFormatter};

use crate::base::secrets::{self, Mask};
use crate::base::stdout;

/// Prints one document. Secrets are masked in string values, never in keys or numbers.
pub fn print(document: &impl Serialize) {
    print_with(document, secrets::mask());
}

/// Prints a document that a program will execute, which masking could break.
pub fn print_unmasked(document: &impl Serialize) {
    print_with(document, Mask::default());
}

fn print_with(document: &impl Serialize, mask: Mask) {
    stdout::print(|out| write(out, document, mask));
}

fn write(mut out: impl Write, document: &impl Serialize, mask: Mask) -> io::Result<()> {
    let formatter = MaskingFormatter {
        mask,
        ..MaskingFormatter::default()
    };
    document.serialize(&mut Serializer::with_formatter(&mut out, formatter))?;
    out.write_all(b"\n")
}

/// Pretty-prints as it goes, and holds back only the current string. serde_json delivers a string
/// in pieces, split at each escape, and a secret may span several of them.
#[derive(Default)]
struct MaskingFormatter {
    layout: PrettyFormatter<'static>,
    mask: Mask,
    /// The current string so far, unescaped.
    string: String,
    in_key: bool,
}

impl Formatter for MaskingFormatter {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        _: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        self.string.push_str(fragment);
        Ok(())
    }

    fn write_char_escape<W: ?Sized + Write>(
        &mut self,
        _: &mut W,
        escape: CharEscape,
    ) -> io::Result<()> {
        self.string.push(match escape {
            CharEscape::Quote => '"',
            CharEscape::ReverseSolidus => '\\',
            CharEscape::Solidus => '/',
            CharEscape::Backspace => '\x08',
            CharEscape::FormFeed => '\x0c',
            CharEscape::LineFeed => '\n',
            CharEscape::CarriageReturn => '\r',
            CharEscape::Tab => '\t',
            CharEscape::AsciiControl(byte) => byte.into(),
        });
        Ok(())
    }

    fn end_string<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        let mut quoted = if self.in_key {
            serde_json::to_string(&self.string)?
        } else {
            serde_json::to_string(&self.mask.all_but_words(&self.string))?
        };
        self.string.clear();

        // GitHub takes `##[` for a command anywhere in a line of its log.
        if quoted.contains("##[") {
            quoted = quoted.replace("##[", r"##\u005b");
        }
        // `begin_string` has written the opening quote.
        out.write_all(&quoted.as_bytes()[1..])
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.in_key = true;
        self.layout.begin_object_key(out, first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.in_key = false;
        self.layout.begin_object_value(out)
    }

    fn end_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.layout.end_object_value(out)
    }

    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.layout.begin_object(out)
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.layout.end_object(out)
    }

    fn begin_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.layout.begin_array(out)
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.layout.end_array(out)
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.layout.begin_array_value(out, first)
    }

    fn end_array_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.layout.end_array_value(out)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::{Value, json};

    use super::*;

    fn written(document: &impl Serialize, mask: Mask) -> String {
        let mut out = Vec::new();
        write(&mut out, document, mask).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn only_string_values_are_masked() {
        let secrets = [
            ("A_TOKEN", "a \"b\" c"),
            ("B_TOKEN", "482913"),
            ("C_TOKEN", "llvm"),
        ];
        let mask = Mask::new(secrets.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let document = json!({ "482913": [482913, "pin 482913", "is a \"b\" c\n", "llvm@19"] });

        let printed: Value = serde_json::from_str(&written(&document, mask)).unwrap();
        assert_eq!(
            printed,
            json!({ "482913": [482913, "pin [secret]", "is [secret]\n", "llvm@19"] })
        );
    }

    #[test]
    fn it_prints_as_serde_json_does_apart_from_log_commands() {
        let ascii: String = (0..128).map(char::from).collect();
        let document = BTreeMap::from([(7, json!({ "##[a]": [ascii, "é ##[b]", [], {}] }))]);

        let pretty = serde_json::to_string_pretty(&document).unwrap();
        let expected = pretty.replace("##[", r"##\u005b") + "\n";
        assert_eq!(written(&document, Mask::default()), expected);
    }
}
