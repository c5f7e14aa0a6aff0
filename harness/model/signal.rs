//! Linux signals, by number, name and the words that shells print for them.

const SIGNALS: [(i32, &str, &str); 15] = [
    (1, "SIGHUP", "Hangup"),
    (2, "SIGINT", "Interrupt"),
    (3, "SIGQUIT", "Quit"),
    (4, "SIGILL", "Illegal instruction"),
    (5, "SIGTRAP", "Trace/breakpoint trap"),
    (6, "SIGABRT", "Aborted"),
    (7, "SIGBUS", "Bus error"),
    (8, "SIGFPE", "Floating point exception"),
    (9, "SIGKILL", "Killed"),
    (11, "SIGSEGV", "Segmentation fault"),
    (13, "SIGPIPE", "Broken pipe"),
    (15, "SIGTERM", "Terminated"),
    (24, "SIGXCPU", "CPU time limit exceeded"),
    (25, "SIGXFSZ", "File size limit exceeded"),
    (31, "SIGSYS", "Bad system call"),
];

pub fn name(number: i32) -> String {
    let known = SIGNALS.iter().find(|signal| signal.0 == number);
    known.map_or_else(|| format!("signal {number}"), |signal| signal.1.to_owned())
}

/// Reads `11`, `SIGSEGV`, `SEGV` or `Segmentation fault`.
pub fn parse(text: &str) -> Option<i32> {
    let named = |(_, name, words): &&(i32, &str, &str)| {
        [*name, &name[3..], *words]
            .iter()
            .any(|form| form.eq_ignore_ascii_case(text))
    };
    let number = text.parse().ok().filter(|number| (1..=64).contains(number));
    number.or_else(|| SIGNALS.iter().find(named).map(|signal| signal.0))
}

/// One bad access ends in SIGSEGV or SIGBUS, depending on what happens to be mapped.
pub fn class(number: i32) -> i32 {
    if number == 7 { 11 } else { number }
}
