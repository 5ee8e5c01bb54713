//! What a managed etcd may do with its volumes.

use hostplane_api::FieldError;
use hostplane_api::member::DATA_LOST;
use hostplane_api::upkeep::{ESTABLISHED_KEYS, ETCD_MEMBERS};
use hostplane_engine::conditions::Finding;
use hostplane_engine::object::Fields;
use hostplane_engine::{Namespace, kinds};
use serde_json::Value;

use super::report::Report;
use super::{claims, pods, restores};
use crate::Config;
use crate::components::etcd;
use crate::config::{Storage, annotations};

pub fn state(report: &Report) -> etcd::State {
    // The first member's volume may be the one of three that was lost.
    let created = |object: &Value| object["metadata"]["creationTimestamp"].text().to_owned();
    let has_inherited =
        further_claims(report.namespace).any(|claim| created(&claim) < created(&report.object));
    let (restore, undone) = restores::to_tell(report.namespace);
    etcd::State {
        is_new: report.object.annotation(ESTABLISHED_KEYS).is_none() && !has_inherited,
        restore,
        undone,
    }
}

/// Why the plan must not be carried out.
pub fn obstacle(report: &Report, config: &Config) -> Option<FieldError> {
    let (namespace, members) = (report.namespace, etcd::size(config));
    let has_grown = further_claims(namespace).any(|claim| claim["status"]["phase"] == "Bound");
    if members == 1 && has_grown && namespace.has(&kinds::STATEFUL_SET.named(etcd::NAME.0)) {
        let problem = "etcd has grown to 3 members and cannot shrink, so this must be 3";
        return Some(FieldError::new(annotations::field(ETCD_MEMBERS), problem));
    }
    // A restore needs members to work in. None of them starts empty.
    mismatched_volumes(report, members.into()).filter(|_| restores::active(namespace).is_none())
}

/// Empty members beside a retained one would outvote it, and one member of three has no quorum.
pub fn mismatched_volumes(report: &Report, members: usize) -> Option<FieldError> {
    let namespace = report.namespace;
    if namespace
        .get(&kinds::STATEFUL_SET.named(etcd::NAME.0))
        .is_some()
    {
        return None;
    }
    let (prefix, kept) = (claims::prefix(), claims::all(namespace).len());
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

/// For an etcd without a quorum: what waiting will not mend.
pub fn lack_of_quorum(report: &Report) -> Option<Finding> {
    let has_lost_data = |pod: &Value| {
        let status = pods::named(&pod["status"]["containerStatuses"], etcd::NAME.0);
        let codes = ["state", "lastState"].map(|state| &status[state]["terminated"]["exitCode"]);
        status["ready"] != true && codes.iter().any(|code| **code == DATA_LOST)
    };
    let lost: Vec<_> = pods::of(report.namespace, etcd::NAME)
        .filter(has_lost_data)
        .map(|pod| pod.name().to_owned())
        .collect();
    let message = format!(
        "no usable data on {}, and no quorum to copy it from; nothing was deleted. Bring the volumes back, or run `hostplane recover` or `hostplane restore`",
        lost.join(" and ")
    );
    (!lost.is_empty()).then(|| Finding::new(false, "EtcdQuorumLost", message))
}

/// The condition EtcdSnapshotRestored, which only a cluster that starts from a URL has.
pub fn report_snapshot(report: &mut Report, config: &Config, is_new: bool, is_available: bool) {
    if is_new
        && matches!(
            config.storage,
            Storage::Managed {
                snapshot_url: Some(_),
                ..
            }
        )
    {
        let waiting = Finding::new(
            false,
            "Restoring",
            "the log of etcd-0 tells how the download goes",
        );
        report.set_named(
            "EtcdSnapshotRestored",
            if is_available {
                Finding::as_expected("")
            } else {
                waiting
            },
        );
    }
}

fn further_claims(namespace: Namespace) -> impl Iterator<Item = Value> {
    claims::all(namespace)
        .into_iter()
        .filter(|claim| !claim.name().ends_with("-0"))
}
