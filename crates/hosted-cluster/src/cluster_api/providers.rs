//! The fields that we set in each provider's cluster object, as the provider spells them.

use hostplane_api::control_plane::Endpoint;
use hostplane_api::views::Labels;
use serde::Serialize;

/// Every provider has the endpoint.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Common<'a> {
    pub control_plane_endpoint: &'a Endpoint,
}

#[derive(Serialize)]
pub struct Reference<'a> {
    pub kind: Option<&'a str>,
    pub namespace: Option<&'a str>,
    pub name: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AwsCluster<'a> {
    pub region: &'a str,
    pub network: AwsNetwork<'a>,
    pub additional_tags: Labels,
    pub identity_ref: Option<Reference<'a>>,
}

#[derive(Serialize)]
pub struct AwsNetwork<'a> {
    pub vpc: ById<'a>,
}

#[derive(Serialize)]
pub struct ById<'a> {
    pub id: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AzureCluster<'a> {
    pub location: &'a str,
    pub resource_group: &'a str,
    #[serde(rename = "subscriptionID")]
    pub subscription_id: &'a str,
    pub network_spec: AzureNetwork<'a>,
    pub identity_ref: Reference<'a>,
}

#[derive(Serialize)]
pub struct AzureNetwork<'a> {
    pub vnet: VirtualNetwork<'a>,
    #[serde(rename = "nodeOutboundLB")]
    pub node_outbound_lb: LoadBalancer<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct VirtualNetwork<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub resource_group: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LoadBalancer<'a> {
    pub name: &'a str,
    pub backend_pool: BackendPool<'a>,
}

#[derive(Serialize)]
pub struct BackendPool<'a> {
    pub name: &'a str,
}

/// The spec of an AzureClusterIdentity.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AzureIdentity {
    #[serde(rename = "type")]
    pub kind: &'static str,
    #[serde(rename = "clientID")]
    pub client_id: String,
    #[serde(rename = "tenantID")]
    pub tenant_id: String,
    pub allowed_namespaces: AllowedNamespaces,
}

#[derive(Serialize)]
pub struct AllowedNamespaces {
    pub list: [String; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct KubeVirtCluster<'a> {
    pub infra_cluster_secret_ref: Option<Reference<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentCluster<'a> {
    pub ignition_endpoint: IgnitionEndpoint<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct IgnitionEndpoint<'a> {
    pub url: String,
    pub ca_certificate_reference: Reference<'a>,
}

#[derive(Serialize)]
pub struct PowerVsCluster<'a> {
    #[serde(rename = "serviceInstanceID")]
    pub service_instance_id: &'a str,
    pub network: ById<'a>,
}
