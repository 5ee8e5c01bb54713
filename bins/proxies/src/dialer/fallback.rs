//! Whether connections go around the tunnel, because the guest cannot be reached through it.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

const RETRY: Duration = Duration::from_secs(30);

/// While active, it holds the time of the last try of the guest.
#[derive(Default)]
pub struct Fallback(Mutex<Option<Instant>>);

impl Fallback {
    pub fn is_active(&self) -> bool {
        self.0.lock().is_some()
    }

    /// While active, one caller gets `true` in each retry period.
    pub fn may_try_guest(&self) -> bool {
        match &mut *self.0.lock() {
            Some(tried) if tried.elapsed() < RETRY => false,
            Some(tried) => {
                *tried = Instant::now();
                true
            }
            None => true,
        }
    }

    pub fn enter(&self) {
        if self.0.lock().replace(Instant::now()).is_none() {
            tracing::warn!("the guest's DNS cannot be reached; connecting directly until it can");
        }
    }

    pub fn leave(&self) {
        if self.0.lock().take().is_some() {
            tracing::info!("the guest's DNS answers again; connecting through the tunnel");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn one_request_in_each_period_tries_the_guest() {
        let fallback = Fallback::default();
        fallback.enter();
        assert!(!fallback.may_try_guest());
        tokio::time::advance(RETRY).await;
        assert_eq!(
            [fallback.may_try_guest(), fallback.may_try_guest()],
            [true, false]
        );
        fallback.leave();
        assert_eq!(
            [
                fallback.may_try_guest(),
                fallback.may_try_guest(),
                fallback.is_active()
            ],
            [true, true, false]
        );
    }
}
