use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use schemars::JsonSchema;
use serde::Deserialize;

use super::LocalReference;
use crate::schema::{class_is_not_added_or_removed, immutable, int_or_string};

/// Where the cluster keeps its data.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Etcd {
    #[schemars(transform = immutable)]
    pub management_type: EtcdManagement,
    #[serde(default)]
    pub managed: ManagedEtcd,
    pub unmanaged: Option<UnmanagedEtcd>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum EtcdManagement {
    Managed,
    Unmanaged,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ManagedEtcd {
    pub storage: EtcdStorage,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct EtcdStorage {
    #[serde(rename = "type")]
    pub medium: StorageMedium,
    #[schemars(transform = class_is_not_added_or_removed, extend("x-default" = {}))]
    pub persistent_volume: EtcdVolume,
    #[serde(rename = "restoreSnapshotURL")]
    pub restore_snapshot_url: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
pub enum StorageMedium {
    #[default]
    PersistentVolume,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct EtcdVolume {
    #[schemars(transform = immutable)]
    pub storage_class_name: Option<String>,
    /// Of each member's volume.
    #[schemars(schema_with = "int_or_string", transform = immutable, extend("x-default" = "8Gi"))]
    pub size: Option<Quantity>,
}

/// An etcd that somebody else runs.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct UnmanagedEtcd {
    /// An https URL, or several with commas between them.
    pub endpoint: String,
    pub tls: EtcdTls,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EtcdTls {
    /// A Secret with etcd-client.crt, etcd-client.key and etcd-client-ca.crt.
    pub client_secret: LocalReference,
}
