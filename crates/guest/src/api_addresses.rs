//! The IP addresses behind the API server's published host.

use std::collections::BTreeMap;
use std::io;
use std::net::IpAddr;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

pub const LOOK_UP_EVERY: Duration = Duration::from_secs(30);
/// Until a name has resolved once.
pub const RETRY: Duration = Duration::from_secs(5);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);
/// A name server may give another part of the addresses each time.
const MISSES_BEFORE_FORGETTING: u8 = 3;
const MAX_ADDRESSES: usize = 64;

#[derive(Default)]
pub struct ApiAddresses(Mutex<Memory>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resolved {
    /// Sorted. After a failure, those from before it.
    pub addresses: Vec<IpAddr>,
    /// Why the last lookup failed.
    pub failure: Option<String>,
}

#[derive(Default)]
struct Memory {
    host: String,
    next_lookup: Option<Instant>,
    /// For each address, how many answers in a row have lacked it.
    misses: BTreeMap<IpAddr, u8>,
    failure: Option<String>,
}

impl ApiAddresses {
    pub async fn of(&self, host: &str) -> Resolved {
        if let Ok(address) = host.parse::<IpAddr>() {
            return Resolved {
                addresses: vec![address.to_canonical()],
                failure: None,
            };
        }
        let mut memory = self.0.lock().await;
        if memory.host != host {
            *memory = Memory {
                host: host.into(),
                ..Memory::default()
            };
        }
        let started = Instant::now();
        if memory.next_lookup.is_none_or(|due| due <= started) {
            memory.learn(look_up(host).await);
            memory.next_lookup = Some(
                started
                    + if memory.misses.is_empty() {
                        RETRY
                    } else {
                        LOOK_UP_EVERY
                    },
            );
        }
        memory.resolved()
    }

    /// How soon [`Self::of`] would ask again, at the latest in [`LOOK_UP_EVERY`].
    pub async fn next_lookup(&self) -> Duration {
        let due = self.0.lock().await.next_lookup;
        due.and_then(|due| due.checked_duration_since(Instant::now()))
            .unwrap_or(LOOK_UP_EVERY)
    }
}

async fn look_up(host: &str) -> io::Result<Vec<IpAddr>> {
    match timeout(LOOKUP_TIMEOUT, tokio::net::lookup_host((host, 0))).await {
        Ok(Ok(answer)) => Ok(answer.map(|socket| socket.ip().to_canonical()).collect()),
        Ok(Err(error)) => Err(error),
        Err(_) => Err(io::Error::other(format!(
            "no answer within {LOOKUP_TIMEOUT:?}"
        ))),
    }
}

impl Memory {
    fn learn(&mut self, answer: io::Result<Vec<IpAddr>>) {
        self.failure = answer.as_ref().err().map(ToString::to_string);
        let Ok(answer) = answer else { return };
        // The two families are separate queries, and one of them can fail unnoticed.
        let was_answered =
            |known: &IpAddr| answer.iter().any(|new| new.is_ipv4() == known.is_ipv4());
        self.misses.retain(|known, misses| {
            *misses += u8::from(was_answered(known));
            *misses < MISSES_BEFORE_FORGETTING || answer.contains(known)
        });
        self.misses.extend(
            answer
                .into_iter()
                .take(MAX_ADDRESSES)
                .map(|address| (address, 0)),
        );
    }

    fn resolved(&self) -> Resolved {
        Resolved {
            addresses: self.misses.keys().copied().collect(),
            failure: self.failure.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(memory: &mut Memory, answer: &[&str]) -> Vec<String> {
        memory.learn(Ok(answer
            .iter()
            .map(|text| text.parse().unwrap())
            .collect()));
        memory
            .resolved()
            .addresses
            .iter()
            .map(ToString::to_string)
            .collect()
    }

    #[test]
    fn rotating_answers_change_nothing_and_an_address_that_stays_away_is_forgotten() {
        let mut memory = Memory::default();
        let both = ["192.0.2.1", "192.0.2.2"];
        assert_eq!(after(&mut memory, &["192.0.2.2", "192.0.2.1"]), both);
        for answer in [
            "192.0.2.1",
            "192.0.2.2",
            "192.0.2.1",
            "192.0.2.2",
            "192.0.2.2",
        ] {
            assert_eq!(after(&mut memory, &[answer]), both);
        }
        assert_eq!(after(&mut memory, &["192.0.2.2"]), ["192.0.2.2"]);
    }

    #[test]
    fn a_failure_and_an_answer_of_the_other_family_forget_nothing() {
        let mut memory = Memory::default();
        after(&mut memory, &["192.0.2.1"]);
        for _ in 0..10 {
            memory.learn(Err(io::Error::other("timeout")));
            assert_eq!(memory.resolved().failure.as_deref(), Some("timeout"));
            assert_eq!(
                after(&mut memory, &["2001:db8::1"]),
                ["192.0.2.1", "2001:db8::1"]
            );
        }
        assert_eq!(memory.resolved().failure, None);
    }
}
