//! The one verdict on an object that `kubectl wait`, Flux, Helm and Argo CD read.
//!
//! They follow kstatus, which takes the first of these that applies: `status.observedGeneration` is
//! behind, `Reconciling` or `Stalled` is True, or else whatever `Ready` says. An object that has
//! none of them counts as done.

use hostplane_api::{Condition, ConditionStatus};
use jiff::Timestamp;

use crate::conditions::{self, Finding};

pub const READY: &str = "Ready";
pub const RECONCILING: &str = "Reconciling";
pub const STALLED: &str = "Stalled";

/// Each variant has a reason and a message. Its finding's own status does not count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Readiness {
    /// The object is what its spec asks for.
    Ready(Finding),
    /// It is not yet, and may get there by itself.
    Pending(Finding),
    /// Somebody has to act.
    Stalled(Finding),
}

impl Readiness {
    pub fn into_finding(self) -> Finding {
        let (Self::Ready(finding) | Self::Pending(finding) | Self::Stalled(finding)) = self;
        finding
    }

    /// Sets `Ready`, and has `Stalled` in the list only while that is True.
    pub fn set(self, list: &mut Vec<Condition>, generation: Option<i64>, now: Timestamp) {
        let (is_ready, is_stalled, finding) = match self {
            Self::Ready(finding) => (true, false, finding),
            Self::Pending(finding) => (false, false, finding),
            Self::Stalled(finding) => (false, true, finding),
        };
        conditions::set(list, READY, finding.clone().with(is_ready), generation, now);
        match is_stalled {
            true => conditions::set(list, STALLED, finding.with(true), generation, now),
            false => list.retain(|condition| condition.name != STALLED),
        }
    }
}

impl Finding {
    /// The same reason and message, for a condition that holds or does not.
    pub fn with(self, holds: bool) -> Self {
        Self {
            status: holds.into(),
            ..self
        }
    }

    /// The first of the named conditions that has this status.
    pub fn first(list: &[Condition], names: &[&str], status: ConditionStatus) -> Option<Self> {
        let find =
            |name: &&str| (list.iter()).find(|one| one.name == *name && one.status == status);
        let found = names.iter().find_map(find)?;
        Some(Self {
            status,
            reason: found.reason.clone().into(),
            message: found.message.clone(),
        })
    }
}
