use kube::core::ApiResource;

use crate::ObjectId;

/// A namespaced kind of object.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    pub name: &'static str,
    pub group: &'static str,
    pub version: &'static str,
    pub plural: &'static str,
}

impl Kind {
    pub fn named(&'static self, name: impl Into<String>) -> ObjectId {
        ObjectId { kind: self, name: name.into() }
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.into() } else { format!("{}/{}", self.group, self.version) }
    }

    pub(crate) fn discovery_path(&self) -> String {
        format!("/{}/{}", if self.group.is_empty() { "api" } else { "apis" }, self.api_version())
    }

    pub(crate) fn resource(&self) -> ApiResource {
        ApiResource {
            group: self.group.into(),
            version: self.version.into(),
            api_version: self.api_version(),
            kind: self.name.into(),
            plural: self.plural.into(),
        }
    }
}

pub mod kinds {
    use hostplane_api::{GROUP, VERSION};

    use super::Kind;

    macro_rules! kinds {
        ($($constant:ident = $name:literal, $group:expr, $version:expr, $plural:literal;)*) => {$(
            pub const $constant: &Kind =
                &Kind { name: $name, group: $group, version: $version, plural: $plural };
        )*};
    }

    kinds! {
        CLAIM = "PersistentVolumeClaim", "", "v1", "persistentvolumeclaims";
        COMPONENT = "ControlPlaneComponent", GROUP, VERSION, "controlplanecomponents";
        CONFIG_MAP = "ConfigMap", "", "v1", "configmaps";
        CONTROL_PLANE = "HostedControlPlane", GROUP, VERSION, "hostedcontrolplanes";
        DEPLOYMENT = "Deployment", "apps", "v1", "deployments";
        DISRUPTION_BUDGET = "PodDisruptionBudget", "policy", "v1", "poddisruptionbudgets";
        EVENT = "Event", "", "v1", "events";
        LEASE = "Lease", "coordination.k8s.io", "v1", "leases";
        POD = "Pod", "", "v1", "pods";
        RHOBS_SERVICE_MONITOR = "ServiceMonitor", "monitoring.rhobs", "v1", "servicemonitors";
        ROUTE = "Route", "route.openshift.io", "v1", "routes";
        SECRET = "Secret", "", "v1", "secrets";
        SECURITY_CONSTRAINTS =
            "SecurityContextConstraints", "security.openshift.io", "v1", "securitycontextconstraints";
        SERVICE = "Service", "", "v1", "services";
        SERVICE_MONITOR = "ServiceMonitor", "monitoring.coreos.com", "v1", "servicemonitors";
        STATEFUL_SET = "StatefulSet", "apps", "v1", "statefulsets";
    }
}
