//! ControlPlaneRestore: the replacement of a managed etcd's data, by a backup or by one member's.
//!
//! It lies in the control plane's namespace. A command creates it and watches its status. The restore
//! controller moves it from phase to phase, and the control plane's plan follows the phase.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Condition;
use crate::member::Survivor;
use crate::schema::{immutable, keyed_by_type, never_unset};

pub const GROUP: &str = "hostplane.dev";
pub const VERSION: &str = "v1alpha1";

/// Of the resource, and of the Secret beside it that holds a backup's keys.
pub fn name(number: u64) -> String {
    format!("restore-{number}")
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// Higher than that of any earlier restore; by convention the Unix time.
    #[schemars(transform = immutable, range(min = 1))]
    pub number: u64,
    /// The backup to restore. Without one, etcd is rebuilt from a surviving member's data.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = immutable)]
    pub backup: Option<Backup>,
    /// The member to rebuild from, in place of the most advanced.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = immutable)]
    pub member: Option<String>,
    /// The operator has begun it, and chooses between a member's data and the continuous backup.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schemars(transform = immutable)]
    pub automatic: bool,
    /// The snapshot is uploaded, or the loss that the status tells of is accepted. Nothing stops before.
    #[serde(default)]
    #[schemars(transform = never_unset)]
    pub proceed: bool,
    /// Return to the old data. Deleting the resource does the same.
    #[serde(default)]
    #[schemars(transform = never_unset)]
    pub cancel: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Backup {
    /// When the backup was taken.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub taken_at: Timestamp,
    /// The size of its snapshot of etcd.
    pub snapshot_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: Phase,
    /// When the phase began.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub since: Option<Timestamp>,
    /// What the phase waits for.
    pub message: String,
    /// Why it returns, or has returned, to the old data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// The number of the restore that the old data comes from, or 0.
    pub previous: u64,
    /// The member that gets the new data first. The others copy it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub founder: Option<String>,
    /// What each member has, when etcd is to be rebuilt from one of them.
    pub members: Vec<MemberState>,
    /// The state of the continuous backup that an automatic recovery has chosen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<Backup>,
    /// Where an automatic recovery has its data from, and which writes may be lost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loss: Option<String>,
    /// The backup of the state that was replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub way_back: Option<WayBack>,
    /// What did not come back as it was.
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready once it has succeeded, and Stalled once it has ended otherwise.
    #[schemars(transform = keyed_by_type)]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct MemberState {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Survivor>,
    /// Why it has no data to offer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WayBack {
    pub file_name: String,
    /// Those whose volumes hold it, the most advanced first.
    pub members: Vec<String>,
}

/// Until Switching the old data is untouched, and until StoppingWrites the cluster serves.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
pub enum Phase {
    #[default]
    Preparing,
    AwaitingUser,
    Proving,
    StoppingWrites,
    Saving,
    Switching,
    Loading,
    Starting,
    RollingBack,
    Succeeded,
    Failed,
    Cancelled,
}

impl Phase {
    pub fn has_ended(self) -> bool {
        self >= Self::Succeeded
    }
}
