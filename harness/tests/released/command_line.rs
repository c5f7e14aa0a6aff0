//! Every command, flag, alias and value in the released `--help` is still accepted.
//!
//! The parser is asked, so help may be reworded and a name may become a hidden alias. A command line that
//! ends in `--help` runs nothing, and exits with 0 only if all before it was accepted.

use std::collections::BTreeSet;

use regex::Regex;

use super::{files_in, fixture, read_fixture};
use crate::support::{Ran, Sandbox};

/// A flag or a positional argument, as a help page describes it.
struct Argument {
    /// Its long name, short name and aliases, with their dashes. A positional argument has none.
    names: Vec<String>,
    takes: Takes,
    /// All its values if help lists them, and otherwise one valid value.
    values: Vec<String>,
}

enum Takes {
    Nothing,
    Value,
    OptionalValue,
}

/// The first group of each match of the pattern.
fn find_all(pattern: &str, text: &str) -> Vec<String> {
    let regex = Regex::new(pattern).unwrap();
    regex
        .captures_iter(text)
        .map(|found| found[1].to_owned())
        .collect()
}

/// Cuts a help page into one entry for each argument, with the lines that describe it.
fn entries(help: &str) -> Vec<String> {
    let starts_entry = Regex::new(r"^ {2,6}(-\w, --|--\w|<[A-Z]|\[[A-Z])").unwrap();
    let mut entries: Vec<String> = Vec::new();

    // The examples come last, and are not entries.
    for line in help.lines().take_while(|line| *line != "Examples:") {
        if starts_entry.is_match(line) {
            entries.push(line.trim_start().to_owned());
        } else if let Some(entry) = entries.last_mut() {
            entry.push('\n');
            entry.push_str(line);
        }
    }
    entries
}

/// The items of a note such as `[possible values: bash, zsh]`, which may be wrapped.
fn listed(label: &str, entry: &str) -> Vec<String> {
    let lists = find_all(&format!(r"\[{label}:([^\]]+)\]"), entry);
    match lists.first() {
        Some(list) => list.split(',').map(|item| item.trim().to_owned()).collect(),
        None => Vec::new(),
    }
}

/// A valid value for the argument with a heading such as `--shard <K/N>`.
fn sample_value(heading: &str) -> &'static str {
    let samples = [
        ("<SPEC>", "llvm@19"),
        ("<RANGE>", "llvm@18..19"),
        ("<TARGET>", "sm_80"),
        ("<OUTCOME>", "crash"),
        ("<K/N>", "1/2"),
        ("<TIME>", "90s"),
        ("<SIZE>", "4GiB"),
        ("<PERCENT>", "95"),
        ("<NAME=VALUE>", "stack=8MiB"),
        ("<POOL=WHERE>", "nvidia=gpu"),
        ("<N>", "2"),
        ("<MINUTES>", "2"),
    ];
    for (placeholder, value) in samples {
        if heading.contains(placeholder) {
            return value;
        }
    }
    "word"
}

impl Argument {
    fn parse(entry: &str) -> Self {
        // Two spaces end the heading, such as `-o, --out <FILE>`.
        let (heading, _description) = entry.split_once("  ").unwrap_or((entry, ""));

        let mut names = find_all(r"(?:^| )(--?\w[\w-]*)", heading);
        names.extend(listed("alias(?:es)?", entry));

        let takes = if heading.contains("[=<") {
            Takes::OptionalValue
        } else if heading.contains('<') {
            Takes::Value
        } else {
            Takes::Nothing
        };

        // Values are listed in brackets, or one to a line.
        let mut values = listed(r"possible\s+values", entry);
        values.extend(find_all(r"(?m)^ +- ([\w-]+)", entry));
        if values.is_empty() && !names.is_empty() {
            values.push(sample_value(heading).to_owned());
        }

        Self {
            names,
            takes,
            values,
        }
    }

    /// The ways to write it that the parser must accept.
    fn spellings(&self) -> Vec<String> {
        if self.names.is_empty() {
            return self.values.clone();
        }

        let mut spellings = Vec::new();
        for name in &self.names {
            if matches!(self.takes, Takes::Nothing | Takes::OptionalValue) {
                spellings.push(name.clone());
            }
            for value in &self.values {
                // Only with `=` is the value sure not to be taken for a positional argument.
                if matches!(self.takes, Takes::Value | Takes::OptionalValue) {
                    spellings.push(format!("{name}={value}"));
                }
                if matches!(self.takes, Takes::Value) {
                    spellings.push(format!("{name} {value}"));
                }
            }
        }
        spellings
    }
}

fn accepts(sandbox: &Sandbox, arguments: &str) -> bool {
    let ran = sandbox.run(&format!("{arguments} --help"));
    ran.status == 0
}

/// Where today's parser differs from a command's help page.
fn differences(command: &str, help: &str) -> Vec<String> {
    let sandbox = Sandbox::with(&[]);
    if !accepts(&sandbox, command) {
        return vec![format!("refuses `{command}`")];
    }

    let mut differences = Vec::new();
    if accepts(&sandbox, &format!("{command} --no-such-flag")) {
        differences.push(format!(
            "`{command}` accepts any flag, so nothing can be proven of it"
        ));
    }

    for entry in entries(help) {
        let argument = Argument::parse(&entry);
        for spelling in argument.spellings() {
            if !accepts(&sandbox, &format!("{command} {spelling}")) {
                differences.push(format!("refuses `{command} {spelling}`"));
            }
        }

        // A switch that began to take a value would swallow the argument after it.
        if matches!(argument.takes, Takes::Nothing) {
            for long_name in argument.names.iter().filter(|name| name.starts_with("--")) {
                if accepts(&sandbox, &format!("{command} {long_name}=true")) {
                    differences.push(format!("takes a value in `{command} {long_name}`"));
                }
            }
        }
    }
    differences
}

#[test]
fn every_released_command_flag_alias_and_value_is_accepted() {
    let mut all_differences = Vec::new();

    for page in files_in(&fixture("released-0.1/help")) {
        // The page of `crossprobe ci github` is `crossprobe.ci.github.txt`.
        let name = page.file_stem().unwrap().to_str().unwrap();
        let words: Vec<_> = name.split('.').skip(1).collect();
        let help = std::fs::read_to_string(&page).unwrap();
        all_differences.extend(differences(&words.join(" "), &help));
    }

    assert!(all_differences.is_empty(), "{all_differences:#?}");
}

#[test]
fn what_the_released_help_has_no_entry_for_is_accepted_too() {
    let sandbox = Sandbox::with(&[]);

    sandbox.run("report --format md --help").exits(0);
    sandbox.run("run -vv --help").exits(0);
    sandbox
        .run("--json --offline --store folder run --help")
        .exits(0);
    sandbox
        .run("toolchains --matrix m.yaml list --help")
        .exits(0);
    sandbox.run("help run").exits(0);
    sandbox.run("ci help github").exits(0);
    sandbox.run("toolchains help list").exits(0);
}

#[test]
fn the_released_variables_are_obeyed() {
    let mut variables = BTreeSet::new();
    for page in files_in(&fixture("released-0.1/help")) {
        let help = std::fs::read_to_string(page).unwrap();
        variables.extend(find_all(r"\[env:\s+(\w+)=", &help));
    }
    assert_eq!(
        Vec::from_iter(variables),
        ["CROSSPROBE_OFFLINE", "CROSSPROBE_STORE"]
    );

    let sandbox = Sandbox::with(&[]);
    let mut list = sandbox.command("toolchains list --json");
    list.env("CROSSPROBE_STORE", "/no/such/store");
    let listed = Ran::of(&mut list).exits(0).json();
    assert_eq!(listed["store"], "/no/such/store");

    let source = format!(
        "{{ url: 'file:///no/such.tar', sha256: {{ 1.0: '{}' }} }}",
        "a".repeat(64)
    );
    let matrix = format!(
        "families: {{ mycc: {{ sources: {source} }} }}\ntoolchains: mycc@1.0\nprobes: a.my\n"
    );
    sandbox.write("m.yaml", matrix);

    for (value, is_offline) in [
        ("1", true),
        ("true", true),
        ("0", false),
        ("false", false),
        ("", false),
    ] {
        let mut install =
            sandbox.command("toolchains install mycc@1.0 --matrix m.yaml --store store");
        install.env("CROSSPROBE_OFFLINE", value);
        let ran = Ran::of(&mut install).exits(2);
        assert_eq!(
            ran.stderr.contains("--offline"),
            is_offline,
            "{value:?}: {}",
            ran.stderr
        );
    }
}

#[test]
fn a_lost_command_flag_alias_or_value_is_noticed() {
    assert_eq!(differences("ci gone", ""), ["refuses `ci gone`"]);

    // Each edit makes a page promise something that the binary does not do.
    let edits = [
        ("run", "--bless", "--gone", "refuses `run --gone`"),
        ("run", "-j, --jobs", "-Z, --jobs", "refuses `run -Z 2`"),
        (
            "run",
            "alias: --toolchain",
            "alias: --gone",
            "refuses `run --gone llvm@19`",
        ),
        (
            "run",
            "- support:",
            "- gone:",
            "refuses `run --require gone`",
        ),
        ("run", "--bless", "--bless <N>", "refuses `run --bless=2`"),
        (
            "run",
            "--retries <N>",
            "--retries",
            "refuses `run --retries`",
        ),
        (
            "run",
            "--zip <FILE>",
            "--zip[=<FILE>]",
            "refuses `run --zip`",
        ),
        (
            "run",
            "--reuse[=<RUN>]",
            "--reuse",
            "takes a value in `run --reuse`",
        ),
        (
            "completions",
            "elvish",
            "gone",
            "refuses `completions gone`",
        ),
    ];
    for (command, old, new, expected) in edits {
        let help = read_fixture(&format!("released-0.1/help/crossprobe.{command}.txt"));
        let edited = help.replace(old, new);
        let edited_entry = entries(&edited)
            .into_iter()
            .find(|entry| entry.contains(new))
            .unwrap();

        let found = differences(command, &format!("  {edited_entry}"));
        assert!(
            found.contains(&expected.to_owned()),
            "no {expected:?} in {found:#?}"
        );
    }
}
