//! crossprobe beside `xargs -P`, LLVM's lit and nextest, on the same work with the same number of jobs.
//!
//! `cargo bench` runs every row, and `cargo bench -- WORD` those whose name holds the word. The contenders of a
//! row take turns, and each one's best time counts, so that a busy moment costs none of them alone.

mod peers;
mod rows;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

const PROGRAM: &str = env!("CARGO_BIN_EXE_crossprobe");
const ROUNDS: usize = 5;

/// A scratch folder in which shell commands are timed. They see `$JOBS`, and `$OUT`, a new name each time.
pub struct Bench {
    folder: tempfile::TempDir,
    jobs: usize,
    runs: std::cell::Cell<usize>,
}

impl Bench {
    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    fn shell(&self, script: &str) -> Command {
        let path = format!(
            "{}:{}",
            Path::new(PROGRAM).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        // As a variable it would differ from run to run, and rightly keep `--reuse` from reusing anything.
        let script = script.replace(
            "$OUT",
            &format!("runs/{}", self.runs.replace(self.runs.get() + 1)),
        );
        let mut command = Command::new("sh");
        command
            .args(["-c", &script])
            .current_dir(self.folder.path())
            .stdin(Stdio::null())
            .env("PATH", path);
        // Cargo's own search path would slow every program's start, the peers' too.
        command
            .env_remove("LD_LIBRARY_PATH")
            .env("JOBS", self.jobs.to_string());
        command
    }

    /// What the script prints, if it succeeds.
    fn ask(&self, script: &str) -> Option<String> {
        let output = self.shell(script).stderr(Stdio::null()).output().ok()?;
        output
            .status
            .success()
            .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    /// Seconds, and the peak resident megabytes of the script's own process, which should `exec`.
    fn measure(&self, script: &str) -> (f64, f64) {
        let began = Instant::now();
        let mut child = self
            .shell(script)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (status, mut errors) = (
            format!("/proc/{}/status", child.id()),
            child.stderr.take().unwrap(),
        );
        let peak = std::thread::spawn(move || {
            let read = || {
                std::fs::read_to_string(&status)
                    .ok()?
                    .split("VmHWM:")
                    .nth(1)?
                    .split_whitespace()
                    .next()?
                    .parse::<f64>()
                    .ok()
            };
            std::iter::from_fn(|| {
                std::thread::sleep(std::time::Duration::from_millis(25));
                read()
            })
            .fold(0.0, f64::max)
        });
        let mut said = Vec::new();
        errors.read_to_end(&mut said).unwrap();
        assert!(
            child.wait().unwrap().success(),
            "`{script}` failed:\n{}",
            String::from_utf8_lossy(&said)
        );
        (
            began.elapsed().as_secs_f64(),
            peak.join().unwrap() * 1024.0 / 1e6,
        )
    }

    /// Times the contenders in turns, and prints each one's best against the first one's.
    fn race(&self, contenders: &[(&str, Option<String>)]) -> Vec<f64> {
        let mut best = vec![f64::INFINITY; contenders.len()];
        for _ in 0..ROUNDS {
            for ((_, script), best) in contenders.iter().zip(&mut best) {
                *best = script
                    .as_ref()
                    .map_or(*best, |script| best.min(self.measure(script).0));
            }
        }
        for ((name, script), seconds) in contenders.iter().zip(&best) {
            match script {
                Some(_) => println!("  {name:28} {seconds:8.3} s  {:6.3} x", seconds / best[0]),
                None => println!("  {name:28} not installed"),
            }
        }
        best
    }
}

fn main() {
    let words: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let jobs = std::thread::available_parallelism().map_or(1, usize::from);
    let cpu = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let cpu = cpu
        .lines()
        .find_map(|line| line.strip_prefix("model name"))
        .unwrap_or_default()
        .trim_start_matches(['\t', ' ', ':']);
    println!("{jobs} jobs on {cpu}; the best of {ROUNDS} rounds");
    for (name, title, row) in rows::ALL
        .iter()
        .filter(|(name, ..)| words.is_empty() || words.iter().any(|word| name.contains(word)))
    {
        println!("\n{name}: {title}");
        row(&Bench {
            folder: tempfile::tempdir().unwrap(),
            jobs,
            runs: 0.into(),
        });
    }
}
