//! Names that several controllers share.

use hostplane_api::hypershift;

pub const USER_AGENT: &str = "hosted-cluster-config-operator-manager";

/// A label on every object that we keep in the guest. Of most kinds, the cache holds only these.
pub const MANAGED: &str = hypershift!("managed");
pub const MANAGED_SELECTOR: &str = hypershift!("managed=true");
/// The label by which network plug-ins and their policies know system pods.
pub const APP_LABEL: &str = "k8s-app";

pub const SYSTEM_NAMESPACE: &str = "kube-system";
pub const CSI_DRIVERS: &str = "openshift-cluster-csi-drivers";
pub const CONFIG_NAMESPACE: &str = "openshift-config";
pub const MANAGED_NAMESPACE: &str = "openshift-config-managed";

/// The tunnel agents' DaemonSet, and their Secret in both clusters.
pub const AGENT: &str = "konnectivity-agent";
/// The ConfigMap with the authority that the agents trust, in both clusters.
pub const AGENT_BUNDLE: &str = "konnectivity-ca-bundle";

/// A condition of an OpenShift control plane that is being deleted.
pub const CLOUD_RESOURCES_DESTROYED: &str = "CloudResourcesDestroyed";
