//! RSA keys, made ahead on other threads. Each takes tens of milliseconds, and a new cluster needs dozens.

use std::num::NonZero;
use std::thread;

use parking_lot::Mutex;
use rcgen::{KeyPair, RsaKeySize};

use crate::Error;

const MOST_KEYS: usize = 256;
/// A pod without a CPU limit sees all of its node's cores, which it shares with other clusters.
const MOST_THREADS: usize = 16;

static STOCK: Mutex<Stock> = Mutex::new(Stock {
    ready: Vec::new(),
    ordered: 0,
    threads: 0,
});

struct Stock {
    ready: Vec<KeyPair>,
    /// Not begun yet.
    ordered: usize,
    /// Each is making one key.
    threads: usize,
}

/// Sees to it that `count` keys are ready or on their way. The threads end when that is done.
pub fn order_keys(count: usize) {
    let cores = thread::available_parallelism()
        .map_or(1, NonZero::get)
        .min(MOST_THREADS);
    let mut stock = STOCK.lock();
    stock.ordered = count
        .min(MOST_KEYS)
        .saturating_sub(stock.ready.len() + stock.threads);
    while stock.ordered > 0 && stock.threads < cores && thread::Builder::new().spawn(work).is_ok() {
        stock.ordered -= 1;
        stock.threads += 1;
    }
}

/// No key is ready, and one soon will be.
pub fn is_key_pending() -> bool {
    let stock = STOCK.lock();
    stock.ready.is_empty() && stock.threads > 0
}

/// A key from the stock, or else one that this thread makes.
pub(crate) fn take() -> Result<KeyPair, Error> {
    let ready = STOCK.lock().ready.pop();
    ready.map_or_else(generate, Ok)
}

fn work() {
    loop {
        // An error shows when `take` meets it too.
        let key = generate();
        let mut stock = STOCK.lock();
        stock.ready.extend(key);
        if stock.ordered == 0 {
            stock.threads -= 1;
            return;
        }
        stock.ordered -= 1;
    }
}

fn generate() -> Result<KeyPair, Error> {
    Ok(KeyPair::generate_rsa_for(
        &rcgen::PKCS_RSA_SHA256,
        RsaKeySize::_2048,
    )?)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_repeated_order_adds_nothing_and_no_key_is_given_twice() {
        order_keys(3);
        order_keys(3);
        while STOCK.lock().threads > 0 {
            thread::sleep(std::time::Duration::from_millis(10));
        }
        assert!(!is_key_pending());
        // Other tests take from the same stock.
        assert!(STOCK.lock().ready.len() < 6);
        let keys: BTreeSet<_> = (0..4).map(|_| take().unwrap().serialize_der()).collect();
        assert_eq!(keys.len(), 4);
    }
}
