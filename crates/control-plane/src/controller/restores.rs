//! The ControlPlaneRestores of a namespace. Another controller moves each from phase to phase.

use hostplane_api::member::{RESTORE, UNDONE};
use hostplane_api::restore::{Spec, Status};
use hostplane_api::views::Workload;
use hostplane_engine::{Live, Namespace, kinds};

use crate::names;

pub struct Restore {
    pub object: Live,
    pub spec: Spec,
    pub status: Status,
}

/// The oldest first.
pub fn all(namespace: Namespace) -> Vec<Restore> {
    let read = |object: Live| {
        let (spec, status) = (
            hostplane_api::parse(object.json(), "spec").ok()?,
            hostplane_api::parse(object.json(), "status").ok()?,
        );
        Some(Restore {
            object,
            spec,
            status,
        })
    };
    let mut all: Vec<_> = namespace
        .list(kinds::RESTORE)
        .into_iter()
        .filter_map(read)
        .collect();
    all.sort_by_key(|restore| restore.spec.number);
    all
}

/// The one that the restore controller has begun, and not ended.
pub fn active(namespace: Namespace) -> Option<Restore> {
    all(namespace)
        .into_iter()
        .find(|restore| restore.status.since.is_some() && !restore.status.phase.has_ended())
}

/// What etcd's pods are told now: the restore whose data they must have, and those that were taken back.
pub fn told(namespace: Namespace) -> (Option<u64>, Vec<u64>) {
    told_by(&namespace.get(&names::etcd_members()).unwrap_or_default())
}

/// The same, from etcd's StatefulSet.
pub fn told_by(members: &Live<Workload>) -> (Option<u64>, Vec<u64>) {
    let numbers = |key| {
        let list = members.spec.template.metadata.annotation(key);
        list.unwrap_or_default().split(',').flat_map(str::parse)
    };
    (numbers(RESTORE).next(), numbers(UNDONE).collect())
}
