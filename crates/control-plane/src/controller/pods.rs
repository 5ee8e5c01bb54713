//! What a component's pods say that its workload does not, such as that some are still ending.

use hostplane_api::member::DATA_LOST;
use hostplane_api::views::{Pod, Scale, Workload};
use hostplane_engine::conditions::Finding;
use hostplane_engine::{ComponentName, Live, Namespace, Rollout, kinds};

use crate::names::{self, COMPONENT_LABEL, ETCD, ETCD_TRIAL};

/// A reason of EtcdAvailable.
pub const QUORUM_LOST: &str = "EtcdQuorumLost";

/// Without those that have ended. One that was evicted stays listed, and runs nothing.
pub fn of(namespace: Namespace, component: ComponentName) -> impl Iterator<Item = Live<Pod>> {
    labelled(namespace, component.0).filter(|pod| !pod.status.phase.has_ended())
}

/// The pods in which a change of etcd is tried, with those that have ended.
pub fn of_trials(namespace: Namespace) -> impl Iterator<Item = Live<Pod>> {
    labelled(namespace, ETCD_TRIAL)
}

fn labelled<'a>(
    namespace: Namespace<'a>,
    component: &'static str,
) -> impl Iterator<Item = Live<Pod>> + use<'a> {
    let label = format!("\"{COMPONENT_LABEL}\":\"{component}\"");
    let names = namespace.mentioning(kinds::POD, &label).into_iter();
    names.filter_map(move |name| namespace.get(&kinds::POD.named(name)))
}

/// Whether it has a pod, or may get one.
pub fn runs(namespace: Namespace, component: ComponentName) -> bool {
    let workload = namespace.get::<Scale>(&names::kind_of(component).named(component.0));
    workload.is_some_and(|workload| workload.spec.replicas > 0 || workload.status.replicas > 0)
        || of(namespace, component).next().is_some()
}

pub fn has_ready_api_server(namespace: Namespace) -> bool {
    let servers = namespace.get::<()>(&names::api_servers());
    servers.is_some_and(|servers| Rollout::of(&servers).ready > 0)
}

/// Whether the API server dials a single member of etcd. It is told of more once they have a quorum.
pub fn serves_by_one_member(namespace: Namespace) -> bool {
    let servers: Live<Workload> = namespace.get(&names::api_servers()).unwrap_or_default();
    let containers = servers.spec.template.spec.containers.iter();
    let mut flags = containers.flat_map(|one| &one.args);
    flags.any(|flag| flag.starts_with("--etcd-servers=") && !flag.contains(','))
}

pub fn is_ready(pod: &Live<Pod>) -> bool {
    !pod.is_being_deleted() && pod.holds("Ready")
}

/// For an etcd without a quorum: what waiting will not mend.
pub(super) fn lack_of_quorum(namespace: Namespace) -> Option<Finding> {
    let has_lost_data = |pod: &Live<Pod>| {
        pod.status.container(ETCD.0).is_some_and(|etcd| {
            let mut ends = etcd
                .state
                .terminated
                .iter()
                .chain(&etcd.last_state.terminated);
            !etcd.ready && ends.any(|end| end.exit_code == DATA_LOST)
        })
    };
    let lost = of(namespace, ETCD).filter(has_lost_data);
    let lost: Vec<_> = lost.map(|pod| pod.name().to_owned()).collect();
    let message = format!(
        "no usable data on {}, and no quorum to copy it from; nothing was deleted. Bring the volumes back, or run `hostplane recover` or `hostplane restore`",
        lost.join(" and ")
    );
    (!lost.is_empty()).then(|| Finding::new(false, QUORUM_LOST, message))
}
