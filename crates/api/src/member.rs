//! What `etcd-member`, the first process in etcd's container, is told and tells.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const LAUNCHER: &str = "etcd-member";
/// The container that it runs in, and the label `app` of its pods.
pub const CONTAINER: &str = "etcd";
/// Where it serves [`Health`] as `/status`, in plain HTTP.
pub const HEALTH_PORT: u16 = 2382;

pub const USUAL_VOLUME_SIZE: &str = "8Gi";
/// With less than this free, etcd cannot make the next file of its log.
pub const VOLUME_FULL_BYTES: u64 = 64 << 20;
/// What a new log takes, with room to spare.
pub const LOG_BYTES: u64 = 256 << 20;

/// Its exit code when its member has no usable data, and the others have no quorum to give it theirs.
pub const DATA_LOST: i32 = 3;
/// Its exit code when etcd does not start with an image and flags that are on trial.
pub const DOES_NOT_START: i32 = 4;
/// The same when that etcd's version cannot follow that of the running members.
pub const WRONG_VERSION: i32 = 5;

/// On etcd's pod template: the restore whose data the members must have.
pub const RESTORE: &str = "hostplane.dev/restore";
/// Beside it: the restores that were taken back, with commas between them.
pub const UNDONE: &str = "hostplane.dev/undone-restores";

/// What the launcher cannot know by itself. A change restarts no pod.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Instructions {
    /// The cluster has never had data.
    pub is_new: bool,
    /// A new cluster starts with this snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot_url: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Health {
    pub database_bytes: u64,
    pub quota_bytes: u64,
    /// On the volume.
    pub free_bytes: u64,
    /// While etcd has NOSPACE raised, it takes no write but a deletion.
    pub has_space_alarm: bool,
    /// Its data differs from another member's, and no third one tells which is right.
    pub is_in_dispute: bool,
}

/// The answer of the job `inspect`.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Inspection {
    pub has_quorum: bool,
    /// It has the data of the restore that was asked about, in use or ready for use.
    pub has_restored_data: bool,
}

/// The answer of the job `survey`: the data of a member that has no quorum.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Survivor {
    /// Of the last entry in its log, or 0 if the log is damaged.
    pub term: u64,
    pub index: u64,
    /// That of its database. Its log may have a few writes more.
    #[serde(default)]
    pub revision: u64,
    /// When its data was last written to.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub written_at: Timestamp,
    /// What is wrong with data that still loads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flaw: Option<String>,
}

impl Survivor {
    /// Sound data comes before flawed data, and then the log that Raft would elect.
    pub fn rank(&self) -> impl Ord + use<> {
        (self.flaw.is_none(), self.term, self.index)
    }
}
