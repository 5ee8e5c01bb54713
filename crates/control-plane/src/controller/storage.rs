//! What a managed etcd may do with its volumes.

use hostplane_api::FieldError;
use hostplane_api::upkeep::{DATA_LOST, ESTABLISHED_KEYS, ETCD_MEMBERS, LAUNCHER, RESTORE};
use hostplane_reconcile::conditions::Finding;
use hostplane_reconcile::object::Fields;
use hostplane_reconcile::{Namespace, kinds};
use hostplane_release::Image;
use serde_json::Value;

use super::pods;
use super::report::Report;
use crate::Config;
use crate::components::{api_server, etcd};
use crate::config::{Storage, annotations};
use crate::workload::DATA_VOLUME;

pub fn state(report: &Report, config: &Config) -> etcd::State {
    let namespace = report.namespace;
    let live = namespace.get(&kinds::STATEFUL_SET.named(etcd::NAME.0));
    let template = live.as_ref().map_or(&Value::Null, |live| &live["spec"]["template"]);
    let image = |list, name| pods::named(&template["spec"][list], name)["image"].as_str().map(String::from);
    let is_same_build = image("containers", etcd::DEFRAG.0) == config.images.get(Image::EtcdDefrag);

    // Members of two generations must never run side by side, and an API server would keep its old cache.
    let is_stopped = !pods::runs(namespace, kinds::STATEFUL_SET, etcd::NAME)
        && !pods::runs(namespace, kinds::DEPLOYMENT, api_server::NAME);
    let told = template.annotation(RESTORE).and_then(|request| request.parse().ok());
    // The first member's volume may be the one of three that was lost.
    let created = |object: &Value| object["metadata"]["creationTimestamp"].text().to_owned();
    let has_inherited = further_claims(namespace).any(|claim| created(&claim) < created(&report.object));
    etcd::State {
        lacks_launcher: is_same_build && image("initContainers", LAUNCHER).is_none(),
        is_new: report.object.annotation(ESTABLISHED_KEYS).is_none() && !has_inherited,
        restore: told.max(config.annotations.upkeep.restore.filter(|_| is_stopped)),
    }
}

/// Why the plan must not be carried out.
pub fn obstacle(report: &Report, config: &Config) -> Option<FieldError> {
    let (members, upkeep) = (etcd::size(config), &config.annotations.upkeep);
    let refuse = |key, problem| Some(FieldError::new(annotations::field(key), problem));
    let grows = members > 1 && !config.is_highly_available();
    let exists = report.namespace.get(&kinds::STATEFUL_SET.named(etcd::NAME.0)).is_some();
    if (grows || upkeep.restore.is_some()) && state(report, config).lacks_launcher {
        refuse(
            if grows { ETCD_MEMBERS } else { RESTORE },
            "the cluster's pinned image is too old for this; run `hostplane repin` first",
        )
    } else if exists
        && members == 1
        && further_claims(report.namespace).any(|claim| claim["status"]["phase"] == "Bound")
    {
        refuse(ETCD_MEMBERS, "etcd has grown to 3 members and cannot shrink, so this must be 3")
    } else {
        // A restore begins with hibernation. No member would start empty afterwards.
        let may_be_restored =
            upkeep.restore.is_some() || upkeep.hibernates && claims(report.namespace).is_empty();
        mismatched_volumes(report, members.into()).filter(|_| !may_be_restored)
    }
}

/// Empty members beside a retained one would outvote it, and one member of three has no quorum.
pub fn mismatched_volumes(report: &Report, members: usize) -> Option<FieldError> {
    let namespace = report.namespace;
    if namespace.get(&kinds::STATEFUL_SET.named(etcd::NAME.0)).is_some() {
        return None;
    }
    let (prefix, kept) = (claim_prefix(), claims(namespace).len());
    if kept == 0 && report.object.annotation(ESTABLISHED_KEYS).is_some() {
        let problem = format!(
            "the cluster has had data, but the namespace has no claim {prefix}0; restore the claims, \
         or remove the annotation {ESTABLISHED_KEYS} from the HostedControlPlane to start with an empty etcd"
        );
        return Some(FieldError::new("spec.etcd.managed", problem));
    }
    let problem = format!("it asks for {members} etcd members, but the namespace has the volumes of {kept}");
    (kept > 0 && (kept > members || kept <= members / 2))
        .then(|| FieldError::new("spec.controllerAvailabilityPolicy", problem))
}

/// For an etcd without a quorum: what waiting will not mend, or what it waits for beyond its pods.
pub fn lack_of_quorum(report: &Report) -> Option<Finding> {
    if report.object.annotation(RESTORE).is_some() {
        return Some(Finding::new(
            false,
            "EtcdRestoring",
            "etcd waits for `hostplane restore` to finish; run that again if it was stopped",
        ));
    }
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
        "no usable data on {}, and no quorum to copy it from; nothing was deleted. Bring the volumes back, or run `hostplane restore`",
        lost.join(" and ")
    );
    (!lost.is_empty()).then(|| Finding::new(false, "EtcdQuorumLost", message))
}

/// The condition EtcdSnapshotRestored, which only a cluster that starts from a URL has.
pub fn report_snapshot(report: &mut Report, config: &Config, is_new: bool, is_available: bool) {
    if is_new && matches!(config.storage, Storage::Managed { snapshot_url: Some(_), .. }) {
        let waiting = Finding::new(false, "Restoring", "the log of etcd-0 tells how the download goes");
        report
            .set_named("EtcdSnapshotRestored", if is_available { Finding::as_expected("") } else { waiting });
    }
}

fn claim_prefix() -> String {
    format!("{DATA_VOLUME}-{}-", etcd::NAME)
}

fn claims(namespace: Namespace) -> Vec<Value> {
    let prefix = claim_prefix();
    let is_members =
        |claim: &Value| claim.name().strip_prefix(&prefix).is_some_and(|n| n.parse::<u8>().is_ok());
    namespace.list(kinds::CLAIM).into_iter().filter(is_members).collect()
}

fn further_claims(namespace: Namespace) -> impl Iterator<Item = Value> {
    claims(namespace).into_iter().filter(|claim| !claim.name().ends_with("-0"))
}
