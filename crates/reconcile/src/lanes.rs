//! Whose turn it is. A change goes before routine, and a pass that hangs makes room.

use std::cell::Cell;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use tokio::sync::{Mutex, Notify, Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep, sleep_until};

/// Each holds its plan, about a MiB, while it runs.
const CONCURRENT_PASSES: usize = 8;
/// The other slots are kept for changes.
const CONCURRENT_ROUTINE: usize = 4;
/// A pass that has had no answer for this long gives up its slot, and goes on beside the others.
const STALLED_AFTER: Duration = Duration::from_millis(500);
const MOST_STALLED: usize = 64;
/// A settled pass never waits for anything. Without a gap, a row of them would keep the thread from its sockets.
const ROUTINE_GAP: Duration = Duration::from_millis(1);

/// A change takes a dozen requests to carry out, and each answer would wait for a routine pass that has the thread.
const RIGHT_OF_WAY: Duration = Duration::from_millis(50);
/// So that a stream of changes slows routine, and does not stop it.
const MOST_GIVING_WAY: usize = 4;

thread_local! {
    /// When a pass for a change, of any controller, last had this thread.
    static LAST_URGENT: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Why a pass is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Change,
    /// The clock, or the start of the process.
    Routine,
}

/// Of one controller.
pub struct Lanes {
    slots: Semaphore,
    routine: Semaphore,
    stalled: Semaphore,
    gate: Mutex<()>,
}

pub struct Turn<'a> {
    /// A change that came during the wait makes a routine pass urgent.
    pub cause: Cause,
    permits: (SemaphorePermit<'a>, Option<SemaphorePermit<'a>>),
    stalled: &'a Semaphore,
}

impl Lanes {
    pub fn new() -> Self {
        Self {
            slots: Semaphore::new(CONCURRENT_PASSES),
            routine: Semaphore::new(CONCURRENT_ROUTINE),
            stalled: Semaphore::new(MOST_STALLED),
            gate: Mutex::new(()),
        }
    }

    pub async fn turn(&self, mut cause: Cause, changed: &Notify) -> anyhow::Result<Turn<'_>> {
        let mut routine = None;
        if cause == Cause::Routine {
            tokio::select! {
                biased;
                () = changed.notified() => cause = Cause::Change,
                permit = self.routine_permit() => routine = Some(permit?),
            }
        }
        Ok(Turn { cause, permits: (self.slots.acquire().await?, routine), stalled: &self.stalled })
    }

    async fn routine_permit(&self) -> anyhow::Result<SemaphorePermit<'_>> {
        let _gate = self.gate.lock().await;
        let permit = self.routine.acquire().await?;
        sleep(ROUTINE_GAP).await;
        for _ in 0..MOST_GIVING_WAY {
            let Some(last) = LAST_URGENT.get().filter(|last| last.elapsed() < RIGHT_OF_WAY) else { break };
            sleep_until(last + RIGHT_OF_WAY).await;
        }
        Ok(permit)
    }
}

impl Turn<'_> {
    pub async fn run<T>(self, pass: impl Future<Output = T>) -> T {
        let (mut pass, mut silence) = (pin!(pass), pin!(sleep(STALLED_AFTER)));
        let while_lively = std::future::poll_fn(|context| {
            let progress = pass.as_mut().poll(context);
            if self.cause == Cause::Change {
                LAST_URGENT.set(Some(Instant::now()));
            }
            match progress {
                Poll::Ready(outcome) => Poll::Ready(Some(outcome)),
                Poll::Pending if silence.is_elapsed() => Poll::Ready(None),
                Poll::Pending => {
                    silence.as_mut().reset(Instant::now() + STALLED_AFTER);
                    silence.as_mut().poll(context).map(|()| None)
                }
            }
        });
        if let Some(outcome) = while_lively.await {
            return outcome;
        }
        let _aside = tokio::select! {
            outcome = &mut pass => return outcome,
            permit = self.stalled.acquire() => permit,
        };
        drop(self.permits);
        pass.await
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;
    use std::sync::Arc;

    use tokio::time::timeout;

    use super::*;

    /// Only there to end a test that hangs.
    const DEADLINE: Duration = Duration::from_mins(1);

    async fn start_hanging(lanes: &Arc<Lanes>, count: usize, cause: Cause) {
        for lanes in std::iter::repeat_n(lanes.clone(), count) {
            tokio::spawn(async move {
                lanes.turn(cause, &Notify::new()).await.unwrap().run(pending::<()>()).await
            });
        }
        tokio::task::yield_now().await;
    }

    #[tokio::test]
    async fn passes_that_hang_make_room() {
        let lanes = Arc::new(Lanes::new());
        start_hanging(&lanes, 2 * CONCURRENT_PASSES, Cause::Change).await;
        assert_eq!(lanes.slots.available_permits(), 0);
        assert!(timeout(DEADLINE, lanes.turn(Cause::Change, &Notify::new())).await.is_ok());
    }

    #[tokio::test]
    async fn a_change_overtakes_routine_even_if_that_never_ends() {
        let (lanes, changed) = (Arc::new(Lanes::new()), Notify::new());
        lanes.stalled.forget_permits(MOST_STALLED);
        start_hanging(&lanes, 100, Cause::Routine).await;
        let mut turn = pin!(lanes.turn(Cause::Routine, &changed));
        assert!(timeout(Duration::from_millis(50), &mut turn).await.is_err());
        changed.notify_one();
        assert_eq!(timeout(DEADLINE, turn).await.unwrap().unwrap().cause, Cause::Change);
    }
}
