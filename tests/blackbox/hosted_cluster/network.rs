//! No network plug-in here enforces policies, so these tests read them as one would.

use std::collections::BTreeSet;
use std::net::IpAddr;

use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use ipnet::IpNet;
use serde_json::{Value, json};

use crate::support::fleet::Fleet;
use crate::support::hosted::WORKLOADS;
use crate::support::operator::Operator;

#[derive(Clone, Copy)]
enum Peer<'a> {
    /// A pod of the control plane's namespace, by its labels.
    Neighbour(&'a Value),
    Address(&'a str),
}

fn selects(selector: &Value, labels: &Value) -> bool {
    let meets = |term: &Value| {
        let value = &labels[term["key"].text()];
        match term["operator"].text() {
            "Exists" => !value.is_null(),
            "DoesNotExist" => value.is_null(),
            "NotIn" => !term["values"].items().contains(value),
            other => panic!("{other}"),
        }
    };
    selector["matchLabels"]
        .as_object()
        .into_iter()
        .flatten()
        .all(|(key, value)| labels[key] == *value)
        && selector["matchExpressions"].items().iter().all(meets)
}

/// `direction` is `Ingress` or `Egress`, as the pod with `labels` sees it.
fn allows(policies: &[Value], labels: &Value, direction: &str, peer: Peer, port: u64) -> bool {
    let is_peer = |entry: &Value| match peer {
        Peer::Neighbour(labels) => {
            entry["namespaceSelector"] == json!({})
                || entry
                    .get("podSelector")
                    .is_some_and(|pods| selects(pods, labels))
        }
        Peer::Address(address) => {
            let holds = |range: &Value| {
                range
                    .text()
                    .parse::<IpNet>()
                    .is_ok_and(|range| range.contains(&address.parse::<IpAddr>().unwrap()))
            };
            holds(&entry["ipBlock"]["cidr"])
                && !entry["ipBlock"]["except"].items().iter().any(holds)
        }
    };
    let admits = |rule: &Value| {
        let peers = rule[if direction == "Ingress" { "from" } else { "to" }].items();
        let ports = rule["ports"].items();
        (peers.is_empty() || peers.iter().any(is_peer))
            && (ports.is_empty() || ports.iter().any(|open| open["port"] == port))
    };
    let specs = policies.iter().map(|policy| &policy["spec"]);
    let own: Vec<_> = specs
        .filter(|spec| spec["policyTypes"][0] == direction && selects(&spec["podSelector"], labels))
        .collect();
    own.is_empty()
        || own
            .iter()
            .flat_map(|spec| spec[direction.to_lowercase()].items())
            .any(admits)
}

#[test]
fn machines_and_other_namespaces_reach_only_the_published_ports_and_nobody_the_metadata_service() {
    let fleet = Fleet::new();
    let _operator =
        Operator::start(fleet.operator_command().arg("--pod-networks=10.244.0.0/16")).started();
    let spec = json!({ "networking": { "apiServer": { "port": 7443 } }, "platform": { "type": "KubeVirt" } });
    fleet.create_cluster("a", &json!({ "spec": spec }));
    fleet.roll_out("a");
    let (inside, machine) = (fleet.inside("a"), json!({ "kubevirt.io": "virt-launcher" }));
    let policies = inside.list(kinds::NETWORK_POLICY);
    let leaves =
        |labels, address, port| allows(&policies, labels, "Egress", Peer::Address(address), port);
    let pods = WORKLOADS.map(|(_, name)| (name, inside.pod(name)));

    let (mut open, mut reaching_out) = (BTreeSet::new(), Vec::new());
    for (name, pod) in &pods {
        let labels = &pod["metadata"]["labels"];
        let ports = pod["spec"]["containers"]
            .items()
            .iter()
            .flat_map(|container| container["ports"].items());
        for port in ports.map(|port| port["containerPort"].as_u64().unwrap()) {
            let reaches = |from: &Value| {
                allows(&policies, labels, "Ingress", Peer::Neighbour(from), port)
                    && allows(&policies, from, "Egress", Peer::Neighbour(labels), port)
            };
            assert!(
                pods.iter()
                    .all(|(_, other)| reaches(&other["metadata"]["labels"])),
                "{name}:{port}"
            );
            let is_open = allows(
                &policies,
                labels,
                "Ingress",
                Peer::Address("192.0.2.1"),
                port,
            );
            assert_eq!(reaches(&machine), is_open, "{name}:{port}");
            open.extend(is_open.then(|| format!("{name}:{port}")));
        }
        assert!(
            !leaves(labels, "169.254.169.254", 80) && !leaves(labels, "fd00:ec2::254", 80),
            "{name}"
        );
        assert!(leaves(labels, "169.254.20.10", 53), "{name}");
        reaching_out.extend(leaves(labels, "10.0.0.1", 6443).then_some(*name));
    }
    assert_eq!(
        Vec::from_iter(open),
        [
            "ignition-server:9090",
            "kube-apiserver:7443",
            "kube-apiserver:8091"
        ]
    );
    assert_eq!(
        reaching_out,
        ["hosted-cluster-config-operator", "ignition-server"]
    );
    let targets = ["192.0.2.1", "10.244.3.4", "169.254.169.254"];
    assert_eq!(
        targets.map(|address| leaves(&machine, address, 80)),
        [true, false, false]
    );
}

#[test]
fn a_node_port_lets_only_the_allowed_sources_reach_the_api_server() {
    let fleet = Fleet::new();
    let _operator = fleet.start_operator();
    let networking = json!({ "apiServer": { "allowedCIDRBlocks": ["192.0.2.0/24"] } });
    fleet.create_cluster("a", &json!({ "spec": { "networking": networking } }));
    fleet.roll_out("a");
    let inside = fleet.inside("a");
    let (policies, pod) = (
        inside.list(kinds::NETWORK_POLICY),
        inside.pod("kube-apiserver"),
    );
    let enters = |address, port| {
        allows(
            &policies,
            &pod["metadata"]["labels"],
            "Ingress",
            Peer::Address(address),
            port,
        )
    };
    assert_eq!(
        [
            enters("192.0.2.9", 6443),
            enters("203.0.113.9", 6443),
            enters("203.0.113.9", 8091)
        ],
        [true, false, true]
    );
    assert_eq!(
        inside.expect(kinds::SERVICE, "kube-apiserver")["spec"]["externalTrafficPolicy"],
        "Local"
    );
}
