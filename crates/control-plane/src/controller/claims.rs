//! etcd's claims. One that is being deleted lasts only as long as its pod, so nothing of ours stops that.

use hostplane_api::upkeep::ETCD_VOLUMES_KEPT;
use hostplane_engine::conditions::Finding;
use hostplane_engine::object::Fields;
use hostplane_engine::{Component, ComponentName, Namespace, Object, kinds};
use serde_json::Value;

use super::pods;
use super::report::Report;
use crate::components::etcd;
use crate::workload::DATA_VOLUME;

const BUDGET: ComponentName = ComponentName("etcd-budget");

pub(super) fn prefix() -> String {
    format!("{DATA_VOLUME}-{}-", etcd::NAME)
}

pub(super) fn all(namespace: Namespace) -> Vec<Value> {
    let prefix = prefix();
    let is_members = |claim: &Value| {
        claim
            .name()
            .strip_prefix(&prefix)
            .is_some_and(|n| n.parse::<u8>().is_ok())
    };
    namespace
        .list(kinds::CLAIM)
        .into_iter()
        .filter(is_members)
        .collect()
}

/// Why no pod of etcd may be stopped, if there is a reason.
pub fn obstacle_to_stopping(namespace: Namespace) -> Option<String> {
    let doomed: Vec<_> = all(namespace)
        .into_iter()
        .filter(Fields::is_being_deleted)
        .collect();
    let held = doomed.iter().find_map(|claim| {
        let holds = |pod: &Value| {
            claim.name() == format!("{DATA_VOLUME}-{}", pod.name()) && !pod.is_being_deleted()
        };
        Some((claim.name(), pods::of(namespace, etcd::NAME).find(holds)?))
    });
    held.map(|(claim, pod)| {
        format!(
            "claim {claim} is being deleted, and its data lasts only as long as pod {}; back the cluster up, and then delete that pod",
            pod.name()
        )
    })
}

/// Holds etcd's StatefulSet as it is, and lets no eviction through.
pub fn spare_last_pods(namespace: Namespace, plan: &mut Vec<Component>) {
    let component = plan
        .iter_mut()
        .find(|component| component.name == etcd::NAME);
    let Some((component, obstacle)) = component.zip(obstacle_to_stopping(namespace)) else {
        return;
    };
    component.waits_for = Some(format!("its claims: {obstacle}"));
    let mut budget = Component::new(BUDGET);
    for object in component
        .objects
        .extract_if(.., |object| object.id().kind == kinds::DISRUPTION_BUDGET)
    {
        if let Object::Manifest(mut manifest) = object {
            manifest.body["spec"] = serde_json::json!({ "selector": manifest.body["spec"]["selector"], "maxUnavailable": 0 });
            budget.add(manifest);
        }
    }
    plan.push(budget);
}

/// A control plane has the condition only once it has had the trouble.
pub(super) fn report(report: &mut Report) {
    match obstacle_to_stopping(report.namespace) {
        Some(obstacle) => report.set_named(
            ETCD_VOLUMES_KEPT,
            Finding::new(false, "ClaimBeingDeleted", obstacle),
        ),
        None if report.object.condition(ETCD_VOLUMES_KEPT).is_some() => {
            report.set_named(ETCD_VOLUMES_KEPT, Finding::as_expected(""))
        }
        None => {}
    }
}
