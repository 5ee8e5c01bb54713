//! What `/metrics` says about a control plane.

use std::collections::BTreeMap;

use hostplane_api::ConditionStatus;
use hostplane_api::upkeep::{
    ETCD_CONSISTENT, ETCD_HAS_ROOM, ETCD_VOLUMES_KEPT, ETCD_WRITABLE, HIBERNATED, ROLLOUT_COMPLETE,
    UP_TO_DATE,
};

use hostplane_engine::{Component, Live, Namespace, Object, Sample, kinds};

use super::report::Report;
use crate::certificates::{BOOTSTRAP_CLIENT, CA, TLS};

const CONDITIONS: &str = "conditions";
const CERTIFICATES: &str = "certificates";
/// Each costs a series for every cluster, so only those that the alerts and the dashboard use.
const EXPORTED: [&str; 14] = [
    "Available",
    "Degraded",
    "EtcdAvailable",
    "KeysAvailable",
    "ReconciliationSucceeded",
    "ValidHostedControlPlaneConfiguration",
    "ValidReleaseInfo",
    ETCD_CONSISTENT,
    ETCD_HAS_ROOM,
    ETCD_VOLUMES_KEPT,
    ETCD_WRITABLE,
    HIBERNATED,
    ROLLOUT_COMPLETE,
    UP_TO_DATE,
];

pub fn publish_conditions(report: &Report) {
    let known = report
        .status
        .conditions
        .iter()
        .filter(|condition| condition.status != ConditionStatus::Unknown);
    let samples = known
        .filter(|condition| EXPORTED.contains(&condition.name.as_str()))
        .map(|condition| Sample {
            name: "hostplane_control_plane_condition",
            help: "1 while the condition is True, 0 while it is False",
            labels: labels(&report.object, [("type", condition.name.clone())]),
            value: (condition.status == ConditionStatus::True).into(),
        });
    report
        .namespace
        .cluster
        .publish(CONDITIONS, report.object.subject(), samples.collect());
}

/// The first to expire among the authorities, the leaves, and the user's certificates that pods mount.
///
/// Without a plan nothing is renewed, which is when this matters most. Every Secret then counts as a leaf.
pub fn publish_expiry(report: &Report, plan: Option<&[Component]>) {
    let unsorted = if plan.is_some() {
        Vec::new()
    } else {
        report
            .namespace
            .names(kinds::SECRET)
            .into_iter()
            .map(|name| kinds::SECRET.named(name))
            .collect()
    };
    let mut sorts: BTreeMap<_, _> = unsorted.iter().map(|id| (id, "leaf")).collect();
    for object in plan
        .into_iter()
        .flatten()
        .flat_map(|component| &component.objects)
    {
        match object {
            Object::Key(key) => drop(sorts.insert(&key.id, "authority")),
            Object::Derived(derived) => drop(sorts.insert(&derived.id, "leaf")),
            Object::Manifest(manifest) => manifest
                .mounts
                .iter()
                .for_each(|mount| _ = sorts.entry(&mount.source).or_insert("supplied")),
        }
    }
    let mut first = BTreeMap::new();
    // The credential for joining is meant to last only hours.
    for (id, sort) in sorts
        .into_iter()
        .filter(|(id, _)| id.kind == kinds::SECRET && id.name != BOOTSTRAP_CLIENT.secret)
    {
        let entries = report.namespace.get::<()>(id).unwrap_or_default().data();
        let is_own = |name: &str| {
            name == TLS.certificate || name.ends_with(".crt") && !name.ends_with(CA.certificate)
        };
        let certificates = entries
            .iter()
            .filter(|(name, _)| is_own(name) || sort == "authority" && *name == CA.certificate);
        if let Some(expiry) = certificates
            .filter_map(|(_, text)| hostplane_pki::expiry(str::from_utf8(text).ok()?).ok())
            .min()
        {
            let earliest = first.entry(sort).or_insert((expiry, id));
            *earliest = (expiry, id).min(*earliest);
        }
    }
    let samples = first.into_iter().map(|(sort, (expiry, id))| Sample {
        name: "hostplane_certificate_expiry_timestamp_seconds",
        help: "When the first certificate of this kind expires",
        labels: labels(
            &report.object,
            [("kind", sort.into()), ("secret", id.name.clone())],
        ),
        value: expiry.as_second(),
    });
    report
        .namespace
        .cluster
        .publish(CERTIFICATES, report.object.subject(), samples.collect());
}

pub fn withdraw(namespace: Namespace, object: &Live) {
    for topic in [CONDITIONS, CERTIFICATES] {
        namespace
            .cluster
            .publish(topic, object.subject(), Vec::new());
    }
}

/// Prometheus gives the label `namespace` to the operator's own.
fn labels<const N: usize>(
    object: &Live,
    further: [(&'static str, String); N],
) -> Vec<(&'static str, String)> {
    [
        ("control_plane", object.namespace().into()),
        ("name", object.name().into()),
    ]
    .into_iter()
    .chain(further)
    .collect()
}
