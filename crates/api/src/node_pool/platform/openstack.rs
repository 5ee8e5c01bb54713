//! A pool's machines on OpenStack.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control_plane::{NeutronResource, Toggle};
use crate::field::is_default;

/// `spec.platform.openstack`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OpenStackMachine {
    /// Each machine's size.
    #[serde(skip_serializing_if = "is_default")]
    pub flavor: String,
    /// The image in Glance. For OpenShift the default is the release's.
    #[serde(skip_serializing_if = "is_default")]
    pub image_name: String,
    /// Where the machines run.
    #[serde(skip_serializing_if = "is_default")]
    pub availability_zone: String,
    /// Further ports of each machine.
    #[serde(skip_serializing_if = "is_default")]
    pub additional_ports: Vec<OpenStackPort>,
}

/// `spec.platform.openstack.additionalPorts[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OpenStackPort {
    /// The port's network.
    #[serde(skip_serializing_if = "is_default")]
    pub network: Option<NeutronResource>,
    /// Its description.
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// Further addresses that may send from it.
    #[serde(skip_serializing_if = "is_default")]
    pub allowed_address_pairs: Vec<AddressPair>,
    /// Such as normal or direct.
    #[serde(skip_serializing_if = "is_default")]
    pub vnic_type: String,
    /// Enabled or Disabled. The default is the network's.
    #[serde(skip_serializing_if = "is_default")]
    pub port_security_policy: Toggle,
}

/// `spec.platform.openstack.additionalPorts[].allowedAddressPairs[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AddressPair {
    /// An address or a range.
    #[serde(skip_serializing_if = "is_default")]
    pub ip_address: String,
}
