//! A pool's machines on KubeVirt.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::field::is_default;
use crate::quantity::Amount;
use crate::words::words;

/// `spec.platform.kubevirt`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct KubeVirtMachine {
    /// Further networks.
    #[serde(skip_serializing_if = "is_default")]
    pub additional_networks: Vec<KubeVirtNetwork>,
    /// With false, the machines are not in the pod network.
    #[serde(skip_serializing_if = "is_default")]
    pub attach_default_network: Option<bool>,
    /// Enable or Disable.
    #[serde(skip_serializing_if = "is_default")]
    pub network_interface_multiqueue: Multiqueue,
    /// The nodes on which the machines may run.
    #[serde(skip_serializing_if = "is_default")]
    pub node_selector: BTreeMap<String, String>,
    /// Each machine's size.
    #[serde(skip_serializing_if = "is_default")]
    pub compute: Option<KubeVirtCompute>,
    /// Devices of the node that each machine gets.
    #[serde(skip_serializing_if = "is_default")]
    pub host_devices: Vec<HostDevice>,
    /// The disk from which they boot.
    #[serde(skip_serializing_if = "is_default")]
    pub root_volume: Option<KubeVirtVolume>,
}

/// `spec.platform.kubevirt.additionalNetworks[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct KubeVirtNetwork {
    /// A NetworkAttachmentDefinition, as NAMESPACE/NAME.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
}

words! {
    /// `spec.platform.kubevirt.networkInterfaceMultiqueue`.
    Multiqueue {
        Enable = "Enable",
        Disable = "Disable",
    }
}

/// `spec.platform.kubevirt.compute`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct KubeVirtCompute {
    /// Its cores.
    #[serde(skip_serializing_if = "is_default")]
    pub cores: Option<i64>,
    /// Its memory, such as 8Gi.
    #[serde(skip_serializing_if = "is_default")]
    pub memory: Option<Amount>,
    /// Burstable or Guaranteed.
    #[serde(skip_serializing_if = "is_default")]
    pub qos_class: QosClass,
}

words! {
    /// `spec.platform.kubevirt.compute.qosClass`.
    QosClass {
        Burstable = "Burstable",
        Guaranteed = "Guaranteed",
    }
}

/// `spec.platform.kubevirt.hostDevices[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct HostDevice {
    /// As KubeVirt knows it.
    #[serde(skip_serializing_if = "is_default")]
    pub device_name: String,
    /// How many.
    #[serde(skip_serializing_if = "is_default")]
    pub count: Option<i64>,
}

/// `spec.platform.kubevirt.rootVolume`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct KubeVirtVolume {
    /// Persistent.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub kind: KubeVirtVolumeType,
    /// Whether the image is fetched once.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_strategy: Option<CacheStrategy>,
    /// What it holds at first.
    #[serde(skip_serializing_if = "is_default")]
    pub disk_image: Option<DiskImage>,
    /// Its claim.
    #[serde(skip_serializing_if = "is_default")]
    pub persistent: Option<KubeVirtClaim>,
}

words! {
    /// `spec.platform.kubevirt.rootVolume.type`.
    KubeVirtVolumeType {
        Persistent = "Persistent",
    }
}

/// `spec.platform.kubevirt.rootVolume.cacheStrategy`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CacheStrategy {
    /// None or PVC.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub kind: CacheType,
}

words! {
    /// `spec.platform.kubevirt.rootVolume.cacheStrategy.type`.
    CacheType {
        None = "None",
        Pvc = "PVC",
    }
}

/// `spec.platform.kubevirt.rootVolume.diskImage`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DiskImage {
    /// An image with the disk.
    #[serde(skip_serializing_if = "is_default")]
    pub container_disk_image: String,
}

/// `spec.platform.kubevirt.rootVolume.persistent`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct KubeVirtClaim {
    /// Such as 32Gi.
    #[serde(skip_serializing_if = "is_default")]
    pub size: Option<Amount>,
    /// Its StorageClass.
    #[serde(skip_serializing_if = "is_default")]
    pub storage_class: String,
    /// ReadWriteMany lets a machine migrate.
    #[serde(skip_serializing_if = "is_default")]
    pub access_modes: Vec<String>,
    /// Filesystem or Block.
    #[serde(skip_serializing_if = "is_default")]
    pub volume_mode: String,
}
