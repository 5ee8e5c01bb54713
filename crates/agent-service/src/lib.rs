//! The assisted installer, from an AgentServiceConfig.
//!
//! A pass gathers all that it needs into one context. Validation and the plan are pure functions
//! of that, so [`preview`] can show the objects without a cluster.
//!
//! # Guarantees
//!
//! - Names, labels, hashes and the reasons of conditions are those of assisted-service's own
//!   operator, so either can take over from the other.
//! - A read that fails is never taken for an absent object.
//! - Once the service is deployed, a missing key or database password is reported and not made again.

mod checksum;
mod config;
mod context;
mod controller;
mod mirror;
mod names;
mod plan;
mod reason;
mod settings;
#[cfg(test)]
mod tests;
mod validation;

pub use context::preview;
pub use controller::run;
pub use settings::Settings;
