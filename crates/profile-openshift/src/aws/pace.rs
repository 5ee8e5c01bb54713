//! Any write to an object starts a pass, but AWS counts each call against the whole account.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use hostplane_engine::{Live, Subject};
use parking_lot::Mutex;

/// Drift in AWS sends no event.
const RECHECK: Duration = Duration::from_mins(5);
const FIRST_RETRY: Duration = Duration::from_secs(3);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// Tells versions of an object apart that differ in more than their status.
#[derive(PartialEq)]
pub struct Revision {
    uid: String,
    generation: Option<i64>,
    is_being_deleted: bool,
}

impl Revision {
    pub fn of<V>(object: &Live<V>) -> Self {
        Self {
            uid: object.uid().into(),
            generation: object.generation(),
            is_being_deleted: object.is_being_deleted(),
        }
    }
}

/// `I` is all that a turn is based on.
pub struct Pace<I>(Mutex<BTreeMap<Subject, Turn<I>>>);

impl<I> Default for Pace<I> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

struct Turn<I> {
    inputs: I,
    ended: Instant,
    pause: Duration,
}

impl<I: PartialEq> Pace<I> {
    /// How long the last turn still stands, unless what it was based on has changed.
    pub fn rest(&self, subject: &Subject, inputs: &I) -> Option<Duration> {
        let turns = self.0.lock();
        let last = turns.get(subject).filter(|last| last.inputs == *inputs)?;
        last.pause.checked_sub(last.ended.elapsed())
    }

    /// Returns the time until the next turn.
    pub fn note(&self, subject: &Subject, inputs: I, went_well: bool) -> Duration {
        let mut turns = self.0.lock();
        let pause = match turns.get(subject) {
            _ if went_well => RECHECK,
            Some(last) if last.inputs == inputs && last.pause < RECHECK => {
                LONGEST_RETRY.min(last.pause * 2)
            }
            _ => FIRST_RETRY,
        };
        turns.insert(
            subject.clone(),
            Turn {
                inputs,
                ended: Instant::now(),
                pause,
            },
        );
        pause
    }

    pub fn forget(&self, subject: &Subject) {
        self.0.lock().remove(subject);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_back_off_and_other_inputs_are_due_at_once() {
        let (pace, subject) = (Pace::default(), Subject::default());
        let pauses = [true, false, false, false, false, false, true]
            .map(|went_well| pace.note(&subject, 1, went_well).as_secs());
        assert_eq!(pauses, [300, 3, 6, 12, 24, 30, 300]);
        assert!(pace.rest(&subject, &1).is_some());
        assert!(pace.rest(&subject, &2).is_none());
    }
}
