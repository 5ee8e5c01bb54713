//! `spec.platform.azure` of a NodePool.

use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Pool {
    pub vm_size: String,
    pub image: Image,
    #[serde(rename = "subnetID")]
    pub subnet_id: String,
    #[serde(default)]
    pub os_disk: Disk,
    #[serde(default)]
    pub availability_zone: String,
    pub encryption_at_host: Option<Switch>,
    pub diagnostics: Option<Diagnostics>,
}

#[derive(PartialEq, Deserialize)]
pub enum Switch {
    Enabled,
    Disabled,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Image {
    #[serde(rename = "type")]
    pub kind: ImageKind,
    #[serde(rename = "imageID")]
    pub id: Option<String>,
    #[serde(default)]
    pub azure_marketplace: Marketplace,
}

#[derive(PartialEq, Deserialize)]
pub enum ImageKind {
    #[serde(rename = "ImageID")]
    Id,
    AzureMarketplace,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Marketplace {
    pub publisher: String,
    pub offer: String,
    pub sku: String,
    pub version: String,
    pub image_generation: Option<Generation>,
}

#[derive(Deserialize)]
pub enum Generation {
    Gen1,
    Gen2,
}

#[derive(Deserialize, Serialize)]
pub struct Listing<'a> {
    pub publisher: &'a str,
    pub offer: &'a str,
    pub sku: &'a str,
    pub version: &'a str,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Disk {
    #[serde(rename = "sizeGiB")]
    pub size_gib: u32,
    pub disk_storage_account_type: String,
    #[serde(rename = "encryptionSetID")]
    pub encryption_set_id: String,
    pub persistence: Option<Persistence>,
}

#[derive(PartialEq, Deserialize)]
pub enum Persistence {
    Persistent,
    Ephemeral,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Diagnostics {
    pub storage_account_type: Account,
    pub user_managed: Option<UserManaged>,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
pub enum Account {
    #[default]
    Disabled,
    Managed,
    UserManaged,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct UserManaged {
    #[serde(rename = "storageAccountURI")]
    pub uri: String,
}
