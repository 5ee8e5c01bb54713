//! A cluster on IBM Cloud or IBM Power Virtual Server.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control_plane::LocalReference;
use crate::field::is_default;
use crate::words::words;

/// `spec.platform.ibmcloud`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct IbmCloudPlatform {
    /// Classic, VPC, or UPI if you boot the workers yourself.
    #[serde(skip_serializing_if = "is_default")]
    pub provider_type: IbmProviderType,
}

words! {
    /// `spec.platform.ibmcloud.providerType`.
    IbmProviderType {
        Classic = "Classic",
        Vpc = "VPC",
        Upi = "UPI",
    }
}

/// `spec.platform.powervs`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PowerVsPlatform {
    /// The account.
    #[serde(rename = "accountID", skip_serializing_if = "is_default")]
    pub account_id: String,
    /// The instance of Cloud Internet Services that holds the domain.
    #[serde(rename = "cisInstanceCRN", skip_serializing_if = "is_default")]
    pub cis_instance_crn: String,
    /// The region.
    #[serde(skip_serializing_if = "is_default")]
    pub region: String,
    /// The zone.
    #[serde(skip_serializing_if = "is_default")]
    pub zone: String,
    /// The resource group.
    #[serde(skip_serializing_if = "is_default")]
    pub resource_group: String,
    /// The workspace in which machines are made.
    #[serde(rename = "serviceInstanceID", skip_serializing_if = "is_default")]
    pub service_instance_id: String,
    /// The workers' subnet.
    #[serde(skip_serializing_if = "is_default")]
    pub subnet: Option<PowerVsResource>,
    /// The VPC of the load balancers.
    #[serde(skip_serializing_if = "is_default")]
    pub vpc: Option<PowerVsVpc>,
    /// A Secret with the image registry's API key.
    #[serde(skip_serializing_if = "is_default")]
    pub image_registry_operator_cloud_creds: Option<LocalReference>,
    /// The same for the ingress operator.
    #[serde(skip_serializing_if = "is_default")]
    pub ingress_operator_cloud_creds: Option<LocalReference>,
    /// The same for the cloud controller.
    #[serde(skip_serializing_if = "is_default")]
    pub kube_cloud_controller_creds: Option<LocalReference>,
    /// The same for the provider that makes machines.
    #[serde(skip_serializing_if = "is_default")]
    pub node_pool_management_creds: Option<LocalReference>,
    /// The same for the storage driver.
    #[serde(skip_serializing_if = "is_default")]
    pub storage_operator_cloud_creds: Option<LocalReference>,
}

/// `spec.platform.powervs.subnet`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PowerVsResource {
    /// By its ID.
    #[serde(skip_serializing_if = "is_default")]
    pub id: String,
    /// Or by its name.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
}

/// `spec.platform.powervs.vpc`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PowerVsVpc {
    /// Its name.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Its region.
    #[serde(skip_serializing_if = "is_default")]
    pub region: String,
    /// Their zone.
    #[serde(skip_serializing_if = "is_default")]
    pub zone: String,
    /// Their subnet.
    #[serde(skip_serializing_if = "is_default")]
    pub subnet: String,
}
