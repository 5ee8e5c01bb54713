//! What the add-ons' pods have in common.

use hostplane_api::workers::ClusterSettings;
use hostplane_engine::{Component, Mount, kinds};
use hostplane_objects::apps::{DaemonSetSpec, DeploymentSpec};
use hostplane_objects::{Container, DisruptionBudget, Pod, Probe, Workload, k8s, selector};

use crate::names::{APP_LABEL, MANAGED};

const USER: i64 = 65532;

pub fn system_pod(container: Container) -> Pod {
    Pod::new(container)
        .label(MANAGED, "true")
        .on_nodes_with("kubernetes.io/os", "linux")
        .without_service_links()
        // None of them can depend on the cluster's own DNS.
        .dns_policy("Default")
}

/// A pod on every node, which runs before there is a pod network.
pub fn on_every_node(name: &str, pod: Pod, mounts: Vec<Mount>) -> Workload<DaemonSetSpec> {
    let pod = pod
        .host_network()
        .priority_class("system-node-critical")
        .tolerate_all();
    Workload::daemon_set(name, pod)
        .label(APP_LABEL, name)
        .select(APP_LABEL, name)
        .rolling(None, "10%")
        .reads(mounts)
}

/// One pod, or for high availability two that prefer different nodes.
pub fn replicated(
    name: &str,
    app: &str,
    settings: &ClusterSettings,
    pod: Pod,
) -> Workload<DeploymentSpec> {
    let apart = k8s::WeightedPodAffinityTerm {
        weight: 100,
        pod_affinity_term: k8s::PodAffinityTerm {
            label_selector: Some(selector(APP_LABEL, app)),
            topology_key: "kubernetes.io/hostname".into(),
            ..Default::default()
        },
    };
    let pod = pod
        .priority_class("system-cluster-critical")
        .tolerate(k8s::Toleration {
            key: Some("CriticalAddonsOnly".into()),
            operator: Some("Exists".into()),
            ..Default::default()
        })
        .change(|spec| {
            let rules = &mut spec.affinity.get_or_insert_default().pod_anti_affinity;
            rules
                .get_or_insert_default()
                .preferred_during_scheduling_ignored_during_execution = Some(vec![apart]);
        });
    Workload::deployment(name, pod)
        .label(APP_LABEL, app)
        .select(APP_LABEL, app)
        .replicas(if settings.highly_available { 2 } else { 1 })
}

/// For the pods of [`replicated`].
pub fn add_budget(component: &mut Component, name: &str, app: &str, settings: &ClusterSettings) {
    if settings.highly_available {
        component.add(DisruptionBudget::new(name, selector(APP_LABEL, app)).max_unavailable(1));
    } else {
        component
            .unwanted
            .push(kinds::DISRUPTION_BUDGET.named(name));
    }
}

/// Root, but with no capability and no way to gain one.
pub fn confined_root(container: Container) -> Container {
    confined(container, 0)
}

/// It meets the Pod Security level `restricted`, and cannot write to its image.
pub fn restricted(container: Container) -> Container {
    confined(container, USER)
        .read_only_root()
        .security(|context| context.run_as_non_root = Some(true))
}

fn confined(container: Container, user: i64) -> Container {
    container.unprivileged().security(|context| {
        (context.run_as_user, context.run_as_group) = (Some(user), Some(user));
        context.seccomp_profile = Some(k8s::SeccompProfile {
            type_: "RuntimeDefault".into(),
            localhost_profile: None,
        });
    })
}

pub fn probe(port: u16, path: &str, period_seconds: u16) -> Probe {
    Probe::get(port, path).every(period_seconds).timeout(5)
}
