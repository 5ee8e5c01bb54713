//! The two ends of the tunnel from a control plane into its cluster.
//!
//! An [`agent`] dials each [`server`] and holds one gRPC stream to it, a *link*. The server takes
//! HTTP CONNECT requests, has an agent dial the target, and the link carries the bytes.

pub mod agent;
mod identifiers;
mod klog;
mod link;
mod random;
pub mod server;
mod startup;
pub mod wire;
