//! The status and the annotations that a pass leaves on a pool.

use std::collections::BTreeMap;

use hostplane_api::node_pool::Status;
use hostplane_api::{AS_EXPECTED, Condition, MAX_REASON};
use hostplane_engine::conditions::{self, Finding};
use hostplane_engine::object::Fields;
use hostplane_engine::{Namespace, kinds};
use jiff::Timestamp;
use serde_json::{Value, json};

use hostplane_engine::patch;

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

/// Why a pass ended early.
#[derive(Debug)]
pub enum Halt {
    /// For something that will come by itself, as in "waiting for ...".
    Waiting(String),
    /// The same for a part of the cluster, of which a watch will tell.
    WaitingForCluster(String),
    /// Only the user can put this right.
    Refused(String),
    /// Trying again may help.
    Failed(anyhow::Error),
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(error)
    }
}

pub struct Report {
    pub status: Status,
    /// Whether this pass has found machines or user data that Ready speaks of.
    pub has_judged_readiness: bool,
    annotations: BTreeMap<&'static str, String>,
    generation: Option<i64>,
    now: Timestamp,
}

impl Report {
    pub fn new(pool: &Value, now: Timestamp) -> Self {
        let annotations = BTreeMap::new();
        Self {
            status: status_of(pool),
            has_judged_readiness: false,
            annotations,
            generation: pool["metadata"]["generation"].as_i64(),
            now,
        }
    }

    pub fn set(&mut self, name: &str, mut finding: Finding) {
        let end = finding.reason.floor_char_boundary(MAX_REASON);
        finding.reason.to_mut().truncate(end);
        conditions::set(
            &mut self.status.conditions,
            name,
            finding,
            self.generation,
            self.now,
        );
    }

    /// For a condition that tells a state, in which False is no fault.
    pub fn tell(&mut self, name: &str, holds: bool, message: impl Into<String>) {
        self.set(name, Finding::new(holds, AS_EXPECTED, message));
    }

    pub fn remove(&mut self, name: &str) {
        self.status
            .conditions
            .retain(|condition| condition.name != name);
    }

    pub fn set_or_remove(&mut self, name: &str, finding: Option<Finding>) {
        match finding {
            Some(finding) => self.set(name, finding),
            None => self.remove(name),
        }
    }

    pub fn judge_readiness(&mut self, finding: Finding) {
        self.set(condition::READY, finding);
        self.has_judged_readiness = true;
    }

    pub fn find(&self, name: &str) -> Option<&Condition> {
        self.status
            .conditions
            .iter()
            .find(|condition| condition.name == name)
    }

    pub fn holds(&self, name: &str) -> bool {
        self.find(name)
            .is_some_and(|found| found.status == true.into())
    }

    /// Makes the condition False. The pass is to end with what this returns.
    pub fn refuse(&mut self, name: &str, message: impl Into<String>) -> Halt {
        let message = message.into();
        self.set(name, Finding::new(false, VALIDATION_FAILED, &message));
        Halt::Refused(message)
    }

    /// Sets the condition from the outcome of a check.
    pub fn require<T>(&mut self, name: &str, checked: Result<T, String>) -> Result<T, Halt> {
        let value = checked.map_err(|message| self.refuse(name, message))?;
        self.tell(name, true, "");
        Ok(value)
    }

    pub fn annotate(&mut self, key: &'static str, value: impl Into<String>) {
        self.annotations.insert(key, value.into());
    }

    /// The annotation as it will be once the report is saved.
    pub fn annotation<'a>(&'a self, pool: &'a Value, key: &str) -> Option<&'a str> {
        self.annotations
            .get(key)
            .map(String::as_str)
            .or(pool.annotation(key))
    }

    /// Annotations go first, so that whoever waits for a condition finds them.
    pub async fn save(mut self, home: Namespace<'_>, pool: &Value) -> anyhow::Result<()> {
        let annotations = json!({ "metadata": { "annotations": self.annotations } });
        let pool = patch::converge(home, kinds::NODE_POOL, pool, &annotations).await?;
        let place = |name: &str| {
            condition::ORDER
                .iter()
                .position(|known| *known == name)
                .unwrap_or(usize::MAX)
        };
        self.status
            .conditions
            .sort_by_key(|condition| place(&condition.name));
        if self.status != status_of(&pool) {
            home.patch_status(kinds::NODE_POOL, &pool, json!(self.status))
                .await?;
        }
        Ok(())
    }
}

/// HyperShift can leave a condition without a status, which must not cost the others their times.
fn status_of(pool: &Value) -> Status {
    let status = &pool["status"];
    let readable = |condition: &Value| serde_json::from_value::<Condition>(condition.clone()).ok();
    Status {
        replicas: status["replicas"].count().try_into().unwrap_or_default(),
        version: status["version"].as_str().map(Into::into),
        platform: serde_json::from_value(status["platform"].clone()).unwrap_or_default(),
        conditions: status["conditions"]
            .items()
            .iter()
            .filter_map(readable)
            .collect(),
    }
}
