//! The ControlPlaneRestores of a namespace. Another controller moves each from phase to phase.

use hostplane_api::member::{RESTORE, UNDONE};
use hostplane_api::restore::{Spec, Status};
use hostplane_api::views::Workload;
use hostplane_engine::{Live, Namespace, conditions, kinds};

use super::pods;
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
    match namespace.get(&names::etcd_members()) {
        Some(members) => told_by(&members),
        // Their StatefulSet is being made anew.
        None => {
            let pod = pods::of(namespace, names::ETCD).next().unwrap_or_default();
            numbers(|key| pod.annotation(key))
        }
    }
}

/// The same, from etcd's StatefulSet.
pub fn told_by(members: &Live<Workload>) -> (Option<u64>, Vec<u64>) {
    numbers(|key| members.spec.template.metadata.annotation(key))
}

/// For a new restore: the time, unless another machine's clock was ahead of ours.
pub fn next_number(
    earlier: impl Iterator<Item = u64>,
    (told, undone): (Option<u64>, Vec<u64>),
) -> u64 {
    let after = earlier
        .chain(told)
        .chain(undone)
        .map(|used| used.saturating_add(1));
    after.fold(conditions::now().as_second().unsigned_abs(), u64::max)
}

fn numbers<'a>(annotation: impl Fn(&str) -> Option<&'a str>) -> (Option<u64>, Vec<u64>) {
    let list = |key| {
        annotation(key)
            .unwrap_or_default()
            .split(',')
            .flat_map(str::parse)
    };
    (list(RESTORE).next(), list(UNDONE).collect())
}
