//! The list of CNI plug-ins that follows from flanneld's subnet file.

use anyhow::{Context, ensure};
use ipnet::IpNet;
use serde::Serialize;

/// flanneld's MTU allows for an IPv4 header around each packet. That of IPv6 is this much longer.
const LONGER_HEADER: u32 = 20;
const LEAST_IPV6_MTU: u32 = 1280;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct List {
    cni_version: &'static str,
    name: &'static str,
    plugins: [Plugin; 2],
}

#[derive(Serialize)]
#[serde(
    tag = "type",
    rename_all = "lowercase",
    rename_all_fields = "camelCase"
)]
enum Plugin {
    Bridge {
        mtu: u32,
        is_default_gateway: bool,
        /// A pod may reach itself through a Service.
        hairpin_mode: bool,
        /// A machine that joins again gets other subnets than its bridge has.
        force_address: bool,
        ipam: Ipam,
    },
    /// For `hostPort`.
    Portmap { capabilities: Capabilities },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
enum Ipam {
    HostLocal { ranges: Vec<[Range; 1]> },
}

#[derive(Serialize)]
struct Range {
    subnet: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Capabilities {
    port_mappings: bool,
}

pub fn of(subnet_file: &str) -> anyhow::Result<Vec<u8>> {
    let value = |name: &str| {
        let mut pairs = subnet_file.lines().filter_map(|line| line.split_once('='));
        pairs.find_map(|(key, value)| (key == name).then_some(value))
    };
    let subnets = ["FLANNEL_SUBNET", "FLANNEL_IPV6_SUBNET"]
        .into_iter()
        .filter_map(|name| Some(value(name)?.parse().context(name)))
        .collect::<anyhow::Result<Vec<IpNet>>>()?;
    ensure!(!subnets.is_empty(), "it names no subnet");
    let mut mtu: u32 = value("FLANNEL_MTU")
        .unwrap_or_default()
        .parse()
        .context("FLANNEL_MTU")?;
    if subnets.iter().any(|subnet| subnet.addr().is_ipv6()) {
        mtu = mtu.saturating_sub(LONGER_HEADER).max(LEAST_IPV6_MTU);
    }
    let range = |subnet: &IpNet| {
        [Range {
            subnet: subnet.trunc().to_string(),
        }]
    };
    let list = List {
        cni_version: "0.3.1",
        // As flannel's own manifest has it, so that the addresses which that gave out stay reserved.
        name: "cbr0",
        plugins: [
            Plugin::Bridge {
                mtu,
                is_default_gateway: true,
                hairpin_mode: true,
                force_address: true,
                ipam: Ipam::HostLocal {
                    ranges: subnets.iter().map(range).collect(),
                },
            },
            Plugin::Portmap {
                capabilities: Capabilities {
                    port_mappings: true,
                },
            },
        ],
    };
    Ok(serde_json::to_vec_pretty(&list)?)
}
