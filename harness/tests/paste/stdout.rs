//! Output that cannot be written.

use crate::support::{Ran, Sandbox};

fn with_red_run() -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("p.sh", "exit 1\n");
    sandbox.write("m.yaml", "toolchains: host\nprobes: p.sh\n");
    sandbox.run("run m.yaml --out run").exits(1);
    sandbox
}

#[test]
fn a_failed_write_is_trouble_in_every_command_and_format() {
    let sandbox = with_red_run();
    for arguments in [
        "run m.yaml",
        "run m.yaml --json",
        "show run",
        "ci buildkite m.yaml",
        "report run --format junit --out /dev/stdout",
        "completions bash",
        "schema matrix",
        "--help",
        "--version",
    ] {
        let ran = sandbox.shell(&format!("crossprobe {arguments} > /dev/full"));
        ran.exits(2).says("No space left");
    }
    sandbox.shell("crossprobe show run 1< p.sh").exits(2);
}

#[test]
fn a_closed_pipe_is_quiet_and_changes_no_status() {
    let sandbox = with_red_run();
    for (arguments, status) in [
        ("run m.yaml", 1),
        ("run m.yaml --json", 1),
        ("report run --format junit --out /dev/stdout", 0),
        ("--help", 0),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);

        let ran = Ran::of(sandbox.command(arguments).stdout(writer)).exits(status);
        assert!(!ran.stderr.contains("error"), "{}", ran.stderr);
    }
}
