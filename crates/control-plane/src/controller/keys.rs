//! The records of keys that must never be made again and of node ports, and the condition KeysAvailable.

use std::collections::BTreeSet;

use hostplane_api::upkeep::NODE_PORTS;
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Component, Object, ObjectId, Outcome, RequestError, kinds, object};
use jiff::SignedDuration;
use serde_json::Value;

use super::Outcomes;
use super::report::Report;

use crate::certificates::{CA, TLS};
use crate::config::annotations::{ESTABLISHED_KEYS, items};
use crate::node_ports;
use hostplane_engine::object::Fields;

const EXPIRY_WARNING: SignedDuration = SignedDuration::from_hours(90 * 24);

/// Whether a control plane was ever Available. One that is being taken over has no record of its keys yet.
pub fn has_served(object: &Value) -> bool {
    let status = &object["status"];
    object.annotation(ESTABLISHED_KEYS).is_some()
        || status["ready"] == true
        || status["version"].is_string()
}

/// The record is an annotation because a backup keeps those, and drops the status. It lists names,
/// so that a later release can still add a key to a running cluster.
pub fn established(report: &Report, plan: &[Component]) -> BTreeSet<ObjectId> {
    match report.object.annotation(ESTABLISHED_KEYS) {
        Some(names) => items(names).map(|name| kinds::SECRET.named(name)).collect(),
        None if report.status.ready || has_served(&report.object) => {
            declared(plan).cloned().collect()
        }
        None => BTreeSet::new(),
    }
}

/// Call this before the status says Available, so that no client ever trusts an unrecorded key.
pub async fn establish(report: &mut Report<'_>, plan: &[Component]) -> Result<(), RequestError> {
    let mut keys = established(report, plan);
    if report.object.annotation(ESTABLISHED_KEYS).is_some() {
        keys.extend(
            declared(plan)
                .filter(|id| report.namespace.get(id).is_some())
                .cloned(),
        );
    }
    let names = keys
        .iter()
        .map(|id| id.name.as_str())
        .collect::<Vec<_>>()
        .join(",");
    if report.object.annotation(ESTABLISHED_KEYS) != Some(&names) {
        report.annotate(ESTABLISHED_KEYS, &names).await?;
    }
    Ok(())
}

/// Call this before the status tells of an address. Only a cluster with node ports gets the record.
pub async fn record_node_ports(report: &mut Report<'_>) -> Result<(), RequestError> {
    let before = node_ports::recorded(&report.object);
    let mut ports = before.clone();
    let is_ours =
        |service: &&Value| service["metadata"]["ownerReferences"][0]["uid"] == report.object.uid();
    ports.extend(
        report
            .namespace
            .list(kinds::SERVICE)
            .iter()
            .filter(is_ours)
            .filter_map(node_ports::of_service),
    );
    if ports != before {
        report
            .annotate(NODE_PORTS, &node_ports::to_text(&ports))
            .await?;
    }
    Ok(())
}

pub fn finding(report: &Report, plan: &[Component], outcomes: &Outcomes) -> Finding {
    let failures = outcomes.values().flat_map(Outcome::failures);
    let lost: Vec<_> = failures
        .filter(|failure| failure.is_lost_key)
        .map(ToString::to_string)
        .collect();
    if !lost.is_empty() {
        return Finding::new(false, "KeyLost", lost.join("; "));
    }
    let expiring = declared(plan).filter_map(|id| {
        let entries = object::data(kinds::SECRET, &report.namespace.get(id)?);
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
