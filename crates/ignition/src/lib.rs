//! Ignition configs, and the manifests that are merged into them.
