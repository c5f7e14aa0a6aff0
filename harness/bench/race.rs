//! Compares several ways to do the same work.

use crate::workspace::Workspace;

pub const ROUNDS: usize = 5;

pub struct Contender {
    name: &'static str,
    /// `None` if its runner is not installed.
    script: Option<String>,
}

impl Contender {
    pub fn new(name: &'static str, script: impl Into<Option<String>>) -> Self {
        let script = script.into();
        Self { name, script }
    }
}

/// Prints each contender's time against the first one's, and returns the times in seconds.
///
/// The contenders take turns, and each one's best round counts. So a moment in which the machine is
/// busy does not count against just one of them.
pub fn race<const N: usize>(workspace: &Workspace, contenders: [Contender; N]) -> [f64; N] {
    let mut best = [f64::INFINITY; N];
    for _ in 0..ROUNDS {
        for (contender, best) in contenders.iter().zip(&mut best) {
            if let Some(script) = &contender.script {
                *best = best.min(workspace.measure(script).seconds);
            }
        }
    }

    for (contender, seconds) in contenders.iter().zip(best) {
        if contender.script.is_some() {
            println!("{}", comparison(contender.name, seconds, best[0]));
        } else {
            println!("  {:28} not installed", contender.name);
        }
    }
    best
}

/// A line with a time, and its ratio to the time that it is compared with.
pub fn comparison(name: &str, seconds: f64, reference_seconds: f64) -> String {
    let ratio = seconds / reference_seconds;
    format!("  {name:28} {seconds:8.3} s  {ratio:6.3} x")
}
