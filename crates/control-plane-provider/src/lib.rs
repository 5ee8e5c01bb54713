//! The control-plane provider for Cluster API, by its contract v1beta2.
//!
//! A HostplaneControlPlane gets a HostedCluster of its Cluster's name, which the operator runs like
//! any other. The provider hands that cluster's address, version and kubeconfig to Cluster API.
//!
//! # Guarantees
//!
//! - It checks no privilege itself. It runs without any, so admission judges each HostedCluster that
//!   it writes as that of an ordinary owner.
//! - It touches only a HostedCluster that has the Cluster's label, and there only the fields that the
//!   spec names. The commands and other writers keep theirs.
//! - A HostedCluster that has served is never made again, since it would be empty.
//! - Data goes only with the Cluster, or once the deletion is confirmed on the HostedCluster.
//! - It reads nothing in a control plane's namespace, and so never sees an authority's key.

mod contract;
mod controller;
mod deletion;
mod plan;
mod report;
mod secrets;
mod views;

pub use controller::Provider;
