//! The names, labels and ports that are the same in both profiles.

use hostplane_api::hypershift;
use hostplane_engine::{ComponentName, Kind, ObjectId, kinds};

pub const ETCD: ComponentName = ComponentName("etcd");
pub const API_SERVER: ComponentName = ComponentName("kube-apiserver");
/// The programs that write to etcd. A Kubernetes control plane has only the first.
pub const WRITERS: [ComponentName; 3] = [
    API_SERVER,
    ComponentName("openshift-apiserver"),
    ComponentName("openshift-oauth-apiserver"),
];
/// The start of the names of the pods in which a change of etcd is tried, and their component.
pub const ETCD_TRIAL: &str = "etcd-trial";

pub const MANAGED_BY: (&str, &str) = (hypershift!("managed-by"), "control-plane-operator");
pub const COMPONENT_LABEL: &str = hypershift!("control-plane-component");
pub const RELEASE_IMAGE: &str = hypershift!("release-image");
pub const DATA_VOLUME: &str = "data";
/// On a pod that has no business outside its namespace. The NetworkPolicies go by it.
pub const CONFINED_LABEL: &str = "hostplane.dev/confined";

/// The port of the pods behind the service Konnectivity.
pub const TUNNEL_PORT: u16 = 8091;
/// The port of the pods behind the service Ignition.
pub const IGNITION_PORT: u16 = 9090;

/// The copy of the operator's pull secret.
pub const OWN_PULL_SECRET: &str = "hostplane-pull-secret";
/// The entry of a Secret that holds an encryption or signing key.
pub const KEY_ENTRY: &str = "key";

pub fn etcd_members() -> ObjectId {
    kinds::STATEFUL_SET.named(ETCD.0)
}

pub fn api_servers() -> ObjectId {
    kinds::DEPLOYMENT.named(API_SERVER.0)
}

/// Of a workload that has replicas.
pub fn kind_of(name: ComponentName) -> &'static Kind {
    if name == ETCD {
        kinds::STATEFUL_SET
    } else {
        kinds::DEPLOYMENT
    }
}
