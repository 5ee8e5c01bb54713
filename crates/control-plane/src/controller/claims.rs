//! etcd's claims. One that is being deleted lasts only as long as its pod, so nothing of ours stops that.

use hostplane_api::FieldError;
use hostplane_api::upkeep::{ESTABLISHED_KEYS, ETCD_VOLUMES_KEPT};
use hostplane_api::views::Claim;
use hostplane_engine::conditions::Finding;
use hostplane_engine::{
    Component, ComponentName, Live, Manifest, Namespace, Object, kinds, to_json,
};
use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::pods;
use super::report::Report;
use crate::names::{self, DATA_VOLUME, ETCD};

const BUDGET: ComponentName = ComponentName("etcd-budget");

fn prefix() -> String {
    format!("{DATA_VOLUME}-{ETCD}-")
}

/// Those of etcd's members.
pub fn all(namespace: Namespace) -> Vec<Live<Claim>> {
    let (prefix, mut claims) = (prefix(), namespace.list::<Claim>(kinds::CLAIM));
    claims.retain(|claim| {
        let ordinal = claim.name().strip_prefix(&prefix);
        ordinal.is_some_and(|ordinal| ordinal.parse::<u8>().is_ok())
    });
    claims
}

/// Why no pod of etcd may be stopped, if there is a reason.
pub fn obstacle_to_stopping(namespace: Namespace) -> Option<String> {
    let mut doomed = all(namespace).into_iter().filter(Live::is_being_deleted);
    doomed.find_map(|claim| {
        let claim = claim.name();
        let pod = pods::of(namespace, ETCD).find(|pod| claim == format!("{DATA_VOLUME}-{}", pod.name()) && !pod.is_being_deleted())?;
        Some(format!(
            "claim {claim} is being deleted, and its data lasts only as long as pod {}; back the cluster up, and then delete that pod",
            pod.name()
        ))
    })
}

/// Holds etcd's StatefulSet as it is, and lets no eviction through.
pub(super) fn spare_last_pods(namespace: Namespace, plan: &mut Vec<Component>) {
    let component = plan.iter_mut().find(|component| component.name == ETCD);
    let Some((component, obstacle)) = component.zip(obstacle_to_stopping(namespace)) else {
        return;
    };
    component.wait_for(format!("its claims: {obstacle}"));
    let mut budget = Component::new(BUDGET);
    let is_budget = |object: &mut Object| object.id().kind == kinds::DISRUPTION_BUDGET;
    for object in component.objects.extract_if(.., is_budget) {
        if let Object::Manifest(manifest) = object {
            budget.add(allowing_no_eviction(manifest));
        }
    }
    plan.push(budget);
}

fn allowing_no_eviction(mut budget: Manifest) -> Manifest {
    let usual = budget.view::<PodDisruptionBudget>().spec;
    budget.body["spec"] = to_json(&PodDisruptionBudgetSpec {
        selector: usual.and_then(|spec| spec.selector),
        max_unavailable: Some(IntOrString::Int(0)),
        ..Default::default()
    });
    budget
}

/// Empty members beside a retained one would outvote it, and one member of three has no quorum.
pub fn mismatched_volumes(report: &Report, members: usize) -> Option<FieldError> {
    let namespace = report.namespace;
    if namespace.has(&names::etcd_members()) {
        return None;
    }
    let (prefix, kept) = (prefix(), all(namespace).len());
    if kept == 0 && report.object.annotation(ESTABLISHED_KEYS).is_some() {
        let problem = format!(
            "the cluster has had data, but the namespace has no claim {prefix}0; it waits for its claims, \
             or for a backup from `hostplane restore --force`"
        );
        return Some(FieldError::new("spec.etcd.managed", problem));
    }
    let problem =
        format!("it asks for {members} etcd members, but the namespace has the volumes of {kept}");
    (kept > 0 && (kept > members || kept <= members / 2))
        .then(|| FieldError::new("spec.controllerAvailabilityPolicy", problem))
}

/// A control plane has the condition only once it has had the trouble.
pub(super) fn report(report: &mut Report) {
    match obstacle_to_stopping(report.namespace) {
        Some(obstacle) => report.set(
            ETCD_VOLUMES_KEPT,
            Finding::new(false, "ClaimBeingDeleted", obstacle),
        ),
        None if report.object.condition(ETCD_VOLUMES_KEPT).is_some() => {
            report.set(ETCD_VOLUMES_KEPT, Finding::as_expected(""))
        }
        None => {}
    }
}
