//! The condition `AddOnsAvailable`: whether the add-ons' pods run, and why not.

use std::sync::Arc;
use std::time::Duration;

use hostplane_api::guest::ADD_ONS_AVAILABLE;
use hostplane_api::views::{Pod, Scale};
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Cluster, Lister, Live, Reconciler, Rollout, Subject, Watch, joined, kinds};
use serde::Deserialize;

use crate::context::Context;
use crate::controller::{GuestController, whole_guest};
use crate::names::{APP_LABEL, MANAGED_SELECTOR, SYSTEM_NAMESPACE};
use crate::views::WithStatus;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DaemonSetStatus {
    desired_number_scheduled: u64,
    number_ready: u64,
    updated_number_scheduled: u64,
    observed_generation: i64,
}

pub struct AddOns(Arc<Context>);

impl GuestController for AddOns {
    fn new(context: Arc<Context>) -> Self {
        Self(context)
    }

    fn affected_from_outside(_: &Context, changed: &Live) -> Vec<Subject> {
        whole_guest(changed.kind() == kinds::CONTROL_PLANE)
    }
}

impl Reconciler for AddOns {
    const NAME: &'static str = "addons";

    fn watches(&self) -> Vec<Watch> {
        let ours = [
            kinds::DAEMON_SET,
            kinds::DEPLOYMENT,
            kinds::POD,
            kinds::API_SERVICE,
        ];
        let ours = ours.map(|kind| Watch::labelled(kind, MANAGED_SELECTOR));
        ours.into_iter().chain([Watch::all(kinds::NODE)]).collect()
    }

    /// Nodes change all the time, and the pods tell when one comes or goes.
    fn affected(&self, _: &Cluster, changed: &Live) -> Vec<Subject> {
        whole_guest(changed.kind() != kinds::NODE)
    }

    async fn reconcile(&self, guest: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        let finding = match guest.root().names(kinds::NODE).is_empty() {
            true => Finding {
                reason: "NoNodes".into(),
                ..Finding::unknown("the cluster has no node")
            },
            false => finding(&guest.namespace(SYSTEM_NAMESPACE), &guest.root()),
        };
        self.0.status.set_condition(ADD_ONS_AVAILABLE, finding);
        Ok(None)
    }
}

/// Both listers hold only our own objects.
fn finding(system: &dyn Lister, root: &dyn Lister) -> Finding {
    let workloads = [kinds::DAEMON_SET, kinds::DEPLOYMENT].into_iter();
    let short: Vec<_> = workloads
        .flat_map(|kind| system.list::<()>(kind))
        .filter_map(|workload| shortage(&workload, system))
        .collect();
    if !short.is_empty() {
        return Finding::new(false, "PodsNotReady", joined(short));
    }
    let silent = root
        .list::<()>(kinds::API_SERVICE)
        .into_iter()
        .find_map(|api| {
            let available = api.condition("Available").filter(|one| one.is_false())?;
            Some(format!("{}: {}", api.id(), available.message))
        });
    match silent {
        Some(message) => Finding::new(false, "APIServiceUnavailable", message),
        None => Finding::as_expected(""),
    }
}

/// Whether an add-on has no pod of an earlier template. One that cannot run at all has none.
pub fn is_updated(workload: &Live) -> bool {
    if workload.kind() != kinds::DAEMON_SET {
        return Rollout::of(workload).updated;
    }
    let status = workload.view::<WithStatus<DaemonSetStatus>>().status;
    Some(status.observed_generation) >= workload.generation()
        && status.updated_number_scheduled >= status.desired_number_scheduled
}

pub fn shortage(workload: &Live, system: &dyn Lister) -> Option<String> {
    let (ready, wanted) = if workload.kind() == kinds::DAEMON_SET {
        let status = workload.view::<WithStatus<DaemonSetStatus>>().status;
        (status.number_ready, status.desired_number_scheduled)
    } else {
        let Scale { spec, status } = workload.view();
        (status.ready_replicas, spec.replicas)
    };
    (ready < wanted).then(|| {
        let pods = system.list::<Pod>(kinds::POD);
        let cause = pods
            .iter()
            .filter(|pod| pod.label(APP_LABEL) == workload.label(APP_LABEL))
            .find_map(|pod| {
                Some(format!(
                    ": pod {}: {}",
                    pod.name(),
                    Rollout::trouble_of(pod)?
                ))
            });
        let (name, cause) = (workload.name(), cause.unwrap_or_default());
        format!("{name} has {ready} of {wanted} pods ready{cause}")
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::json;

    use super::*;

    #[test]
    fn the_condition_names_a_pod_that_cannot_start_and_then_an_api_that_is_silent() {
        let metadata = |name, app| json!({ "name": name, "labels": { APP_LABEL: app } });
        let pod = |name, app, why| {
            let container = json!({ "name": app, "state": { "waiting": { "message": why } } });
            let status = json!({ "containerStatuses": [container] });
            (
                kinds::POD.named(name),
                json!({ "metadata": metadata(name, app), "status": status }),
            )
        };
        let message = |ready: u64| {
            let status = json!({ "desiredNumberScheduled": 2, "numberReady": ready });
            let flannel = json!({ "metadata": metadata("flannel", "flannel"), "status": status });
            let down = json!({ "type": "Available", "status": "False", "message": "timeout" });
            let api = json!({ "metadata": { "name": "v1.a" }, "status": { "conditions": [down] } });
            let objects = BTreeMap::from([
                (kinds::DAEMON_SET.named("flannel"), flannel),
                (kinds::API_SERVICE.named("v1.a"), api),
                pod("a", "other", "no room"),
                pod("b", "flannel", "no image"),
            ]);
            finding(&objects, &objects).message
        };
        assert_eq!(
            message(1),
            "flannel has 1 of 2 pods ready: pod b: container flannel waits: no image"
        );
        assert_eq!(message(2), "APIService v1.a: timeout");
    }
}
