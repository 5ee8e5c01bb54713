//! A pool's machines on Microsoft Azure.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control_plane::Toggle;
use crate::field::is_default;
use crate::words::words;

/// `spec.platform.azure`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AzureMachine {
    /// Such as 1.
    #[serde(skip_serializing_if = "is_default")]
    pub availability_zone: String,
    /// Enabled or Disabled.
    #[serde(skip_serializing_if = "is_default")]
    pub encryption_at_host: Toggle,
    /// The ID of the machines' subnet.
    #[serde(rename = "subnetID", skip_serializing_if = "is_default")]
    pub subnet_id: String,
    /// Such as Standard_D4s_v5.
    #[serde(skip_serializing_if = "is_default")]
    pub vm_size: String,
    /// Where the logs of a boot go.
    #[serde(skip_serializing_if = "is_default")]
    pub diagnostics: Option<AzureDiagnostics>,
    /// What the machines boot.
    #[serde(skip_serializing_if = "is_default")]
    pub image: Option<AzureImage>,
    /// The disk from which they boot.
    #[serde(skip_serializing_if = "is_default")]
    pub os_disk: Option<AzureDisk>,
}

/// `spec.platform.azure.diagnostics`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AzureDiagnostics {
    /// Managed, UserManaged or Disabled.
    #[serde(skip_serializing_if = "is_default")]
    pub storage_account_type: DiagnosticsStorageType,
    /// For UserManaged.
    #[serde(skip_serializing_if = "is_default")]
    pub user_managed: Option<DiagnosticsStorage>,
}

words! {
    /// `spec.platform.azure.diagnostics.storageAccountType`.
    DiagnosticsStorageType {
        Managed = "Managed",
        UserManaged = "UserManaged",
        Disabled = "Disabled",
    }
}

/// `spec.platform.azure.diagnostics.userManaged`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DiagnosticsStorage {
    /// The storage account.
    #[serde(rename = "storageAccountURI", skip_serializing_if = "is_default")]
    pub storage_account_uri: String,
}

/// `spec.platform.azure.image`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AzureImage {
    /// ImageID or AzureMarketplace.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub kind: AzureImageType,
    /// For ImageID.
    #[serde(rename = "imageID", skip_serializing_if = "is_default")]
    pub image_id: String,
    /// For AzureMarketplace.
    #[serde(skip_serializing_if = "is_default")]
    pub azure_marketplace: Option<MarketplaceImage>,
}

words! {
    /// `spec.platform.azure.image.type`.
    AzureImageType {
        ImageId = "ImageID",
        AzureMarketplace = "AzureMarketplace",
    }
}

/// `spec.platform.azure.image.azureMarketplace`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MarketplaceImage {
    /// Its publisher.
    #[serde(skip_serializing_if = "is_default")]
    pub publisher: String,
    /// Its offer.
    #[serde(skip_serializing_if = "is_default")]
    pub offer: String,
    /// Its SKU.
    #[serde(skip_serializing_if = "is_default")]
    pub sku: String,
    /// Its version.
    #[serde(skip_serializing_if = "is_default")]
    pub version: String,
    /// Gen1 or Gen2, where the release names the image.
    #[serde(skip_serializing_if = "is_default")]
    pub image_generation: ImageGeneration,
}

words! {
    /// `spec.platform.azure.image.azureMarketplace.imageGeneration`.
    ImageGeneration {
        Gen1 = "Gen1",
        Gen2 = "Gen2",
    }
}

/// `spec.platform.azure.osDisk`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AzureDisk {
    /// Its size.
    #[serde(rename = "sizeGiB", skip_serializing_if = "is_default")]
    pub size_gib: Option<i64>,
    /// Such as Premium_LRS.
    #[serde(skip_serializing_if = "is_default")]
    pub disk_storage_account_type: String,
    /// The disk encryption set with a key of yours.
    #[serde(rename = "encryptionSetID", skip_serializing_if = "is_default")]
    pub encryption_set_id: String,
    /// Persistent or Ephemeral.
    #[serde(skip_serializing_if = "is_default")]
    pub persistence: DiskPersistence,
}

words! {
    /// `spec.platform.azure.osDisk.persistence`.
    DiskPersistence {
        Persistent = "Persistent",
        Ephemeral = "Ephemeral",
    }
}
