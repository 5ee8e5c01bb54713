//! The NodePool controller: from a pool to its user data, and to the objects of Cluster API.

mod agents;
mod checks;
mod config;
mod controller;
mod deletion;
mod haproxy;
mod machines;
mod names;
mod nodes;
mod pass;
mod pool;
mod progress;
mod release;
mod report;
mod secrets;
mod templates;
#[cfg(test)]
mod tests;
mod triggers;
mod tuning;
mod versions;

pub use agents::AgentLabels;
pub use controller::NodePools;
