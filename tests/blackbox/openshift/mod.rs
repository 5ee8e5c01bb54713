//! `control-plane-operator run` with a release of OpenShift. No pod runs.

mod keys;
mod lifecycle;
mod releases;
mod takeover;
mod upkeep;
