//! The standard output. All that a command prints goes through here, so no lost output goes
//! unnoticed.
//!
//! A failed write does not stop the command, which may have a run to finish. The first failure is
//! kept, and decides the exit status at the end.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::fd::AsFd;
use std::sync::OnceLock;

static FAILURE: OnceLock<io::Error> = OnceLock::new();

/// Lets `write` print to the standard output, and flushes it.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
    if let Err(error) = ignoring_closed_pipe(write_and_flush(write)) {
        FAILURE.get_or_init(|| error);
    }
}

fn write_and_flush(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    // Rust's own handle reports success if the descriptor is not open for writing.
    let file = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let mut out = BufWriter::with_capacity(1 << 16, file);
    write(&mut out)?;
    out.flush()
}

/// A reader that has gone away, as `head` does, has all that it wants.
pub fn ignoring_closed_pipe(written: io::Result<()>) -> io::Result<()> {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}

/// Why some output was lost, if any was.
pub fn failure() -> Option<&'static io::Error> {
    FAILURE.get()
}
