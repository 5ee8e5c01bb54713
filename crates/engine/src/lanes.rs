//! Whose turn it is. Tenants take turns, a change goes before routine, and a pass that hangs makes room.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Duration;

use tokio::sync::{Mutex, Notify, OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep, sleep_until};

/// Each holds its plan, about a MiB, while it runs.
const CONCURRENT_PASSES: usize = 8;
/// The other slots are kept for changes.
const CONCURRENT_ROUTINE: usize = 4;
/// A pass that has had no answer for this long gives up its slot, and goes on beside the others.
const STALLED_AFTER: Duration = Duration::from_millis(500);
const MOST_STALLED: usize = 512;
/// Running and stalled ones. Further passes of that tenant wait without a slot.
const MOST_OF_A_TENANT: usize = 64;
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
    shares: parking_lot::Mutex<BTreeMap<String, Weak<Share>>>,
}

/// Of one tenant. Only the pass that holds a gate queues with those of other tenants, so they take turns.
struct Share {
    passes: Arc<Semaphore>,
    routine_gate: Mutex<()>,
    slot_gate: Mutex<()>,
}

pub struct Turn<'a> {
    /// A change that came during the wait makes a routine pass urgent.
    pub cause: Cause,
    permits: (SemaphorePermit<'a>, Option<SemaphorePermit<'a>>),
    stalled: &'a Semaphore,
    _share: (Arc<Share>, OwnedSemaphorePermit),
}

impl Lanes {
    pub fn new() -> Self {
        Self {
            slots: Semaphore::new(CONCURRENT_PASSES),
            routine: Semaphore::new(CONCURRENT_ROUTINE),
            stalled: Semaphore::new(MOST_STALLED),
            gate: Mutex::new(()),
            shares: Default::default(),
        }
    }

    pub async fn turn(
        &self,
        tenant: &str,
        mut cause: Cause,
        changed: &Notify,
    ) -> anyhow::Result<Turn<'_>> {
        let (share, mut as_routine) = (self.share(tenant), None);
        if cause == Cause::Routine {
            let permits = async {
                let _gate = share.routine_gate.lock().await;
                anyhow::Ok((
                    share.passes.clone().acquire_owned().await?,
                    self.routine_permit().await?,
                ))
            };
            tokio::select! {
                biased;
                () = changed.notified() => cause = Cause::Change,
                permits = permits => as_routine = Some(permits?),
            }
        }
        let (pass, routine) = match as_routine {
            Some((pass, routine)) => (pass, Some(routine)),
            None => (share.passes.clone().acquire_owned().await?, None),
        };
        // One that has a routine permit must not sit on it behind its tenant's changes.
        let gate = if routine.is_none() {
            Some(share.slot_gate.lock().await)
        } else {
            None
        };
        let slot = self.slots.acquire().await?;
        drop(gate);
        Ok(Turn {
            cause,
            permits: (slot, routine),
            stalled: &self.stalled,
            _share: (share, pass),
        })
    }

    fn share(&self, tenant: &str) -> Arc<Share> {
        let mut shares = self.shares.lock();
        shares
            .get(tenant)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                if shares.len().is_power_of_two() {
                    shares.retain(|_, share| share.strong_count() > 0);
                }
                let passes = Arc::new(Semaphore::new(MOST_OF_A_TENANT));
                let share = Arc::new(Share {
                    passes,
                    routine_gate: Mutex::new(()),
                    slot_gate: Mutex::new(()),
                });
                shares.insert(tenant.into(), Arc::downgrade(&share));
                share
            })
    }

    async fn routine_permit(&self) -> anyhow::Result<SemaphorePermit<'_>> {
        let _gate = self.gate.lock().await;
        let permit = self.routine.acquire().await?;
        sleep(ROUTINE_GAP).await;
        for _ in 0..MOST_GIVING_WAY {
            let Some(last) = LAST_URGENT
                .get()
                .filter(|last| last.elapsed() < RIGHT_OF_WAY)
            else {
                break;
            };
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

    use tokio::time::timeout;

    use super::*;

    /// Only there to end a test that hangs.
    const DEADLINE: Duration = Duration::from_mins(1);

    async fn start_hanging(lanes: &Arc<Lanes>, count: usize, cause: Cause) {
        for lanes in std::iter::repeat_n(lanes.clone(), count) {
            tokio::spawn(async move {
                lanes
                    .turn("a", cause, &Notify::new())
                    .await
                    .unwrap()
                    .run(pending::<()>())
                    .await
            });
        }
        tokio::task::yield_now().await;
    }

    #[tokio::test]
    async fn passes_that_hang_make_room() {
        let lanes = Arc::new(Lanes::new());
        start_hanging(&lanes, 2 * CONCURRENT_PASSES, Cause::Change).await;
        assert_eq!(lanes.slots.available_permits(), 0);
        assert!(
            timeout(DEADLINE, lanes.turn("a", Cause::Change, &Notify::new()))
                .await
                .is_ok()
        );
    }

    #[tokio::test]
    async fn a_change_overtakes_routine_even_if_that_never_ends() {
        let (lanes, changed) = (Arc::new(Lanes::new()), Notify::new());
        lanes.stalled.forget_permits(MOST_STALLED);
        start_hanging(&lanes, 100, Cause::Routine).await;
        let mut turn = pin!(lanes.turn("a", Cause::Routine, &changed));
        assert!(timeout(Duration::from_millis(50), &mut turn).await.is_err());
        changed.notify_one();
        assert_eq!(
            timeout(DEADLINE, turn).await.unwrap().unwrap().cause,
            Cause::Change
        );
    }

    #[tokio::test]
    async fn a_tenant_whose_passes_all_hang_holds_up_another_for_one_round() {
        let lanes = Arc::new(Lanes::new());
        start_hanging(&lanes, 150, Cause::Change).await;
        let changed = Notify::new();
        let turn = timeout(DEADLINE, lanes.turn("b", Cause::Change, &changed)).await;
        let stalled = MOST_STALLED - lanes.stalled.available_permits();
        assert!(
            turn.is_ok() && stalled <= CONCURRENT_PASSES,
            "it waited for {stalled}"
        );
    }
}
