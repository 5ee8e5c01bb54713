//! The engine's kinds, and those that only OpenShift's controllers use.
//!
//! Watch a custom resource with `Watch::optional`. An aggregated API can be down for long, and a
//! watch of it would keep news of the management cluster from all that share the cache: fetch its
//! objects, or watch them from a controller with its `own_cache`.

use hostplane_reconcile::Kind;
pub use hostplane_reconcile::kinds::*;

const ADMISSION: &str = "admissionregistration.k8s.io";
const CONFIG: &str = "config.openshift.io";
const OPERATOR: &str = "operator.openshift.io";

const fn global(name: &'static str, group: &'static str, plural: &'static str) -> Kind {
    Kind { name, group, version: "v1", plural, is_namespaced: false }
}

const fn namespaced(name: &'static str, group: &'static str, plural: &'static str) -> Kind {
    Kind { is_namespaced: true, ..global(name, group, plural) }
}

pub const ADMISSION_POLICY: &Kind =
    &global("ValidatingAdmissionPolicy", ADMISSION, "validatingadmissionpolicies");
pub const ADMISSION_POLICY_BINDING: &Kind =
    &global("ValidatingAdmissionPolicyBinding", ADMISSION, "validatingadmissionpolicybindings");
pub const AUTHENTICATION: &Kind = &global("Authentication", CONFIG, "authentications");
pub const CLUSTER_VERSION: &Kind = &global("ClusterVersion", CONFIG, "clusterversions");
pub const FEATURE_GATE: &Kind = &global("FeatureGate", CONFIG, "featuregates");
pub const INFRASTRUCTURE: &Kind = &global("Infrastructure", CONFIG, "infrastructures");
pub const INGRESS_CONTROLLER: &Kind = &namespaced("IngressController", OPERATOR, "ingresscontrollers");
pub const MUTATING_WEBHOOKS: &Kind =
    &global("MutatingWebhookConfiguration", ADMISSION, "mutatingwebhookconfigurations");
pub const PROXY: &Kind = &global("Proxy", CONFIG, "proxies");
pub const REGISTRY_CONFIG: &Kind = &global("Config", "imageregistry.operator.openshift.io", "configs");
pub const VALIDATING_WEBHOOKS: &Kind =
    &global("ValidatingWebhookConfiguration", ADMISSION, "validatingwebhookconfigurations");
pub const VIRTUAL_MACHINE: &Kind = &namespaced("VirtualMachine", "kubevirt.io", "virtualmachines");
pub const VOLUME: &Kind = &global("PersistentVolume", "", "persistentvolumes");
pub const VOLUME_SNAPSHOT: &Kind =
    &namespaced("VolumeSnapshot", "snapshot.storage.k8s.io", "volumesnapshots");
