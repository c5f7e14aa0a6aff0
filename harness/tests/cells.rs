//! Runs every cell of the catalogue as a test of its own.

use std::process::ExitCode;

fn main() -> ExitCode {
    crossprobe::test("matrices/catalogue.yaml")
}
