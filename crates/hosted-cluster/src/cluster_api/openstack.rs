//! On OpenStack the provider makes the networks and the security groups.

use hostplane_engine::object::Fields;
use serde_json::{Value, json};

const USUAL_NETWORK: &str = "10.0.0.0/16";
const ANYWHERE: &str = "0.0.0.0/0";
/// The same in both APIs.
const SHARED_FIELDS: [&str; 6] = [
    "disableExternalNetwork",
    "externalNetwork",
    "network",
    "networkMTU",
    "router",
    "subnets",
];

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

/// Unset fields are null.
pub fn spec(hosted: &Value) -> Value {
    let platform = &hosted["platform"]["openstack"];
    let mut networks: Vec<_> = hosted["networking"]["machineNetwork"]
        .items()
        .iter()
        .map(|range| range["cidr"].text())
        .collect();
    if networks.is_empty() {
        networks.push(USUAL_NETWORK);
    }
    let inside = networks
        .iter()
        .flat_map(|network| BETWEEN_MACHINES.map(|each| rule(each, network)));
    let rules: Value = inside
        .chain(FROM_ANYWHERE.map(|each| rule(each, ANYWHERE)))
        .collect();
    let tags = [
        &[format!("openshiftClusterID={}", hosted["infraID"].text()).into()],
        platform["tags"].items(),
    ]
    .concat();
    let mut spec = json!({
        "identityRef": { "name": platform["identityRef"]["name"], "cloudName": platform["identityRef"]["cloudName"] },
        "disableAPIServerFloatingIP": true,
        "managedSecurityGroups": { "allowAllInClusterTraffic": false, "allNodesSecurityGroupRules": rules },
        "tags": tags,
    });
    for field in SHARED_FIELDS {
        spec[field] = platform[field].clone();
    }
    if platform["subnets"].items().is_empty() {
        let chosen = &platform["managedSubnets"][0];
        spec["managedSubnets"] = json!([{ "cidr": networks[0], "dnsNameservers": chosen["dnsNameservers"], "allocationPools": chosen["allocationPools"] }]);
    }
    spec
}

fn rule((name, protocol, ports): Rule, source: &str) -> Value {
    json!({
        "name": format!("{name}-ingress"),
        "direction": "ingress",
        "etherType": if source.contains(':') { "IPv6" } else { "IPv4" },
        "protocol": protocol,
        "portRangeMin": ports.map(|(first, _)| first),
        "portRangeMax": ports.map(|(_, last)| last),
        "remoteIPPrefix": source,
    })
}
