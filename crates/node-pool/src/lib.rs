//! The NodePool controller: from a pool to its user data, and to the objects of Cluster API.
//!
//! A pass observes a pool in `pool`, plans what its nodes are to become in `target`, and takes the
//! planned steps in `pass`. The modules that plan can only read.
//!
//! # Guarantees
//!
//! - Every input is checked before the first write that could change a node.
//! - A running machine is replaced only once ignition-server has the payload of its successor.
//! - A config or a template that gives the same nodes keeps its name, whoever wrote it. So neither
//!   a newer operator nor a takeover from HyperShift replaces a machine.
//! - Pausing, revoking tokens and deleting a pool work however wrong the rest of its settings are.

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
mod readiness;
mod release;
mod report;
mod secrets;
mod target;
mod templates;
#[cfg(test)]
mod tests;
mod triggers;
mod tuning;
mod versions;
mod views;

pub use agents::AgentLabels;
pub use controller::NodePools;
