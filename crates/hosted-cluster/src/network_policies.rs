//! Who may connect to a control plane's pods, and where they may connect to.
//!
//! They accept each other, monitoring, and anybody on the ports that are published. So one control plane
//! reaches no more of another than the internet does, and KubeVirt's machines no more of their own.

use hostplane_api::control_plane::{PlatformKind, ServiceName};
use hostplane_api::hosted_cluster::Spec;
use hostplane_control_plane::annotations::exposure::GatewayRef;
use hostplane_control_plane::checks::is_label_value;
use hostplane_control_plane::{
    COMPONENT_LABEL, CONFINED_LABEL, IGNITION_PORT, Publishing, TUNNEL_PORT,
};
use hostplane_engine::{Component, ComponentName};
use hostplane_objects::network_policy::{
    Label, NetworkPolicy, Peer, Rule, addresses, matching, namespace, namespaces, pods,
};
use hostplane_objects::{LabelSelector, selector};
use hostplane_release::Profile;
use ipnet::IpNet;

pub const NAME: ComponentName = ComponentName("network-policies");
/// As OpenShift labels the namespaces of its Prometheus and of its router.
const POLICY_GROUP: &str = "network.openshift.io/policy-group";
const GATEWAY_NAME: &str = "gateway.networking.k8s.io/gateway-name";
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
pub fn plan(
    spec: &Spec,
    profile: Profile,
    pod_networks: &[IpNet],
    gateways: &[&GatewayRef],
) -> Component {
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
    let all = LabelSelector::default;
    let no_machine = pods(matching(&[Label::IsNot(MACHINE.0, MACHINE.1)]));

    let mut component = Component::new(NAME);
    component.add(NetworkPolicy::new("same-namespace", all()).ingress([Rule::peers([no_machine])]));
    component.add(
        NetworkPolicy::new("openshift-monitoring", all())
            .ingress([Rule::peers([group("monitoring")])]),
    );
    for (name, app, ports) in &entrances {
        let rules = match node_port_sources(spec, profile).filter(|_| *app == "kube-apiserver") {
            Some(sources) => {
                let (api, others) = ports.split_at(1);
                vec![Rule::peers(sources).tcp(api), Rule::anybody().tcp(others)]
            }
            None => vec![Rule::anybody().tcp(ports)],
        };
        component.add(NetworkPolicy::new(name, selector("app", app)).ingress(rules));
    }

    let ours = matching(&[Label::Exists(COMPONENT_LABEL)]);
    component.add(
        NetworkPolicy::new("control-plane-egress", ours)
            .egress([Rule::peers([pods(all())]), name_servers()]),
    );
    // Some plug-ins match no node by its address, and the management cluster's API server may be on one.
    let api_server = Rule::anybody().tcp(&[443, 6443, 8443]);
    let beyond = Rule::peers(world_except(&[]).into_iter().chain([namespaces(all())]));
    let unconfined = matching(&[
        Label::Exists(COMPONENT_LABEL),
        Label::DoesNotExist(CONFINED_LABEL),
    ]);
    component.add(
        NetworkPolicy::new("control-plane-external-egress", unconfined)
            .egress([beyond, api_server]),
    );

    if spec.platform.kind == PlatformKind::KubeVirt {
        // These pods are the workers, which serve the cluster's own Services.
        let machines = || selector(MACHINE.0, MACHINE.1);
        component.add(NetworkPolicy::new("virt-launcher", machines()).ingress([Rule::anybody()]));
        let peers = world_except(pod_networks)
            .into_iter()
            .chain([pods(machines()), group("ingress")])
            .chain(gateways.iter().copied().filter_map(gateway_pods));
        let published = (entrances.iter())
            .map(|(_, app, ports)| Rule::peers([pods(selector("app", app))]).tcp(ports));
        let rules = [Rule::peers(peers), name_servers()]
            .into_iter()
            .chain(published);
        component.add(NetworkPolicy::new("virt-launcher-egress", machines()).egress(rules));
    }
    component
}

/// Who may reach the API server, where no load balancer or router is there to check. As behind those, the
/// management cluster's own pods may.
fn node_port_sources(spec: &Spec, profile: Profile) -> Option<Vec<Peer>> {
    let allowed = &spec.networking.api_server.allowed_cidr_blocks;
    let way = Publishing::of(&spec.services, ServiceName::ApiServer).ok()??;
    let ranges = allowed.iter().filter_map(|text| text.parse::<IpNet>().ok());
    let blocks = ranges.map(|range| addresses(&range.trunc().to_string(), Vec::new()));
    (profile == Profile::Kubernetes
        && matches!(way, Publishing::NodePort { .. })
        && !allowed.is_empty())
    .then(|| {
        blocks
            .chain([namespaces(LabelSelector::default())])
            .collect()
    })
}

/// Where its controller starts them as the Gateway API recommends.
fn gateway_pods(gateway: &GatewayRef) -> Option<Peer> {
    // A longer name is in no label, and the API server would refuse the policy.
    is_label_value(&gateway.name).then(|| Peer {
        pod_selector: Some(selector(GATEWAY_NAME, &gateway.name)),
        ..namespace(&gateway.namespace)
    })
}

fn group(name: &str) -> Peer {
    namespaces(selector(POLICY_GROUP, name))
}

/// Wherever they are: a node's own cache has a link-local address. OpenShift's listen on 5353.
fn name_servers() -> Rule {
    Rule::anybody().dns(53).dns(5353)
}

/// Every address but these and those of metadata services.
fn world_except(further: &[IpNet]) -> [Peer; 2] {
    ["0.0.0.0/0", "::/0"].map(|all| {
        let closed = METADATA
            .into_iter()
            .map(String::from)
            .chain(further.iter().map(IpNet::to_string));
        let except: Vec<_> = closed
            .filter(|range| range.contains(':') == all.contains(':'))
            .collect();
        addresses(all, except)
    })
}
