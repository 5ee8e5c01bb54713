//! CoreDNS.

use hostplane_api::workers::{AddOn, ClusterSettings};
use hostplane_engine::{Component, Data, Manifest, kinds};
use hostplane_objects::rbac::{Right, cluster_role, rules};
use hostplane_objects::{Container, DisruptionBudget, Service, Volume, Workload, k8s, selector};

use super::access;
use super::add_on::add_on;
use super::workload::{probe, restricted, system_pod};
use crate::names::APP_LABEL;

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

/// Name, protocol, the Service's port and the pod's.
const PORTS: [(&str, &str, u16, u16); 3] = [
    ("dns", "UDP", 53, DNS_PORT),
    ("dns-tcp", "TCP", 53, DNS_PORT),
    ("metrics", "TCP", METRICS_PORT, METRICS_PORT),
];
const RIGHTS: &[Right] = &[
    ("", "endpoints namespaces pods services", "list watch"),
    ("discovery.k8s.io", "endpointslices", "list watch"),
];

pub fn plan(settings: &ClusterSettings) -> Component {
    add_on(settings, AddOn::CoreDns, NAME, |component, image| {
        component.add(cluster_role(ROLE, &rules(RIGHTS)));
        access::add_account(component, NAME, ROLE);
        let files = Data::from([("Corefile".into(), corefile().into())]);
        component.add(Manifest::with_data(kinds::CONFIG_MAP, NAME, &files));
        component.add(deployment(settings, image));
        component.add(service(settings));
        if settings.highly_available {
            component.add(DisruptionBudget::new(NAME, selector(APP_LABEL, APP)).max_unavailable(1));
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
    let container = restricted(Container::new(NAME, image))
        // The official binary carries this as a file capability, and cannot be started without it.
        .add_capability("NET_BIND_SERVICE")
        .arg(&format!("-conf={FOLDER}/Corefile"))
        .arg(&format!("-dns.port={DNS_PORT}"))
        .with(PORTS, |container, (name, protocol, _, port)| {
            container.port_of(protocol, name, port)
        })
        .mount_read_only(Volume::config_map(NAME), FOLDER)
        .mount_read_only(Volume::config_map(CUSTOM).optional(), CUSTOM_FOLDER)
        .liveness(probe(HEALTH_PORT, "/health", 30))
        .readiness(probe(READY_PORT, "/ready", 2))
        .requests("50m", "64Mi")
        .when(settings.api_server_is_routed, |container| {
            container
                .env("KUBERNETES_SERVICE_HOST", &settings.api_server.host)
                .env("KUBERNETES_SERVICE_PORT", settings.api_server.port)
        });
    let apart = k8s::WeightedPodAffinityTerm {
        weight: 100,
        pod_affinity_term: k8s::PodAffinityTerm {
            label_selector: Some(selector(APP_LABEL, APP)),
            topology_key: "kubernetes.io/hostname".into(),
            ..Default::default()
        },
    };
    let pod = system_pod(container)
        .service_account(NAME)
        .priority_class("system-cluster-critical")
        .tolerate(k8s::Toleration {
            key: Some("CriticalAddonsOnly".into()),
            operator: Some("Exists".into()),
            ..Default::default()
        })
        .change(|spec| {
            let rules = &mut spec.affinity.get_or_insert_default().pod_anti_affinity;
            rules
                .get_or_insert_default()
                .preferred_during_scheduling_ignored_during_execution = Some(vec![apart]);
        });
    Workload::deployment(NAME, pod)
        .label(APP_LABEL, APP)
        .select(APP_LABEL, APP)
        .replicas(if settings.highly_available { 2 } else { 1 })
        .finish()
}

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
        .with(PORTS, |service, (name, protocol, port, target)| {
            service.port_of(protocol, name, port, target.into())
        })
        .change(|spec| {
            spec.cluster_ip = addresses.first().cloned();
            spec.cluster_ips = Some(addresses);
            spec.ip_family_policy = Some(policy.into());
        })
}
