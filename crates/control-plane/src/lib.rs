//! What a control plane consists of, and the controller that keeps it so.
//!
//! [`Config`] is a HostedControlPlane that has passed validation. [`plan`] turns it into
//! components without any I/O, and [`ControlPlanes`] applies them and reports the status.

pub mod certificates;
mod components;
mod config;
pub mod controller;
pub mod limits;
pub mod node_ports;
pub mod oidc;
pub mod placement;
pub mod recipes;
mod settings;
pub mod sre_metrics;
mod workload;

pub use components::{Observed, plan};
pub use config::{Config, Invalid, Publishing, Reference, annotations};
pub use controller::{ControlPlanes, ignition_endpoint};
use hostplane_api::hypershift;
pub use recipes::signing_key::key as signing_key;
pub use settings::{BaseUrl, MetricsSet, Monitoring, OwnImage, Settings};
pub use workload::{
    COMPONENT_LABEL, CONFINED_LABEL, MANAGED_BY, Priority, Right, rule, service_account,
};

/// The ports of the pods behind the services Konnectivity and Ignition.
pub const TUNNEL_PORT: u16 = 8091;
pub const IGNITION_PORT: u16 = 9090;
