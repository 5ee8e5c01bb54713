//! The status and the annotations that a pass leaves on a pool.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use hostplane_api::node_pool::PlatformStatus;
use hostplane_api::{AS_EXPECTED, Condition};
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Blocked, Live, Namespace, Patch, Report};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

const WHILE_WATCHING: Duration = Duration::from_mins(2);

pub const VALIDATION_FAILED: &str = "ValidationFailed";
pub const NOT_FOUND: &str = "NotFound";
pub const WAITING: &str = "Waiting";

macro_rules! conditions {
    ($($constant:ident = $name:literal,)*) => {
        $(pub const $constant: &str = $name;)*
        pub(super) const ORDER: &[&str] = &[$($constant),*];
    };
}

/// In the order in which the status lists them. Any others follow.
pub mod condition {
    conditions! {
        AUTOSCALING = "AutoscalingEnabled",
        MANAGEMENT = "UpdateManagementEnabled",
        RELEASE = "ValidReleaseImage",
        IGNITION_ENDPOINT = "IgnitionEndpointAvailable",
        ARCH = "ValidArchPlatform",
        ACTIVE = "ReconciliationActive",
        SKEW = "SupportedVersionSkew",
        MACHINE_CONFIG = "ValidMachineConfig",
        TUNING_CONFIG = "ValidTuningConfig",
        UPDATING_CONFIG = "UpdatingConfig",
        UPDATING_VERSION = "UpdatingVersion",
        UPDATING_TEMPLATE = "UpdatingPlatformMachineTemplate",
        PAYLOAD = "ValidGeneratedPayload",
        REACHED = "ReachedIgnitionEndpoint",
        MACHINES_READY = "AllMachinesReady",
        NODES_HEALTHY = "AllNodesHealthy",
        NETWORK_CONFLICT = "ClusterNetworkCIDRConflict",
        PLATFORM_CONFIG = "ValidPlatformConfig",
        PLATFORM_IMAGE = "ValidPlatformImage",
        SECURITY_GROUP = "AWSSecurityGroupAvailable",
        MACHINE_TEMPLATE = "ValidMachineTemplate",
        LIVE_MIGRATABLE = "KubeVirtNodesLiveMigratable",
        CLUSTER_API = "ClusterAPIAvailable",
        AUTO_REPAIR = "AutorepairEnabled",
        READY = "Ready",
        SUCCEEDED = "ReconciliationSucceeded",
    }
}

/// Waits for a part of the cluster, of which a watch will tell. `what` completes "waiting for ...".
pub fn awaiting_cluster(what: impl Display) -> Blocked {
    Blocked::waiting(what).with_retry_after(WHILE_WATCHING)
}

/// A pool's status. Unlike the API's type it can tell that `replicas` is absent, so that 0 is written too.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Status {
    pub replicas: Option<i32>,
    pub version: Option<String>,
    pub platform: Option<PlatformStatus>,
    pub conditions: Vec<Condition>,
}

hostplane_api::has_conditions!(Status);

/// The report on a pool's status, with the annotations that are written before it.
pub struct PoolReport<'a> {
    report: Report<'a, Status>,
    /// Whether this pass has found machines or user data that Ready speaks of.
    pub has_judged_readiness: bool,
    /// Whether the pool has Machines, and this pass has found some missing or behind.
    pub awaits_machines: bool,
    annotations: BTreeMap<&'static str, String>,
}

impl<'a> Deref for PoolReport<'a> {
    type Target = Report<'a, Status>;

    fn deref(&self) -> &Self::Target {
        &self.report
    }
}

impl DerefMut for PoolReport<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.report
    }
}

impl<'a> PoolReport<'a> {
    pub fn new<V>(home: Namespace<'a>, pool: &Live<V>, now: Timestamp) -> anyhow::Result<Self> {
        let mut report =
            Report::<Status>::new(home, Live::new(pool.kind(), pool.json().clone()), now)?;
        report.status.replicas.get_or_insert_default();
        Ok(Self {
            report,
            has_judged_readiness: false,
            awaits_machines: false,
            annotations: BTreeMap::new(),
        })
    }

    /// For a condition that tells a state, in which False is no fault.
    pub fn tell(&mut self, name: &str, holds: bool, message: impl Into<String>) {
        self.set(name, Finding::new(holds, AS_EXPECTED, message));
    }

    pub fn judge_readiness(&mut self, finding: Finding) {
        self.set(condition::READY, finding);
        self.has_judged_readiness = true;
    }

    /// Makes the condition False. The pass is to end with what this returns.
    pub fn refuse(&mut self, name: &str, blocked: Blocked) -> Blocked {
        self.set(name, blocked.finding(VALIDATION_FAILED));
        blocked
    }

    /// Sets the condition from the outcome of a check.
    pub fn require<T>(&mut self, name: &str, checked: Result<T, Blocked>) -> Result<T, Blocked> {
        let value = checked.map_err(|blocked| self.refuse(name, blocked))?;
        self.tell(name, true, "");
        Ok(value)
    }

    pub fn annotate(&mut self, key: &'static str, value: impl Into<String>) {
        self.annotations.insert(key, value.into());
    }

    /// The pool's annotation as it will be once the report is saved.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        let pending = self.annotations.get(key).map(String::as_str);
        pending.or(self.object.annotation(key))
    }

    /// Annotations go first, so that whoever waits for a condition finds them.
    pub async fn save(&mut self) -> anyhow::Result<()> {
        self.report
            .update(&Patch::new().annotations(&self.annotations))
            .await?;
        let place = |name: &str| {
            condition::ORDER
                .iter()
                .position(|known| *known == name)
                .unwrap_or(usize::MAX)
        };
        self.status
            .conditions
            .sort_by_key(|condition| place(&condition.name));
        self.report.write().await?;
        Ok(())
    }
}
