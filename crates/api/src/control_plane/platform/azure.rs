//! A cluster on Microsoft Azure.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::field::is_default;
use crate::words::words;

/// `spec.platform.azure`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AzurePlatform {
    /// Such as AzurePublicCloud.
    #[serde(skip_serializing_if = "is_default")]
    pub cloud: String,
    /// The region.
    #[serde(skip_serializing_if = "is_default")]
    pub location: String,
    /// Where the machines are made.
    #[serde(skip_serializing_if = "is_default")]
    pub resource_group: String,
    /// The ID of the subnet's network security group.
    #[serde(rename = "securityGroupID", skip_serializing_if = "is_default")]
    pub security_group_id: String,
    /// The ID of the workers' subnet.
    #[serde(rename = "subnetID", skip_serializing_if = "is_default")]
    pub subnet_id: String,
    /// The subscription.
    #[serde(rename = "subscriptionID", skip_serializing_if = "is_default")]
    pub subscription_id: String,
    /// The tenant of the identities.
    #[serde(rename = "tenantID", skip_serializing_if = "is_default")]
    pub tenant_id: String,
    /// The ID of the virtual network.
    #[serde(rename = "vnetID", skip_serializing_if = "is_default")]
    pub vnet_id: String,
    /// Under which identity each program acts.
    #[serde(skip_serializing_if = "is_default")]
    pub azure_authentication_config: Option<AzureAuthentication>,
}

/// `spec.platform.azure.azureAuthenticationConfig`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AzureAuthentication {
    /// ManagedIdentities or WorkloadIdentities.
    #[serde(skip_serializing_if = "is_default")]
    pub azure_authentication_config_type: AzureAuthenticationType,
    /// For Azure's managed OpenShift.
    #[serde(skip_serializing_if = "is_default")]
    pub managed_identities: Option<ManagedIdentities>,
    /// For all other clusters.
    #[serde(skip_serializing_if = "is_default")]
    pub workload_identities: Option<WorkloadIdentities>,
}

words! {
    /// `spec.platform.azure.azureAuthenticationConfig.azureAuthenticationConfigType`.
    AzureAuthenticationType {
        ManagedIdentities = "ManagedIdentities",
        WorkloadIdentities = "WorkloadIdentities",
    }
}

/// `spec.platform.azure.azureAuthenticationConfig.managedIdentities`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ManagedIdentities {
    /// Those of the control plane.
    #[serde(skip_serializing_if = "is_default")]
    pub control_plane: Option<ControlPlaneIdentities>,
    /// The client IDs of those on the workers.
    #[serde(skip_serializing_if = "is_default")]
    pub data_plane: Option<DataPlaneIdentities>,
}

/// `spec.platform.azure.azureAuthenticationConfig.managedIdentities.controlPlane`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ControlPlaneIdentities {
    /// The vault with their credentials.
    #[serde(skip_serializing_if = "is_default")]
    pub managed_identities_key_vault: Option<KeyVault>,
    /// The cloud controller.
    #[serde(skip_serializing_if = "is_default")]
    pub cloud_provider: Option<ManagedIdentity>,
    /// The control plane's operator.
    #[serde(skip_serializing_if = "is_default")]
    pub control_plane_operator: Option<ManagedIdentity>,
    /// The disk driver.
    #[serde(skip_serializing_if = "is_default")]
    pub disk: Option<ManagedIdentity>,
    /// The file driver.
    #[serde(skip_serializing_if = "is_default")]
    pub file: Option<ManagedIdentity>,
    /// The image registry.
    #[serde(skip_serializing_if = "is_default")]
    pub image_registry: Option<ManagedIdentity>,
    /// The ingress operator.
    #[serde(skip_serializing_if = "is_default")]
    pub ingress: Option<ManagedIdentity>,
    /// The network operator.
    #[serde(skip_serializing_if = "is_default")]
    pub network: Option<ManagedIdentity>,
    /// The provider that makes machines.
    #[serde(skip_serializing_if = "is_default")]
    pub node_pool_management: Option<ManagedIdentity>,
}

/// `spec.platform.azure.azureAuthenticationConfig.managedIdentities.controlPlane.managedIdentitiesKeyVault`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct KeyVault {
    /// Its name.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Its tenant.
    #[serde(rename = "tenantID", skip_serializing_if = "is_default")]
    pub tenant_id: String,
}

/// `spec.platform.azure.azureAuthenticationConfig.managedIdentities.controlPlane.cloudProvider`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ManagedIdentity {
    /// The identity's client ID.
    #[serde(rename = "clientID", skip_serializing_if = "is_default")]
    pub client_id: String,
    /// The name of its credentials in the key vault.
    #[serde(skip_serializing_if = "is_default")]
    pub credentials_secret_name: String,
    /// How they are stored there: utf-8, hex or base64.
    #[serde(skip_serializing_if = "is_default")]
    pub object_encoding: String,
}

/// `spec.platform.azure.azureAuthenticationConfig.managedIdentities.dataPlane`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DataPlaneIdentities {
    /// The disk driver.
    #[serde(rename = "diskMSIClientID", skip_serializing_if = "is_default")]
    pub disk_msi_client_id: String,
    /// The file driver.
    #[serde(rename = "fileMSIClientID", skip_serializing_if = "is_default")]
    pub file_msi_client_id: String,
    /// The image registry.
    #[serde(
        rename = "imageRegistryMSIClientID",
        skip_serializing_if = "is_default"
    )]
    pub image_registry_msi_client_id: String,
}

/// `spec.platform.azure.azureAuthenticationConfig.workloadIdentities`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkloadIdentities {
    /// The cloud controller.
    #[serde(skip_serializing_if = "is_default")]
    pub cloud_provider: Option<WorkloadIdentity>,
    /// The disk driver.
    #[serde(skip_serializing_if = "is_default")]
    pub disk: Option<WorkloadIdentity>,
    /// The file driver.
    #[serde(skip_serializing_if = "is_default")]
    pub file: Option<WorkloadIdentity>,
    /// The image registry.
    #[serde(skip_serializing_if = "is_default")]
    pub image_registry: Option<WorkloadIdentity>,
    /// The ingress operator.
    #[serde(skip_serializing_if = "is_default")]
    pub ingress: Option<WorkloadIdentity>,
    /// The network operator.
    #[serde(skip_serializing_if = "is_default")]
    pub network: Option<WorkloadIdentity>,
    /// The provider that makes machines.
    #[serde(skip_serializing_if = "is_default")]
    pub node_pool_management: Option<WorkloadIdentity>,
}

/// `spec.platform.azure.azureAuthenticationConfig.workloadIdentities.cloudProvider`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkloadIdentity {
    /// The identity's client ID.
    #[serde(rename = "clientID", skip_serializing_if = "is_default")]
    pub client_id: String,
}
