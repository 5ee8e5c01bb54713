//! Checks that succeeded before. Every pass repeats them all, and loading an RSA key is slow.

use std::collections::BTreeSet;

use aws_lc_rs::digest::{Context, SHA256};
use parking_lot::Mutex;

/// Enough for about 3,000 control planes.
const MOST_REMEMBERED: usize = 1 << 16;

static PROVEN: Mutex<BTreeSet<[u8; 32]>> = Mutex::new(BTreeSet::new());

/// `claim` must hold all that the result of `check` depends on.
pub(crate) fn once<E>(claim: &[&str], check: impl FnOnce() -> Result<(), E>) -> Result<(), E> {
    let mut hash = Context::new(&SHA256);
    for part in claim {
        hash.update(&part.len().to_be_bytes());
        hash.update(part.as_bytes());
    }
    let Ok(digest) = hash.finish().as_ref().try_into() else {
        return check();
    };
    if !PROVEN.lock().contains(&digest) {
        check()?;
        let mut proven = PROVEN.lock();
        if proven.len() == MOST_REMEMBERED {
            proven.clear();
        }
        proven.insert(digest);
    }
    Ok(())
}
