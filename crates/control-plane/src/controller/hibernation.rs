//! Stopping a control plane's pods, because its owner asks for that or a restore needs it.

use hostplane_api::upkeep::{HIBERNATE, HIBERNATED};
use hostplane_api::{AS_EXPECTED, ConditionStatus, FieldError};
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Component, ComponentName, Namespace, Patch, kinds};
use serde::Serialize;

use super::report::{Report, Topic};
use super::{claims, pods};
use crate::annotations::{self, Annotations};
use crate::names::{API_SERVER, ETCD, WRITERS};

/// Which workloads are to have pods.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Running {
    All,
    OnlyEtcd,
    Nothing,
}

#[derive(Serialize)]
struct Suspended {
    suspend: bool,
}

impl Running {
    /// What a restore needs comes before hibernation.
    pub fn of(for_restore: Option<Self>, annotations: &Annotations) -> Self {
        for_restore.unwrap_or(match annotations.upkeep.hibernates {
            true => Self::Nothing,
            false => Self::All,
        })
    }

    /// For each record, so that no version counts as rolled out that no pod has run.
    pub fn why_not_rolled_out(self) -> Option<String> {
        (self != Self::All).then(|| "the cluster is hibernated, or being restored".into())
    }
}

/// Why the hibernation that is asked for would lose data.
pub fn obstacle(namespace: Namespace, annotations: &Annotations) -> Option<FieldError> {
    let is_asked = annotations.upkeep.hibernates;
    let problem = is_asked.then(|| claims::obstacle_to_stopping(namespace))??;
    Some(FieldError::new(annotations::field(HIBERNATE), problem))
}

/// One that has a pod, or may get one.
pub fn running_writer(namespace: Namespace) -> Option<ComponentName> {
    WRITERS
        .into_iter()
        .find(|name| pods::runs(namespace, *name))
}

/// No replicas, whether or not the pods are healthy. etcd waits for its `writer`, which cannot end cleanly without it.
pub fn stop(components: &mut [Component], running: Running, writer: Option<ComponentName>) {
    let with_pods = components.iter().filter(|one| one.workload().is_some());
    let with_pods: Vec<_> = with_pods.map(|one| one.name).collect();
    for component in components {
        let Some(workload) = component.workload().cloned() else {
            continue;
        };
        component.needs.retain(|needed| !with_pods.contains(needed));
        if workload.kind == kinds::JOB || component.name == ETCD && running == Running::OnlyEtcd {
            continue;
        } else if let Some(writer) = writer.filter(|_| component.name == ETCD) {
            component.wait_for(format!("{writer} to stop"));
        }
        for manifest in component.manifests_mut().filter(|one| one.id == workload) {
            manifest.merge(match workload.kind == kinds::CRON_JOB {
                true => Patch::new().spec(&Suspended { suspend: true }),
                false => Patch::new().replicas(0),
            });
        }
    }
}

/// Call this after the other conditions: workloads without replicas call themselves available.
/// `running` names those that have a pod, or may get one.
pub fn report(report: &mut Report, is_applied: bool, running: impl Iterator<Item = String>) {
    let before = report
        .status
        .conditions
        .iter()
        .find(|condition| condition.name == HIBERNATED);
    let was_awake = before.is_none_or(|before| before.reason == AS_EXPECTED);
    let is_asked = report.object.annotation(HIBERNATE) == Some("true");
    // A pause or an invalid spec leaves a cluster as it is.
    if was_awake && !(is_asked && is_applied) {
        return;
    }
    let running: Vec<_> = running.collect();

    let finding = match &running[..] {
        [] => Finding::new(
            true,
            "Hibernated",
            "the cluster is hibernated; `hostplane wake` starts it",
        ),
        _ if is_asked => Finding::new(
            false,
            "Hibernating",
            format!("waiting for {} to stop", running.join(", ")),
        ),
        _ if !pods::has_ready_api_server(report.namespace) => {
            Finding::new(false, "Waking", format!("waiting for {API_SERVER}"))
        }
        _ => return report.set(HIBERNATED, Finding::new(false, AS_EXPECTED, "")),
    };
    report.set(HIBERNATED, finding.clone());
    report.status.ready = false;
    // While it wakes, what else keeps it from serving is the better news.
    let is_waking = !is_asked && !running.is_empty();
    let of_etcd = (!is_waking).then_some(Topic::EtcdAvailable);
    for topic in [Topic::Available, Topic::KubeApiServerAvailable]
        .into_iter()
        .chain(of_etcd)
    {
        if !is_waking || report.complaint(topic).is_none() {
            report.set(
                topic,
                Finding {
                    status: ConditionStatus::False,
                    ..finding.clone()
                },
            );
        }
    }
}
