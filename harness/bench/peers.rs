//! The same commands, run by other runners. Each function gives a script, or `None` if its runner cannot be had.

use crate::Bench;

/// `command` is run once per file in `work/`, with `{}` for the file.
pub fn xargs(command: &str) -> Option<String> {
    Some(format!("ls work/* | xargs -P $JOBS -I{{}} {command}"))
}

/// Copies the work into a suite of lit's, which comes from PyPI into Cargo's scratch folder.
pub fn lit(bench: &Bench, command: &str) -> Option<String> {
    let home = format!("{}/lit", env!("CARGO_TARGET_TMPDIR"));
    bench.ask(&format!(
        "test -x {home}/bin/lit || {{ python3 -m venv {home} && {home}/bin/pip install -q lit; }}"
    ))?;
    for entry in std::fs::read_dir(bench.path("work")).unwrap().flatten() {
        let test = format!(
            "; RUN: {}\n{}",
            command.replace("{}", "%s"),
            std::fs::read_to_string(entry.path()).unwrap()
        );
        bench.write(
            &format!("suite/{}.test", entry.file_name().display()),
            &test,
        );
    }
    bench.write("suite/lit.cfg", "import lit.formats\nconfig.name = 'bench'\nconfig.test_format = lit.formats.ShTest()\nconfig.suffixes = ['.test']\n");
    Some(format!("{home}/bin/lit -j $JOBS suite >/dev/null"))
}

/// A crate with one test per file, each of which starts the command. It is built before the clock starts.
pub fn nextest(bench: &Bench, command: &str) -> Option<String> {
    let test = |(number, entry): (usize, std::fs::DirEntry)| {
        let words: Vec<_> = command
            .split(' ')
            .map(|word| word.replace("{}", &entry.path().to_string_lossy()))
            .collect();
        format!("#[test] fn t{number}() {{ run(&{words:?}) }}\n")
    };
    let tests: String = std::fs::read_dir(bench.path("work"))
        .unwrap()
        .flatten()
        .enumerate()
        .map(test)
        .collect();
    let run = "pub fn run(words: &[&str]) { assert!(std::process::Command::new(words[0]).args(&words[1..]).status().unwrap().success()) }";
    bench.write("crate/src/lib.rs", &format!("{run}\n{tests}"));
    bench.write(
        "crate/Cargo.toml",
        "[package]\nname = \"work\"\nversion = \"0.0.0\"\nedition = \"2021\"\n[workspace]\n",
    );
    let script = "cd crate && CARGO_TARGET_DIR=target cargo nextest run --release --status-level none -j $JOBS";
    bench.ask(script).map(|_| script.to_owned())
}
