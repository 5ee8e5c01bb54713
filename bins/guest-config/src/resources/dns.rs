//! CoreDNS.

use hostplane_api::workers::{AddOn, ClusterSettings};
use hostplane_engine::{Component, Manifest, kinds};
use serde_json::{Value, json};

use super::workload::{
    APP_LABEL, around, mounted, probe, requests, selector, unprivileged, volume,
};
use super::{access, add_on};

const NAME: &str = "coredns";
/// The name of the Service and the pods' label, which other software looks for.
const APP: &str = "kube-dns";
const ROLE: &str = "hostplane:coredns";
/// A ConfigMap of the user's, which we mount and never write.
const CUSTOM: &str = "coredns-custom";
const FOLDER: &str = "/etc/coredns";
const CUSTOM_FOLDER: &str = "/etc/coredns-custom";
const DNS_PORT: u16 = 1053;
const HEALTH_PORT: u16 = 8080;
const READY_PORT: u16 = 8181;
const METRICS_PORT: u16 = 9153;

pub fn plan(settings: &ClusterSettings) -> Component {
    add_on(settings, AddOn::CoreDns, NAME, |component, image| {
        let rule = |group, resources| json!({ "apiGroups": [group], "resources": resources, "verbs": ["list", "watch"] });
        let rules = [
            rule("", json!(["endpoints", "namespaces", "pods", "services"])),
            rule("discovery.k8s.io", json!(["endpointslices"])),
        ];
        component.add(Manifest::new(
            kinds::CLUSTER_ROLE,
            ROLE,
            json!({ "rules": rules }),
        ));
        access::add_account(component, NAME, ROLE);
        component.add(Manifest::new(
            kinds::CONFIG_MAP,
            NAME,
            json!({ "data": { "Corefile": corefile() } }),
        ));
        component.add(deployment(settings, image));
        component.add(service(settings));
        if settings.highly_available {
            let spec = json!({ "maxUnavailable": 1, "selector": selector(APP) });
            component.add(Manifest::new(
                kinds::DISRUPTION_BUDGET,
                NAME,
                json!({ "spec": spec }),
            ));
        } else {
            component
                .unwanted
                .push(kinds::DISRUPTION_BUDGET.named(NAME));
        }
    })
}

/// No block names a port, so that a user's get the one of `-dns.port` too.
fn corefile() -> String {
    format!(
        "\
# Edits here are undone. Add to it in the ConfigMap {CUSTOM}.
. {{
    import {CUSTOM_FOLDER}/*.override
    kubernetes cluster.local in-addr.arpa ip6.arpa {{
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
    }}
    forward . /etc/resolv.conf
    cache 30
    loadbalance
    loop
    reload 10s
    errors
    prometheus :{METRICS_PORT}
    ready :{READY_PORT}
    health :{HEALTH_PORT} {{
        lameduck 5s
    }}
}}
import {CUSTOM_FOLDER}/*.server
"
    )
}

fn deployment(settings: &ClusterSettings, image: &str) -> Manifest {
    let mut security = unprivileged();
    // The official binary carries this as a file capability, and cannot be started without it.
    security["capabilities"]["add"] = json!(["NET_BIND_SERVICE"]);
    let mut container = json!({
        "name": NAME,
        "image": image,
        "args": [format!("-conf={FOLDER}/Corefile"), format!("-dns.port={DNS_PORT}")],
        "ports": PORTS.map(|(name, protocol, _, port)| json!({ "name": name, "protocol": protocol, "containerPort": port })),
        "volumeMounts": [mounted(NAME, FOLDER), mounted(CUSTOM, CUSTOM_FOLDER)],
        "livenessProbe": probe(HEALTH_PORT, "/health", 30),
        "readinessProbe": probe(READY_PORT, "/ready", 2),
        "resources": requests("50m", "64Mi"),
        "securityContext": security,
    });
    if settings.api_server_is_routed {
        container["env"] = json!([
            { "name": "KUBERNETES_SERVICE_HOST", "value": settings.api_server.host },
            { "name": "KUBERNETES_SERVICE_PORT", "value": settings.api_server.port.to_string() },
        ]);
    }
    let apart = json!({ "labelSelector": selector(APP), "topologyKey": "kubernetes.io/hostname" });
    let pod = json!({
        "serviceAccountName": NAME,
        "priorityClassName": "system-cluster-critical",
        "tolerations": [{ "key": "CriticalAddonsOnly", "operator": "Exists" }],
        "affinity": { "podAntiAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [{ "weight": 100, "podAffinityTerm": apart }],
        } },
        "containers": [container],
        "volumes": [
            volume(&kinds::CONFIG_MAP.named(NAME)),
            { "name": CUSTOM, "configMap": { "name": CUSTOM, "optional": true } },
        ],
    });
    let mut body = around(APP, pod);
    body["spec"]["replicas"] = if settings.highly_available { 2 } else { 1 }.into();
    Manifest::new(kinds::DEPLOYMENT, NAME, body)
}

/// Name, protocol, the Service's port and the pod's.
const PORTS: [(&str, &str, u16, u16); 3] = [
    ("dns", "UDP", 53, DNS_PORT),
    ("dns-tcp", "TCP", 53, DNS_PORT),
    ("metrics", "TCP", METRICS_PORT, METRICS_PORT),
];

fn service(settings: &ClusterSettings) -> Manifest {
    let port = |(name, protocol, port, target): (&str, &str, u16, u16)| -> Value {
        json!({ "name": name, "protocol": protocol, "port": port, "targetPort": target })
    };
    let addresses = &settings.dns_addresses;
    let spec = json!({
        "selector": { APP_LABEL: APP },
        "clusterIP": addresses.first(),
        "clusterIPs": addresses,
        "ipFamilyPolicy": if addresses.len() > 1 { "RequireDualStack" } else { "SingleStack" },
        "ports": PORTS.map(port),
    });
    Manifest::new(
        kinds::SERVICE,
        APP,
        json!({ "metadata": { "labels": { APP_LABEL: APP } }, "spec": spec }),
    )
}
