//! The components of an OpenShift control plane. Adding one touches its own file and [`ALL`].

pub mod api_server;
mod audit;
mod dns_operator;
pub mod openshift_api_server;

use hostplane_reconcile::ComponentName;

use crate::component::{Declaration, Groundwork};
use crate::{pki, publishing};

pub const GROUNDWORK: &[&[Groundwork]] = &[
    &publishing::GROUNDWORK,
    &pki::GROUNDWORK,
    // For machines
];

pub const ALL: &[Declaration] = &[
    // Storage and the API server
    api_server::COMPONENT,
    // Kubernetes' controllers, and the operators of machines

    // The clouds

    // OpenShift's API servers and controllers

    // The operators of the guest
    dns_operator::COMPONENT,
    // Operator Lifecycle Manager

    // The ways in
];

pub fn names() -> impl Iterator<Item = ComponentName> {
    ALL.iter().map(|declaration| declaration.name)
}
