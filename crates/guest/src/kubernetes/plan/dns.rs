//! CoreDNS.

use hostplane_api::workers::{AddOn, ClusterSettings};
use hostplane_engine::{Component, Data, Manifest, kinds};
use hostplane_objects::rbac::{Right, cluster_role, rules};
use hostplane_objects::{Container, Pod, Service, Volume, k8s};

use super::add_on::add_on;
use super::workload::{add_budget, probe, replicated, restricted, system_pod};
use super::{access, api_server};
use crate::names::APP_LABEL;

const NAME: &str = "coredns";
/// The name of the Service and the pods' label, which other software looks for.
const APP: &str = "kube-dns";
const ROLE: &str = "hostplane:coredns";
/// A ConfigMap of the user's, which we mount and never write.
const CUSTOM: &str = "coredns-custom";
const FOLDER: &str = "/etc/coredns";
const CUSTOM_FOLDER: &str = "/etc/coredns-custom";
const DNS_PORT: u16 = 53;
const HEALTH_PORT: u16 = 8080;
const READY_PORT: u16 = 8181;
const METRICS_PORT: u16 = 9153;

/// Name, protocol and number.
const PORTS: [(&str, &str, u16); 3] = [
    ("dns", "UDP", DNS_PORT),
    ("dns-tcp", "TCP", DNS_PORT),
    ("metrics", "TCP", METRICS_PORT),
];
const RIGHTS: &[Right] = &[
    ("", "endpoints namespaces pods services", "list watch"),
    ("discovery.k8s.io", "endpointslices", "list watch"),
];

pub fn plan(settings: &ClusterSettings) -> Component {
    let image = settings.add_ons.get(&AddOn::CoreDns);
    add_on(NAME, image, |component, image| {
        component.add(cluster_role(ROLE, &rules(RIGHTS)));
        access::add_account(component, NAME, ROLE);
        let files = Data::from([("Corefile".into(), corefile().into())]);
        component.add(Manifest::with_data(kinds::CONFIG_MAP, NAME, &files));
        // Before the pods, so that it never names a port that the new ones lack.
        component.add(service(settings));
        component.add(replicated(NAME, APP, settings, pod(settings, image)));
        add_budget(component, NAME, APP, settings);
    })
}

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

fn pod(settings: &ClusterSettings, image: &str) -> Pod {
    let container = restricted(Container::new(NAME, image))
        // The official binary carries this as a file capability, and cannot be started without it.
        .add_capability("NET_BIND_SERVICE")
        .arg(&format!("-conf={FOLDER}/Corefile"))
        .with(PORTS, |container, (name, protocol, port)| {
            container.port_of(protocol, name, port)
        })
        .mount_read_only(Volume::config_map(NAME), FOLDER)
        .mount_read_only(Volume::config_map(CUSTOM).optional(), CUSTOM_FOLDER)
        .liveness(probe(HEALTH_PORT, "/health", 30))
        .readiness(probe(READY_PORT, "/ready", 2))
        .requests("50m", "64Mi");
    // A binary without that file capability gets none, since it is not root.
    let low_ports = k8s::Sysctl {
        name: "net.ipv4.ip_unprivileged_port_start".into(),
        value: DNS_PORT.to_string(),
    };
    system_pod(api_server::client(container, settings))
        .service_account(NAME)
        .security(|context| context.sysctls = Some(vec![low_ports]))
}

/// It finds the pods' ports by name, so pods of an older template serve until they are replaced.
fn service(settings: &ClusterSettings) -> Service {
    let addresses: Vec<_> = settings
        .dns_addresses
        .iter()
        .map(ToString::to_string)
        .collect();
    let policy = if addresses.len() > 1 {
        "RequireDualStack"
    } else {
        "SingleStack"
    };
    Service::new(APP)
        .label(APP_LABEL, APP)
        .select(APP_LABEL, APP)
        .with(PORTS, |service, (name, protocol, port)| {
            service.port_of(protocol, name, port, name.into())
        })
        .change(|spec| {
            spec.cluster_ip = addresses.first().cloned();
            spec.cluster_ips = Some(addresses);
            spec.ip_family_policy = Some(policy.into());
        })
}
