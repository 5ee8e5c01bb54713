//! The objects of KubeVirt and of its data importer, with the fields that a pool sets.

use std::collections::BTreeMap;

use hostplane_api::control_plane::Empty;
use hostplane_api::quantity::Quantity;
use k8s_openapi::api::core::v1::{Affinity, TopologySpreadConstraint};
use serde::Serialize;
use serde_json::Value;

use super::settings::VolumeMode;
use crate::templates::template::ByName;

/// The spec of a KubevirtMachine.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Machine {
    /// A virtual machine, after the user's patches.
    pub virtual_machine_template: Value,
    pub virtual_machine_bootstrap_check: BootstrapCheck,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BootstrapCheck {
    pub check_strategy: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Object<'a, Spec> {
    pub metadata: Metadata<'a>,
    pub spec: Spec,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata<'a> {
    pub name: Option<&'a str>,
    pub namespace: Option<String>,
    pub labels: BTreeMap<&'a str, &'a str>,
    pub annotations: Option<BTreeMap<&'a str, &'a str>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct VirtualMachine<'a> {
    pub run_strategy: &'a str,
    pub data_volume_templates: [Object<'a, DataVolume<'a>>; 1],
    pub template: Object<'a, Instance<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DataVolume<'a> {
    pub source: Source,
    pub storage: Storage<'a>,
    pub preallocation: Option<bool>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Source {
    Registry {
        url: String,
        pull_method: &'static str,
    },
    Http {
        url: String,
    },
    Pvc {
        namespace: String,
        name: String,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Storage<'a> {
    pub resources: Resources,
    pub storage_class_name: Option<&'a str>,
    pub access_modes: Option<&'a [String]>,
    pub volume_mode: Option<&'a VolumeMode>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Resources {
    pub requests: Option<Amounts>,
    pub limits: Option<Amounts>,
}

#[derive(Clone, Default, Serialize)]
pub struct Amounts {
    pub memory: Option<Quantity>,
    pub cpu: Option<String>,
    pub storage: Option<Quantity>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Instance<'a> {
    pub domain: Domain<'a>,
    pub networks: Vec<Network<'a>>,
    pub volumes: [Volume<'a>; 1],
    pub node_selector: Option<&'a BTreeMap<String, String>>,
    pub topology_spread_constraints: Option<[TopologySpreadConstraint; 1]>,
    pub affinity: Option<Affinity>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Domain<'a> {
    pub resources: Resources,
    pub memory: Option<Memory<'a>>,
    pub cpu: Option<Cpu>,
    pub devices: Devices<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Memory<'a> {
    pub guest: &'a Quantity,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Cpu {
    pub cores: u32,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Devices<'a> {
    pub disks: [Disk<'a>; 1],
    pub interfaces: Vec<Interface>,
    pub network_interface_multiqueue: Option<bool>,
    pub host_devices: Vec<HostDevice<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Disk<'a> {
    pub name: &'a str,
    pub disk: DiskTarget,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DiskTarget {
    pub bus: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Interface {
    pub name: String,
    pub bridge: Empty,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HostDevice<'a> {
    pub name: String,
    pub device_name: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Network<'a> {
    pub name: String,
    pub pod: Option<Empty>,
    pub multus: Option<Multus<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Multus<'a> {
    pub network_name: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Volume<'a> {
    pub name: &'a str,
    pub data_volume: ByName<'a>,
}
