//! Where a worker's files go, and how they are written.

use serde::Serialize;

use crate::config::{File, Resource, Verification};

pub const KUBELET: &str = "/opt/bin/kubelet";
pub const KUBELET_CONFIG: &str = "/etc/kubernetes/kubelet.yaml";
pub const KUBELET_DROP_INS: &str = "/etc/kubernetes/kubelet.conf.d";
pub const BOOTSTRAP_KUBECONFIG: &str = "/etc/kubernetes/bootstrap-kubeconfig";
/// The kubelet writes it once it has joined.
pub const KUBECONFIG: &str = "/var/lib/kubelet/kubeconfig";
pub const CLIENT_CA: &str = "/etc/kubernetes/kubelet-client-ca.crt";
pub const STATIC_PODS: &str = "/etc/kubernetes/manifests";
pub const CNI_ARCHIVE: &str = "/opt/cni/cni-plugins.tgz";
pub const CNI_PROGRAMS: &str = "/opt/cni/bin";
/// It stands for the machine's resolv.conf that suits pods.
pub const RESOLVERS: &str = "/run/kubelet/resolv.conf";

pub const PUBLIC: u32 = 0o644;
pub const PRIVATE: u32 = 0o600;
pub const PROGRAM: u32 = 0o755;

#[derive(Serialize)]
pub struct Download {
    pub url: String,
    /// In hex.
    pub sha256: String,
}

/// A stand-in, for checking manifests.
impl Default for Download {
    fn default() -> Self {
        Self {
            url: "https://download.invalid/".into(),
            sha256: "0".repeat(64),
        }
    }
}

impl Download {
    pub(super) fn to(&self, path: &str, mode: u32) -> File {
        let hash = format!("sha256-{}", self.sha256);
        File::new(
            path,
            mode,
            Resource {
                source: self.url.clone(),
                verification: Some(Verification { hash }),
                ..Resource::default()
            },
        )
    }
}

pub fn file(path: &str, mode: u32, content: &str) -> File {
    File::new(path, mode, Resource::inline("", content))
}
