//! What makes a node a Kubernetes node: containerd, the kubelet and kube-proxy. A worker has only
//! the first from here, and the settings that this machine needs of any kubelet.

use std::net::Ipv4Addr;

use anyhow::Context;
use hostplane_engine::to_json;
use hostplane_pki::Credential;
use serde::Serialize;
use serde_json::{Value, json};

use super::plan::PROGRAMS;
use super::{Gate, Node, Service};
use crate::network::REGISTRY;
use crate::{images, tools};

pub const CONTAINERD_SOCKET: &str = "/run/containerd/containerd.sock";

pub enum PodNetwork<'a> {
    /// This range, with the plug-ins among the tools.
    Fixed(&'a str),
    /// The range that the cluster gives the Node, with the plug-ins that the node has downloaded.
    OfNode,
}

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
        containerd(node, PodNetwork::Fixed(cluster.pod_network))?,
        kubelet(node, cluster)?
            .after(Gate::Path(CONTAINERD_SOCKET.to_owned()))
            .after(api_ready()),
        kube_proxy(node, cluster)?.after(api_ready()),
    ])
}

pub fn containerd(node: &Node, pod_network: PodNetwork) -> anyhow::Result<Service> {
    let mut registries = node.config_inside("registries");
    if matches!(pod_network, PodNetwork::OfNode) {
        // A worker's payload puts the cluster's mirrors there.
        registries.insert_str(0, "/etc/containerd/certs.d:");
    }
    let (plugins, folder, template) = match pod_network {
        PodNetwork::Fixed(range) => {
            node.configure("cni/pods.conflist", &cni_config(range))?;
            (PROGRAMS, node.config_inside("cni"), String::new())
        }
        // In /run, so that each start takes the range anew.
        PodNetwork::OfNode => (
            "/opt/cni/bin",
            "/run/cni/net.d".to_owned(),
            node.configure("cni.template", &cni_config("{{.PodCIDR}}"))?,
        ),
    };
    let hosts = format!("server = \"http://{REGISTRY}\"\n[host.\"http://{REGISTRY}\"]\n");
    node.configure(&format!("registries/{REGISTRY}/hosts.toml"), &hosts)?;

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
cni.bin_dir = "{plugins}"
cni.conf_dir = "{folder}"
cni.conf_template = "{template}"
registry.config_path = "{registries}"
"#,
        sandbox_image = images::sandbox(),
        snapshotter = snapshotter(node)?,
    );
    Ok(Service::new(
        tools::CONTAINERD,
        &["--config", &node.configure("containerd.toml", &config)?],
    ))
}

/// `ptp` routes between pods. A bridge would need br_netfilter, which changes the host's bridges too.
fn cni_config(range: &str) -> String {
    let addresses = json!({ "type": "host-local", "subnet": range, "dataDir": "/run/cni/networks", "routes": [{ "dst": "0.0.0.0/0" }] });
    format!(
        "{:#}",
        json!({ "cniVersion": "0.4.0", "name": "pods", "plugins": [{ "type": "ptp", "ipam": addresses }] })
    )
}

/// An overlay cannot keep its changes on another overlay, such as a container's root.
fn snapshotter(node: &Node) -> anyhow::Result<&'static str> {
    const OVERLAYFS: rustix::fs::FsWord = 0x794c_7630;
    let found = rustix::fs::statfs(node.dir.path())
        .context("cannot tell the state folder's file system")?;
    Ok(if found.f_type == OVERLAYFS {
        "native"
    } else {
        "overlayfs"
    })
}

/// A KubeletConfiguration with what any kubelet needs in a node of ours.
pub fn machine_settings(node: &Node, resolvers: &str) -> anyhow::Result<Value> {
    Ok(json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "cgroupDriver": "cgroupfs",
        "cgroupRoot": format!("/{}", node.cgroup()?),
        // The cgroups are the host's, so a pool's settings must not reach any outside our own.
        "cgroupsPerQOS": true,
        "enforceNodeAllocatable": ["pods"],
        "kubeReservedCgroup": "",
        "kubeletCgroups": "",
        "systemCgroups": "",
        "systemReservedCgroup": "",
        "failCgroupV1": false,
        "failSwapOn": false,
        "resolvConf": resolvers,
        "oomScoreAdj": 0,
        "makeIPTablesUtilChains": false,
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        "serializeImagePulls": false,
        "registryPullQPS": 0,
        "containerLogMaxSize": "10Mi",
        "containerLogMaxFiles": 2,
        // The disk is the host's: how full it is says nothing about our pods and images.
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {
            "nodefs.available": "0%",
            "nodefs.inodesFree": "0%",
            "imagefs.available": "0%",
            "imagefs.inodesFree": "0%",
        },
    }))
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
    #[serde(flatten)]
    of_machine: Value,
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
        // The host's resolvers are out of reach.
        of_machine: machine_settings(node, "")?,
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
