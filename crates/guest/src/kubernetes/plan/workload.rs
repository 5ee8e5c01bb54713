//! What the add-ons' pods have in common.

use hostplane_engine::Mount;
use hostplane_objects::apps::DaemonSetSpec;
use hostplane_objects::{Container, Pod, Probe, Workload, k8s};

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

/// It meets the Pod Security level `restricted`, and cannot write to its image.
pub fn restricted(container: Container) -> Container {
    container
        .unprivileged()
        .read_only_root()
        .security(|context| {
            context.run_as_non_root = Some(true);
            (context.run_as_user, context.run_as_group) = (Some(USER), Some(USER));
            context.seccomp_profile = Some(k8s::SeccompProfile {
                type_: "RuntimeDefault".into(),
                localhost_profile: None,
            });
        })
}

pub fn probe(port: u16, path: &str, period_seconds: u16) -> Probe {
    Probe::get(port, path).every(period_seconds).timeout(5)
}
