//! What an OpenShift control plane consists of.
//!
//! The objects are those of HyperShift 4.21, so that either operator can take over from the other.
//! [`config::Config`] is a HostedControlPlane that has passed validation, and
//! [`context::Context`] adds its releases. Each module of [`components`] turns these into objects
//! without any I/O. [`OpenShift`] is the profile with which the control-plane controller applies them.

pub mod aws;
mod azure;
mod component;
mod components;
mod config;
mod context;
mod controller;
mod environment;
mod global_config;
mod lookups;
mod objects;
mod pki;
mod plan;
mod preview;
mod publishing;
mod release;
pub mod shared;
mod spelling;
#[cfg(test)]
mod testing;
mod workload;

pub use components::config_operator::{
    KUBEVIRT_RIGHTS as GUEST_KUBEVIRT_RIGHTS, RIGHTS as GUEST_RIGHTS,
};
pub use controller::{OpenShift, takeover};
pub use environment::Environment;
pub use preview::preview;

/// The releases whose control plane this is.
const MINOR_VERSION: &str = "4.21";
