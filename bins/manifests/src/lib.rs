//! Commands that print manifests and need no cluster.

pub mod crds;
pub mod render;
