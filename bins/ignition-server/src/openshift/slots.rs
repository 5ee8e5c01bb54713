//! How many payloads are made at once.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use anyhow::ensure;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

const IN_ALL: usize = 8;
/// A pool has a token Secret for each recent config, and every one of them may hang.
const PER_POOL: usize = 2;
/// One that waits holds a pass, of which the controller has few.
const WAITING_PER_POOL: usize = 2;

pub struct Slots {
    all: Semaphore,
    pools: Mutex<BTreeMap<String, Weak<Semaphore>>>,
}

impl Default for Slots {
    fn default() -> Self {
        Self {
            all: Semaphore::new(IN_ALL),
            pools: Mutex::default(),
        }
    }
}

impl Slots {
    /// Waits for other generations, each step of which has a deadline.
    pub async fn take(
        &self,
        pool: &str,
    ) -> anyhow::Result<(OwnedSemaphorePermit, SemaphorePermit<'_>)> {
        let own = {
            let mut pools = self.pools.lock();
            pools.retain(|_, slots| slots.strong_count() > 0);
            let own = pools
                .get(pool)
                .and_then(Weak::upgrade)
                .unwrap_or_else(|| Semaphore::new(PER_POOL).into());
            pools.insert(pool.into(), Arc::downgrade(&own));
            own
        };
        ensure!(
            Arc::strong_count(&own) <= PER_POOL + WAITING_PER_POOL,
            "waiting for other payloads of this pool"
        );
        if own.available_permits() == 0 || self.all.available_permits() == 0 {
            tracing::info!(pool, "waiting for other payloads to be made");
        }
        Ok((own.acquire_owned().await?, self.all.acquire().await?))
    }
}

#[cfg(test)]
mod tests {
    use std::task::{Context, Poll, Waker};

    use super::*;

    #[test]
    fn one_pool_cannot_take_every_slot() {
        let slots = Slots::default();
        let mut requests: Vec<_> = ["hung"; 20]
            .into_iter()
            .chain(["other"])
            .map(|pool| Box::pin(slots.take(pool)))
            .collect();
        let mut context = Context::from_waker(Waker::noop());
        let answers: Vec<_> = requests
            .iter_mut()
            .map(|request| request.as_mut().poll(&mut context))
            .collect();
        let is_running = |answer: &&Poll<_>| matches!(answer, Poll::Ready(Ok(_)));
        assert_eq!(answers[..20].iter().filter(is_running).count(), PER_POOL);
        assert_eq!(
            answers.iter().filter(|answer| answer.is_pending()).count(),
            WAITING_PER_POOL
        );
        assert!(is_running(&&answers[20]));
    }
}
