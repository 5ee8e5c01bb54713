//! Answers by image and pull secret, so that nobody reads by another's credentials.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::registry::{Cause, Digest, Error};

const TAG_LIFETIME: Duration = Duration::from_secs(300);
const FAILURE_LIFETIME: Duration = Duration::from_secs(10);
/// How long a renewal keeps callers from the answer before it.
const RENEWAL_WAIT: Duration = Duration::from_secs(2);

pub struct Cache<T> {
    capacity: usize,
    entries: Mutex<BTreeMap<(String, Digest), Entry<T>>>,
}

struct Entry<T> {
    /// Its sender lives as long as a fetch runs.
    answer: watch::Receiver<Option<Answer<T>>>,
    asked: Instant,
    used: Instant,
}

struct Answer<T> {
    outcome: Result<Arc<T>, Cause>,
    expires: Option<Instant>,
}

impl<T: PartialEq + Send + Sync + 'static> Cache<T> {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            entries: Mutex::default(),
        }
    }

    /// A fetch runs as a task of its own, so it serves the next caller if this one gives up.
    pub async fn get<F>(
        &self,
        image: &str,
        pull_secret: &[u8],
        fetch: impl FnOnce() -> F,
    ) -> Result<Arc<T>, Error>
    where
        F: Future<Output = Result<T, Cause>> + Send + 'static,
    {
        let (mut answer, asked) = self.subscribe(image, pull_secret, fetch);
        let has_answer = answer.borrow().is_some();
        let fetched = async { while answer.changed().await.is_ok() {} };
        if has_answer {
            let _ = timeout_at(asked + RENEWAL_WAIT, fetched).await;
        } else {
            fetched.await;
        }
        let outcome = answer
            .borrow()
            .as_ref()
            .map(|answer| answer.outcome.clone());
        let interrupted = || Err(Cause::Unavailable("the lookup was interrupted".into()));
        outcome
            .unwrap_or_else(interrupted)
            .map_err(|cause| cause.of(image))
    }

    fn subscribe<F>(
        &self,
        image: &str,
        pull_secret: &[u8],
        fetch: impl FnOnce() -> F,
    ) -> (watch::Receiver<Option<Answer<T>>>, Instant)
    where
        F: Future<Output = Result<T, Cause>> + Send + 'static,
    {
        let (key, now) = ((image.to_owned(), Digest::of(pull_secret)), Instant::now());
        let mut entries = self.entries.lock();
        let mut previous = None;
        if let Some(entry) = entries.get_mut(&key) {
            entry.used = now;
            let is_fetching = entry.answer.has_changed().is_ok();
            let answer = entry.answer.borrow();
            if is_fetching
                || answer
                    .as_ref()
                    .is_some_and(|answer| answer.expires.is_none_or(|end| now < end))
            {
                return (entry.answer.clone(), entry.asked);
            }
            previous = answer.as_ref().map(|answer| answer.outcome.clone());
        } else if entries.len() >= self.capacity
            && let Some(oldest) = entries
                .iter()
                .min_by_key(|(_, entry)| entry.used)
                .map(|(key, _)| key.clone())
        {
            entries.remove(&oldest);
        }
        // Clusters of one release often differ in their pull secrets alone, and can share the memory.
        let of_image = entries.iter().filter(|((name, _), _)| name == image);
        let known: Vec<_> = of_image
            .filter_map(|(_, entry)| entry.answer.borrow().as_ref()?.outcome.clone().ok())
            .collect();

        let (sender, answer) = watch::channel(previous.clone().map(|outcome| Answer {
            outcome,
            expires: Some(now),
        }));
        let (fetch, image) = (fetch(), image.to_owned());
        tokio::spawn(async move {
            let share = |value| {
                known
                    .into_iter()
                    .find(|known| **known == value)
                    .unwrap_or_else(|| Arc::new(value))
            };
            sender.send_replace(Some(settle(
                &image,
                fetch.await.map(share),
                previous.and_then(Result::ok),
            )));
        });
        entries.insert(
            key,
            Entry {
                answer: answer.clone(),
                asked: now,
                used: now,
            },
        );
        (answer, now)
    }
}

fn settle<T>(image: &str, fetched: Result<Arc<T>, Cause>, stale: Option<Arc<T>>) -> Answer<T> {
    let lifetime = match fetched {
        Ok(_) => (!image.contains('@')).then_some(TAG_LIFETIME),
        Err(_) => Some(FAILURE_LIFETIME),
    };
    let outcome = match (fetched, stale) {
        (Err(cause), Some(stale)) if cause.is_outage() => {
            tracing::warn!(image, error = %cause, "keeping the registry's last answer");
            Ok(stale)
        }
        (fetched, _) => fetched,
    };
    Answer {
        outcome,
        expires: lifetime.map(|lifetime| Instant::now() + lifetime),
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    /// The cache's answer, when the registry would give `outcome` after `seconds`.
    async fn ask(
        cache: &Cache<u8>,
        image: &str,
        seconds: u64,
        outcome: Result<u8, Cause>,
    ) -> Result<u8, Cause> {
        let fetch = || async move {
            sleep(Duration::from_secs(seconds)).await;
            outcome
        };
        cache
            .get(image, b"", fetch)
            .await
            .map(|value| *value)
            .map_err(|error| error.cause)
    }

    fn outage() -> Result<u8, Cause> {
        Err(Cause::Unavailable("down".into()))
    }

    #[tokio::test(start_paused = true)]
    async fn callers_share_a_fetch_and_only_a_tag_expires() {
        let cache = Cache::new(8);
        assert_eq!(
            tokio::join!(ask(&cache, "a:1", 30, Ok(1)), ask(&cache, "a:1", 0, Ok(2))),
            (Ok(1), Ok(1))
        );
        assert_eq!(ask(&cache, "a@digest", 0, Ok(1)).await, Ok(1));
        sleep(TAG_LIFETIME).await;
        assert_eq!(ask(&cache, "a:1", 0, Ok(2)).await, Ok(2));
        assert_eq!(ask(&cache, "a@digest", 0, Ok(2)).await, Ok(1));
    }

    #[tokio::test(start_paused = true)]
    async fn a_stale_answer_outlives_an_outage_but_not_a_refusal() {
        let cache = Cache::new(8);
        assert_eq!(ask(&cache, "a:1", 0, Ok(1)).await, Ok(1));
        sleep(TAG_LIFETIME).await;
        assert_eq!(ask(&cache, "a:1", 0, outage()).await, Ok(1));
        sleep(FAILURE_LIFETIME).await;
        assert_eq!(
            ask(&cache, "a:1", 0, Err(Cause::Denied)).await,
            Err(Cause::Denied)
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_dead_registry_stalls_only_the_first_caller() {
        let cache = Cache::new(8);
        assert_eq!(ask(&cache, "a:1", 60, outage()).await, outage());
        assert_eq!(ask(&cache, "a:1", 0, Ok(1)).await, outage());
        sleep(FAILURE_LIFETIME).await;
        let started = Instant::now();
        for _ in 0..3 {
            assert_eq!(ask(&cache, "a:1", 60, Ok(1)).await, outage());
        }
        assert_eq!(started.elapsed(), RENEWAL_WAIT);
        sleep(Duration::from_secs(60)).await;
        assert_eq!(ask(&cache, "a:1", 0, Ok(2)).await, Ok(1));
    }

    #[tokio::test(start_paused = true)]
    async fn the_entry_unused_for_longest_makes_room() {
        let cache = Cache::new(2);
        for image in ["a:1", "b:1", "a:1", "c:1"] {
            ask(&cache, image, 0, Ok(1)).await.unwrap();
            sleep(Duration::from_secs(1)).await;
        }
        assert_eq!(ask(&cache, "a:1", 0, Ok(2)).await, Ok(1));
        assert_eq!(ask(&cache, "b:1", 0, Ok(2)).await, Ok(2));
    }
}
