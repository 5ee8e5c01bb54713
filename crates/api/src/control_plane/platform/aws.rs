//! A cluster on Amazon Web Services.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control_plane::{EndpointAccess, Tag};
use crate::field::is_default;

/// `spec.platform.aws`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AwsPlatform {
    /// Further ARNs that may connect to the private endpoint.
    #[serde(skip_serializing_if = "is_default")]
    pub additional_allowed_principals: Vec<String>,
    /// Where the cluster is.
    #[serde(skip_serializing_if = "is_default")]
    pub cloud_provider_config: Option<AwsCloudProviderConfig>,
    /// Public, or for OpenShift also PublicAndPrivate or Private.
    #[serde(skip_serializing_if = "is_default")]
    pub endpoint_access: Option<EndpointAccess>,
    /// It has no effect.
    #[serde(skip_serializing_if = "is_default")]
    pub multi_arch: Option<bool>,
    /// Such as eu-west-1.
    #[serde(skip_serializing_if = "is_default")]
    pub region: String,
    /// Put on all that is made there.
    #[serde(skip_serializing_if = "is_default")]
    pub resource_tags: Vec<Tag>,
    /// OpenShift: the ARN of each program's role.
    #[serde(skip_serializing_if = "is_default")]
    pub roles_ref: Option<AwsRoles>,
    /// OpenShift: other addresses for AWS's services.
    #[serde(skip_serializing_if = "is_default")]
    pub service_endpoints: Vec<AwsServiceEndpoint>,
    /// OpenShift: the VPC is another account's.
    #[serde(rename = "sharedVPC", skip_serializing_if = "is_default")]
    pub shared_vpc: Option<SharedVpc>,
}

/// `spec.platform.aws.cloudProviderConfig`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AwsCloudProviderConfig {
    /// The VPC's ID.
    #[serde(skip_serializing_if = "is_default")]
    pub vpc: String,
    /// OpenShift: the subnet for its cloud controller.
    #[serde(skip_serializing_if = "is_default")]
    pub subnet: Option<AwsResource>,
    /// OpenShift: that subnet's zone.
    #[serde(skip_serializing_if = "is_default")]
    pub zone: String,
}

/// `spec.platform.aws.cloudProviderConfig.subnet`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AwsResource {
    /// By its ID.
    #[serde(skip_serializing_if = "is_default")]
    pub id: String,
    /// Or by EC2's filters.
    #[serde(skip_serializing_if = "is_default")]
    pub filters: Vec<AwsFilter>,
}

/// `spec.platform.aws.cloudProviderConfig.subnet.filters[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AwsFilter {
    /// The filter.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Any of these.
    #[serde(skip_serializing_if = "is_default")]
    pub values: Vec<String>,
}

/// `spec.platform.aws.rolesRef`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AwsRoles {
    /// The control plane's operator.
    #[serde(rename = "controlPlaneOperatorARN", skip_serializing_if = "is_default")]
    pub control_plane_operator_arn: String,
    /// The image registry.
    #[serde(rename = "imageRegistryARN", skip_serializing_if = "is_default")]
    pub image_registry_arn: String,
    /// The ingress operator.
    #[serde(rename = "ingressARN", skip_serializing_if = "is_default")]
    pub ingress_arn: String,
    /// The cloud controller.
    #[serde(rename = "kubeCloudControllerARN", skip_serializing_if = "is_default")]
    pub kube_cloud_controller_arn: String,
    /// The network operator.
    #[serde(rename = "networkARN", skip_serializing_if = "is_default")]
    pub network_arn: String,
    /// The provider that makes machines.
    #[serde(rename = "nodePoolManagementARN", skip_serializing_if = "is_default")]
    pub node_pool_management_arn: String,
    /// The EBS driver.
    #[serde(rename = "storageARN", skip_serializing_if = "is_default")]
    pub storage_arn: String,
}

/// `spec.platform.aws.serviceEndpoints[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AwsServiceEndpoint {
    /// The service, such as ec2.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Its https URL.
    #[serde(skip_serializing_if = "is_default")]
    pub url: String,
}

/// `spec.platform.aws.sharedVPC`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SharedVpc {
    /// That account's zone for hypershift.local.
    #[serde(rename = "localZoneID", skip_serializing_if = "is_default")]
    pub local_zone_id: String,
    /// The ARNs of roles in that account.
    #[serde(skip_serializing_if = "is_default")]
    pub roles_ref: Option<SharedVpcRoles>,
}

/// `spec.platform.aws.sharedVPC.rolesRef`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SharedVpcRoles {
    /// For the control plane's operator.
    #[serde(rename = "controlPlaneARN", skip_serializing_if = "is_default")]
    pub control_plane_arn: String,
    /// For the ingress operator.
    #[serde(rename = "ingressARN", skip_serializing_if = "is_default")]
    pub ingress_arn: String,
}
