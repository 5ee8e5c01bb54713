//! The names and ports of assisted-service's own operator, which its images and users rely on.

/// A workload with its Service, its NetworkPolicy and, for two of them, its address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Server {
    pub name: &'static str,
    pub port: u16,
    /// Plain HTTP, for iPXE.
    pub http_port: u16,
}

impl Server {
    pub fn http_port_name(self) -> String {
        format!("{}-http", self.name)
    }

    pub fn ingress_secret(self) -> String {
        format!("{}-ingress", self.name)
    }
}

pub const SERVICE: Server = Server {
    name: "assisted-service",
    port: 8090,
    http_port: 8091,
};
pub const IMAGES: Server = Server {
    name: "assisted-image-service",
    port: 8080,
    http_port: 8081,
};
pub const ADMISSION: &str = "agentinstalladmission";
pub const ADMISSION_PORT: u16 = 9443;
pub const DATABASE: &str = "postgres";
pub const DATABASE_PORT: u16 = 5432;

pub const INGRESS_AUTHORITY: &str = "default-ingress-cert";
pub const INGRESS_AUTHORITY_NAMESPACE: &str = "openshift-config-managed";
pub const CLUSTER_BUNDLE: &str = "cluster-trusted-ca-bundle";
pub const TRUSTED_BUNDLE: &str = "assisted-trusted-ca-bundle";
pub const BUNDLE_ENTRY: &str = "ca-bundle.crt";
/// OpenShift's APIServer, which has the TLS profile.
pub const API_SERVER: &str = "cluster";

pub const BACKUP_LABEL: &str = "cluster.open-cluster-management.io/backup";

/// A label or annotation key of the assisted installer's.
macro_rules! agent_install {
    ($name:literal) => {
        concat!("agent-install.openshift.io/", $name)
    };
}
pub(crate) use agent_install;
