//! What a managed etcd may do with its volumes.

use hostplane_api::FieldError;
use hostplane_api::upkeep::{ESTABLISHED_KEYS, ETCD_MEMBERS};
use hostplane_api::views::{Claim, ClaimPhase};
use hostplane_control_plane::annotations;
use hostplane_control_plane::controller::report::Report;
use hostplane_control_plane::controller::{claims, restores::active, restoring};
use hostplane_engine::conditions::Finding;

use hostplane_engine::{Live, Namespace, kinds};

use super::volumes;
use crate::Config;
use crate::components::etcd;
use crate::config::Storage;

/// Whether the cluster has never had data.
pub fn is_new(report: &Report) -> bool {
    // The first member's volume may be the one of three that was lost.
    let is_inherited = |claim: Live<Claim>| claim.created_at() < report.object.created_at();
    report.object.annotation(ESTABLISHED_KEYS).is_none()
        && !further_claims(report.namespace).any(is_inherited)
}

pub fn state(report: &Report) -> etcd::State {
    etcd::State {
        is_new: is_new(report),
        told: restoring::to_tell(report.namespace),
        interim_image: None,
        volume_size: volumes::size_of_new_claims(report.namespace),
    }
}

/// Why the plan must not be carried out.
pub fn obstacle(report: &Report, config: &Config) -> Option<FieldError> {
    let (namespace, members) = (report.namespace, etcd::size(config));
    let has_grown = further_claims(namespace).any(|claim| claim.status.phase == ClaimPhase::Bound);
    if members == 1 && has_grown && namespace.has(&kinds::STATEFUL_SET.named(etcd::NAME.0)) {
        let problem = "etcd has grown to 3 members and cannot shrink, so this must be 3";
        return Some(FieldError::new(annotations::field(ETCD_MEMBERS), problem));
    }
    if let Some(smaller) = volumes::obstacle(namespace, config) {
        return Some(smaller);
    }
    // A restore needs members to work in. None of them starts empty.
    claims::mismatched_volumes(report, members.into()).filter(|_| active(namespace).is_none())
}

/// The condition EtcdSnapshotRestored, which only a cluster that starts from a URL has.
pub fn report_snapshot(report: &mut Report, config: &Config, is_available: bool) {
    if is_new(report)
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
        report.set(
            "EtcdSnapshotRestored",
            if is_available {
                Finding::as_expected("")
            } else {
                waiting
            },
        );
    }
}

fn further_claims(namespace: Namespace) -> impl Iterator<Item = Live<Claim>> {
    claims::all(namespace)
        .into_iter()
        .filter(|claim| !claim.name().ends_with("-0"))
}
