//! The engine's kinds, and those that only an OpenShift guest has.
//!
//! Watch a custom resource with `Watch::optional`. An aggregated API can be down for long, and a
//! watch of it would keep news of the management cluster from all that share the cache: fetch its
//! objects instead.

use hostplane_engine::Kind;
pub use hostplane_engine::kinds::*;

const ADMISSION: &str = "admissionregistration.k8s.io";
const CONFIG: &str = "config.openshift.io";
const OPERATOR: &str = "operator.openshift.io";
const SNAPSHOTS: &str = "snapshot.storage.k8s.io";
const STORAGE_API: &str = "storage.k8s.io";

const fn global(name: &'static str, group: &'static str, plural: &'static str) -> Kind {
    Kind {
        name,
        group,
        version: "v1",
        plural,
        is_namespaced: false,
    }
}

const fn namespaced(name: &'static str, group: &'static str, plural: &'static str) -> Kind {
    Kind {
        is_namespaced: true,
        ..global(name, group, plural)
    }
}

pub const CSI_DRIVER: &Kind = &global("CSIDriver", STORAGE_API, "csidrivers");
pub const DEFINITION: &Kind = hostplane_engine::kinds::DEFINITION;
pub const POLICY: &Kind = &global(
    "ValidatingAdmissionPolicy",
    ADMISSION,
    "validatingadmissionpolicies",
);
pub const POLICY_BINDING: &Kind = &global(
    "ValidatingAdmissionPolicyBinding",
    ADMISSION,
    "validatingadmissionpolicybindings",
);
pub const VOLUME: &Kind = &global("PersistentVolume", "", "persistentvolumes");

pub const AUTHENTICATION: &Kind = &global("Authentication", CONFIG, "authentications");
pub const BUILD: &Kind = &global("Build", CONFIG, "builds");
pub const CLUSTER_OPERATOR: &Kind = &global("ClusterOperator", CONFIG, "clusteroperators");
pub const DNS: &Kind = &global("DNS", CONFIG, "dnses");
pub const FEATURE_GATE: &Kind = &global("FeatureGate", CONFIG, "featuregates");
pub const IMAGE: &Kind = &global("Image", CONFIG, "images");
pub const INFRASTRUCTURE: &Kind = &global("Infrastructure", CONFIG, "infrastructures");
pub const INGRESS: &Kind = &global("Ingress", CONFIG, "ingresses");
pub const MIRROR_SET: &Kind = &global("ImageDigestMirrorSet", CONFIG, "imagedigestmirrorsets");
pub const NETWORK: &Kind = &global("Network", CONFIG, "networks");
pub const OPERATOR_HUB: &Kind = &global("OperatorHub", CONFIG, "operatorhubs");
pub const PROJECT: &Kind = &global("Project", CONFIG, "projects");
pub const PROXY: &Kind = &global("Proxy", CONFIG, "proxies");

pub const CLOUD_CREDENTIAL: &Kind = &global("CloudCredential", OPERATOR, "cloudcredentials");
pub const CLUSTER_CSI_DRIVER: &Kind = &global("ClusterCSIDriver", OPERATOR, "clustercsidrivers");
pub const INGRESS_CONTROLLER: &Kind =
    &namespaced("IngressController", OPERATOR, "ingresscontrollers");
pub const NETWORK_OPERATOR: &Kind = &global("Network", OPERATOR, "networks");
pub const SNAPSHOT_CONTROLLER: &Kind =
    &global("CSISnapshotController", OPERATOR, "csisnapshotcontrollers");
pub const STORAGE: &Kind = &global("Storage", OPERATOR, "storages");

pub const CATALOG_SOURCE: &Kind = &Kind {
    version: "v1alpha1",
    ..namespaced("CatalogSource", "operators.coreos.com", "catalogsources")
};
pub const OAUTH_CLIENT: &Kind = &global("OAuthClient", "oauth.openshift.io", "oauthclients");
pub const REGISTRY_CONFIG: &Kind =
    &global("Config", "imageregistry.operator.openshift.io", "configs");
pub const SNAPSHOT_CLASS: &Kind =
    &global("VolumeSnapshotClass", SNAPSHOTS, "volumesnapshotclasses");
pub const VIRTUAL_MACHINE: &Kind = &namespaced("VirtualMachine", "kubevirt.io", "virtualmachines");
pub const VOLUME_SNAPSHOT: &Kind = &namespaced("VolumeSnapshot", SNAPSHOTS, "volumesnapshots");

/// The built-in kinds of the plan, of which a guest has many objects. Only ours need watching.
pub const BUILT_IN: &[&Kind] = &[
    API_SERVICE,
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    CONFIG_MAP,
    CSI_DRIVER,
    DAEMON_SET,
    DEFINITION,
    ENDPOINTS,
    ENDPOINT_SLICE,
    MUTATING_WEBHOOKS,
    POLICY,
    POLICY_BINDING,
    ROLE,
    ROLE_BINDING,
    SECRET,
    SERVICE,
    SERVICE_ACCOUNT,
    STORAGE_CLASS,
];

/// Those that cluster-version-operator installs, and that the plan writes or reads.
pub const INSTALLED: &[&Kind] = &[
    API_SERVER,
    AUTHENTICATION,
    BUILD,
    CATALOG_SOURCE,
    CLOUD_CREDENTIAL,
    CLUSTER_CSI_DRIVER,
    CLUSTER_OPERATOR,
    CLUSTER_VERSION,
    DNS,
    IMAGE,
    INFRASTRUCTURE,
    INGRESS,
    INGRESS_CONTROLLER,
    MIRROR_SET,
    NETWORK,
    NETWORK_OPERATOR,
    OPERATOR_HUB,
    PROJECT,
    PROXY,
    REGISTRY_CONFIG,
    SNAPSHOT_CLASS,
    SNAPSHOT_CONTROLLER,
    STORAGE,
];
