//! The management cluster: one node that also runs the control plane, DNS, the registry and the mirror.

mod pki;
mod services;
mod volumes;

use std::net::{Ipv4Addr, SocketAddrV4};

use anyhow::Context;
use hostplane_engine::Blocked;
use hostplane_runtime::yaml;

use self::pki::Pki;
use crate::kubectl::Kubectl;
use crate::network::{MANAGEMENT as ADDRESS, Network};
use crate::node::{Forward, Node, Plan, Root, agents};
use crate::state_dir::{self, StateDir};
use crate::tools::Tools;
use crate::views;

/// Of the cluster, and of its node.
pub const NAME: &str = "management";

const POD_NETWORK: &str = "10.244.0.0/24";
const SERVICE_NETWORK: &str = "10.96.0.0/16";
const KUBERNETES_SERVICE: Ipv4Addr = Ipv4Addr::new(10, 96, 0, 1);
const API_SERVER: SocketAddrV4 = SocketAddrV4::new(ADDRESS, 6443);

/// A hosted cluster whose API server the host should reach.
pub struct Published {
    pub cluster: &'static str,
    pub node_port: u16,
}

/// Starts the stopped node, without waiting for it.
pub fn start(dir: &StateDir, tools: &Tools, hosted: &Published) -> anyhow::Result<()> {
    let node = Node::new(dir, NAME);
    let pki = Pki::load(dir)?;
    let mut services = services::configure(&node, &pki)?;
    services.extend(agents::configure(
        &node,
        &agents::Membership {
            address: ADDRESS,
            pod_network: POD_NETWORK,
            dns: ADDRESS,
            api_ready: &services::api_ready(),
            client_authority: pki.authority(),
            serving: &pki.server("kubelet-serving", [NAME, &ADDRESS.to_string()])?,
            kubelet_kubeconfig: &pki.kubeconfig(
                "kubelet",
                &format!("system:node:{NAME}"),
                "system:nodes",
            )?,
            proxy_kubeconfig: &pki.component_kubeconfig("kube-proxy")?,
        },
    )?);

    let listeners = [
        dir.listen(NAME)?,
        dir.listen(hosted.cluster)?,
        dir.listen(state_dir::NODE_PORT_PROXY)?,
    ];
    let forwards = vec![
        Forward::To(API_SERVER.into()),
        Forward::To((ADDRESS, hosted.node_port).into()),
        Forward::NodePorts,
    ];
    let plan = Plan {
        root: Root::Host {
            tools: tools.clone(),
            services,
            forwards,
        },
        network: Network::of_management(),
    };
    node.start(&plan, &listeners, |_| Ok(()))
}

/// Commands that use it find hosted clusters in `namespace` without being told.
pub fn write_kubeconfig(dir: &StateDir, namespace: &str) -> anyhow::Result<()> {
    let text = Pki::load(dir)?.admin_kubeconfig(&dir.server(NAME)?)?;
    let mut config = yaml::documents(&text)?.pop().unwrap_or_default();
    let context = config
        .pointer_mut("/contexts/0/context")
        .context("the kubeconfig has no context")?;
    context["namespace"] = namespace.into();
    dir.write_kubeconfig(NAME, &yaml::to_string(&config)?)
}

/// Creates what pods expect a cluster to have: DNS, and volumes to claim.
pub fn furnish(dir: &StateDir, kubectl: &Kubectl) -> anyhow::Result<()> {
    kubectl.apply("dns", &services::dns_permissions())?;
    volumes::top_up(dir, kubectl)
}

pub fn node_is_ready(kubectl: &Kubectl) -> Result<(), Blocked> {
    let node: Option<views::Node> = kubectl.find(&["node", NAME])?;
    let ready = node.unwrap_or_default().readiness();
    if ready.is_true() {
        return Ok(());
    }
    let why = ready.message.as_deref();
    Err(Blocked::waiting(
        why.unwrap_or("the kubelet has not registered"),
    ))
}
