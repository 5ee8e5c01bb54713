//! The receiving side of one connection: what has arrived, and how much more may.

use std::time::Duration;

use tokio::time::Instant;

use super::budget::Allowance;
use super::queue::Queue;
use crate::wire::Dialect;

/// For a reader that is slower than the link. More would only wait here.
const USUAL_WINDOW: usize = 1 << 20;
/// For a reader that waits for a distant peer.
const MAX_WINDOW: usize = 16 << 20;
/// Data that comes this long after the last has waited for credit, and not for a processor.
const DISTANT: Duration = Duration::from_millis(5);
/// Larger than a window, since nothing else absorbs a burst from an upstream peer.
const MAX_UPSTREAM_QUEUE: usize = 4 << 20;
/// A window doubles if a step was delivered within this time, and loses that step if not.
const BRISK: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the peer sent more than its window")]
pub struct Overrun;

/// With flow control, the allowance is the window: the sum of the peer's credit, the queue and
/// `uncredited`.
pub struct Inbox {
    dialect: Dialect,
    queue: Queue,
    allowance: Allowance,
    /// Delivered, and not yet given back to the peer.
    uncredited: usize,
    credited_at: Instant,
    /// When the reader last had all that there was.
    drained_at: Instant,
    /// The reader has waited for data since the last credit.
    has_starved: bool,
}

impl Inbox {
    pub fn new(dialect: Dialect, allowance: Allowance) -> Self {
        Self {
            dialect,
            queue: Queue::default(),
            allowance,
            uncredited: 0,
            credited_at: Instant::now(),
            drained_at: Instant::now(),
            has_starved: false,
        }
    }

    pub fn push(&mut self, data: &[u8]) -> Result<(), Overrun> {
        let used = self.queue.len() + self.uncredited + data.len();
        match self.dialect {
            Dialect::FlowControlled if used > self.allowance.size() => return Err(Overrun),
            Dialect::FlowControlled => {}
            Dialect::Upstream => {
                while used > self.allowance.size() && self.allowance.grow(MAX_UPSTREAM_QUEUE) {}
            }
        }
        self.has_starved |= self.queue.len() == 0 && self.drained_at.elapsed() >= DISTANT;
        self.queue.push(data);
        Ok(())
    }

    /// Only an upstream peer can bring this about.
    pub fn is_overfull(&self) -> bool {
        self.queue.len() > self.allowance.size()
    }

    pub fn is_half_empty(&self) -> bool {
        self.queue.len() <= self.allowance.size() / 2
    }

    pub fn front(&self) -> Option<&[u8]> {
        self.queue.front()
    }

    /// Notes that `count` bytes of [`Self::front`] were delivered. Returns the credit to send.
    pub fn consume(&mut self, count: usize) -> Option<usize> {
        self.queue.consume(count);
        if self.dialect == Dialect::Upstream {
            if self.queue.len() == 0 {
                self.allowance.shrink_to(0);
            }
            return None;
        }
        if self.queue.len() == 0 {
            self.drained_at = Instant::now();
        }
        self.uncredited += count;
        let window = self.allowance.size();
        // A wide window that came back by halves would be used only by half.
        let step = USUAL_WINDOW.min(window / 2);
        if self.uncredited < step {
            return None;
        }
        let has_starved = std::mem::take(&mut self.has_starved);
        let is_slow = std::mem::replace(&mut self.credited_at, Instant::now()).elapsed() >= BRISK;
        if is_slow || window > USUAL_WINDOW && self.queue.len() > window / 2 {
            self.allowance.shrink_to(window - step);
        } else {
            self.allowance.grow(if has_starved {
                MAX_WINDOW
            } else {
                USUAL_WINDOW
            });
        }
        Some(std::mem::take(&mut self.uncredited) + self.allowance.size() - window)
            .filter(|credit| *credit > 0)
    }

    /// For a connection that takes no more data.
    pub fn discard(&mut self) {
        self.queue = Queue::default();
        self.allowance.shrink_to(0);
    }
}

#[cfg(test)]
mod tests {
    use prometheus::IntGauge;
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::super::budget::{BASE, Budget};
    use super::*;

    fn inbox(dialect: Dialect) -> Inbox {
        Inbox::new(
            dialect,
            Allowance::new(Budget::new(IntGauge::new("reserved", "reserved").unwrap())),
        )
    }

    proptest! {
        #[test]
        fn a_sender_that_keeps_to_its_credit_is_never_refused_or_stuck(
            steps in vec((0..400_000usize, 0..12usize, proptest::bool::weighted(0.2)), 0..40),
        ) {
            let (mut inbox, mut credit) = (inbox(Dialect::FlowControlled), BASE);
            for (wanted, reads, is_slow) in steps {
                let count = wanted.min(credit);
                credit -= count;
                prop_assert_eq!(inbox.push(&vec![0; count]), Ok(()));
                if is_slow {
                    inbox.credited_at -= BRISK;
                }
                for _ in 0..reads {
                    let count = inbox.front().map_or(0, <[u8]>::len);
                    credit += inbox.consume(count).unwrap_or(0);
                }
                prop_assert!(credit + inbox.queue.len() <= MAX_WINDOW);
                prop_assert!(credit > 0 || inbox.front().is_some());
            }
            prop_assert_eq!(inbox.push(&vec![0; credit + 1]), Err(Overrun));
        }
    }

    /// The window after a sender has used all its credit many times, each time after `pause`.
    async fn window_after_bursts(pause: Duration) -> usize {
        let (mut inbox, mut credit) = (inbox(Dialect::FlowControlled), BASE);
        for _ in 0..12 {
            tokio::time::advance(pause).await;
            for _ in 0..std::mem::take(&mut credit) / BASE * 2 {
                inbox.push(&[0; BASE / 2]).unwrap();
                credit += inbox.consume(BASE / 2).unwrap_or(0);
            }
        }
        inbox.allowance.size()
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_reader_that_waits_for_a_distant_peer_gets_a_wide_window() {
        assert_eq!(window_after_bursts(Duration::ZERO).await, USUAL_WINDOW);
        assert_eq!(
            window_after_bursts(Duration::from_millis(50)).await,
            MAX_WINDOW
        );
        assert!(window_after_bursts(BRISK).await <= USUAL_WINDOW);
    }

    #[test]
    fn an_upstream_peer_fills_the_queue_to_its_limit() {
        let mut inbox = inbox(Dialect::Upstream);
        inbox.push(&vec![0; MAX_UPSTREAM_QUEUE]).unwrap();
        assert!(!inbox.is_overfull());
        inbox.push(&[0]).unwrap();
        assert!(inbox.is_overfull());
        while let Some(front) = inbox.front() {
            assert_eq!(inbox.consume(front.len()), None);
        }
        assert_eq!(inbox.allowance.size(), BASE);
    }
}
