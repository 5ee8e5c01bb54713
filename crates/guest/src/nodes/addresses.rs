//! Whether a Node has an address that the cluster gives to Services or pods.

use std::net::IpAddr;

use hostplane_engine::Live;
use hostplane_engine::conditions::Finding;
use ipnet::IpNet;

use crate::views::Node;

pub fn finding(nodes: &[Live<Node>], services: &[IpNet], pods: &[IpNet]) -> Finding {
    let networks = [
        (
            "InServiceNetwork",
            "service",
            services,
            "kube-proxy drops traffic to it, and its kubelet gets no certificate",
        ),
        (
            "InPodNetwork",
            "pod",
            pods,
            "a pod may get the same address",
        ),
    ];
    for (reason, name, ranges, harm) in networks {
        let mut inside = nodes
            .iter()
            .filter_map(|node| Some((node.name(), place(node, ranges)?)));
        if let Some((node, (address, range))) = inside.next() {
            let others = match inside.count() {
                0 => String::new(),
                count => format!(" (and {count} more)"),
            };
            let message = format!(
                "Node {node}{others} has {address}, in the {name} network {range}: {harm}; \
                 move the machine, or create a cluster with another --{name}-network"
            );
            return Finding::new(false, reason, message);
        }
    }
    Finding::as_expected("")
}

fn place(node: &Node, ranges: &[IpNet]) -> Option<(IpAddr, IpNet)> {
    node.status.addresses.iter().find_map(|entry| {
        let address = entry.address.parse::<IpAddr>().ok()?.to_canonical();
        Some((
            address,
            *ranges.iter().find(|range| range.contains(&address))?,
        ))
    })
}
