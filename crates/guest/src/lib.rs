//! What a hosted cluster needs inside, and the controllers that keep it there.
//!
//! The hosted cluster is called the guest. [`Operator`] runs the controllers of the profile that the
//! namespace's HostedControlPlane has. They watch the guest. On the management side, a relay tells
//! them when their input changes, and one writer puts what they find into the control plane's status.
//!
//! # Guarantees
//!
//! - What the guest should hold is a pure plan: `kubernetes::plan` or `openshift::plan`.
//! - Every write goes through the engine, and a pass over a guest that is as planned sends none.
//! - A part of the plan that fails holds up no other. The condition `GuestConfigured` names it.
//! - Nothing but the status is written while the control plane is paused or being deleted, except
//!   that an OpenShift guest then gives back its cloud resources if the control plane asks for that.
//! - A kubelet can edit its own Node, so a Node's word alone gives it no pool and no other's name.

mod api_addresses;
mod configured;
mod context;
mod controller;
mod controllers;
mod data_plane;
mod endpoints;
mod etcd_health;
mod extensions;
mod kinds;
mod kubernetes;
mod names;
mod nodes;
mod openshift;
mod operator;
mod options;
mod relay;
mod rotations;
mod serving;
mod status;
mod status_writer;
#[cfg(test)]
mod testing;
mod views;

pub use controllers::check_controllers;
pub use names::USER_AGENT;
pub use operator::Operator;
pub use options::{OpenShiftOptions, Options};
