//! The usual plan in full, and each other case as its difference from that.

use std::collections::BTreeMap;

use hostplane_api::control_plane::Endpoint;
use hostplane_api::guest::{ApiServerProxy, FlannelImages, METRICS_SERVER};
use hostplane_api::workers::{AddOn, FeatureGates};
use hostplane_engine::kinds;
use serde_json::json;

use super::*;
use crate::api_addresses::Resolved;
use crate::names::{AGENT, AGENT_BUNDLE};
use crate::testing::{assert_snapshot, component_lines};

struct Case {
    settings: ClusterSettings,
    resolved: Resolved,
    has_credentials: bool,
    ready_metrics_servers: u64,
    is_ipv4: bool,
}

fn usual() -> Case {
    let at = |host: &str, port| Endpoint {
        host: host.into(),
        port,
    };
    let add_ons = [
        (AddOn::CoreDns, "i.test/coredns:v1"),
        (AddOn::KubeProxy, "i.test/kube-proxy:v1.34.2"),
        (AddOn::TunnelAgent, "i.test/hostplane:1"),
    ];
    let settings = ClusterSettings {
        api_server: at("api.test", 6443),
        tunnel: Some(at("tunnel.test", 8091)),
        add_ons: add_ons.map(|(add_on, image)| (add_on, image.into())).into(),
        flannel: Some(FlannelImages {
            daemon: "i.test/flannel:v1".into(),
            cni: "i.test/hostplane:1".into(),
        }),
        metrics_server: Some("i.test/metrics-server:v1".into()),
        dns_addresses: vec!["10.96.0.10".parse().unwrap()],
        pod_networks: vec!["10.244.0.0/16".into()],
        ..Default::default()
    };
    let addresses = ["192.0.2.1", "192.0.2.2", "2001:db8::1"].map(|text| text.parse().unwrap());
    let resolved = Resolved {
        addresses: addresses.into(),
        failure: None,
    };
    Case {
        settings,
        resolved,
        has_credentials: true,
        ready_metrics_servers: 1,
        is_ipv4: true,
    }
}

fn lines(case: &Case) -> Vec<String> {
    let Case {
        settings, resolved, ..
    } = case;
    let sources = [
        (
            kinds::SECRET.named("metrics-server-serving-cert"),
            json!({ "data": { "tls.crt": "Y3J0", "tls.key": "a2V5", "ca.crt": "Y2E=" } }),
        ),
        (
            kinds::SECRET.named(AGENT),
            json!({ "data": { "tls.crt": "Y3J0", "tls.key": "a2V5" } }),
        ),
        (
            kinds::CONFIG_MAP.named(AGENT_BUNDLE),
            json!({ "data": { "ca.crt": "tunnel" } }),
        ),
    ];
    let home: BTreeMap<_, _> = sources
        .into_iter()
        .filter(|_| case.has_credentials)
        .collect();
    let live = BTreeMap::from([(
        kinds::DEPLOYMENT.named(METRICS_SERVER),
        json!({ "status": { "readyReplicas": case.ready_metrics_servers } }),
    )]);
    let mut components = system(settings, "i.test/kube-apiserver:v1.34.2", &home, &live);
    let (endpoints, obstacle) = endpoints(settings, resolved, case.is_ipv4);
    components.push(endpoints);
    let obstacle = obstacle.map(|part| format!("{}\n", part.message));
    let mut lines: Vec<_> = components
        .iter()
        .flat_map(component_lines)
        .chain(obstacle)
        .collect();
    // Nothing of a component that waits is written.
    lines.retain(|line| {
        let has_certificate = line.starts_with(AGENT) || line.starts_with(METRICS_SERVER);
        case.has_credentials || !has_certificate || line.contains("waiting")
    });
    lines
}

type Change = fn(&mut Case);

const CASES: &[(&str, Change)] = &[
    ("highly available on two IP families", |case| {
        case.settings.highly_available = true;
        case.settings
            .dns_addresses
            .insert(0, "fd02::a".parse().unwrap());
        case.settings.pod_networks.insert(0, "fd01::/48".into());
        case.is_ipv4 = false;
    }),
    ("behind a router", |case| {
        case.settings.api_server_is_routed = true
    }),
    ("behind a router, with the proxy", |case| {
        case.settings.api_server_is_routed = true;
        case.settings.api_server_proxy = Some(ApiServerProxy {
            image: "i.test/hostplane:1".into(),
            address: "172.20.0.1".parse().unwrap(),
        });
    }),
    ("on IPv6 alone", |case| {
        case.settings.pod_networks = vec!["fd01::/48".into()]
    }),
    ("without add-ons", |case| {
        case.settings.add_ons.clear();
        (case.settings.flannel, case.settings.metrics_server) = (None, None);
    }),
    ("while no metrics-server is ready", |case| {
        case.ready_metrics_servers = 0
    }),
    ("without a tunnel", |case| case.settings.tunnel = None),
    ("before the certificates", |case| {
        case.has_credentials = false
    }),
    ("with upstream's agent", |case| {
        case.settings.tunnel_agent_is_overridden = true
    }),
    ("with an old kube-proxy and feature gates", |case| {
        case.settings
            .add_ons
            .insert(AddOn::KubeProxy, "i.test/kube-proxy:v1.30.9".into());
        let gates = [("Example".into(), true)].into();
        case.settings.feature_gates = Some(FeatureGates { minor: 30, gates });
    }),
    ("after a failed lookup", |case| {
        case.resolved.failure = Some("timeout".into())
    }),
];

#[test]
fn each_setting_gets_the_objects_of_its_snapshot() {
    let whole = lines(&usual());
    let mut text = whole.concat();
    for (name, change) in CASES {
        let mut case = usual();
        change(&mut case);
        let own = lines(&case);
        text += &format!("\n# {name}\n");
        for line in whole.iter().filter(|line| !own.contains(line)) {
            text += &format!("- {}\n", line.lines().next().unwrap());
        }
        text.extend(
            own.iter()
                .filter(|line| !whole.contains(line))
                .map(|line| format!("+ {line}")),
        );
    }
    assert_snapshot("kubernetes", &text);
}
