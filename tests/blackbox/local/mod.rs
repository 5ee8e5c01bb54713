//! `hostplane local`, with real programs and real pods.

mod cluster;
mod errors;
mod host;
mod scenario;
mod workers;
mod workloads;
