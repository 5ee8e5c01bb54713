//! On OpenStack the provider makes the networks and the security groups.

use hostplane_api::hosted_cluster::Spec;
use hostplane_engine::Live;
use hostplane_release::Profile;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::views;

const USUAL_NETWORK: &str = "10.0.0.0/16";
const ANYWHERE: &str = "0.0.0.0/0";

/// A name, a protocol and a range of ports.
type Rule = (&'static str, &'static str, Option<(u16, u16)>);

const BETWEEN_MACHINES: [Rule; 11] = [
    ("esp", "esp", None),
    ("icmp", "icmp", None),
    ("vrrp", "vrrp", None),
    ("ssh", "tcp", Some((22, 22))),
    ("router", "tcp", Some((1936, 1936))),
    ("ike", "udp", Some((500, 500))),
    ("ike-nat", "udp", Some((4500, 4500))),
    ("vxlan", "udp", Some((4789, 4789))),
    ("geneve", "udp", Some((6081, 6081))),
    ("internal-tcp", "tcp", Some((9000, 9999))),
    ("internal-udp", "udp", Some((9000, 9999))),
];
const FROM_ANYWHERE: [Rule; 2] = [
    ("http", "tcp", Some((80, 80))),
    ("https", "tcp", Some((443, 443))),
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClusterSpec {
    platform: Platform,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Platform {
    openstack: OpenStackCluster,
}

/// The provider's spec. Most fields are the same in `spec.platform.openstack`, and are read from
/// there as the user wrote them. Unset ones are null.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OpenStackCluster {
    identity_ref: Identity,
    disable_external_network: Option<bool>,
    external_network: Value,
    network: Value,
    #[serde(rename = "networkMTU")]
    network_mtu: Option<i64>,
    router: Value,
    subnets: Option<Vec<Value>>,
    managed_subnets: Option<Vec<ManagedSubnet>>,
    tags: Vec<String>,
    #[serde(skip_deserializing, rename = "disableAPIServerFloatingIP")]
    disable_api_server_floating_ip: bool,
    #[serde(skip_deserializing)]
    managed_security_groups: SecurityGroups,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Identity {
    name: String,
    cloud_name: Option<String>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct ManagedSubnet {
    #[serde(skip_deserializing)]
    cidr: String,
    dns_nameservers: Value,
    allocation_pools: Value,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct SecurityGroups {
    allow_all_in_cluster_traffic: bool,
    all_nodes_security_group_rules: Vec<SecurityRule>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SecurityRule {
    name: String,
    direction: &'static str,
    ether_type: &'static str,
    protocol: &'static str,
    port_range_min: Option<u16>,
    port_range_max: Option<u16>,
    #[serde(rename = "remoteIPPrefix")]
    remote_ip_prefix: String,
}

pub fn cluster(hosted: &Live, spec: &Spec) -> OpenStackCluster {
    let ranges = spec.networking.machine_network.iter();
    let mut networks: Vec<_> = ranges.map(|range| range.cidr.as_str()).collect();
    if networks.is_empty() {
        networks.push(USUAL_NETWORK);
    }
    let rules = (networks.iter())
        .flat_map(|network| BETWEEN_MACHINES.map(|each| rule(each, network)))
        .chain(FROM_ANYWHERE.map(|each| rule(each, ANYWHERE)));

    let mut cluster = views::spec::<ClusterSpec>(hosted).platform.openstack;
    cluster.disable_api_server_floating_ip = true;
    cluster.managed_security_groups = SecurityGroups {
        // The rules name OVN's ports. Kubernetes may have any pod network, and each has its own.
        allow_all_in_cluster_traffic: Profile::of(&spec.release.image) == Profile::Kubernetes,
        all_nodes_security_group_rules: rules.collect(),
    };
    cluster
        .tags
        .insert(0, format!("openshiftClusterID={}", spec.infra_id));
    let chosen = cluster.managed_subnets.take().into_iter().flatten().next();
    if cluster.subnets.as_ref().is_none_or(Vec::is_empty) {
        let cidr = networks[0].into();
        cluster.managed_subnets = Some(vec![ManagedSubnet {
            cidr,
            ..chosen.unwrap_or_default()
        }]);
    }
    cluster
}

fn rule((name, protocol, ports): Rule, source: &str) -> SecurityRule {
    SecurityRule {
        name: format!("{name}-ingress"),
        direction: "ingress",
        ether_type: if source.contains(':') { "IPv6" } else { "IPv4" },
        protocol,
        port_range_min: ports.map(|(first, _)| first),
        port_range_max: ports.map(|(_, last)| last),
        remote_ip_prefix: source.into(),
    }
}
