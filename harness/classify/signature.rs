//! Reduces a failure's text to the part that stays the same from one occurrence to the next.

use itertools::Itertools;

use crate::base::pattern;
use crate::model::Finding;
use crate::model::Outcome;

pub fn sign(outcome: Outcome, parts: &[&str], weak: bool) -> String {
    let digest = blake3::hash(parts.join("\n").as_bytes()).to_hex();
    format!(
        "{outcome}-{}{}",
        if weak { "weak-" } else { "" },
        &digest[..10]
    )
}

/// Drops paths, addresses, counters and the name of the user's function.
pub fn normalise(text: &str) -> String {
    let steps = [
        (
            pattern!(r"^(?:<[a-z ]+>:[0-9]+:[0-9]+: )?(?:in function [^ ]+ .*?\): )?"),
            "",
        ),
        (pattern!(r" \(?in function:? ['@]?[^ ]+"), ""),
        (
            pattern!(
                r#"'[^']*/[^']*'|"[^"]*/[^"]*"|(?:^|[ (=])(?:\.{0,2}|~)/[^ :,)]+(?: [^ :,)/]+/[^ :,)]+)*"#
            ),
            " FILE",
        ),
        (
            pattern!(
                r#"['"]?[^ '"(]+\.(?:ll|bc|mir|cu|ptx|hip|cl|jl|py|sh|o|s|cubin)(?-u:\b)(?:['"]|[ :,)]|$)"#
            ),
            " FILE ",
        ),
        (pattern!(r"0x[0-9a-fA-F]+"), "N"),
        (pattern!(r"(?-u:\b)ijl_"), "jl_"),
        (
            pattern!(r"(?-u:\b)((?:julia|japi[0-9]|jfptr|j|_j_[a-z]+)_[^ ]*?)_[0-9]+(?-u:\b)"),
            "$1",
        ),
        (pattern!(r"(?-u:\b)t?[0-9]+(?:\.[0-9]+)*(?-u:\b)"), "N"),
    ];
    let mut text = text.to_owned();
    for (pattern, replacement) in steps {
        text = pattern.replace_all(&text, replacement).into_owned();
    }
    text.split_whitespace()
        .map(|word| word.trim_end_matches(':'))
        .filter(|word| !word.is_empty())
        .join(" ")
}

/// The operation that instruction selection gave up on, without its operands.
pub fn selection(message: &str) -> String {
    let node = pattern!(r"^Cannot select: (?:0x[0-9a-f]+|t[0-9]+): ([^ ]+ = [A-Za-z0-9_:]+|.*)");
    let Some(node) = node.captures(message) else {
        return message.to_owned();
    };
    let traits = pattern!(
        r"trunc to [a-z0-9]+|[a-z]+ext from [a-z0-9]+|seq_cst|acq_rel|acquire|release|monotonic|addrspace [0-9]+"
    );
    let traits = traits
        .find_iter(message)
        .map(|found| format!(", {}", found.as_str()))
        .join("");
    format!("Cannot select: {}{traits}", &node[1])
}

/// The generic opcode that GlobalISel gave up on, without its registers.
pub fn legalisation(message: &str) -> String {
    let opcode = pattern!(r"G_[A-Z0-9_]+(?: intrinsic\([^)]+\))?").find(message);
    match (message.split_once(':'), opcode) {
        (Some((what, _)), Some(opcode)) => format!("{what}: {}", opcode.as_str()),
        _ => message.to_owned(),
    }
}

/// The function that an offending call names, without the types that an intrinsic's name ends in.
pub fn callee(instruction: &str) -> Option<String> {
    let name = pattern!(r"call [^@]*@([A-Za-z0-9_.$]+)\(").captures(instruction)?;
    Some(normalise(
        &pattern!(r"(?:\.(?:[pvif]|bf)[0-9][a-z0-9]*)+$").replace(&name[1], ""),
    ))
}

impl Finding {
    /// A failure that crossprobe saw for itself, signed by its summary.
    pub fn stated(outcome: Outcome, summary: impl Into<String>) -> Self {
        let summary = summary.into();
        Self::signed(outcome, &[&normalise(&summary)], false, summary)
    }

    /// A failure with no text of its own, which only the tool's name sets apart.
    pub fn silent(outcome: Outcome, tool: &str, summary: impl Into<String>) -> Self {
        Self::signed(outcome, &[tool], true, summary.into())
    }

    pub fn signed(outcome: Outcome, parts: &[&str], weak: bool, summary: String) -> Self {
        Self {
            outcome,
            signature: sign(outcome, parts, weak),
            weak,
            summary,
            rule: None,
            line: None,
            stage: None,
            complaint: None,
            frames: Vec::new(),
            details: Vec::new(),
            key_lines: Vec::new(),
        }
    }
}
