//! Who may connect to a control plane's pods, and where they may connect to.
//!
//! They accept each other, monitoring, and anybody on the ports that are published. So one control plane
//! reaches no more of another than the internet does, and KubeVirt's machines no more of their own.

use hostplane_api::control_plane::{PlatformKind, ServiceName};
use hostplane_api::hosted_cluster::Spec;
use hostplane_control_plane::{
    COMPONENT_LABEL, CONFINED_LABEL, IGNITION_PORT, Publishing, TUNNEL_PORT,
};
use hostplane_engine::{Component, ComponentName, Manifest, kinds};
use hostplane_release::Profile;
use ipnet::IpNet;
use serde_json::{Value, json};

pub const NAME: ComponentName = ComponentName("network-policies");
/// As OpenShift labels the namespaces of its Prometheus and of its router.
const POLICY_GROUP: &str = "network.openshift.io/policy-group";
const MACHINE: (&str, &str) = ("kubevirt.io", "virt-launcher");
/// Where clouds serve a node's credentials: most, then Alibaba, Azure, and AWS and Google over IPv6.
const METADATA: [&str; 6] = [
    "169.254.0.0/16",
    "100.100.100.200/32",
    "168.63.129.16/32",
    "fe80::/10",
    "fd00:ec2::/64",
    "fd20:ce::254/128",
];

/// `pod_networks` are the management cluster's.
pub fn plan(spec: &Spec, profile: Profile, pod_networks: &[IpNet]) -> Component {
    let mut entrances = vec![
        (
            "kas",
            "kube-apiserver",
            vec![spec.networking.api_server.pod_port(), TUNNEL_PORT],
        ),
        ("ignition-server", "ignition-server", vec![IGNITION_PORT]),
    ];
    if profile == Profile::OpenShift {
        entrances.push(("ignition-server-proxy", "ignition-server-proxy", vec![8443]));
        entrances.push(("oauth-openshift", "oauth-openshift", vec![6443]));
        entrances.push(("router", "private-router", vec![8443]));
    }
    let app = |app: &str| json!({ "matchLabels": { "app": app } });
    let tcp = |ports: &[u16]| {
        ports
            .iter()
            .map(|port| json!({ "port": port, "protocol": "TCP" }))
            .collect::<Value>()
    };
    let no_machine = json!({ "matchExpressions": [{ "key": MACHINE.0, "operator": "NotIn", "values": [MACHINE.1] }] });

    let mut component = Component::new(NAME);
    component.add(incoming(
        "same-namespace",
        &json!({}),
        json!({ "from": [{ "podSelector": no_machine }] }),
    ));
    component.add(incoming(
        "openshift-monitoring",
        &json!({}),
        json!({ "from": [group("monitoring")] }),
    ));
    for (name, pods, ports) in &entrances {
        let mut policy = incoming(name, &app(pods), json!({ "ports": tcp(ports) }));
        if let Some(sources) =
            node_port_sources(spec, profile).filter(|_| *pods == "kube-apiserver")
        {
            let (api, others) = ports.split_at(1);
            policy.body["spec"]["ingress"] =
                json!([{ "from": sources, "ports": tcp(api) }, { "ports": tcp(others) }]);
        }
        component.add(policy);
    }

    let ours = json!({ "key": COMPONENT_LABEL, "operator": "Exists" });
    let neighbours = json!({ "to": [{ "podSelector": {} }] });
    component.add(outgoing(
        "control-plane-egress",
        &json!({ "matchExpressions": [ours] }),
        vec![neighbours, name_servers()],
    ));
    // Some plug-ins match no node by its address, and the management cluster's API server may be on one.
    let api_server = json!({ "ports": tcp(&[443, 6443, 8443]) });
    let [ipv4, ipv6] = world_except(&[]);
    let beyond = json!({ "to": [ipv4, ipv6, { "namespaceSelector": {} }] });
    let unconfined = json!({ "matchExpressions": [ours, { "key": CONFINED_LABEL, "operator": "DoesNotExist" }] });
    component.add(outgoing(
        "control-plane-external-egress",
        &unconfined,
        vec![beyond, api_server],
    ));

    if spec.platform.kind == PlatformKind::KubeVirt {
        // These pods are the workers, which serve the cluster's own Services.
        let machines = json!({ "matchLabels": { MACHINE.0: MACHINE.1 } });
        component.add(incoming("virt-launcher", &machines, json!({})));
        let peers = [
            &world_except(pod_networks)[..],
            &[json!({ "podSelector": machines }), group("ingress")],
        ]
        .concat();
        let mut rules = vec![json!({ "to": peers }), name_servers()];
        rules.extend(entrances.iter().map(
            |(_, pods, ports)| json!({ "to": [{ "podSelector": app(pods) }], "ports": tcp(ports) }),
        ));
        component.add(outgoing("virt-launcher-egress", &machines, rules));
    }
    component
}

/// Who may reach the API server, where no load balancer or router is there to check. As behind those, the
/// management cluster's own pods may.
fn node_port_sources(spec: &Spec, profile: Profile) -> Option<Vec<Value>> {
    let allowed = &spec.networking.api_server.allowed_cidr_blocks;
    let way = Publishing::of(&spec.services, ServiceName::ApiServer).ok()??;
    let ranges = allowed.iter().filter_map(|text| text.parse::<IpNet>().ok());
    let blocks = ranges.map(|range| json!({ "ipBlock": { "cidr": range.trunc().to_string() } }));
    (profile == Profile::Kubernetes
        && matches!(way, Publishing::NodePort { .. })
        && !allowed.is_empty())
    .then(|| blocks.chain([json!({ "namespaceSelector": {} })]).collect())
}

fn group(name: &str) -> Value {
    json!({ "namespaceSelector": { "matchLabels": { POLICY_GROUP: name } } })
}

/// Wherever they are: a node's own cache has a link-local address. OpenShift's listen on 5353.
fn name_servers() -> Value {
    let ports = [53, 5353].into_iter().flat_map(|port| {
        ["UDP", "TCP"].map(|protocol| json!({ "port": port, "protocol": protocol }))
    });
    json!({ "ports": ports.collect::<Value>() })
}

/// Every address but these and those of metadata services.
fn world_except(further: &[IpNet]) -> [Value; 2] {
    ["0.0.0.0/0", "::/0"].map(|all| {
        let closed = METADATA
            .into_iter()
            .map(String::from)
            .chain(further.iter().map(IpNet::to_string));
        let except: Vec<_> = closed
            .filter(|range| range.contains(':') == all.contains(':'))
            .collect();
        json!({ "ipBlock": { "cidr": all, "except": except } })
    })
}

fn incoming(name: &str, pods: &Value, rule: Value) -> Manifest {
    let spec = json!({ "podSelector": pods, "policyTypes": ["Ingress"], "ingress": [rule] });
    Manifest::new(kinds::NETWORK_POLICY, name, json!({ "spec": spec }))
}

fn outgoing(name: &str, pods: &Value, rules: Vec<Value>) -> Manifest {
    let spec = json!({ "podSelector": pods, "policyTypes": ["Egress"], "egress": rules });
    Manifest::new(kinds::NETWORK_POLICY, name, json!({ "spec": spec }))
}
