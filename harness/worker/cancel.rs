//! SIGINT, SIGTERM and SIGHUP.
//!
//! They are taken on a thread of their own, so that no busy or blocked command can delay them. The process
//! exits with 128+N at once, unless a command is [`Cancel::watching`]; that command has a short while to
//! wind up. Either way the supervisors see their pipes close and kill their workers.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tokio::sync::watch;

const GRACE: Duration = Duration::from_millis(2600);

#[derive(Clone)]
pub struct Cancel {
    signal: watch::Receiver<Option<i32>>,
    watchers: Arc<AtomicUsize>,
}

impl Cancel {
    pub fn install() -> std::io::Result<Self> {
        let wanted = [SIGINT, SIGTERM, SIGHUP]
            .into_iter()
            .filter(|signal| *signal != SIGHUP || !under_nohup());
        let mut signals = signal_hook::iterator::Signals::new(wanted)?;
        let (sender, signal) = watch::channel(None);
        let cancel = Self {
            signal,
            watchers: Arc::default(),
        };
        let watchers = cancel.watchers.clone();
        std::thread::spawn(move || {
            let Some(number) = signals.forever().next() else {
                return;
            };
            sender.send_replace(Some(number));
            if watchers.load(Ordering::SeqCst) > 0 {
                std::thread::sleep(GRACE);
            }
            std::process::exit(128 + number);
        });
        Ok(cancel)
    }

    /// The signal that came, if one did.
    pub fn signal(&self) -> Option<i32> {
        *self.signal.borrow()
    }

    /// The work's result, or `None` if a signal came first; the work is then dropped, which kills its workers.
    pub async fn watching<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.watchers.fetch_add(1, Ordering::SeqCst);
        let mut signal = self.signal.clone();
        let result = tokio::select! {
            biased;
            _ = signal.wait_for(Option::is_some) => None,
            result = work => Some(result),
        };
        self.watchers
            .fetch_sub(usize::from(result.is_some()), Ordering::SeqCst);
        result
    }
}

fn under_nohup() -> bool {
    // SAFETY: a zeroed `sigaction` is valid, and a null new action only reads the current one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
