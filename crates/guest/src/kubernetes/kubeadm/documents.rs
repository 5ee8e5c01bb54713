//! The content of kubeadm's three ConfigMaps. kubeadm fills in its defaults for all that they leave out.

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::workers::ClusterSettings;
use hostplane_ignition::Worker;
use ipnet::IpNet;
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Document<T> {
    api_version: &'static str,
    kind: &'static str,
    #[serde(flatten)]
    fields: T,
}

#[derive(Serialize)]
pub struct Kubeconfig {
    clusters: [NamedCluster; 1],
}

#[derive(Serialize)]
struct NamedCluster {
    name: &'static str,
    cluster: Server,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Server {
    server: String,
    certificate_authority_data: String,
}

pub fn discovery(settings: &ClusterSettings, authorities: &str) -> Document<Kubeconfig> {
    let cluster = Server {
        server: settings.api_server.url(),
        certificate_authority_data: BASE64_STANDARD.encode(authorities),
    };
    Document {
        api_version: "v1",
        kind: "Config",
        // kubeadm looks for the cluster without a name.
        fields: Kubeconfig {
            clusters: [NamedCluster { name: "", cluster }],
        },
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Cluster {
    /// Without an exact one, kubeadm would ask the internet.
    kubernetes_version: String,
    control_plane_endpoint: String,
    networking: Networking,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Networking {
    dns_domain: &'static str,
    pod_subnet: String,
    service_subnet: String,
}

pub fn cluster(settings: &ClusterSettings, service_networks: &[IpNet]) -> Document<Cluster> {
    let services: Vec<_> = service_networks.iter().map(IpNet::to_string).collect();
    Document {
        // The one version that every kubeadm from 1.30 on reads from a cluster.
        api_version: "kubeadm.k8s.io/v1beta4",
        kind: "ClusterConfiguration",
        fields: Cluster {
            kubernetes_version: format!("v{}", settings.kubernetes_version),
            control_plane_endpoint: settings.api_server.host_and_port(),
            networking: Networking {
                dns_domain: "cluster.local",
                pod_subnet: settings.pod_networks.join(","),
                service_subnet: services.join(","),
            },
        },
    }
}

/// kubeadm wants the control plane's minor version on a machine that joins, so the gates fit.
pub fn kubelet(settings: &ClusterSettings) -> impl Serialize {
    let gates = settings.feature_gates.as_ref().map(|set| set.gates.clone());
    let minor = settings.kubernetes_version.split('.').nth(1);
    let worker = Worker {
        dns_addresses: settings.dns_addresses.clone(),
        feature_gates: gates.unwrap_or_default(),
        minor: minor.and_then(|number| number.parse().ok()),
        ..Worker::default()
    };
    worker.settings_for_kubeadm()
}
