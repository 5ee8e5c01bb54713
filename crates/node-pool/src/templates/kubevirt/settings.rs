//! `spec.platform.kubevirt` of a NodePool, with the defaults of HyperShift's schema.

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use hostplane_api::FieldError;
use hostplane_api::quantity::Quantity;
use serde::{Deserialize, Serialize};

use super::objects::{Amounts, Resources, Storage};

const MAX_HOST_DEVICES: usize = 256;

#[derive(Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Pool {
    pub root_volume: RootVolume,
    pub compute: Compute,
    pub attach_default_network: bool,
    pub additional_networks: Vec<Network>,
    pub network_interface_multiqueue: Multiqueue,
    pub node_selector: BTreeMap<String, String>,
    pub host_devices: Vec<HostDevice>,
}

impl Default for Pool {
    fn default() -> Self {
        Self {
            root_volume: RootVolume::default(),
            compute: Compute {
                cores: 2,
                ..Compute::default()
            },
            attach_default_network: true,
            additional_networks: Vec::new(),
            network_interface_multiqueue: Multiqueue::Enable,
            node_selector: BTreeMap::new(),
            host_devices: Vec::new(),
        }
    }
}

impl Pool {
    pub fn check(&self) -> Result<(), FieldError> {
        if !self.attach_default_network && self.additional_networks.is_empty() {
            return Err(FieldError::new(
                "spec.platform.kubevirt.attachDefaultNetwork",
                "cannot be false without additionalNetworks",
            ));
        }
        if self.devices().nth(MAX_HOST_DEVICES).is_some() {
            let problem = format!("a machine can have at most {MAX_HOST_DEVICES} devices");
            return Err(FieldError::new(
                "spec.platform.kubevirt.hostDevices",
                problem,
            ));
        }
        Ok(())
    }

    /// Each host device's name, as many times as it is wanted.
    pub fn devices(&self) -> impl Iterator<Item = &String> {
        let count = |device: &HostDevice| device.count.map_or(1, NonZeroU16::get).into();
        self.host_devices
            .iter()
            .flat_map(move |device| std::iter::repeat_n(&device.device_name, count(device)))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct RootVolume {
    #[serde(rename = "type")]
    _kind: Option<VolumeKind>,
    pub persistent: Persistent,
    pub disk_image: DiskImage,
    pub cache_strategy: CacheStrategy,
}

#[derive(Deserialize)]
enum VolumeKind {
    Persistent,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Persistent {
    size: Option<Quantity>,
    storage_class: Option<String>,
    access_modes: Option<Vec<String>>,
    volume_mode: Option<VolumeMode>,
}

impl Persistent {
    /// A DataVolume's `spec.storage`.
    pub fn storage(&self) -> Storage<'_> {
        let storage = Some(self.size.clone().unwrap_or_else(|| Quantity::of("32Gi")));
        Storage {
            resources: Resources {
                requests: Some(Amounts {
                    storage,
                    ..Amounts::default()
                }),
                limits: None,
            },
            storage_class_name: self.storage_class.as_deref(),
            access_modes: self.access_modes.as_deref(),
            volume_mode: self.volume_mode.as_ref(),
        }
    }
}

#[derive(Deserialize, Serialize)]
pub enum VolumeMode {
    Filesystem,
    Block,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DiskImage {
    pub container_disk_image: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CacheStrategy {
    #[serde(rename = "type")]
    pub kind: Cache,
}

#[derive(Default, PartialEq, Deserialize)]
pub enum Cache {
    #[default]
    None,
    #[serde(rename = "PVC")]
    Claim,
}

#[derive(Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Compute {
    pub memory: Quantity,
    /// Zero leaves the number to KubeVirt.
    pub cores: u32,
    pub qos_class: QosClass,
}

impl Default for Compute {
    fn default() -> Self {
        Self {
            memory: Quantity::of("8Gi"),
            cores: 0,
            qos_class: QosClass::Burstable,
        }
    }
}

#[derive(PartialEq, Deserialize)]
pub enum QosClass {
    Burstable,
    Guaranteed,
}

#[derive(PartialEq, Deserialize)]
pub enum Multiqueue {
    Enable,
    Disable,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Network {
    pub name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HostDevice {
    device_name: String,
    count: Option<NonZeroU16>,
}
