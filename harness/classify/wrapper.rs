//! Recognises wrappers: messages that carry a failure and say nothing of it themselves.

use crate::base::pattern;

/// Where a wrapper's cause stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wrapper {
    /// The cause follows, as the rest of the message.
    Heading,
    /// The cause was printed before, by the same process or by its child.
    Closing,
}

impl Wrapper {
    /// The kind of wrapper that an exception's or an error's message is, if it is one.
    pub fn of(message: &str) -> Option<Self> {
        let heading = pattern!(concat!(
            // Numba, Triton, CuPy and PyTorch.
            r"NvvmError: Failed to \w+$|Error: Failed in \w+ mode pipeline",
            r"|CompilationError: at \d+:\d+:|Internal Triton PTX codegen error:?$",
            r"|`ptxas` failed with error code \d+:?$|CompileException: `nvcc` command returns",
            r"|Error building extension '|CppCompileError: C\+\+ compile error$",
            // Julia.
            r"|^TaskFailedException$|^On worker \d+:$|^Failed to \w+ PTX code \(\w+ exited",
            // Intel's compiler.
            r"|^IGC:$"
        ));
        let closing = pattern!(concat!(
            r"CalledProcessError: .* returned non-zero exit status|^failed process: ",
            r"|^Process completed with exit code \d+\.$",
            r"|Error: (?:NVRTC|HIPRTC)_ERROR_COMPILATION(?: \(\d+\))?$",
            r"|Error: Error compiling objects for extension$|^panicked: Box<(?:dyn )?Any>$"
        ));

        if heading.is_match(message) {
            Some(Self::Heading)
        } else if closing.is_match(message) {
            Some(Self::Closing)
        } else {
            None
        }
    }
}

/// Whether this is the kind of line that stands between a cause and its wrapper, in any number.
pub fn is_between_cause_and_wrapper(line: &str) -> bool {
    let between = pattern!(concat!(
        // The module that MLIR prints as a reproducer.
        r#"^(?:[%}^]|#[a-z-]|\{-#|module |"?[a-z_]+\.[a-z_.]+(?:[ "]|$)"#,
        r"|(?:external_resources|mlir_reproducer|pipeline|disable_threading|verify_each): ",
        // Stack traces: Python's, Rust's and absl's.
        r"|Traceback \(most recent|0x[0-9a-f]+ - |at [^ ]+:[0-9]+|note: |[a-z_<][^ ]*::[^ ])"
    ));
    between.is_match(line)
}

/// Whether Python prints the line between an exception and another that it led to.
pub fn is_chain_link(line: &str) -> bool {
    line.starts_with("The above exception was the direct cause")
        || line.starts_with("During handling of the above exception")
}

/// Whether a build tool prints the line about any failure of a command.
pub fn is_build_tools_line(line: &str) -> bool {
    let closing = pattern!(concat!(
        r"^(?:ninja: build stopped|FAILED: |compilation terminated\.$",
        r"|g?make(?:\[\d+\])?: (?:\*\*\* (?:\[.*\] Error|Waiting|Deleting)|Leaving directory))"
    ));
    closing.is_match(line)
}

/// Whether the line only says what a build is doing, and so is no failure's cause.
pub fn is_progress(line: &str) -> bool {
    let progress = pattern!(concat!(
        r"^(?:\[ *\d+(?:%|/\d+)\]|-- |[$+] |(?:Compiling|Building|Linking|Running) ",
        r"|g?make(?:\[\d+\])?: )| -[co] |(?i:warning|note)"
    ));
    progress.is_match(line) || is_build_tools_line(line)
}

/// Whether the line before a driver's "command failed" may be the command's own account.
pub fn may_be_cause(closing: &str, previous: &str) -> bool {
    let is_drivers = closing.contains("command failed") || closing.contains("ld returned");
    is_drivers && !is_progress(previous)
}

/// Whether a diagnostic may be MLIR's, to judge by the place that it names.
pub fn is_mlir_diagnostic(line: &str) -> bool {
    pattern!(r"^(?:loc\(|error: '|<unknown>)|\.(?:py|mlir|tt[a-z]*ir):\d+(?::\d+)?: error: ")
        .is_match(line)
}
