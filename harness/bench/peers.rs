//! Scripts that give the same work to other runners.
//!
//! Each runs `command` once per file in `work/`, with `{}` standing for the file. The result is
//! `None` if the runner cannot be had.

use std::fs;
use std::path::PathBuf;

use crate::workspace::Workspace;

const LIT_CONFIG: &str = "\
import lit.formats
config.name = 'bench'
config.test_format = lit.formats.ShTest()
config.suffixes = ['.test']
";

const CRATE_MANIFEST: &str = r#"[package]
name = "work"
version = "0.0.0"
edition = "2021"
[workspace]
"#;

/// The function that each of the crate's tests calls.
const CRATE_PRELUDE: &str = "\
pub fn run(words: &[&str]) {
    assert!(std::process::Command::new(words[0]).args(&words[1..]).status().unwrap().success())
}
";

pub fn xargs(command: &str) -> String {
    format!("ls work/* | xargs -P $JOBS -I{{}} {command}")
}

/// Copies the work into a suite for lit, which is installed from PyPI into Cargo's scratch folder.
pub fn lit(workspace: &Workspace, command: &str) -> Option<String> {
    let venv = format!("{}/lit", env!("CARGO_TARGET_TMPDIR"));
    let install = format!("python3 -m venv {venv} && {venv}/bin/pip install -q lit");
    workspace.output_of(&format!("test -x {venv}/bin/lit || {{ {install}; }}"))?;

    let run_line = format!("; RUN: {}", command.replace("{}", "%s"));
    for file in work_files(workspace) {
        let source = fs::read_to_string(&file).unwrap();
        let name = format!("suite/{}.test", file.file_name().unwrap().display());
        workspace.write(&name, &format!("{run_line}\n{source}"));
    }
    workspace.write("suite/lit.cfg", LIT_CONFIG);

    Some(format!("{venv}/bin/lit -j $JOBS suite >/dev/null"))
}

/// Writes a crate with one test per file, each of which starts the command.
pub fn nextest(workspace: &Workspace, command: &str) -> Option<String> {
    let mut source = CRATE_PRELUDE.to_owned();
    for (number, file) in work_files(workspace).iter().enumerate() {
        let words: Vec<String> = command
            .split(' ')
            .map(|word| word.replace("{}", &file.to_string_lossy()))
            .collect();
        source += &format!("#[test] fn t{number}() {{ run(&{words:?}) }}\n");
    }
    workspace.write("crate/src/lib.rs", &source);
    workspace.write("crate/Cargo.toml", CRATE_MANIFEST);

    let script = "cd crate && \
        CARGO_TARGET_DIR=target cargo nextest run --release --status-level none -j $JOBS";
    // This first run builds the crate before the clock starts.
    workspace.output_of(script)?;
    Some(script.to_owned())
}

fn work_files(workspace: &Workspace) -> Vec<PathBuf> {
    let entries = fs::read_dir(workspace.path("work")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}
