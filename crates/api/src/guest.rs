//! What a Kubernetes guest gets only if its owner asks: further add-ons, and the owner's own manifests.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

/// On a cluster: a list of [`FLANNEL`] and [`METRICS_SERVER`].
pub const ADD_ONS: &str = "hostplane.dev/add-ons";
pub const FLANNEL: &str = "flannel";
pub const METRICS_SERVER: &str = "metrics-server";
/// The add-on that a cluster behind a router or a Gateway gets unasked.
pub const API_SERVER_PROXY: &str = "apiserver-proxy";
/// On a cluster: a list of the ConfigMaps beside it that hold manifests.
pub const MANIFESTS: &str = "hostplane.dev/manifests";
/// Starts the name of each such ConfigMap in the control plane's namespace, so that an owner can
/// neither name nor replace any other there.
pub const MANIFESTS_PREFIX: &str = "manifests-";

/// Every hosted-cluster-config-operator that knows these annotations reports this condition.
pub const ADD_ONS_AVAILABLE: &str = "AddOnsAvailable";
pub const MANIFESTS_APPLIED: &str = "ManifestsApplied";
/// The reason of `GuestConfigured` while the Service `kubernetes` can have no endpoints.
pub const UNUSABLE_ADDRESS: &str = "UnusableAPIServerAddress";

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FlannelImages {
    /// Its entry point is flanneld.
    pub daemon: String,
    /// Our own, which writes the node's CNI configuration.
    pub cni: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct ApiServerProxy {
    /// Our own.
    pub image: String,
    /// Where it listens on each node: the API server's advertised address.
    pub address: IpAddr,
}
