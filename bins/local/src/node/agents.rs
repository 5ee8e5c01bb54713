//! What makes the management node a Kubernetes node: containerd, the kubelet and kube-proxy. A worker
//! has only the settings from here that any of them needs on a shared host.

use std::net::Ipv4Addr;

use hostplane_engine::to_json;
use hostplane_pki::Credential;
use serde::Serialize;
use serde_json::{Value, json};

use super::plan::PROGRAMS;
use super::{Gate, Node, Service};
use crate::network::REGISTRY;
use crate::{images, tools};

const CONTAINERD_SOCKET: &str = "/run/containerd/containerd.sock";

/// What a node must know of its cluster.
pub struct Membership<'a> {
    pub address: Ipv4Addr,
    pub pod_network: &'a str,
    pub dns: Ipv4Addr,
    /// The URL that answers once the API server is ready.
    pub api_ready: &'a str,
    /// The authority of the clients that may call the kubelet, in PEM.
    pub client_authority: &'a str,
    pub serving: &'a Credential,
    pub kubelet_kubeconfig: &'a str,
    pub proxy_kubeconfig: &'a str,
}

/// Writes the agents' configuration, and returns how to run them.
pub fn configure(node: &Node, cluster: &Membership) -> anyhow::Result<[Service; 3]> {
    let api_ready = || Gate::Url(cluster.api_ready.to_owned());
    Ok([
        containerd(node, cluster.pod_network)?,
        kubelet(node, cluster)?
            .after(Gate::Path(CONTAINERD_SOCKET.to_owned()))
            .after(api_ready()),
        kube_proxy(node, cluster)?.after(api_ready()),
    ])
}

/// The path below containerd's folder of registries, and the content, that allow plain HTTP to ours.
pub fn registry_hosts() -> (String, String) {
    (
        format!("{REGISTRY}/hosts.toml"),
        format!("server = \"http://{REGISTRY}\"\n[host.\"http://{REGISTRY}\"]\n"),
    )
}

fn containerd(node: &Node, pod_network: &str) -> anyhow::Result<Service> {
    node.configure("cni/pods.conflist", &cni_config(pod_network))?;
    let (path, hosts) = registry_hosts();
    node.configure(&format!("registries/{path}"), &hosts)?;

    let config = format!(
        r#"version = 2
# The first would write to the host's /opt; the others would load kernel modules or probe in vain.
disabled_plugins = [
  "io.containerd.internal.v1.opt",
  "io.containerd.snapshotter.v1.aufs",
  "io.containerd.snapshotter.v1.btrfs",
  "io.containerd.snapshotter.v1.devmapper",
  "io.containerd.snapshotter.v1.zfs",
]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{sandbox_image}"
# Lowering a score takes CAP_SYS_RESOURCE, which root may lack.
restrict_oom_score_adj = true
# A profile would be loaded into the host's kernel.
disable_apparmor = true
containerd.snapshotter = "{snapshotter}"
cni.bin_dir = "{PROGRAMS}"
cni.conf_dir = "{folder}"
registry.config_path = "{registries}"
"#,
        sandbox_image = images::sandbox(),
        snapshotter = node.snapshotter()?,
        folder = node.config_inside("cni"),
        registries = node.config_inside("registries"),
    );
    Ok(Service::new(
        tools::CONTAINERD,
        &["--config", &node.configure("containerd.toml", &config)?],
    ))
}

/// `ptp` routes between pods. A bridge would need br_netfilter, which changes the host's bridges too.
pub fn cni_config(range: &str) -> String {
    let addresses = json!({ "type": "host-local", "subnet": range, "dataDir": "/run/cni/networks", "routes": [{ "dst": "0.0.0.0/0" }] });
    format!(
        "{:#}",
        json!({ "cniVersion": "0.4.0", "name": "pods", "plugins": [{ "type": "ptp", "ipam": addresses }] })
    )
}

/// A KubeletConfiguration with what any kubelet needs because the kernel and the disk are the host's.
pub fn shared_host_settings() -> Value {
    json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "failCgroupV1": false,
        "oomScoreAdj": 0,
        // The disk is the host's: how full it is says nothing about our pods and images.
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {
            "nodefs.available": "0%",
            "nodefs.inodesFree": "0%",
            "imagefs.available": "0%",
            "imagefs.inodesFree": "0%",
        },
    })
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct KubeletSettings {
    authentication: Authentication,
    tls_cert_file: String,
    tls_private_key_file: String,
    container_runtime_endpoint: String,
    #[serde(rename = "clusterDNS")]
    cluster_dns: [Ipv4Addr; 1],
    cluster_domain: &'static str,
    cgroup_driver: &'static str,
    cgroup_root: String,
    fail_swap_on: bool,
    resolv_conf: &'static str,
    #[serde(rename = "makeIPTablesUtilChains")]
    make_iptables_util_chains: bool,
    volume_plugin_dir: &'static str,
    serialize_image_pulls: bool,
    #[serde(rename = "registryPullQPS")]
    registry_pull_qps: u8,
    container_log_max_files: u8,
    #[serde(flatten)]
    shared_host: Value,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Authentication {
    X509 {
        #[serde(rename = "clientCAFile")]
        client_ca_file: String,
    },
}

fn kubelet(node: &Node, cluster: &Membership) -> anyhow::Result<Service> {
    let client_ca_file = node.configure("client-ca.crt", cluster.client_authority)?;
    let config = to_json(&KubeletSettings {
        authentication: Authentication::X509 { client_ca_file },
        tls_cert_file: node.configure("kubelet.crt", &cluster.serving.certificate)?,
        tls_private_key_file: node.configure("kubelet.key", &cluster.serving.key)?,
        container_runtime_endpoint: format!("unix://{CONTAINERD_SOCKET}"),
        cluster_dns: [cluster.dns],
        cluster_domain: "cluster.local",
        cgroup_driver: "cgroupfs",
        cgroup_root: format!("/{}", node.cgroup()?),
        fail_swap_on: false,
        // The host's resolvers are out of reach.
        resolv_conf: "",
        make_iptables_util_chains: false,
        volume_plugin_dir: "/var/lib/kubelet/volume-plugins",
        serialize_image_pulls: false,
        registry_pull_qps: 0,
        container_log_max_files: 2,
        shared_host: shared_host_settings(),
    });
    Ok(Service::new(
        tools::KUBELET,
        &[
            &format!(
                "--config={}",
                node.configure("kubelet.json", &format!("{config:#}"))?
            ),
            &format!(
                "--kubeconfig={}",
                node.configure("kubelet.kubeconfig", cluster.kubelet_kubeconfig)?
            ),
            &format!("--node-ip={}", cluster.address),
        ],
    ))
}

fn kube_proxy(node: &Node, cluster: &Membership) -> anyhow::Result<Service> {
    Ok(Service::new(
        tools::KUBE_PROXY,
        &[
            &format!(
                "--kubeconfig={}",
                node.configure("kube-proxy.kubeconfig", cluster.proxy_kubeconfig)?
            ),
            &format!("--cluster-cidr={}", cluster.pod_network),
            &format!("--bind-address={}", cluster.address),
            "--proxy-mode=nftables",
            "--nodeport-addresses=primary",
            // The size of the connection table is a setting of the whole host.
            "--conntrack-max-per-core=0",
            "--oom-score-adj=0",
        ],
    ))
}
