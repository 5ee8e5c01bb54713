//! The HostedCluster controller.
//!
//! A HostedCluster gets a namespace of its own, with a HostedControlPlane and copies of what that
//! refers to. [`ManagedControlPlanes`] runs the control plane of a Kubernetes release in this
//! process; one of OpenShift gets an operator of its own. [`preview`] shows the control plane
//! without a cluster. [`CertificateRequests`] signs people's client certificates.
//!
//! # Guarantees
//!
//! - While a spec is invalid, nothing of it is applied, and what runs stays as it is. The user still
//!   gets renewed kubeconfigs.
//! - A namespace and a host name belong to the first cluster that claims them.
//! - A reference reaches only the HostedCluster's own namespace, and its copy replaces nothing that
//!   the control plane writes.
//! - No data is deleted before the user has confirmed the deletion.

mod backups;
mod certificate_requests;
mod cluster_api;
mod control_plane;
mod controller;
mod copies;
mod credentials;
mod deletion;
mod guard;
mod host_names;
mod identity;
mod kubeconfig;
mod managed;
mod namespace;
mod network_policies;
mod openshift;
mod own_pull_secret;
mod plan;
mod pod_networks;
mod pods;
mod preview;
mod profile;
mod records;
mod references;
mod report;
mod services;
#[cfg(test)]
mod tests;
mod trials;
mod version;
mod views;

pub use backups::backup_cron_job;
pub use certificate_requests::CertificateRequests;
pub use controller::HostedClusters;
pub use managed::ManagedControlPlanes;
pub use preview::preview;
