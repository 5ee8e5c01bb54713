//! The HostedCluster controller.
//!
//! A HostedCluster gets a namespace of its own, with a HostedControlPlane and copies of what that
//! refers to. [`ManagedControlPlanes`] runs the control plane of a Kubernetes release in this
//! process; one of OpenShift gets an operator of its own.

mod backups;
mod cluster_api;
mod control_plane;
mod controller;
mod copies;
mod deletion;
mod guard;
mod host_names;
mod managed;
mod namespace;
mod network_policies;
mod openshift;
mod plan;
mod pod_networks;
mod profile;
mod references;
mod refusal;
mod report;
#[cfg(test)]
mod tests;
mod trials;

pub use controller::HostedClusters;
pub use managed::ManagedControlPlanes;
