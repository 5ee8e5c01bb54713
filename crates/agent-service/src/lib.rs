//! The assisted installer, from an AgentServiceConfig.
//!
//! A [`Context`] holds all that a pass knows. Validation and [`plan`] are pure functions of it.

mod checksum;
mod config;
mod context;
mod controller;
mod mirror;
mod names;
mod plan;
mod problem;
mod settings;
#[cfg(test)]
mod tests;
mod validation;

pub use context::preview;
pub use controller::run;
pub use settings::Settings;
