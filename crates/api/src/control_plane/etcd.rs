use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control_plane::LocalReference;
use crate::field::is_default;
use crate::schema::{class_is_not_added_or_removed, immutable, int_or_string};

/// Where the cluster keeps its data.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Etcd {
    /// Managed runs etcd beside the API server. Unmanaged uses one of yours.
    #[schemars(transform = immutable)]
    pub management_type: EtcdManagement,
    /// For Managed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub managed: ManagedEtcd,
    #[serde(skip_serializing_if = "is_default")]
    pub unmanaged: Option<UnmanagedEtcd>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum EtcdManagement {
    Managed,
    Unmanaged,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct ManagedEtcd {
    /// Where its members keep their files.
    #[serde(skip_serializing_if = "is_default")]
    pub storage: EtcdStorage,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct EtcdStorage {
    /// PersistentVolume.
    #[serde(rename = "type")]
    pub medium: StorageMedium,
    /// Each member's volume.
    #[schemars(transform = class_is_not_added_or_removed, extend("x-default" = {}))]
    #[serde(skip_serializing_if = "is_default")]
    pub persistent_volume: EtcdVolume,
    /// One HTTP or HTTPS URL of a snapshot from which a new etcd starts.
    #[serde(rename = "restoreSnapshotURL", skip_serializing_if = "is_default")]
    pub restore_snapshot_url: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum StorageMedium {
    #[default]
    PersistentVolume,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct EtcdVolume {
    /// The default is the management cluster's.
    #[schemars(transform = immutable)]
    #[serde(skip_serializing_if = "is_default")]
    pub storage_class_name: Option<String>,
    /// Of each member's volume.
    #[schemars(schema_with = "int_or_string", transform = immutable, extend("x-default" = "8Gi"))]
    #[serde(skip_serializing_if = "is_default")]
    pub size: Option<Quantity>,
}

/// An etcd that somebody else runs.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct UnmanagedEtcd {
    /// An https URL, or several with commas between them.
    pub endpoint: String,
    /// How the API server signs in there.
    pub tls: EtcdTls,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EtcdTls {
    /// A Secret with etcd-client.crt, etcd-client.key and etcd-client-ca.crt.
    pub client_secret: LocalReference,
}
