//! Telling the user what a command is doing, and waiting with a deadline.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use hostplane_engine::Blocked;

const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// A reason that passes sooner than this is not worth a line.
const QUIET_TIME: Duration = Duration::from_secs(3);

/// Takes a failure to find out as a reason to wait.
pub fn or_waiting(check: Result<(), Blocked>) -> Result<(), Blocked> {
    check.map_err(|why| Blocked::waiting(why.message))
}

/// Waits unless there are no names.
pub fn starting<'a>(names: impl Iterator<Item = &'a str>) -> Result<(), Blocked> {
    match &names.collect::<Vec<_>>()[..] {
        [] => Ok(()),
        names => Err(Blocked::waiting(format!("starting: {}", names.join(", ")))),
    }
}

pub struct Progress {
    started: Instant,
    interrupted: Arc<AtomicBool>,
}

impl Progress {
    /// From now on Ctrl-C and SIGTERM fail the current wait, so that the caller can clean up.
    pub fn start() -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_io()
            .build();
        let runtime = runtime.context("cannot start the async runtime")?;
        let termination = {
            let _context = runtime.enter();
            hostplane_runtime::signals::termination()?
        };
        let interrupted = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&interrupted);
        std::thread::spawn(move || {
            runtime.block_on(termination);
            flag.store(true, Ordering::Relaxed);
        });
        Ok(Self {
            started: Instant::now(),
            interrupted,
        })
    }

    pub fn say(&self, text: &str) {
        // A closed stderr is no reason to abandon a half-started cluster.
        let _ = writeln!(
            std::io::stderr(),
            "[{:>3} s] {text}",
            self.started.elapsed().as_secs()
        );
    }

    /// Repeats `check` while it waits, and now and then shows its message as it is. A failure ends
    /// the wait. If time runs out, the error ends with the `diagnosis`.
    pub fn wait_for(
        &self,
        what: &str,
        limit: Duration,
        mut check: impl FnMut() -> Result<(), Blocked>,
        diagnosis: impl FnOnce() -> String,
    ) -> anyhow::Result<()> {
        self.say(&format!("Waiting for {what}"));
        let deadline = Instant::now() + limit;
        let (mut shown, mut shown_at) = (String::new(), Instant::now());
        loop {
            let outcome = check();
            // Ctrl-C also ends the kubectl of a check, whose failure is then beside the point.
            ensure!(
                !self.interrupted.load(Ordering::Relaxed),
                "interrupted while waiting for {what}"
            );
            let reason = match outcome {
                Err(why) if why.is_waiting() => why.message,
                ended => return Ok(ended?),
            };
            if Instant::now() >= deadline {
                bail!(
                    "gave up waiting for {what} after {} s: {reason}{}",
                    limit.as_secs(),
                    diagnosis()
                );
            }
            let headline = reason.lines().next().unwrap_or_default();
            if headline != shown && shown_at.elapsed() >= QUIET_TIME {
                self.say(&format!("  {headline}"));
                (shown, shown_at) = (headline.to_owned(), Instant::now());
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

/// Quietly polls until `done`. False if `limit` passes first.
pub fn within(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + limit;
    while !done() {
        if Instant::now() >= deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    true
}
