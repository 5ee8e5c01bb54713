//! The records of keys that must never be made again and of node ports, and the condition KeysAvailable.

use std::collections::BTreeSet;

use hostplane_api::upkeep::NODE_PORTS;
use hostplane_api::views::{ControlPlane, Service};
use hostplane_engine::conditions::Finding;
use hostplane_engine::{
    Component, KEY_LOST, Live, Object, ObjectId, Outcomes, Patch, joined, kinds,
};
use jiff::SignedDuration;

use super::report::Report;
use crate::annotations::{ESTABLISHED_KEYS, items};
use crate::certificates::{CA, TLS};
use crate::node_ports;

const EXPIRY_WARNING: SignedDuration = SignedDuration::from_hours(90 * 24);

/// Whether a control plane was ever Available. One that is being taken over has no record of its keys yet.
pub fn has_served(object: &Live) -> bool {
    let status = object.view::<ControlPlane>().status;
    object.annotation(ESTABLISHED_KEYS).is_some() || status.ready || status.version.is_some()
}

/// The record is an annotation because a backup keeps those, and drops the status. It lists names,
/// so that a later release can still add a key to a running cluster.
pub(super) fn established(report: &Report, plan: &[Component]) -> BTreeSet<ObjectId> {
    match report.object.annotation(ESTABLISHED_KEYS) {
        Some(names) => items(names).map(|name| kinds::SECRET.named(name)).collect(),
        None if report.status.ready || has_served(&report.object) => {
            declared(plan).cloned().collect()
        }
        None => BTreeSet::new(),
    }
}

/// Call this before the status says Available, so that no client ever trusts an unrecorded key.
pub(super) async fn establish(report: &mut Report<'_>, plan: &[Component]) -> anyhow::Result<()> {
    let mut keys = established(report, plan);
    if report.object.annotation(ESTABLISHED_KEYS).is_some() {
        keys.extend(
            declared(plan)
                .filter(|id| report.namespace.has(id))
                .cloned(),
        );
    }
    let names = keys
        .iter()
        .map(|id| id.name.as_str())
        .collect::<Vec<_>>()
        .join(",");
    report
        .update(&Patch::new().annotation(ESTABLISHED_KEYS, names.as_str()))
        .await
}

/// Call this before the status tells of an address. Only a cluster with node ports gets the record.
pub(super) async fn record_node_ports(report: &mut Report<'_>) -> anyhow::Result<()> {
    let before = node_ports::recorded(&report.object);
    let mut ports = before.clone();
    let is_ours = |service: &&Live<Service>| {
        let owners = service.owners();
        owners
            .first()
            .is_some_and(|owner| owner.uid == report.object.uid())
    };
    let services = report.namespace.list(kinds::SERVICE);
    ports.extend(
        services
            .iter()
            .filter(is_ours)
            .filter_map(node_ports::of_service),
    );
    if ports != before {
        let record = Patch::new().annotation(NODE_PORTS, node_ports::to_text(&ports).as_str());
        report.update(&record).await?;
    }
    Ok(())
}

pub(super) fn finding(report: &Report, plan: &[Component], outcomes: &Outcomes) -> Finding {
    let lost = joined(
        outcomes
            .failures()
            .filter(|one| one.reason == Some(KEY_LOST)),
    );
    if !lost.is_empty() {
        return Finding::new(false, KEY_LOST, lost);
    }
    let expiring = declared(plan).filter_map(|id| {
        let entries = report.namespace.get::<()>(id)?.data();
        let certificate = [CA, TLS]
            .iter()
            .find_map(|names| entries.get(names.certificate))?;
        let expires = hostplane_pki::expiry(str::from_utf8(certificate).ok()?).ok()?;
        (expires.duration_since(report.now) < EXPIRY_WARNING)
            .then(|| format!("{id} expires at {expires}"))
    });
    match expiring.collect::<Vec<_>>().join("; ") {
        message if message.is_empty() => Finding::as_expected(""),
        message => Finding::new(false, "AuthorityExpiring", message),
    }
}

fn declared(plan: &[Component]) -> impl Iterator<Item = &ObjectId> {
    let objects = plan.iter().flat_map(|component| &component.objects);
    objects
        .filter(|object| matches!(object, Object::Key(_)))
        .map(Object::id)
}
