//! Randomness for names, jitter and spreading load. None of it is a secret.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

/// The standard library seeds its hash keys from the system, and that cannot fail.
fn number() -> u64 {
    RandomState::new().hash_one(())
}

pub fn id() -> String {
    format!("{:016x}{:016x}", number(), number())
}

pub fn choice<T>(items: &[T]) -> Option<&T> {
    items.get((number() as usize).checked_rem(items.len())?)
}

/// Up to a tenth longer.
pub fn jittered(pause: Duration) -> Duration {
    pause.saturating_add(pause / 1000 * (number() % 100) as u32)
}
