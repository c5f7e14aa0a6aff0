//! Linux signals, by number, name and the words that shells print for them.

const SIGBUS: i32 = 7;
const SIGSEGV: i32 = 11;
const HIGHEST: i32 = 64;

struct Signal {
    number: i32,
    name: &'static str,
    /// What a shell prints when the signal ends a program.
    description: &'static str,
}

const SIGNALS: [Signal; 15] = [
    Signal::new(1, "SIGHUP", "Hangup"),
    Signal::new(2, "SIGINT", "Interrupt"),
    Signal::new(3, "SIGQUIT", "Quit"),
    Signal::new(4, "SIGILL", "Illegal instruction"),
    Signal::new(5, "SIGTRAP", "Trace/breakpoint trap"),
    Signal::new(6, "SIGABRT", "Aborted"),
    Signal::new(7, "SIGBUS", "Bus error"),
    Signal::new(8, "SIGFPE", "Floating point exception"),
    Signal::new(9, "SIGKILL", "Killed"),
    Signal::new(11, "SIGSEGV", "Segmentation fault"),
    Signal::new(13, "SIGPIPE", "Broken pipe"),
    Signal::new(15, "SIGTERM", "Terminated"),
    Signal::new(24, "SIGXCPU", "CPU time limit exceeded"),
    Signal::new(25, "SIGXFSZ", "File size limit exceeded"),
    Signal::new(31, "SIGSYS", "Bad system call"),
];

impl Signal {
    const fn new(number: i32, name: &'static str, description: &'static str) -> Self {
        Self {
            number,
            name,
            description,
        }
    }

    fn is_called(&self, text: &str) -> bool {
        let short_name = self.name.trim_start_matches("SIG");
        let spellings = [self.name, short_name, self.description];
        spellings
            .iter()
            .any(|spelling| spelling.eq_ignore_ascii_case(text))
    }
}

pub fn name(number: i32) -> String {
    match SIGNALS.iter().find(|signal| signal.number == number) {
        Some(signal) => signal.name.to_owned(),
        None => format!("signal {number}"),
    }
}

/// Reads `11`, `SIGSEGV`, `SEGV` or `Segmentation fault`.
pub fn parse(text: &str) -> Option<i32> {
    if let Ok(number @ 1..=HIGHEST) = text.parse() {
        return Some(number);
    }
    let signal = SIGNALS.iter().find(|signal| signal.is_called(text))?;
    Some(signal.number)
}

/// The signal that stands for all those with the same cause. One bad access ends in SIGSEGV or
/// SIGBUS, depending on what happens to be mapped.
pub fn class(number: i32) -> i32 {
    if number == SIGBUS { SIGSEGV } else { number }
}
