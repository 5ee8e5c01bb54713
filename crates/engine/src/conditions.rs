//! A list of conditions that several writers share.

use std::borrow::Cow;

use hostplane_api::fields::ALL_APPLIED;
use hostplane_api::{AS_EXPECTED, Condition, ConditionStatus, FieldError};
use jiff::Timestamp;

/// In bytes. Well under the API's limit, and the limit of an Event's note.
const MAX_MESSAGE: usize = 1024;

/// A condition as a pass finds it, before it has a time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub status: ConditionStatus,
    pub reason: Cow<'static, str>,
    pub message: String,
}

impl Finding {
    pub fn new(
        holds: bool,
        reason: impl Into<Cow<'static, str>>,
        message: impl Into<String>,
    ) -> Self {
        Self {
            status: holds.into(),
            reason: reason.into(),
            message: message.into(),
        }
    }

    pub fn as_expected(message: impl Into<String>) -> Self {
        Self::new(true, AS_EXPECTED, message)
    }

    pub fn unknown(message: impl Into<String>) -> Self {
        Self {
            status: ConditionStatus::Unknown,
            reason: "StatusUnknown".into(),
            message: message.into(),
        }
    }

    /// For [`ALL_APPLIED`]. `None` while no setting has ever been without effect.
    pub fn of_settings(unused: &[FieldError], present: &[Condition]) -> Option<Self> {
        let message = crate::joined(unused);
        match unused {
            [] => present
                .iter()
                .any(|condition| condition.name == ALL_APPLIED)
                .then(|| Self::as_expected("")),
            _ => Some(Self::new(false, "SettingHasNoEffect", message)),
        }
    }

    pub fn holds(&self) -> bool {
        self.status == ConditionStatus::True
    }
}

/// Sets one condition and leaves the others. Its time moves only when its status does.
pub fn set(
    list: &mut Vec<Condition>,
    name: &str,
    finding: Finding,
    generation: Option<i64>,
    now: Timestamp,
) {
    let Finding {
        status,
        reason,
        mut message,
    } = finding;
    let reason = &reason[..reason.floor_char_boundary(hostplane_api::MAX_REASON)];
    shorten(&mut message);
    let condition = |last_transition_time| Condition {
        name: name.into(),
        status,
        reason: reason.into(),
        message,
        last_transition_time,
        observed_generation: generation,
    };
    match list.iter_mut().find(|present| present.name == name) {
        Some(present) if present.status == status => {
            *present = condition(present.last_transition_time)
        }
        Some(present) => *present = condition(now),
        None => list.push(condition(now)),
    }
}

/// Cuts a message to the length that a status may hold.
pub fn shorten(message: &mut String) {
    if message.len() > MAX_MESSAGE {
        message.truncate(message.floor_char_boundary(MAX_MESSAGE - 3));
        message.push_str("...");
    }
}

/// A condition that was set twice in a pass has not moved if it ends where it began.
pub fn keep_times(list: &mut [Condition], before: &[Condition]) {
    for condition in list {
        if let Some(old) = before
            .iter()
            .find(|old| (&old.name, old.status) == (&condition.name, condition.status))
        {
            condition.last_transition_time = old.last_transition_time;
        }
    }
}

/// The time as an API server stores it, so that a status compares equal after the round trip.
pub fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_moves_only_with_the_status() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut list = Vec::new();
        set(
            &mut list,
            "Ready",
            Finding::new(false, "A", "a"),
            Some(1),
            at(1),
        );
        set(
            &mut list,
            "Ready",
            Finding::new(false, "B", "b"),
            Some(2),
            at(2),
        );
        assert_eq!(
            (list[0].reason.as_str(), list[0].last_transition_time),
            ("B", at(1))
        );
        set(&mut list, "Ready", Finding::as_expected(""), Some(2), at(3));
        assert_eq!((list.len(), list[0].last_transition_time), (1, at(3)));
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        let mut list = Vec::new();
        set(
            &mut list,
            "Ready",
            Finding::unknown("é".repeat(MAX_MESSAGE)),
            None,
            now(),
        );
        assert!(list[0].message.len() <= MAX_MESSAGE && list[0].message.ends_with("é..."));
    }
}
