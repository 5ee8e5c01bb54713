//! The conditions that say whether a control plane can be used, and why not.

use hostplane_api::control_plane::SecretEntry;
use hostplane_api::upkeep::{ETCD_CONSISTENT, ETCD_VOLUMES_KEPT, ETCD_WRITABLE};
use hostplane_api::views::{ControlPlane, Route};
use hostplane_api::{Condition, ConditionStatus};
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Blocked, Live, Namespace, ObjectId, events, kinds};
use hostplane_runtime::describe;

use super::components::Workloads;
use super::report::{Report, Topic, concern};
use super::{claims, memory, pods, reachability};
use crate::FrontDoor;
use crate::names::{API_SERVER, ETCD};

const WAITING_ON_INFRASTRUCTURE: &str = "WaitingOnInfrastructureReady";
const NOT_REACHABLE: &str = "KASLoadBalancerNotReachable";
pub const NOT_ADMITTED: &str = "is admitted by no router";

/// InfrastructureReady and ExternalDNSReachable.
pub async fn report_addresses(
    report: &mut Report<'_>,
    waits: &[String],
    failure: Option<&Blocked>,
    dns_name: Option<&str>,
) {
    let finding = match failure {
        _ if waits.is_empty() => Finding::as_expected(""),
        Some(failure) => Finding {
            reason: "InfraStatusFailure".into(),
            ..Finding::unknown(failure.to_string())
        },
        None => Finding::new(false, WAITING_ON_INFRASTRUCTURE, waits.join("; ")),
    };
    report.set(Topic::InfrastructureReady, finding);
    report.set(
        Topic::ExternalDnsReachable,
        reachability::external_dns(dns_name).await,
    );
}

/// Readers copy a Secret as soon as they see its name, so the status names none for which this fails.
pub fn holds(namespace: Namespace<'_>, SecretEntry { name, key }: &SecretEntry) -> bool {
    let secret = namespace.get::<()>(&kinds::SECRET.named(name));
    secret.is_some_and(|secret| secret.entry(key).is_some())
}

/// With the cause that a router or an Event gives.
pub async fn why_no_address(namespace: Namespace<'_>, id: &ObjectId, lack: &str) -> String {
    let Some(live) = namespace.get::<Route>(id) else {
        return format!("{id} has not been created");
    };
    let verdict = live
        .status
        .ingress
        .first()
        .and_then(|router| router.conditions.first());
    let refusal = verdict
        .map(|verdict| verdict.message.clone())
        .filter(|message| !message.is_empty());
    match refusal.or(events::latest_message(namespace, &live).await) {
        Some(cause) => format!("{id} {lack}: {cause}"),
        None => format!("{id} {lack}"),
    }
}

pub(super) async fn report(report: &mut Report<'_>, workloads: &Workloads, front_door: FrontDoor) {
    let etcd = match workloads.get(ETCD) {
        _ if report.object.view::<ControlPlane>().has_unmanaged_etcd() => {
            Finding::new(true, "EtcdRunning", "etcd is unmanaged")
        }
        None => Finding::new(false, "StatefulSetNotFound", "etcd has not been created"),
        Some(etcd) if etcd.rollout.available => Finding::new(true, "QuorumAvailable", ""),
        // As etcd grows, its one voter serves while the others wait for their nodes.
        Some(etcd) if etcd.rollout.ready > 0 && pods::serves_by_one_member(report.namespace) => {
            Finding::new(true, "QuorumAvailable", "")
        }
        Some(etcd) => pods::lack_of_quorum(report.namespace)
            .unwrap_or_else(|| Finding::new(false, "EtcdWaitingForQuorum", &etcd.explanation)),
    };
    let api_server = workloads.availability(API_SERVER);
    report.set(Topic::EtcdAvailable, etcd.clone());
    report.set(Topic::KubeApiServerAvailable, api_server.clone());

    claims::report(report);
    let short: Vec<_> = workloads
        .short_of_replicas()
        .map(|workload| workload.explanation.as_str())
        .collect();
    let is_endangered = |condition: &&Condition| {
        [ETCD_VOLUMES_KEPT, ETCD_WRITABLE, ETCD_CONSISTENT].contains(&&*condition.name)
            && condition.status == ConditionStatus::False
    };
    let danger = report.status.conditions.iter().find(is_endangered);
    let degraded = match (danger, memory::recent_kill(report), &short[..]) {
        (Some(danger), ..) => Finding::new(true, danger.reason.clone(), &danger.message),
        (None, Some(kill), _) => kill,
        (None, None, []) => Finding {
            status: ConditionStatus::False,
            ..Finding::as_expected("")
        },
        _ => Finding::new(true, "UnavailableReplicas", short.join("; ")),
    };
    report.set(Topic::Degraded, degraded);

    let available = match first_obstacle(report, [etcd, api_server], front_door).await {
        Some(obstacle) => with_root_cause(report, obstacle),
        None => Finding::as_expected(concern(report).unwrap_or_default()),
    };
    report.status.ready = available.holds();
    report.set(Topic::Available, available);
}

async fn first_obstacle(
    report: &Report<'_>,
    workloads: [Finding; 2],
    front_door: FrontDoor,
) -> Option<Finding> {
    if let Some(message) = report.complaint(Topic::InfrastructureReady) {
        return Some(Finding::new(false, WAITING_ON_INFRASTRUCTURE, message));
    }
    if report.status.kube_config.is_none() {
        return Some(Finding::new(
            false,
            "KubeconfigWaitingForCreate",
            "the kubeconfig has not been created",
        ));
    }
    if let Some(down) = workloads.into_iter().find(|finding| !finding.holds()) {
        return Some(down);
    }
    if let Some(route) = front_door.unadmitted {
        let cause = why_no_address(report.namespace, &route, NOT_ADMITTED).await;
        return Some(Finding::new(false, NOT_REACHABLE, cause));
    }
    if let Err(error) = reachability::knock(front_door.endpoint).await {
        return Some(Finding::new(false, NOT_REACHABLE, describe(&*error)));
    }
    // Once the cluster serves, a component in trouble makes it Degraded and no less available.
    if report.status.ready {
        return None;
    }
    let components: Vec<Live> = report.namespace.list(kinds::COMPONENT);
    let waiting =
        components
            .iter()
            .filter_map(|component| match component.condition("Available") {
                Some(available) if available.is_true() => None,
                Some(available) => Some(available.message),
                None => Some(format!("{} has no status", component.name())),
            });
    let waiting: Vec<_> = waiting.collect();
    (components.is_empty() || !waiting.is_empty())
        .then(|| Finding::new(false, "ComponentsNotAvailable", waiting.join("; ")))
}

/// Available is the one message that `kubectl get` shows, so it also says why nothing is moving.
fn with_root_cause(report: &Report, mut obstacle: Finding) -> Finding {
    let topics = [
        Topic::ValidConfiguration,
        Topic::ValidReleaseInfo,
        Topic::ReconciliationActive,
        Topic::ReconciliationSucceeded,
    ];
    let cause = topics.into_iter().find_map(|topic| report.complaint(topic));
    if let Some(cause) = cause.filter(|cause| !obstacle.message.contains(cause)) {
        obstacle.message = format!("{}; {cause}", obstacle.message);
    }
    obstacle
}
