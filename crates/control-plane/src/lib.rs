//! The HostedControlPlane controller, and what its two profiles share.
//!
//! [`ControlPlanes`] is the one controller. A [`Profile`] is its parameter, and says what a control
//! plane consists of. For every profile the controller guarantees this:
//!
//! - While the spec is invalid or the control plane is paused, only its status is written.
//! - Once a control plane has been Available, a missing key is reported and never made again.
//! - No pod of etcd is stopped while its volume claim is being deleted.
//! - A namespace has one control plane. A second one is told so, and gets nothing.

pub mod annotations;
pub mod certificates;
pub mod checks;
pub mod controller;
pub mod launcher;
pub mod limits;
pub mod names;
pub mod node_ports;
pub mod oidc;
pub mod placement;
mod priority;
mod profile;
mod publishing;
pub mod readiness;
pub mod recipes;
mod settings;
pub mod sre_metrics;
pub mod tenancy;
pub mod validity;

pub use controller::ControlPlanes;
use hostplane_api::hypershift;
pub use names::{COMPONENT_LABEL, CONFINED_LABEL, IGNITION_PORT, MANAGED_BY, TUNNEL_PORT};
pub use priority::Priority;
pub use profile::{FrontDoor, Plan, Profile, Record};
pub use publishing::Publishing;
pub use recipes::signing_key::key as signing_key;
pub use settings::{BaseUrl, MetricsSet, Monitoring, OwnImage, Settings};
