//! The Secrets and ConfigMaps that the API server reads, and where it finds them.

use hostplane_engine::Manifest;
use hostplane_objects::{Container, Volume};

use crate::components::audit;
use crate::objects;

pub const LOG_VOLUME: &str = "logs";
pub const LOGS: &str = "/var/log/kube-apiserver";
const TLS: &str = "tls.crt";
const CA: &str = "ca.crt";

pub struct Folder {
    is_secret: bool,
    pub source: &'static str,
    volume: &'static str,
    /// Below /etc/kubernetes.
    place: &'static str,
    /// The one that matters. A private key has the same name with `.key`.
    pub entry: &'static str,
}

pub const CONFIG: Folder = open("kas-config", "kas-config", "config", "config.json");
pub const AUTHENTICATION: Folder = open("auth-config", "auth-config", "auth", "auth.json");
pub const AUDIT_POLICY: Folder = open("kas-audit-config", "audit-config", "audit", audit::POLICY);
pub const EGRESS: Folder = open(
    "kas-egress-selector-config",
    "egress-selector-config",
    "egress-selector",
    "config.yaml",
);
pub const OAUTH_METADATA: Folder = open(
    "oauth-metadata",
    "oauth-metadata",
    "oauth",
    "oauthMetadata.json",
);

pub const AGGREGATOR_CA: Folder = open(
    "aggregator-client-ca",
    "aggregator-ca",
    "certs/aggregator-ca",
    CA,
);
pub const CLIENT_CA: Folder = open("client-ca", "client-ca", "certs/client-ca", CA);
pub const ETCD_CA: Folder = open("etcd-ca", "etcd-ca", "certs/etcd-ca", CA);
pub const KUBELET_CA: Folder = open("client-ca", "kubelet-client-ca", "certs/kubelet-ca", CA);
pub const TUNNEL_CA: Folder = open(
    "konnectivity-ca-bundle",
    "konnectivity-ca",
    "certs/konnectivity-ca",
    CA,
);

pub const SERVER: Folder = secret("kas-server-crt", "server-crt", "certs/server", TLS);
pub const PRIVATE_SERVER: Folder = secret(
    "kas-server-private-crt",
    "server-private-crt",
    "certs/server-private",
    TLS,
);
pub const AGGREGATOR: Folder = secret(
    "kas-aggregator-crt",
    "aggregator-crt",
    "certs/aggregator",
    TLS,
);
pub const ETCD_CLIENT: Folder = secret(
    "etcd-client-tls",
    "etcd-client-crt",
    "certs/etcd",
    "etcd-client.crt",
);
pub const KUBELET_CLIENT: Folder = secret(
    "kas-kubelet-client-crt",
    "kubelet-client-crt",
    "certs/kubelet",
    TLS,
);
pub const TUNNEL_CLIENT: Folder = secret(
    "konnectivity-client",
    "konnectivity-client",
    "certs/konnectivity-client",
    TLS,
);
pub const TOKEN_SIGNER: Folder = secret(
    "sa-signing-key",
    "svcacct-key",
    "secrets/svcacct-key",
    "service-account.pub",
);
pub const TOKEN_WEBHOOK: Folder = secret(
    "kas-authentication-token-webhook-config",
    "auth-token-webhook-config",
    "auth-token-webhook",
    "kubeconfig",
);

/// Only with `spec.secretEncryption`.
pub const ENCRYPTION: Folder = secret(
    "kas-secret-encryption-config",
    "kas-secret-encryption-config",
    "secret-encryption",
    "config.yaml",
);

pub const ALWAYS: [&Folder; 18] = [
    &CONFIG,
    &AUTHENTICATION,
    &AUDIT_POLICY,
    &EGRESS,
    &OAUTH_METADATA,
    &AGGREGATOR_CA,
    &CLIENT_CA,
    &ETCD_CA,
    &KUBELET_CA,
    &TUNNEL_CA,
    &SERVER,
    &PRIVATE_SERVER,
    &AGGREGATOR,
    &ETCD_CLIENT,
    &KUBELET_CLIENT,
    &TUNNEL_CLIENT,
    &TOKEN_SIGNER,
    &TOKEN_WEBHOOK,
];

const fn open(
    source: &'static str,
    volume: &'static str,
    place: &'static str,
    entry: &'static str,
) -> Folder {
    Folder {
        is_secret: false,
        source,
        volume,
        place,
        entry,
    }
}

const fn secret(
    source: &'static str,
    volume: &'static str,
    place: &'static str,
    entry: &'static str,
) -> Folder {
    Folder {
        is_secret: true,
        source,
        volume,
        place,
        entry,
    }
}

impl Folder {
    pub fn folder(&self) -> String {
        format!("/etc/kubernetes/{}", self.place)
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.folder(), self.entry)
    }

    pub fn key_path(&self) -> String {
        format!(
            "{}/{}.key",
            self.folder(),
            self.entry.split('.').next().unwrap_or_default()
        )
    }

    pub fn volume(&self) -> Volume {
        if self.is_secret {
            Volume::secret(self.source)
        } else {
            Volume::config_map(self.source)
        }
        .named(self.volume)
    }

    pub fn mount(&self, server: Container) -> Container {
        server.mount(self.volume(), &self.folder())
    }

    pub fn config_map(&self, text: &str) -> Manifest {
        objects::config_map(self.source, &[(self.entry, text)])
    }
}

/// With which sidecars reach the API server in their own pod.
pub fn local_kubeconfig() -> Volume {
    Volume::secret("localhost-kubeconfig")
}

pub const LOCAL_KUBECONFIG_FOLDER: &str = "/var/secrets/localhost-kubeconfig";
