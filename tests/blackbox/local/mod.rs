//! `hostplane local`, with real programs and real pods.

#[allow(dead_code, reason = "`make chaos` runs the rest")]
mod chaos;
mod cluster;
mod cluster_api;
mod errors;
mod gateway;
mod helm;
mod host;
mod import;
mod machines;
mod node_ports;
mod openshift;
mod scenario;
mod settings;
mod workers;
mod workloads;
