//! `spec.pausedUntil`, which HostedClusters, control planes and NodePools all have.

use std::time::Duration;

use hostplane_runtime::flags::parse_bool;
use jiff::Timestamp;
use serde_json::Value;

use crate::conditions::Finding;

#[derive(Debug, PartialEq, Eq)]
pub enum Pause {
    Off,
    /// HyperShift goes on when it cannot read the value.
    Unreadable(String),
    Indefinite,
    Until(Timestamp, Duration),
}

impl<V> crate::Live<V> {
    pub fn pause(&self, now: Timestamp) -> Pause {
        Pause::of(self.json(), now)
    }
}

impl Pause {
    fn of(object: &Value, now: Timestamp) -> Self {
        let Some(text) = object["spec"]["pausedUntil"].as_str() else {
            return Self::Off;
        };
        match (parse_bool(text), text.parse::<Timestamp>()) {
            (Ok(true), _) => Self::Indefinite,
            (_, Ok(end)) if end > now => Self::Until(end, end.duration_since(now).unsigned_abs()),
            (Err(_), Err(_)) => Self::Unreadable(text.into()),
            _ => Self::Off,
        }
    }

    pub fn is_on(&self) -> bool {
        matches!(self, Self::Indefinite | Self::Until(..))
    }

    pub fn remaining(&self) -> Option<Duration> {
        if let Self::Until(_, remaining) = self {
            Some(*remaining)
        } else {
            None
        }
    }

    pub fn finding(&self) -> Finding {
        let paused = |message: String| Finding::new(false, "ReconciliationPaused", message);
        match self {
            Self::Off => Finding::as_expected(""),
            Self::Indefinite => paused("paused until spec.pausedUntil is removed".into()),
            Self::Until(end, _) => paused(format!("paused until {end} by spec.pausedUntil")),
            Self::Unreadable(text) => {
                let message =
                    format!("spec.pausedUntil: {text:?} is neither a boolean nor an RFC 3339 time");
                Finding::new(true, "InvalidPausedUntilValue", message)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pause_is_a_boolean_or_a_time() {
        let now = "2030-01-01T00:00:00Z".parse().unwrap();
        let pause = |text: &str| Pause::of(&json!({ "spec": { "pausedUntil": text } }), now);
        assert_eq!(pause("true"), Pause::Indefinite);
        assert_eq!(pause("false"), Pause::Off);
        assert_eq!(pause("2029-12-31T00:00:00Z"), Pause::Off);
        assert_eq!(
            pause("2030-01-01T01:01:00+01:00").remaining(),
            Some(Duration::from_secs(60))
        );
        assert_eq!(pause("soon"), Pause::Unreadable("soon".into()));
    }
}
