//! A cluster on KubeVirt.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::field::is_default;
use crate::words::words;

/// `spec.platform.kubevirt`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct KubeVirtPlatform {
    /// OpenShift: the guest's routes pass through the management cluster's router.
    #[serde(skip_serializing_if = "is_default")]
    pub base_domain_passthrough: Option<bool>,
    /// Tells this cluster's objects from those of others in one namespace.
    #[serde(rename = "generateID", skip_serializing_if = "is_default")]
    pub generate_id: String,
    /// The machines run in another cluster.
    #[serde(skip_serializing_if = "is_default")]
    pub credentials: Option<KubeVirtCredentials>,
    /// OpenShift: how the guest gets volumes from that cluster.
    #[serde(skip_serializing_if = "is_default")]
    pub storage_driver: Option<StorageDriver>,
}

/// `spec.platform.kubevirt.credentials`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct KubeVirtCredentials {
    /// The kubeconfig of that cluster.
    #[serde(skip_serializing_if = "is_default")]
    pub infra_kube_config_secret: Option<InfraKubeconfig>,
    /// The namespace there.
    #[serde(skip_serializing_if = "is_default")]
    pub infra_namespace: String,
}

/// `spec.platform.kubevirt.credentials.infraKubeConfigSecret`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct InfraKubeconfig {
    /// A Secret.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Its entry.
    #[serde(skip_serializing_if = "is_default")]
    pub key: String,
}

/// `spec.platform.kubevirt.storageDriver`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct StorageDriver {
    /// Default, Manual or None.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub kind: StorageDriverType,
    /// For Manual.
    #[serde(skip_serializing_if = "is_default")]
    pub manual: Option<ManualStorageDriver>,
}

words! {
    /// `spec.platform.kubevirt.storageDriver.type`.
    StorageDriverType {
        Default = "Default",
        Manual = "Manual",
        None = "None",
    }
}

/// `spec.platform.kubevirt.storageDriver.manual`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ManualStorageDriver {
    /// The StorageClasses that the guest gets.
    #[serde(skip_serializing_if = "is_default")]
    pub storage_class_mapping: Vec<StorageClassMapping>,
    /// The same for VolumeSnapshotClasses.
    #[serde(skip_serializing_if = "is_default")]
    pub volume_snapshot_class_mapping: Vec<VolumeSnapshotClassMapping>,
}

/// `spec.platform.kubevirt.storageDriver.manual.storageClassMapping[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct StorageClassMapping {
    /// Its name outside.
    #[serde(skip_serializing_if = "is_default")]
    pub infra_storage_class_name: String,
    /// Its name in the guest.
    #[serde(skip_serializing_if = "is_default")]
    pub guest_storage_class_name: String,
    /// Joins it with the snapshot classes of this group.
    #[serde(skip_serializing_if = "is_default")]
    pub group: String,
}

/// `spec.platform.kubevirt.storageDriver.manual.volumeSnapshotClassMapping[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeSnapshotClassMapping {
    /// Its name outside.
    #[serde(skip_serializing_if = "is_default")]
    pub infra_volume_snapshot_class_name: String,
    /// Its name in the guest.
    #[serde(skip_serializing_if = "is_default")]
    pub guest_volume_snapshot_class_name: String,
    /// Joins it with the StorageClasses of this group.
    #[serde(skip_serializing_if = "is_default")]
    pub group: String,
}
