//! What a ControlPlaneRestore means for the plan. Another controller moves it from phase to phase.

use hostplane_api::member::{RESTORE, UNDONE};
use hostplane_api::restore::{Phase, Spec, Status};
use hostplane_engine::conditions::Finding;
use hostplane_engine::object::Fields;
use hostplane_engine::{Namespace, Rollout, kinds};
use serde_json::Value;

use super::report::{Report, Topic};
use crate::Config;
use crate::components::{Running, api_server, etcd};

/// A member would have to miss more than this many restores in a row to be left with the data of one.
const UNDONE_KEPT: usize = 8;

pub struct Restore {
    pub object: Value,
    pub spec: Spec,
    pub status: Status,
}

/// The oldest first.
pub fn all(namespace: Namespace) -> Vec<Restore> {
    let read = |object: Value| {
        let (spec, status) = (
            hostplane_api::parse(&object, "spec").ok()?,
            hostplane_api::parse(&object, "status").ok()?,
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
    told_by(
        &namespace
            .get(&kinds::STATEFUL_SET.named(etcd::NAME.0))
            .unwrap_or_default(),
    )
}

/// The same, from etcd's StatefulSet.
pub fn told_by(live: &Value) -> (Option<u64>, Vec<u64>) {
    let numbers = |key| {
        live["spec"]["template"]
            .annotation(key)
            .unwrap_or_default()
            .split(',')
            .flat_map(str::parse)
    };
    (numbers(RESTORE).next(), numbers(UNDONE).collect())
}

/// What they are to be told. That changes only in the phases in which no member runs, so two sorts of data never meet.
pub(super) fn to_tell(namespace: Namespace) -> (Option<u64>, Vec<u64>) {
    let (mut restore, mut undone) = told(namespace);
    match active(namespace)
        .map(|Restore { spec, status, .. }| (status.phase, spec.number, status.previous))
    {
        Some((Phase::Switching | Phase::Loading | Phase::Starting, number, _)) => {
            restore = Some(number)
        }
        Some((Phase::RollingBack, number, previous)) => {
            restore = Some(previous).filter(|previous| *previous > 0);
            undone.retain(|earlier| *earlier != number);
            undone.push(number);
            undone.drain(..undone.len().saturating_sub(UNDONE_KEPT));
        }
        _ => {}
    }
    (restore, undone)
}

pub(super) fn running(namespace: Namespace, config: &Config) -> Option<Running> {
    Some(match active(namespace)?.status.phase {
        Phase::Switching | Phase::RollingBack => Running::Nothing,
        Phase::StoppingWrites | Phase::Saving | Phase::Loading => Running::OnlyEtcd,
        phase if phase != Phase::Starting && config.annotations.upkeep.hibernates => {
            Running::OnlyEtcd
        }
        _ => Running::All,
    })
}

/// Call this after the other conditions: workloads without replicas call themselves available.
pub(super) fn report(report: &mut Report) {
    let servers = report
        .namespace
        .get(&kinds::DEPLOYMENT.named(api_server::NAME.0))
        .unwrap_or_default();
    let finding = match active(report.namespace)
        .filter(|restore| restore.status.phase >= Phase::StoppingWrites)
    {
        Some(Restore { object, status, .. }) => {
            let message = format!(
                "{} is in phase {:?}: {}",
                object.name(),
                status.phase,
                status.message
            );
            Finding::new(false, "EtcdRestoring", message.trim_end_matches(": "))
        }
        None if report.status.ready && Rollout::of(&servers).ready == 0 => Finding::new(
            false,
            "WaitingForAvailable",
            format!("waiting for {}", api_server::NAME),
        ),
        None => return,
    };
    report.status.ready = false;
    report.set(Topic::Available, finding);
}
