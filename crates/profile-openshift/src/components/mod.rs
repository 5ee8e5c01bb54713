//! The components of an OpenShift control plane. Adding one touches its own file and [`ALL`].

mod aggregated;
pub mod api_server;
mod audit;
mod clouds;
pub mod config_operator;
mod dns_operator;
mod etcd;
mod feature_gates;
pub mod guest_operators;
mod ignition;
mod ingress_operator;
mod kubernetes;
mod machine_configs;
mod machines;
mod network_operator;
mod node_tuning_operator;
mod oauth_api_server;
pub mod oauth_server;
pub mod olm;
pub mod openshift_api_server;
mod openshift_config;
mod openshift_controllers;
mod pki_operator;
mod registry_operator;
mod router;
mod spec;
mod storage_operators;
mod tunnel_agent;
pub mod version_operator;

use hostplane_engine::ComponentName;

use crate::component::{Declaration, Prerequisite};
use crate::{pki, publishing};

pub const PREREQUISITES: &[&[Prerequisite]] = &[
    &publishing::PREREQUISITES,
    &pki::PREREQUISITES,
    &clouds::kms::PREREQUISITES,
    // For machines
    &machine_configs::PREREQUISITES,
];

pub const ALL: &[Declaration] = &[
    // Storage and the API server
    etcd::COMPONENT,
    feature_gates::COMPONENT,
    api_server::COMPONENT,
    // Kubernetes' controllers, and the operators of machines
    kubernetes::controller_manager::COMPONENT,
    kubernetes::scheduler::COMPONENT,
    pki_operator::COMPONENT,
    config_operator::COMPONENT,
    machines::autoscaler::COMPONENT,
    machines::approver::COMPONENT,
    // The clouds
    clouds::aws::COMPONENT,
    clouds::azure::COMPONENT,
    clouds::openstack::COMPONENT,
    clouds::powervs::COMPONENT,
    clouds::kubevirt::COMPONENT,
    clouds::kubevirt_csi::COMPONENT,
    clouds::credential_operator::COMPONENT,
    // OpenShift's API servers and controllers
    openshift_api_server::COMPONENT,
    oauth_api_server::COMPONENT,
    oauth_server::COMPONENT,
    openshift_controllers::GENERAL,
    openshift_controllers::ROUTES,
    openshift_controllers::POLICY,
    // The operators of the guest
    version_operator::COMPONENT,
    network_operator::COMPONENT,
    dns_operator::COMPONENT,
    ingress_operator::COMPONENT,
    node_tuning_operator::COMPONENT,
    registry_operator::COMPONENT,
    storage_operators::STORAGE,
    storage_operators::SNAPSHOTS,
    // Operator Lifecycle Manager
    olm::OPERATOR,
    olm::CATALOG_OPERATOR,
    olm::PACKAGE_SERVER,
    olm::profiles::COMPONENT,
    olm::catalogs::CERTIFIED,
    olm::catalogs::COMMUNITY,
    olm::catalogs::RED_HAT,
    olm::catalogs::MARKETPLACE,
    // The ways in
    ignition::SERVER,
    ignition::PROXY,
    router::COMPONENT,
    tunnel_agent::COMPONENT,
];

pub fn names() -> impl Iterator<Item = ComponentName> {
    ALL.iter().map(|declaration| declaration.name)
}

/// The Deployments that the network and storage operators are known to make.
pub fn operands() -> impl Iterator<Item = &'static str> {
    let all = network_operator::OPERANDS.iter();
    let all = all.chain(storage_operators::OPERANDS.into_iter().flatten());
    all.map(|(deployment, ..)| *deployment)
}
