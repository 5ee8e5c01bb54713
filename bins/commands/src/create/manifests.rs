//! The HostedCluster that the flags describe. It is valid under HyperShift's CRD too.

use std::net::IpAddr;

use anyhow::{Context, ensure};
use hostplane_api::hosted_cluster::SCOPE;
use hostplane_engine::kinds;
use hostplane_engine::object::is_dns_name;
use hostplane_release::Release;
use ipnet::IpNet;
use serde_json::{Map, Value, json};

use super::{object, pair, release_image};

const DEFAULT_RELEASE: &str = "registry.k8s.io/kube-apiserver:v1.34.3";

#[derive(clap::Args)]
pub struct Design {
    /// REPOSITORY/kube-apiserver:vX.Y.Z, or an OpenShift release
    #[arg(long, value_name = "IMAGE", value_parser = release_image, default_value = DEFAULT_RELEASE)]
    pub release_image: String,
    /// How clients and workers reach the control plane [default: node-port with --address, else load-balancer]
    #[arg(long, value_name = "HOW")]
    publish: Option<Publishing>,
    /// For node ports: an address or name of the management cluster's nodes
    #[arg(long, value_name = "HOST", value_parser = host)]
    address: Option<String>,
    /// Run several replicas of the control plane and of the add-ons; it takes three zones
    #[arg(long)]
    highly_available: bool,
    /// The addresses of pods; give it twice for both IP families [default: 10.132.0.0/14]
    #[arg(long, value_name = "CIDR")]
    pod_network: Vec<IpNet>,
    /// The same for Services [default: 172.31.0.0/16]
    #[arg(long, value_name = "CIDR")]
    service_network: Vec<IpNet>,
    /// The StorageClass of etcd's volumes [default: the management cluster's]
    #[arg(long, value_name = "NAME")]
    storage_class: Option<String>,
    /// The domain under which OpenShift names its routes
    #[arg(long, value_name = "DOMAIN", default_value = "example.com")]
    base_domain: String,
    /// An annotation for the HostedCluster; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    annotation: Vec<(String, String)>,
    /// For the operator that runs with this --scope
    #[arg(long)]
    scope: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Publishing {
    LoadBalancer,
    NodePort,
}

fn host(text: &str) -> anyhow::Result<String> {
    ensure!(
        text.parse::<IpAddr>().is_ok() || is_dns_name(text),
        "expected an IP address or a host name"
    );
    Ok(text.into())
}

impl Design {
    /// Without its references to Secrets.
    pub fn hosted_cluster(&self, namespace: &str, name: &str) -> anyhow::Result<Value> {
        let availability = if self.highly_available {
            "HighlyAvailable"
        } else {
            "SingleReplica"
        };
        let mut spec = json!({
            "release": { "image": self.release_image },
            "platform": { "type": "None" },
            "dns": { "baseDomain": self.base_domain },
            "controllerAvailabilityPolicy": availability,
            "infrastructureAvailabilityPolicy": availability,
            "services": self.services()?,
        });
        for (field, ranges) in [
            ("clusterNetwork", &self.pod_network),
            ("serviceNetwork", &self.service_network),
        ] {
            if !ranges.is_empty() {
                spec["networking"][field] = ranges
                    .iter()
                    .map(|range| json!({ "cidr": range.to_string() }))
                    .collect();
            }
        }
        if let Some(class) = &self.storage_class {
            let storage = json!({ "type": "PersistentVolume", "persistentVolume": { "storageClassName": class } });
            spec["etcd"] =
                json!({ "managementType": "Managed", "managed": { "storage": storage } });
        }
        let mut cluster = object(
            kinds::HOSTED_CLUSTER,
            namespace,
            name,
            json!({ "spec": spec }),
        );
        let scope = self.scope.iter().map(|scope| (SCOPE.into(), scope.clone()));
        let annotations: Map<_, _> = self
            .annotation
            .iter()
            .cloned()
            .chain(scope)
            .map(|(key, value)| (key, value.into()))
            .collect();
        if !annotations.is_empty() {
            cluster["metadata"]["annotations"] = annotations.into();
        }
        Ok(cluster)
    }

    fn services(&self) -> anyhow::Result<Value> {
        let implied = if self.address.is_some() {
            Publishing::NodePort
        } else {
            Publishing::LoadBalancer
        };
        let strategy = match self.publish.unwrap_or(implied) {
            Publishing::NodePort => {
                let address = self
                    .address
                    .as_ref()
                    .context("--publish node-port needs --address")?;
                json!({ "type": "NodePort", "nodePort": { "address": address } })
            }
            Publishing::LoadBalancer => {
                ensure!(
                    self.address.is_none(),
                    "--address is for --publish node-port"
                );
                json!({ "type": "LoadBalancer" })
            }
        };
        let (oauth, ignition) = match self.release_image.parse::<Release>() {
            // HyperShift's CRD demands the entry.
            Ok(_) => (json!({ "type": "None" }), strategy.clone()),
            // OpenShift's control plane has no load balancer for these two.
            Err(_) if self.address.is_none() => {
                (json!({ "type": "Route" }), json!({ "type": "Route" }))
            }
            Err(_) => (strategy.clone(), strategy.clone()),
        };
        let all = [
            ("APIServer", &strategy),
            ("Konnectivity", &strategy),
            ("Ignition", &ignition),
            ("OAuthServer", &oauth),
        ];
        let entry = |(service, strategy)| json!({ "service": service, "servicePublishingStrategy": strategy });
        Ok(all.into_iter().map(entry).collect())
    }
}
