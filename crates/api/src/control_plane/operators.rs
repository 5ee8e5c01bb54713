//! Settings of OpenShift's operators.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Verbatim;
use crate::control_plane::AwsLoadBalancerType;
use crate::field::is_default;
use crate::words::words;

/// `spec.operatorConfiguration`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OperatorConfiguration {
    /// The network operator.
    #[serde(skip_serializing_if = "is_default")]
    pub cluster_network_operator: Option<ClusterNetworkOperator>,
    /// The version operator.
    #[serde(skip_serializing_if = "is_default")]
    pub cluster_version_operator: Option<ClusterVersionOperator>,
    /// The ingress operator.
    #[serde(skip_serializing_if = "is_default")]
    pub ingress_operator: Option<IngressOperator>,
}

/// `spec.operatorConfiguration.clusterNetworkOperator`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterNetworkOperator {
    /// Leaves Multus out.
    #[serde(skip_serializing_if = "is_default")]
    pub disable_multi_network: Option<bool>,
    /// For the network type OVNKubernetes.
    #[serde(skip_serializing_if = "is_default")]
    pub ovn_kubernetes_config: Option<Verbatim<OvnKubernetesConfig>>,
}

/// `spec.operatorConfiguration.clusterNetworkOperator.ovnKubernetesConfig`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OvnKubernetesConfig {
    /// Its own ranges, which no other network may overlap.
    #[serde(skip_serializing_if = "is_default")]
    pub ipv4: Option<OvnRanges>,
}

/// `spec.operatorConfiguration.clusterNetworkOperator.ovnKubernetesConfig.ipv4`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OvnRanges {
    /// Between its routers.
    #[serde(skip_serializing_if = "is_default")]
    pub internal_join_subnet: String,
    /// Between the nodes.
    #[serde(skip_serializing_if = "is_default")]
    pub internal_transit_switch_subnet: String,
}

/// `spec.operatorConfiguration.clusterVersionOperator`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterVersionOperator {
    /// Normal, Debug, Trace or TraceAll.
    #[serde(skip_serializing_if = "is_default")]
    pub operator_log_level: LogLevel,
}

words! {
    /// `spec.operatorConfiguration.clusterVersionOperator.operatorLogLevel`.
    LogLevel {
        Normal = "Normal",
        Debug = "Debug",
        Trace = "Trace",
        TraceAll = "TraceAll",
    }
}

/// `spec.operatorConfiguration.ingressOperator`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct IngressOperator {
    /// How the guest's default router is published.
    #[serde(skip_serializing_if = "is_default")]
    pub endpoint_publishing_strategy: Option<Verbatim<EndpointPublishingStrategy>>,
}

/// `spec.operatorConfiguration.ingressOperator.endpointPublishingStrategy`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct EndpointPublishingStrategy {
    /// LoadBalancerService, HostNetwork, NodePortService or Private.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub kind: RouterPublishing,
    /// On the workers' own ports.
    #[serde(skip_serializing_if = "is_default")]
    pub host_network: Option<RouterHostNetwork>,
    /// Behind a load balancer.
    #[serde(skip_serializing_if = "is_default")]
    pub load_balancer: Option<RouterLoadBalancer>,
    /// On node ports.
    #[serde(skip_serializing_if = "is_default")]
    pub node_port: Option<RouterProtocol>,
    /// Within the cluster only.
    #[serde(skip_serializing_if = "is_default")]
    pub private: Option<RouterProtocol>,
}

words! {
    /// `spec.operatorConfiguration.ingressOperator.endpointPublishingStrategy.type`.
    RouterPublishing {
        LoadBalancerService = "LoadBalancerService",
        HostNetwork = "HostNetwork",
        NodePortService = "NodePortService",
        Private = "Private",
    }
}

/// `spec.operatorConfiguration.ingressOperator.endpointPublishingStrategy.hostNetwork`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RouterHostNetwork {
    /// The port for HTTP.
    #[serde(skip_serializing_if = "is_default")]
    pub http_port: Option<i64>,
    /// The port for HTTPS.
    #[serde(skip_serializing_if = "is_default")]
    pub https_port: Option<i64>,
    /// TCP, or PROXY to keep the client's address.
    #[serde(skip_serializing_if = "is_default")]
    pub protocol: String,
    /// The port for its statistics and health.
    #[serde(skip_serializing_if = "is_default")]
    pub stats_port: Option<i64>,
}

/// `spec.operatorConfiguration.ingressOperator.endpointPublishingStrategy.loadBalancer`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RouterLoadBalancer {
    /// The only sources that it lets through.
    #[serde(skip_serializing_if = "is_default")]
    pub allowed_source_ranges: Vec<String>,
    /// Managed, or Unmanaged if you make the DNS record.
    #[serde(skip_serializing_if = "is_default")]
    pub dns_management_policy: String,
    /// Internal or External.
    #[serde(skip_serializing_if = "is_default")]
    pub scope: LoadBalancerScope,
    /// Settings of one cloud.
    #[serde(skip_serializing_if = "is_default")]
    pub provider_parameters: Option<LoadBalancerParameters>,
}

words! {
    /// `spec.operatorConfiguration.ingressOperator.endpointPublishingStrategy.loadBalancer.scope`.
    LoadBalancerScope {
        Internal = "Internal",
        External = "External",
    }
}

/// `spec.operatorConfiguration.ingressOperator.endpointPublishingStrategy.loadBalancer.providerParameters`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LoadBalancerParameters {
    /// Which cloud.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub kind: String,
    /// For AWS.
    #[serde(skip_serializing_if = "is_default")]
    pub aws: Option<AwsLoadBalancer>,
    /// For Google Cloud.
    #[serde(skip_serializing_if = "is_default")]
    pub gcp: Option<GcpLoadBalancer>,
    /// For IBM Cloud.
    #[serde(skip_serializing_if = "is_default")]
    pub ibm: Option<RouterProtocol>,
    /// For OpenStack.
    #[serde(skip_serializing_if = "is_default")]
    pub openstack: Option<OpenStackLoadBalancer>,
}

/// `spec.operatorConfiguration.ingressOperator.endpointPublishingStrategy.loadBalancer.providerParameters.aws`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AwsLoadBalancer {
    /// Classic or NLB.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub kind: AwsLoadBalancerType,
    /// For Classic.
    #[serde(skip_serializing_if = "is_default")]
    pub classic_load_balancer: Option<ClassicLoadBalancer>,
    /// For NLB.
    #[serde(skip_serializing_if = "is_default")]
    pub network_load_balancer: Option<NetworkLoadBalancer>,
}

/// `spec.operatorConfiguration.ingressOperator.endpointPublishingStrategy.loadBalancer.providerParameters.aws.classicLoadBalancer`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClassicLoadBalancer {
    /// How long a silent connection is kept.
    #[serde(skip_serializing_if = "is_default")]
    pub connection_idle_timeout: String,
    /// Where it is.
    #[serde(skip_serializing_if = "is_default")]
    pub subnets: Option<AwsSubnets>,
}

/// `spec.operatorConfiguration.ingressOperator.endpointPublishingStrategy.loadBalancer.providerParameters.aws.classicLoadBalancer.subnets`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AwsSubnets {
    /// By their IDs.
    #[serde(skip_serializing_if = "is_default")]
    pub ids: Vec<String>,
    /// By their names.
    #[serde(skip_serializing_if = "is_default")]
    pub names: Vec<String>,
}

/// `spec.operatorConfiguration.ingressOperator.endpointPublishingStrategy.loadBalancer.providerParameters.aws.networkLoadBalancer`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NetworkLoadBalancer {
    /// Its Elastic IPs, one for each subnet.
    #[serde(skip_serializing_if = "is_default")]
    pub eip_allocations: Vec<String>,
    /// Where it is.
    #[serde(skip_serializing_if = "is_default")]
    pub subnets: Option<AwsSubnets>,
}

/// `spec.operatorConfiguration.ingressOperator.endpointPublishingStrategy.loadBalancer.providerParameters.gcp`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GcpLoadBalancer {
    /// Global or Local.
    #[serde(skip_serializing_if = "is_default")]
    pub client_access: String,
}

/// `spec.operatorConfiguration.ingressOperator.endpointPublishingStrategy.loadBalancer.providerParameters.ibm`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RouterProtocol {
    /// TCP, or PROXY to keep the client's address.
    #[serde(skip_serializing_if = "is_default")]
    pub protocol: String,
}

/// `spec.operatorConfiguration.ingressOperator.endpointPublishingStrategy.loadBalancer.providerParameters.openstack`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OpenStackLoadBalancer {
    /// Its address.
    #[serde(rename = "floatingIP", skip_serializing_if = "is_default")]
    pub floating_ip: String,
}
