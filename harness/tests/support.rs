//! Runs the binary in a scratch folder, as a user would.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_crossprobe");

/// The store that all tests share, so that each compiler is installed once.
pub fn store() -> PathBuf {
    std::env::var_os("CROSSPROBE_TEST_STORE").map_or_else(
        || Path::new(env!("CARGO_TARGET_TMPDIR")).join("store"),
        PathBuf::from,
    )
}

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Reports a test as skipped for want of a program, or fails it under `CROSSPROBE_TEST_ALL`.
pub fn skip(program: &str) {
    let lack = format!("{program} is not installed");
    assert!(std::env::var_os("CROSSPROBE_TEST_ALL").is_none(), "{lack}");
    // Written past the test runner's capture, so that it is seen.
    let line = format!(
        "\ntest {} ... SKIPPED: {lack}\n",
        std::thread::current().name().unwrap_or_default()
    );
    let _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
}

pub struct Sandbox(tempfile::TempDir);

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    /// A folder with these inputs from `cases/` in it.
    pub fn with(cases: &[&str]) -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        for case in cases {
            sandbox.write(
                case,
                std::fs::read(repository("harness/tests/cases").join(case)).unwrap(),
            );
        }
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Any program, in the sandbox, with `crossprobe` on `PATH` and no sign of a CI system.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let path = format!(
            "{}:{}",
            Path::new(PROGRAM).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        command
            .current_dir(self.0.path())
            .stdin(Stdio::null())
            .env("CROSSPROBE_STORE", store())
            .env("PATH", path);
        let is_of_ci = |name: &str| {
            ["BUILDKITE", "GITHUB_", "SLURM", "NEXTEST"]
                .iter()
                .any(|start| name.starts_with(start))
        };
        for (name, _) in
            std::env::vars().filter(|(name, _)| name == "CI" || name == "COLUMNS" || is_of_ci(name))
        {
            command.env_remove(name);
        }
        command
    }

    /// crossprobe with these arguments, split as a shell would split them.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(PROGRAM);
        command.args(shlex::split(arguments).unwrap());
        command
    }

    /// Whether the machine has a program that a test needs. If not, the test is [skipped](skip).
    pub fn has(&self, program: &str) -> bool {
        which::which(program).inspect_err(|_| skip(program)).is_ok()
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    pub fn shell(&self, script: &str) -> Ran {
        Ran::of(self.program("bash").args(["-c", script]))
    }
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self {
            status: output.status.code().unwrap_or(-1),
            stdout,
            stderr,
        }
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that one of the two streams holds the text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in\n{}\n{}", self.stdout, self.stderr))
    }

    /// One field of every cell, as text.
    #[track_caller]
    pub fn column(&self, field: &str) -> Vec<String> {
        let document = self.json();
        let cells = document["cells"]
            .as_array()
            .unwrap_or_else(|| panic!("no cells in\n{}\n{}", self.stdout, self.stderr));
        cells
            .iter()
            .map(|cell| {
                cell[field]
                    .as_str()
                    .map_or_else(|| cell[field].to_string(), str::to_owned)
            })
            .collect()
    }

    /// Asserts the cells' outcomes, and shows their summaries if they differ.
    #[track_caller]
    pub fn ends(self, outcomes: &[&str]) -> Self {
        assert_eq!(
            self.column("outcome"),
            outcomes,
            "{:#?}\n{:#?}",
            self.column("id"),
            self.column("summary")
        );
        self
    }
}
