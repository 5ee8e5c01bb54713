//! The status of ClusterVersion and Authentication, from which the HostedCluster gets its own.

use std::sync::Arc;
use std::time::Duration;

use hostplane_api::MAX_REASON;
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Cluster, Live, Reconciler, Subject, Watch, to_json};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::context::Context;
use crate::controller::{GuestController, whole_guest};
use crate::kinds;
use crate::status::Mirrored;
use crate::views::WithStatus;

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

    fn affected_from_outside(_: &Context, changed: &Live) -> Vec<Subject> {
        whole_guest(changed.kind() == kinds::CONTROL_PLANE)
    }
}

impl Reconciler for VersionStatus {
    const NAME: &'static str = "hcpstatus";

    fn watches(&self) -> Vec<Watch> {
        [kinds::CLUSTER_VERSION, kinds::AUTHENTICATION]
            .map(Watch::optional)
            .into()
    }

    fn affected(&self, _: &Cluster, _: &Live) -> Vec<Subject> {
        whole_guest(true)
    }

    async fn reconcile(&self, guest: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        let status = &self.0.status;
        let version = guest.root().get(&kinds::CLUSTER_VERSION.named("version"));
        for name in CONDITIONS {
            status.set_condition(name, finding(version.as_ref(), &name[PREFIX.len()..]));
        }
        let mut found = Mirrored::default();
        if let Some(version) = version {
            let summary = version.view::<WithStatus<Summary>>().status;
            let set = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
            found.version = set(&summary.desired.version);
            found.release_image = set(&summary.desired.image);
            found.version_status = Some(to_json(&summary));
        }
        let id = kinds::AUTHENTICATION.named("cluster");
        if let Some(live) = guest.root().get::<WithStatus<_>>(&id) {
            let authentication = live.into_view().status;
            found.configuration = Some(to_json(&ConfigurationStatus { authentication }));
        }
        status.change(|status| status.mirrored = found.or(&status.mirrored));
        Ok(None)
    }
}

/// Of ClusterVersion's status. HyperShift's schema requires the fields that are written even when they are empty.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Summary {
    desired: Release,
    observed_generation: u64,
    available_updates: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    history: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    conditional_updates: Vec<Value>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Release {
    version: String,
    image: String,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Serialize)]
struct ConfigurationStatus {
    authentication: Map<String, Value>,
}

fn finding(version: Option<&Live>, name: &str) -> Finding {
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
    let reason = Some(condition.reason.as_str())
        .filter(|reason| is_reason(reason))
        .unwrap_or(USUAL_REASON);
    Finding {
        status: condition.status,
        reason: reason.to_owned().into(),
        message: condition.message,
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
