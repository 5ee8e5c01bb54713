//! A cluster on OpenStack.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::field::is_default;

/// `spec.platform.openstack`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OpenStackPlatform {
    /// The credentials.
    #[serde(skip_serializing_if = "is_default")]
    pub identity_ref: Option<OpenStackIdentity>,
    /// The workers' network leads to no other.
    #[serde(skip_serializing_if = "is_default")]
    pub disable_external_network: Option<bool>,
    /// The network to which it leads.
    #[serde(skip_serializing_if = "is_default")]
    pub external_network: Option<NeutronResource>,
    /// OpenShift: the address of the guest's router.
    #[serde(rename = "ingressFloatingIP", skip_serializing_if = "is_default")]
    pub ingress_floating_ip: String,
    /// A network that exists, in place of a new one.
    #[serde(skip_serializing_if = "is_default")]
    pub network: Option<NeutronResource>,
    /// The MTU of a new network.
    #[serde(rename = "networkMTU", skip_serializing_if = "is_default")]
    pub network_mtu: Option<i64>,
    /// A router that exists.
    #[serde(skip_serializing_if = "is_default")]
    pub router: Option<NeutronResource>,
    /// Put on all that is made there.
    #[serde(skip_serializing_if = "is_default")]
    pub tags: Vec<String>,
    /// The subnet of a new network.
    #[serde(skip_serializing_if = "is_default")]
    pub managed_subnets: Vec<ManagedSubnet>,
    /// Subnets that exist.
    #[serde(skip_serializing_if = "is_default")]
    pub subnets: Vec<OpenStackSubnet>,
}

/// `spec.platform.openstack.identityRef`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OpenStackIdentity {
    /// A Secret with the entry "clouds.yaml".
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// The cloud in that file.
    #[serde(skip_serializing_if = "is_default")]
    pub cloud_name: String,
}

/// `spec.platform.openstack.externalNetwork`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NeutronResource {
    /// By its ID.
    #[serde(skip_serializing_if = "is_default")]
    pub id: String,
    /// Or by what it has.
    #[serde(skip_serializing_if = "is_default")]
    pub filter: Option<NeutronFilter>,
}

/// `spec.platform.openstack.externalNetwork.filter`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NeutronFilter {
    /// Its name.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Its description.
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// Its project.
    #[serde(rename = "projectID", skip_serializing_if = "is_default")]
    pub project_id: String,
    /// All of these tags.
    #[serde(skip_serializing_if = "is_default")]
    pub tags: Vec<String>,
    /// One of these tags.
    #[serde(skip_serializing_if = "is_default")]
    pub tags_any: Vec<String>,
    /// Not all of these tags.
    #[serde(skip_serializing_if = "is_default")]
    pub not_tags: Vec<String>,
    /// None of these tags.
    #[serde(skip_serializing_if = "is_default")]
    pub not_tags_any: Vec<String>,
}

/// `spec.platform.openstack.managedSubnets[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ManagedSubnet {
    /// Its name servers.
    #[serde(skip_serializing_if = "is_default")]
    pub dns_nameservers: Vec<String>,
    /// The addresses that machines get.
    #[serde(skip_serializing_if = "is_default")]
    pub allocation_pools: Vec<AllocationPool>,
}

/// `spec.platform.openstack.managedSubnets[].allocationPools[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AllocationPool {
    /// The first.
    #[serde(skip_serializing_if = "is_default")]
    pub start: String,
    /// The last.
    #[serde(skip_serializing_if = "is_default")]
    pub end: String,
}

/// `spec.platform.openstack.subnets[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OpenStackSubnet {
    /// By its ID.
    #[serde(skip_serializing_if = "is_default")]
    pub id: String,
    /// Or by what it has.
    #[serde(skip_serializing_if = "is_default")]
    pub filter: Option<SubnetFilter>,
}

/// `spec.platform.openstack.subnets[].filter`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SubnetFilter {
    /// Its name.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Its description.
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// Its project.
    #[serde(rename = "projectID", skip_serializing_if = "is_default")]
    pub project_id: String,
    /// Its range.
    #[serde(skip_serializing_if = "is_default")]
    pub cidr: String,
    /// Its gateway.
    #[serde(rename = "gatewayIP", skip_serializing_if = "is_default")]
    pub gateway_ip: String,
    /// 4 or 6.
    #[serde(skip_serializing_if = "is_default")]
    pub ip_version: Option<i64>,
    /// How machines get IPv6 addresses in it.
    #[serde(skip_serializing_if = "is_default")]
    pub ipv6_address_mode: String,
    /// How its router advertises itself.
    #[serde(rename = "ipv6RAMode", skip_serializing_if = "is_default")]
    pub ipv6_ra_mode: String,
    /// All of these tags.
    #[serde(skip_serializing_if = "is_default")]
    pub tags: Vec<String>,
    /// One of these tags.
    #[serde(skip_serializing_if = "is_default")]
    pub tags_any: Vec<String>,
    /// Not all of these tags.
    #[serde(skip_serializing_if = "is_default")]
    pub not_tags: Vec<String>,
    /// None of these tags.
    #[serde(skip_serializing_if = "is_default")]
    pub not_tags_any: Vec<String>,
}
