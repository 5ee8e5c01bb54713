//! The names under which pods start the binary.

/// Where the image keeps the binary and its links.
pub const DIRECTORY: &str = "/usr/bin";

pub const AGENT_SERVICE_OPERATOR: &str = "agent-service-operator";
/// A subcommand, and no link.
pub const API_SERVER_PROXY: &str = "apiserver-proxy";
pub const AVAILABILITY_PROBER: &str = "availability-prober";
pub const CONTROL_PLANE_OPERATOR: &str = "control-plane-operator";
/// A subcommand, and no link.
pub const EGRESS_GUARD: &str = "egress-guard";
pub const ETCD_DEFRAG: &str = "etcd-defrag";
pub const ETCD_DEFRAG_CONTROLLER: &str = "etcd-defrag-controller";
/// A subcommand, and no link.
pub const FLANNEL_CNI: &str = "flannel-cni";
pub const IGNITION_SERVER: &str = "ignition-server";
pub const KAS_BOOTSTRAP: &str = "kas-bootstrap";
pub const KONNECTIVITY_AGENT: &str = "konnectivity-agent";
pub const KONNECTIVITY_HTTPS_PROXY: &str = "konnectivity-https-proxy";
pub const KONNECTIVITY_SERVER: &str = "konnectivity-server";
pub const KONNECTIVITY_SOCKS5_PROXY: &str = "konnectivity-socks5-proxy";
/// A subcommand, and no link.
pub const LOOPBACK_ADDRESS: &str = "loopback-address";
pub const PROXY_AGENT: &str = "proxy-agent";
pub const PROXY_SERVER: &str = "proxy-server";
pub const SYNC_FEATURE_GATE: &str = "sync-fg-configmap";
pub const SYNC_PULL_SECRET: &str = "sync-global-pullsecret";
pub const TOKEN_MINTER: &str = "token-minter";

pub const NAMES: &[&str] = &[
    AGENT_SERVICE_OPERATOR,
    AVAILABILITY_PROBER,
    CONTROL_PLANE_OPERATOR,
    ETCD_DEFRAG,
    ETCD_DEFRAG_CONTROLLER,
    IGNITION_SERVER,
    KAS_BOOTSTRAP,
    KONNECTIVITY_AGENT,
    KONNECTIVITY_HTTPS_PROXY,
    KONNECTIVITY_SERVER,
    KONNECTIVITY_SOCKS5_PROXY,
    PROXY_AGENT,
    PROXY_SERVER,
    SYNC_FEATURE_GATE,
    SYNC_PULL_SECRET,
    TOKEN_MINTER,
];

/// Where a pod finds the link.
pub fn path(name: &str) -> String {
    format!("{DIRECTORY}/{name}")
}
