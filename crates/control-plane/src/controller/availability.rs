//! The conditions that say whether a control plane can be used, and why not.

use hostplane_api::control_plane::{Endpoint, SecretEntry};
use hostplane_api::upkeep::{ETCD_CONSISTENT, ETCD_VOLUMES_KEPT, ETCD_WRITABLE};
use hostplane_api::{Condition, ConditionStatus};
use hostplane_engine::conditions::Finding;
use hostplane_engine::object::Fields;
use hostplane_engine::{Failure, Namespace, ObjectId, Outcome, events, kinds};
use hostplane_runtime::describe;

use super::components::Workloads;
use super::report::{Report, Topic};
use super::{Outcomes, claims, observe, reachability, storage};
use crate::Config;
use crate::components::infrastructure::{self, Entrance};
use crate::components::{api_server, credentials, etcd};
use crate::config::Publishing;

const WAITING_ON_INFRASTRUCTURE: &str = "WaitingOnInfrastructureReady";
const NOT_REACHABLE: &str = "KASLoadBalancerNotReachable";
const NOT_ADMITTED: &str = "is admitted by no router";

/// The endpoint and the kubeconfigs. These stay as they were while the spec is invalid.
pub(super) async fn report_infrastructure(
    report: &mut Report<'_>,
    config: &Config<'_>,
    outcomes: Option<&Outcomes>,
) {
    let namespace = report.namespace;
    let failure =
        outcomes.and_then(|outcomes| outcomes.get(&infrastructure::NAME)?.failures().first());
    let mut waits = Vec::new();
    for (entrance, publishing) in Entrance::published(config) {
        match observe::endpoint(namespace, entrance, publishing) {
            Some(endpoint) if entrance == Entrance::ApiServer => {
                report.status.control_plane_endpoint = Some(endpoint)
            }
            Some(_) => {}
            None => waits.push(why_no_endpoint(namespace, entrance, publishing).await),
        }
    }
    waits.dedup();
    report_addresses(report, &waits, failure, config.api_server.hostname()).await;

    let exists = |entry: &SecretEntry| holds(namespace, entry);
    let earlier = report.status.kube_config.take().filter(exists);
    let is_written =
        outcomes.is_some_and(|outcomes| outcomes.get(&credentials::NAME) == Some(&Outcome::Ready));
    report.status.kube_config = Some(config.admin_kubeconfig())
        .filter(|entry| is_written && exists(entry))
        .or(earlier);
    report.status.custom_kubeconfig = config
        .custom_dns_name()
        .map(|_| credentials::custom_kubeconfig())
        .filter(exists);
}

/// InfrastructureReady and ExternalDNSReachable.
pub async fn report_addresses(
    report: &mut Report<'_>,
    waits: &[String],
    failure: Option<&Failure>,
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
    namespace
        .get(&kinds::SECRET.named(name))
        .is_some_and(|secret| !secret["data"][key].is_null())
}

async fn why_no_endpoint(
    namespace: Namespace<'_>,
    entrance: Entrance,
    publishing: &Publishing,
) -> String {
    let (id, lack) = match publishing {
        Publishing::NodePort { .. } => (entrance.service(), "has no node port"),
        Publishing::LoadBalancer { .. } => {
            let live = observe::balancing_service(namespace, entrance);
            (
                live.map_or(entrance.service(), |live| kinds::SERVICE.named(live.name())),
                "has no load balancer",
            )
        }
        Publishing::Route { .. } => (entrance.route(), NOT_ADMITTED),
    };
    why_no_address(namespace, &id, lack).await
}

/// With the cause that a router or an Event gives.
pub async fn why_no_address(namespace: Namespace<'_>, id: &ObjectId, lack: &str) -> String {
    let Some(live) = namespace.get(id) else {
        return format!("{id} has not been created");
    };
    let refusal = live["status"]["ingress"][0]["conditions"][0]["message"]
        .as_str()
        .map(String::from);
    match refusal.or(events::latest_message(namespace, &live).await) {
        Some(cause) => format!("{id} {lack}: {cause}"),
        None => format!("{id} {lack}"),
    }
}

/// Where clients reach the API server, as far as the operator can try it.
#[derive(Default)]
pub struct FrontDoor {
    pub endpoint: Option<Endpoint>,
    /// The Route that leads there, until somebody else's router admits it.
    pub unadmitted: Option<ObjectId>,
}

pub async fn report(report: &mut Report<'_>, workloads: &Workloads, front_door: FrontDoor) {
    let etcd = match workloads.get(etcd::NAME) {
        _ if report.object["spec"]["etcd"]["managementType"] == "Unmanaged" => {
            Finding::new(true, "EtcdRunning", "etcd is unmanaged")
        }
        None => Finding::new(false, "StatefulSetNotFound", "etcd has not been created"),
        Some(etcd) if etcd.rollout.available => Finding::new(true, "QuorumAvailable", ""),
        Some(etcd) => storage::lack_of_quorum(report)
            .unwrap_or_else(|| Finding::new(false, "EtcdWaitingForQuorum", &etcd.explanation)),
    };
    let api_server = workloads.availability(api_server::NAME);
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
    let degraded = match (danger, super::memory::recent_kill(report), &short[..]) {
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
        None => Finding::as_expected(report.concern().unwrap_or_default()),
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
    let components = report.namespace.list(kinds::COMPONENT);
    let waiting =
        components
            .iter()
            .filter_map(|component| match component.condition("Available") {
                Some(available) if available["status"] == "True" => None,
                Some(available) => Some(available["message"].text().to_owned()),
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
