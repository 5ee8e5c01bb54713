//! What the pod of a continuous backup tells the operator.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The program, and its container.
pub const PROGRAM: &str = "continuous-backup";
/// A label of the pod, with the name of its Deployment.
pub const LABEL: &str = "hostplane.dev/continuous-backup";
/// On the ConfigMap of that name: its [`Report`] in JSON.
pub const REPORT: &str = "hostplane.dev/report";
pub const CONDITION: &str = "ContinuousBackupReady";

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Report {
    /// Why the last moments cannot be restored, if that is so.
    pub trouble: Option<(Trouble, String)>,
    /// The last time that changes were lost since the pod started.
    pub last_gap: Option<String>,
}

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum Trouble {
    StoreFailed,
    SnapshotFailed,
    ChangesUnavailable,
    Gap,
    Starting,
}

/// The answer of the job `assemble`: the latest state that the backups hold.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Assembly {
    pub taken_at: Timestamp,
    pub revision: u64,
    pub snapshot_bytes: u64,
    /// What was damaged, and passed over.
    pub faults: Vec<String>,
}
