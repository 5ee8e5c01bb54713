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

/// What etcd's pods know of restores.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Told {
    /// The one whose data they must have.
    pub restore: Option<u64>,
    /// The last few that were taken back. A member that was away may still have their data.
    pub undone: Vec<u64>,
}

impl Told {
    /// For each that is set: the launcher's flag, the annotation of the pods, and the value of both.
    pub fn settings(&self) -> impl Iterator<Item = (&'static str, &'static str, String)> {
        let all = [
            ("restore", RESTORE, self.restore.as_slice()),
            ("undone", UNDONE, &self.undone[..]),
        ];
        let set = all.into_iter().filter(|(.., numbers)| !numbers.is_empty());
        set.map(|(flag, key, numbers)| {
            let numbers = Vec::from_iter(numbers.iter().map(u64::to_string));
            (flag, key, numbers.join(","))
        })
    }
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

/// What etcd's pods are told now.
pub fn told(namespace: Namespace) -> Told {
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
pub fn told_by(members: &Live<Workload>) -> Told {
    numbers(|key| members.spec.template.metadata.annotation(key))
}

/// For a new restore: the time, unless another machine's clock was ahead of ours.
pub fn next_number(earlier: impl Iterator<Item = u64>, told: Told) -> u64 {
    let after = earlier
        .chain(told.restore)
        .chain(told.undone)
        .map(|used| used.saturating_add(1));
    after.fold(conditions::now().as_second().unsigned_abs(), u64::max)
}

fn numbers<'a>(annotation: impl Fn(&str) -> Option<&'a str>) -> Told {
    let list = |key| {
        annotation(key)
            .unwrap_or_default()
            .split(',')
            .flat_map(str::parse)
    };
    Told {
        restore: list(RESTORE).next(),
        undone: list(UNDONE).collect(),
    }
}
