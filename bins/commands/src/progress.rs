//! Waiting, with a deadline and a line for each new reason.

use std::time::Duration;

use anyhow::bail;
use hostplane_engine::{Blocked, Cause};
use hostplane_runtime::flags::parse_duration;
use tokio::time::{Instant, sleep, timeout};

use crate::output::tell;

pub const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct WaitOptions {
    /// How long to wait
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "10m")]
    timeout: Duration,
    /// Return as soon as the request is made
    #[arg(long, conflicts_with = "timeout")]
    pub no_wait: bool,
}

/// For a command that has more to do after it has waited.
#[derive(clap::Args)]
pub struct Deadline {
    /// How long to wait for each step
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "10m")]
    timeout: Duration,
}

impl From<Deadline> for WaitOptions {
    fn from(Deadline { timeout }: Deadline) -> Self {
        Self {
            timeout,
            no_wait: false,
        }
    }
}

impl WaitOptions {
    /// Repeats `check` while it is blocked, and shows its message as it is. Only a block that is
    /// invalid ends the wait. A failure does not, since an API server may be away for a moment.
    pub async fn wait_for<T>(
        &self,
        what: &str,
        mut check: impl AsyncFnMut() -> Result<T, Blocked>,
    ) -> anyhow::Result<T> {
        tell(&format!("Waiting for {what}"));
        let (started, mut shown) = (Instant::now(), String::new());
        let polling = async {
            loop {
                match check().await {
                    Ok(value) => return Ok(value),
                    Err(why) if why.cause == Cause::Invalid => bail!(why),
                    Err(Blocked { message, .. }) if message != shown => {
                        tell(&format!("[{:>3} s] {message}", started.elapsed().as_secs()));
                        shown = message;
                    }
                    Err(_) => {}
                }
                sleep(POLL_INTERVAL).await;
            }
        };
        let Ok(outcome) = timeout(self.timeout, polling).await else {
            let why = if shown.is_empty() {
                "the API server has not answered"
            } else {
                &shown
            };
            bail!(
                "gave up waiting for {what} after {:?}, and the request stands: {why}",
                self.timeout
            )
        };
        outcome
    }
}
