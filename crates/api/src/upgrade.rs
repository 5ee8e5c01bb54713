//! ClusterUpgrade: the move of some Kubernetes clusters to one release, a few at a time.
//!
//! It lies beside the HostedClusters, and reaches no other namespace. A command creates it and watches
//! its status. The operator writes with its own rights, so admission judges the spec by its writer's.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Condition;
use crate::hosted_cluster::ReleaseImage;
use crate::schema::{immutable, keyed_by_type, without_repeats};

/// It cannot change. Deleting the resource stops the upgrade.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = immutable)]
pub struct Spec {
    /// The release of Kubernetes that the clusters and their pools get.
    pub release: ReleaseImage,
    /// HostedClusters of this namespace, in the order in which they move.
    #[schemars(length(min = 1, max = 1000), inner(length(min = 1, max = 63)), transform = without_repeats)]
    pub clusters: Vec<String>,
    /// How many clusters move at once. The next ones wait until these are upgraded.
    #[serde(default)]
    #[schemars(range(min = 1), extend("x-default" = 3))]
    pub batch: u16,
    /// How long a backup, a control plane, or each machine of a pool may take.
    #[serde(default)]
    #[schemars(range(min = 1), extend("x-default" = 1800))]
    pub step_timeout_seconds: u32,
    /// Only check the clusters, and say what would be done.
    #[serde(default)]
    pub dry_run: bool,
    /// Leave the NodePools as they are.
    #[serde(default)]
    pub control_plane_only: bool,
    /// Do not ask the API servers whether APIs are in use that the release removes.
    #[serde(default, rename = "skipAPICheck")]
    pub skip_api_check: bool,
    /// Take no backup first, even where there is a schedule.
    #[serde(default)]
    pub skip_backup: bool,
    /// The operator deletes this resource so long after it has ended. Without this, it stays.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_seconds_after_finished: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: Phase,
    /// One entry for each cluster of the spec.
    pub clusters: Vec<Progress>,
    /// When it succeeded or failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub completion_time: Option<Timestamp>,
    #[schemars(transform = keyed_by_type)]
    pub conditions: Vec<Condition>,
}

crate::has_conditions!(Status);

/// Nothing is changed until every cluster has passed its checks, nor after the first failure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Phase {
    #[default]
    Checking,
    Upgrading,
    Succeeded,
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Progress {
    pub name: String,
    pub step: Step,
    /// What the step waits for, what is still to do, or why it failed.
    pub message: String,
    /// Since when the step, or its pool, has been waited for.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub since: Option<Timestamp>,
    /// The last pool that was given the release. Pools move in the order of their names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
}

/// How far one cluster is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Step {
    #[default]
    Checking,
    Queued,
    Backup,
    ControlPlane,
    Pools,
    Done,
    Failed,
}

impl Phase {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}

impl Status {
    pub fn of(&self, cluster: &str) -> Option<&Progress> {
        self.clusters.iter().find(|one| one.name == cluster)
    }
}

/// What others read of one.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Upgrade {
    pub spec: Option<Spec>,
    pub status: Status,
}

impl Upgrade {
    /// Whether it is, or was, to change this cluster.
    pub fn concerns(&self, cluster: &str) -> bool {
        let spec = self.spec.as_ref().filter(|spec| !spec.dry_run);
        spec.is_some_and(|spec| spec.clusters.iter().any(|name| name == cluster))
    }

    /// Whether it may still change this cluster.
    pub fn is_under_way_for(&self, cluster: &str) -> bool {
        let is_done = (self.status.of(cluster)).is_some_and(|one| one.step == Step::Done);
        self.concerns(cluster) && !self.status.phase.has_ended() && !is_done
    }
}
