//! A stand-in for `llvm-symbolizer` that remembers its answers.
//!
//! Symbolizing is most of what a crash costs. A crashing LLVM sends the symbolizer each frame as a
//! library and an offset. Those are the same for every cell that hits one bug, so the real
//! symbolizer needs to answer only once.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use crate::base::digest;

pub const NAME: &str = "llvm-symbolizer";
/// A link to the real symbolizer, beside the stand-in.
const REAL: &str = "real";
const PATH_VARIABLE: &str = "LLVM_SYMBOLIZER_PATH";

/// Returns the value for `LLVM_SYMBOLIZER_PATH`.
pub fn install(scratch: &Path, program: &Path, real: &Path) -> io::Result<PathBuf> {
    let hash = digest(real.as_os_str().as_encoded_bytes());
    let folder = scratch.join(format!("symbols-{}", &hash[..8]));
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
    let stand_in = std::env::var_os(PATH_VARIABLE).ok_or(io::ErrorKind::NotFound)?;
    let stand_in = Path::new(&stand_in);
    let mut question = Vec::new();
    io::stdin().read_to_end(&mut question)?;

    let key = digest(&[arguments.join("\0").as_bytes(), &question].concat());
    let lock_file = stand_in.with_file_name(key);
    let work_file = lock_file.with_extension("in");
    let answer_file = lock_file.with_extension("out");

    // Cells that crash together wait for the first one's answer.
    let lock = File::create(&lock_file)?;
    lock.lock()?;

    if !answer_file.exists() {
        fs::write(&work_file, &question)?;
        let real = fs::read_link(stand_in.with_file_name(REAL))?;
        let output = Command::new(real)
            .args(arguments)
            .env_remove(PATH_VARIABLE)
            .stdin(File::open(&work_file)?)
            .output()?;
        if !output.status.success() {
            return Err(io::ErrorKind::Other.into());
        }

        // This process may be killed at any moment, and must not leave half an answer.
        fs::write(&work_file, output.stdout)?;
        fs::rename(&work_file, &answer_file)?;
    }
    io::stdout().write_all(&fs::read(answer_file)?)
}
