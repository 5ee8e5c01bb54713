//! The status of ClusterVersion and Authentication, from which the HostedCluster gets its own.

use std::sync::Arc;
use std::time::Duration;

use hostplane_api::{ConditionStatus, MAX_REASON};
use hostplane_engine::conditions::Finding;
use hostplane_engine::object::Fields;
use hostplane_engine::{Cluster, Kind, Reconciler, Subject, Watch};
use serde_json::{Value, json};

use super::kinds;
use crate::context::Context;
use crate::controllers::{GuestController, whole_guest};

const PREFIX: &str = "ClusterVersion";
const CONDITIONS: [&str; 6] = [
    "ClusterVersionAvailable",
    "ClusterVersionFailing",
    "ClusterVersionProgressing",
    "ClusterVersionReleaseAccepted",
    "ClusterVersionRetrievedUpdates",
    "ClusterVersionUpgradeable",
];
const USUAL_REASON: &str = "FromClusterVersion";

pub struct VersionStatus(Arc<Context>);

impl GuestController for VersionStatus {
    fn new(context: Arc<Context>) -> Self {
        Self(context)
    }

    fn affected_from_outside(_: &Context, kind: &'static Kind, _: &Value) -> Vec<Subject> {
        whole_guest(kind == kinds::CONTROL_PLANE)
    }
}

impl Reconciler for VersionStatus {
    const NAME: &'static str = "hcpstatus";

    fn watches(&self) -> Vec<Watch> {
        [kinds::CLUSTER_VERSION, kinds::AUTHENTICATION]
            .map(Watch::optional)
            .into()
    }

    fn affected(&self, _: &Cluster, _: &hostplane_engine::Live) -> Vec<Subject> {
        whole_guest(true)
    }

    async fn reconcile(&self, guest: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        let board = &self.0.board;
        let version = guest.root().get(&kinds::CLUSTER_VERSION.named("version"));
        for name in CONDITIONS {
            board.set_condition(name, finding(version.as_ref(), &name[PREFIX.len()..]));
        }
        if let Some(status) = version.as_ref().map(|version| &version["status"]) {
            board.set_field("versionStatus", summary(status));
            for (field, source) in [("version", "version"), ("releaseImage", "image")] {
                if !status["desired"][source].text().is_empty() {
                    board.set_field(field, status["desired"][source].clone());
                }
            }
        }
        if let Some(authentication) = guest.root().get(&kinds::AUTHENTICATION.named("cluster")) {
            let status = authentication["status"]
                .as_object()
                .cloned()
                .unwrap_or_default();
            board.set_field("configuration", json!({ "authentication": status }));
        }
        Ok(None)
    }
}

/// HyperShift's schema requires the fields that are written even when they are empty.
fn summary(status: &Value) -> Value {
    let mut desired = status["desired"].as_object().cloned().unwrap_or_default();
    for field in ["version", "image"] {
        desired.entry(field).or_insert("".into());
    }
    let mut summary = json!({
        "desired": desired,
        "observedGeneration": status["observedGeneration"].count(),
        "availableUpdates": status["availableUpdates"],
    });
    for list in ["history", "conditionalUpdates"]
        .into_iter()
        .filter(|list| !status[list].items().is_empty())
    {
        summary[list] = status[list].clone();
    }
    summary
}

fn finding(version: Option<&Value>, name: &str) -> Finding {
    let Some(version) = version else {
        return Finding::unknown("the hosted cluster has no ClusterVersion");
    };
    let Some(condition) = version.condition(name) else {
        let message = "ClusterVersion does not have this condition";
        // The version operator reports only what stands in an upgrade's way.
        return if name == "Upgradeable" {
            Finding::new(true, USUAL_REASON, message)
        } else {
            Finding::unknown(message)
        };
    };
    let reason = Some(condition["reason"].text())
        .filter(|reason| is_reason(reason))
        .unwrap_or(USUAL_REASON);
    Finding {
        status: serde_json::from_value(condition["status"].clone())
            .unwrap_or(ConditionStatus::Unknown),
        reason: reason.to_owned().into(),
        message: condition["message"].text().into(),
    }
}

/// ClusterVersion takes any text. With one that the HostedControlPlane refuses, no condition would be written.
fn is_reason(text: &str) -> bool {
    text.len() <= MAX_REASON
        && text.starts_with(|c: char| c.is_ascii_alphabetic())
        && !text.ends_with([',', ':'])
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_,:".contains(c))
}
