use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::FieldError;
use crate::field::is_default;
use crate::schema::{immutable, immutable_once_set};

pub const DEFAULT_CLUSTER_NETWORK: &str = "10.132.0.0/14";
pub const DEFAULT_SERVICE_NETWORK: &str = "172.31.0.0/16";

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Networking {
    /// The addresses of pods: one range, or one of each IP family.
    #[schemars(transform = immutable, length(max = 2))]
    #[schemars(extend("x-default" = [{ "cidr": DEFAULT_CLUSTER_NETWORK }]))]
    #[serde(skip_serializing_if = "is_default")]
    pub cluster_network: Vec<PodRange>,
    /// The addresses of Services: one range, or one of each IP family.
    #[schemars(transform = immutable, length(max = 2))]
    #[schemars(extend("x-default" = [{ "cidr": DEFAULT_SERVICE_NETWORK }]))]
    #[serde(skip_serializing_if = "is_default")]
    pub service_network: Vec<Range>,
    /// The addresses of workers.
    #[schemars(transform = immutable, length(max = 2))]
    #[serde(skip_serializing_if = "is_default")]
    pub machine_network: Vec<Range>,
    /// OpenShift's network plug-in. Plain Kubernetes leaves the pod network to the user.
    #[schemars(extend("x-default" = "OVNKubernetes"))]
    #[serde(skip_serializing_if = "is_default")]
    pub network_type: Option<String>,
    /// The way to the API server.
    #[serde(skip_serializing_if = "is_default")]
    pub api_server: ApiServerNetworking,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Range {
    /// A range, such as 10.0.0.0/16.
    pub cidr: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodRange {
    /// A range, such as 10.0.0.0/16.
    pub cidr: String,
    /// The prefix length of each node's share.
    #[serde(skip_serializing_if = "is_default")]
    pub host_prefix: Option<u8>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ApiServerNetworking {
    /// The address by which pods on the workers know the API server.
    #[schemars(transform = immutable)]
    #[serde(skip_serializing_if = "is_default")]
    pub advertise_address: Option<String>,
    /// The port on which the API server's pods listen.
    #[schemars(transform = immutable)]
    #[serde(skip_serializing_if = "is_default")]
    pub port: Option<u16>,
    /// The only sources from which the API server can be reached. The workers' must be among them.
    #[serde(rename = "allowedCIDRBlocks", skip_serializing_if = "is_default")]
    pub allowed_cidr_blocks: Vec<String>,
}

impl ApiServerNetworking {
    pub const ADDRESS_FIELD: &str = "spec.networking.apiServer.advertiseAddress";

    pub fn pod_port(&self) -> u16 {
        // Old clusters hold 443 as a former default, which HyperShift ignores.
        self.port
            .filter(|port| ![0, 443].contains(port))
            .unwrap_or(6443)
    }

    /// The default is of the IP family of the first service network.
    pub fn address(&self, is_ipv4: bool) -> Result<IpAddr, FieldError> {
        match self
            .advertise_address
            .as_deref()
            .filter(|text| !text.is_empty())
        {
            Some(text) => text.parse().map_err(|_| {
                FieldError::new(
                    Self::ADDRESS_FIELD,
                    format!("{text:?} is not an IP address"),
                )
            }),
            None if is_ipv4 => Ok(Ipv4Addr::new(172, 20, 0, 1).into()),
            None => Ok(Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 0, 1).into()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Dns {
    /// The domain under which they lie.
    #[schemars(transform = immutable_once_set)]
    pub base_domain: String,
    /// Goes before that domain. The default is the cluster's name.
    #[schemars(transform = immutable)]
    #[serde(skip_serializing_if = "is_default")]
    pub base_domain_prefix: Option<String>,
    /// The cloud's zone for names within the network.
    #[serde(rename = "privateZoneID", skip_serializing_if = "is_default")]
    #[schemars(transform = immutable_once_set)]
    pub private_zone_id: Option<String>,
    /// The cloud's zone for public names.
    #[serde(rename = "publicZoneID", skip_serializing_if = "is_default")]
    #[schemars(transform = immutable_once_set)]
    pub public_zone_id: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct PublishedService {
    /// Which one. Plain Kubernetes has APIServer, Konnectivity and Ignition.
    pub service: ServiceName,
    /// How clients reach it.
    #[serde(rename = "servicePublishingStrategy")]
    pub strategy: PublishingStrategy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum ServiceName {
    #[serde(rename = "APIServer")]
    ApiServer,
    OAuthServer,
    #[serde(rename = "OIDC")]
    Oidc,
    Konnectivity,
    Ignition,
    #[serde(rename = "OVNSbDb")]
    OvnSbDb,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PublishingStrategy {
    /// LoadBalancer, NodePort or Route. None leaves it out.
    #[serde(rename = "type")]
    pub method: PublishingMethod,
    /// For NodePort.
    #[serde(skip_serializing_if = "is_default")]
    pub node_port: Option<NodePort>,
    /// For LoadBalancer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub load_balancer: Hostname,
    /// For Route.
    #[serde(default, skip_serializing_if = "is_default")]
    pub route: Hostname,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum PublishingMethod {
    LoadBalancer,
    NodePort,
    Route,
    None,
    S3,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct NodePort {
    /// The name or address by which clients reach the management cluster's nodes.
    pub address: String,
    /// Used only while the Service has no port allocated.
    #[serde(skip_serializing_if = "is_default")]
    pub port: Option<u16>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Hostname {
    /// The name that clients use. You put it into DNS.
    #[serde(skip_serializing_if = "is_default")]
    pub hostname: String,
}
