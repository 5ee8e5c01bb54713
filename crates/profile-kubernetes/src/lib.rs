//! What a plain Kubernetes control plane consists of.
//!
//! [`Config`] is a HostedControlPlane that has passed validation. [`plan`] turns it and what was
//! [`Observed`] into components, without any I/O, clock or randomness. [`Kubernetes`] is the profile
//! with which the control-plane controller applies them.
//!
//! The plan assumes no shell in any image. A newer build of it restarts no pod of a cluster that is
//! pinned to an older one.

mod components;
mod config;
mod controller;
mod recipes;
#[cfg(test)]
mod tests;
mod ways;
mod workload;

pub use components::{Observed, plan};
pub use config::{Config, Network, Reference};
pub use controller::{Kubernetes, check_move, ignition_endpoint};
pub use ways::Ways;
