//! What a control plane consists of, and the controller that keeps it so.
//!
//! [`Config`] is a HostedControlPlane that has passed validation. [`plan`] turns it into
//! components without any I/O, and [`ControlPlanes`] applies them and reports the status.

mod certificates;
mod components;
mod config;
mod controller;
mod recipes;
mod settings;
mod workload;

pub use components::{Observed, plan};
pub use config::{Config, Invalid, Reference, annotations};
pub use controller::{ControlPlanes, ignition_endpoint};
use hostplane_api::hypershift;
pub use recipes::signing_key::key as signing_key;
pub use settings::{BaseUrl, MetricsSet, Monitoring, OwnImage, Settings};
pub use workload::{Right, service_account};
