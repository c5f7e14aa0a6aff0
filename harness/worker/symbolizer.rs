//! A stand-in for `llvm-symbolizer` that remembers its answers.
//!
//! Symbolizing is most of what a crash costs. A crashing LLVM sends the symbolizer each frame as a library
//! and an offset, which are the same for every cell that hits one bug, so the real one need answer only once.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use crate::base::digest;

pub const NAME: &str = "llvm-symbolizer";
const REAL: &str = "real";

/// Returns the value for `LLVM_SYMBOLIZER_PATH`.
pub fn install(scratch: &Path, program: &Path, real: &Path) -> io::Result<PathBuf> {
    let folder = scratch.join(format!(
        "symbols-{}",
        &digest(real.as_os_str().as_encoded_bytes())[..8]
    ));
    if !folder.exists() {
        fs::create_dir(&folder)?;
        symlink(real, folder.join(REAL))?;
        symlink(program, folder.join(NAME))?;
    }
    Ok(folder.join(NAME))
}

pub fn main(arguments: &[String]) -> ExitCode {
    if answer(arguments).is_ok() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

fn answer(arguments: &[String]) -> io::Result<()> {
    let own =
        PathBuf::from(std::env::var_os("LLVM_SYMBOLIZER_PATH").ok_or(io::ErrorKind::NotFound)?);
    let mut question = Vec::new();
    io::stdin().read_to_end(&mut question)?;
    let key = own.with_file_name(digest(
        &[arguments.join("\0").as_bytes(), &question].concat(),
    ));
    let (asked, answered) = (key.with_extension("in"), key.with_extension("out"));
    // Cells that crash together wait for the first one's answer.
    let lock = File::create(&key)?;
    lock.lock()?;
    if !answered.exists() {
        fs::write(&asked, &question)?;
        let real = fs::read_link(own.with_file_name(REAL))?;
        let output = Command::new(real)
            .args(arguments)
            .env_remove("LLVM_SYMBOLIZER_PATH")
            .stdin(File::open(&asked)?)
            .output()?;
        if !output.status.success() {
            return Err(io::ErrorKind::Other.into());
        }
        fs::write(&asked, output.stdout)?;
        fs::rename(&asked, &answered)?;
    }
    io::stdout().write_all(&fs::read(answered)?)
}
